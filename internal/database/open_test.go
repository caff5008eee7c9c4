package database

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func text(t testing.TB, q Querier, query string) (s string) {
	t.Helper()
	if err := one(t.Context(), q, Statement{SQL: query}, &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func with(t testing.TB, address, query string) string {
	u := must(url.Parse(address))(t)
	u.RawQuery = query
	return u.String()
}

func TestMySQLSettingsThatWouldHarmAreOverridden(t *testing.T) {
	t.Parallel()
	app := testserver.MySQL(t)
	app.Exec(t, "CREATE TABLE e (day date, flag tinyint(1), s text)", "SET sql_mode = ''; INSERT INTO e VALUES ('2026-00-00', 2, '😀')")
	db := open(t, with(t, app.URL, "parseTime=true&multiStatements=true&tinyInt1IsBool=true&charset=latin1&columnsWithAlias=true&sql_mode=TRADITIONAL&time_zone=%27%2B08:00%27"), Options{})
	chunk, columns := readAll(t, db, db, "SELECT e.*, @@time_zone AS zone FROM e", "day")
	var got []byte
	for i := range chunk.Rows.Columns {
		got = chunk.Rows.Row(0).Value(i).AppendJSON(got)
	}
	if want := `null2"😀""+00:00"`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
	s := MySQL.Expand([]string{"UPDATE e SET flag = flag WHERE ", ""}, Match{Columns: columns, Keys: &chunk.Keys, Which: []int{0}})[0]
	if n := must(must(db.ExecContext(t.Context(), s.SQL, s.Args...))(t).RowsAffected())(t); n != 1 {
		t.Errorf("an UPDATE that changes nothing counts %d rows, want the 1 that it found", n)
	}
	_, err := db.ExecContext(t.Context(), "DO 1; DO 2")
	wantFault(t, "two statements", err, Rejected)
}

func TestMySQLCertificates(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(nil) // its certificate names 127.0.0.1, and not db
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for rest, trusted := range map[string]bool{
		"db/x?ssl-mode=REQUIRED":                             true,
		"db/x?ssl-mode=VERIFY_CA":                            false,
		"db/x?ssl-ca=ca.pem":                                 true,
		"db/x?ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem":        false,
		"127.0.0.1/x?ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem": true,
		"127.0.0.1/x?tls=true":                               false,
	} {
		cfg := must(mysqlConfig(must(Parse("mysql://"+rest, dir))(t), Options{}))(t)
		conn, err := (&tls.Dialer{Config: cfg.TLS}).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
		if err == nil {
			_ = conn.Close()
		}
		if cfg.AllowFallbackToPlaintext || trusted != (err == nil) || err != nil && !refusedSignIn(err) {
			t.Errorf("%s: %v", rest, err)
		}
	}
}

func TestPostgresNamesItself(t *testing.T) {
	t.Parallel()
	if got := text(t, open(t, with(t, testserver.Postgres(t).URL, ""), Options{}), "SHOW application_name"); got != "tablefeed" {
		t.Errorf("application_name is %q", got)
	}
}

func TestSQLiteFileOfTheUser(t *testing.T) {
	t.Parallel()
	app := testserver.SQLite(t)
	app.Exec(t, "CREATE TABLE e (id int)")
	db := open(t, "file:"+app.Name+"?_pragma=journal_mode(WAL)&_journal_mode=WAL&_pragma=foreign_keys(1)", Options{})
	if mode, keys := text(t, db, "PRAGMA journal_mode"), text(t, db, "PRAGMA foreign_keys"); mode != "delete" || keys != "1" {
		t.Errorf("journal_mode is %s, foreign_keys %s", mode, keys)
	}

	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "notes.txt"), []byte(strings.Repeat("no database ", 50)), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"missing.db", "notes.txt", "."} {
		db := open(t, "sqlite:"+filepath.Join(dir, name), Options{})
		_, err := db.Describe(t.Context(), db, "SELECT * FROM e")
		wantFault(t, name, err, Denied)
	}
	if files := must(os.ReadDir(dir))(t); len(files) != 1 {
		t.Errorf("files were created: %v", files)
	}
}

func TestSQLiteFileOfOurOwn(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "new folder", "100% #1?.db")
	var group errgroup.Group
	var db *DB
	for range 8 {
		pool := must(Open(SQLiteFile(path), Options{Create: true}))(t)
		t.Cleanup(func() { _ = pool.Close() })
		group.Go(func() error { return pool.PingContext(t.Context()) })
		db = pool
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	must(os.Stat(path))(t)
	if mode, sync := text(t, db, "PRAGMA journal_mode"), text(t, db, "PRAGMA synchronous"); mode != "wal" || sync != "2" {
		t.Errorf("journal_mode is %s, synchronous %s", mode, sync)
	}
}
