package database

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

// throughTLS returns the address of a relay that gives a PostgreSQL server TLS.
func throughTLS(t *testing.T, address string) string {
	certified := httptest.NewTLSServer(nil)
	t.Cleanup(certified.Close)
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	u := must(url.Parse(address))(t)
	relay := func(client net.Conn, host string) {
		defer client.Close()
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", host)
		if err != nil {
			return
		}
		defer server.Close()
		_, _ = io.ReadFull(client, make([]byte, 8)) // the request for TLS
		_, _ = client.Write([]byte("S"))
		secure := tls.Server(client, &tls.Config{Certificates: certified.TLS.Certificates})
		go func() { _, _ = io.Copy(secure, server) }()
		_, _ = io.Copy(server, secure)
	}
	go func(host string) {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client, host)
		}
	}(u.Host)
	u.Host, u.RawQuery = listener.Addr().String(), "sslmode=require"
	return u.String()
}

// The rows are of every size up to three buffers, with notices among them and an error after them.
func TestRowsComeWholeOffTheWire(t *testing.T) {
	t.Parallel()
	app := testserver.New(t, "postgres")
	app.Exec(t, `CREATE FUNCTION chatty(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN
		IF n % 97 = 0 THEN RAISE NOTICE 'D%', n; END IF;
		IF n = 3001 THEN RAISE 'one too many'; END IF;
		RETURN n; END $$`)
	const query = `SELECT chatty(n) AS n, CASE WHEN n %% 7 > 0 THEN repeat('D', CASE WHEN n %% 500 = 1 THEN n * 80 ELSE n %% 900 END) END AS body
		FROM generate_series(1, %s::int) n`
	for name, address := range map[string]string{"plain": app.URL, "TLS": throughTLS(t, app.URL)} {
		db := open(t, address, Options{})
		db.SetMaxOpenConns(1)
		columns := must(db.Describe(t.Context(), db, fmt.Sprintf(query, "1")))(t)
		read := func(s Statement) (*document.Rows, error) {
			cursor := must(db.Select(t.Context(), db, s, Selection{Columns: columns}))(t)
			defer func() { _ = cursor.Close() }()
			var chunk Chunk
			_, err := cursor.Read(&chunk, 0, 0)
			return &chunk.Rows, err
		}
		for _, s := range []Statement{{SQL: fmt.Sprintf(query, "3000")}, {fmt.Sprintf(query, "$1"), []any{3000}}} {
			if _, err := read(Statement{SQL: fmt.Sprintf(query, "3001")}); err == nil || !strings.Contains(err.Error(), "one too many") {
				t.Errorf("%s: an error after the rows came as %v", name, err)
			}
			rows := must(read(s))(t)
			if rows.Len() != 3000 {
				t.Fatalf("%s: %d rows", name, rows.Len())
			}
			for i := range rows.Len() {
				n, kind, size := i+1, document.Text, (i+1)%900
				if n%7 == 0 {
					kind, size = document.Null, 0
				} else if n%500 == 1 {
					size = n * 80
				}
				if id, body := rows.Row(i).Value(0), rows.Row(i).Value(1); id.String() != fmt.Sprint(n) || body.Kind != kind || body.String() != strings.Repeat("D", size) {
					t.Fatalf("%s: row %d came as %s, with %d bytes of kind %v", name, n, id, len(body.Data), body.Kind)
				}
			}
		}
	}
}

func TestPostgresRowsAllocateNothing(t *testing.T) {
	db := open(t, testserver.New(t, "postgres").URL, Options{})
	const rows, query = 1000, `SELECT n::int8 << 20 AS id, repeat('a', 600) AS body, 1.5 AS price, now() AS at, 0.1::float8 AS f, '{a,"b c"}'::text[] AS tags
		FROM generate_series(1, 20000) n`
	tx := must(db.BeginRead(t.Context()))(t)
	defer func() { _ = tx.Rollback() }()
	must(tx.ExecContext(t.Context(), "SET LOCAL TimeZone = 'UTC'"))(t)
	columns := must(db.Describe(t.Context(), tx, query))(t)
	cursor := must(db.Select(t.Context(), tx, Statement{SQL: query}, Selection{Columns: columns, Keys: []string{"id"}, Hash: true}))(t)
	defer func() { _ = cursor.Close() }()
	var chunk Chunk
	// lib/pq reads the row at the end of each packet, and the server's packets hold a dozen.
	if n := testing.AllocsPerRun(10, func() { must(cursor.Read(&chunk, rows, 0))(t) }); n > rows/2 || chunk.Rows.Len() != rows {
		t.Errorf("%v allocations for %d rows", n, chunk.Rows.Len())
	}
}

func FuzzCutCell(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x02ab\xff\xff\xff\xff\x00\x00\x00\x00\x7f\xff\xff\xffa"))
	f.Fuzz(func(t *testing.T, row []byte) {
		for text, rest, ok := cutCell(row); ok; text, rest, ok = cutCell(row) {
			if 4+len(text)+len(rest) != len(row) || (text == nil) != (row[0] == 0xff) {
				t.Fatalf("%q gave %q and %q", row, text, rest)
			}
			for _, traits := range postgresTypes {
				appendPostgres(nil, traits, text)
				appendPostgresKey(nil, traits, text)
			}
			row = rest
		}
	})
}
