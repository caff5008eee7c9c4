package database

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestReadInChunks(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		app.Exec(t, "CREATE TABLE e (n int, day date, extra int)", "INSERT INTO e SELECT n, '2024-01-01', 0 FROM ("+numbers(1)+") n")
		const query = "SELECT n, day, extra FROM e ORDER BY n DESC -- newest first"
		columns := must(db.Describe(t.Context(), db, query))(t)
		read := func(sel Selection, maxRows, maxBytes int) (chunks string, hashes []uint64) {
			sel.Columns = columns
			cursor := must(db.Select(t.Context(), db, Statement{SQL: query}, sel))(t)
			defer func() { _ = cursor.Close() }()
			var chunk Chunk
			for more := true; more; chunks += "|" {
				more = must(cursor.Read(&chunk, maxRows, maxBytes))(t)
				for i := range chunk.Keys.Len() {
					chunks += chunk.Keys.Row(i).Value(1).String()
				}
				chunks += fmt.Sprintf(" %dx%d", chunk.Rows.Len(), len(chunk.Rows.Columns))
				hashes = append(hashes, chunk.Hashes...)
			}
			return chunks, hashes
		}
		keys := []string{"extra", "n"}
		got, before := read(Selection{Keys: keys, Hidden: 1, Hash: true}, 5, 0)
		if want := "98765 5x2|43210 5x2|"; got != want {
			t.Errorf("by rows: got %q, want %q", got, want)
		}
		if got, hashes := read(Selection{}, 100, 1); got != strings.Repeat(" 1x3|", 10) || hashes != nil {
			t.Errorf("by bytes: got %q and hashes %v", got, hashes)
		}

		app.Exec(t, "UPDATE e SET extra = 1 WHERE n = 9")
		got, after := read(Selection{Keys: keys, Hidden: 1, Hash: true, NoRows: true}, 0, 0)
		if got != "9876543210 0x2|" || before[0] == after[0] || !slices.Equal(before[1:], after[1:]) {
			t.Errorf("after a change to a hidden column: got %q, and hashes %v from %v", got, after, before)
		}
	})
}

func TestHashTellsRowsApart(t *testing.T) {
	noon := time.Date(0, 1, 1, 12, 0, 0, 0, time.UTC)
	seen := map[string][2]any{}
	values := []any{nil, "", "a", "aa", []byte{}, []byte("a"), int64(0), 0.0, 0.1, false, true, noon, noon.Add(time.Microsecond), noon.Local()}
	for _, a := range values {
		for _, b := range values {
			raw := string(appendRaw(appendRaw(nil, a), b))
			if other, ok := seen[raw]; ok {
				t.Errorf("%#v and %#v hash alike", other, [2]any{a, b})
			}
			seen[raw] = [2]any{a, b}
		}
	}
}

func TestDescribe(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		app.Exec(t, "CREATE TABLE e (id int, doc json, note text)", `INSERT INTO e VALUES (1, '{"a": 1}', '{"a": 1}')`)
		queries := []string{
			"SELECT doc, note, ID, id + 1, '" + strings.Repeat("long ", 20) + "', NULL AS nil, 'x ' AS spaced FROM e",
			"WITH w AS (SELECT * FROM e) SELECT doc AS renamed, note FROM w ORDER BY id",
			"WITH RECURSIVE q (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM q WHERE n < 2) SELECT doc, note FROM e JOIN q ON n = id",
			"SELECT doc, note FROM e ORDER BY id LIMIT 5",
			"SELECT doc, note FROM e UNION ALL SELECT doc, note FROM e",
			"SELECT a.doc, b.note FROM e a LEFT JOIN e b ON a.id = b.id",
			"SELECT (SELECT doc FROM e) AS doc, max(note) AS note FROM e GROUP BY id",
		}
		if db.Dialect == Postgres {
			queries[0] = "SELECT doc, note, ID, id + 1, NULL AS nil FROM e"
		}
		for _, query := range queries {
			chunk, _ := readAll(t, db, db, query)
			if doc, note := chunk.Rows.Row(0).Value(0), chunk.Rows.Row(0).Value(1); doc.Kind != document.JSON || note.Kind != document.Text {
				t.Errorf("%s: JSON is read as %v, and text as %v", query, doc.Kind, note.Kind)
			}
		}

		_, err := db.Describe(t.Context(), db, "SELECT a.id, b.id FROM e a, e b")
		wantFault(t, "two columns of one name", err, Rejected)
		if !strings.Contains(fmt.Sprint(err), `two columns named "id"; rename one with AS`) {
			t.Error(err)
		}
	})
}

func TestDescribeReadsNoRows(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		failure := map[*Dialect]string{Postgres: "1 / (n - n)", MySQL: "n + 9223372036854775807", SQLite: "abs(-9223372036854775807 - n)"}[db.Dialect]
		app.Exec(t, "CREATE TABLE e (n bigint, s text)", "INSERT INTO e VALUES (1, 'a'), (1, 'b')")
		for _, query := range []string{
			"SELECT s, " + failure + " AS f FROM e ORDER BY 2",
			"SELECT max(s) AS s, max(" + failure + ") AS f FROM e GROUP BY n",
			"SELECT s, " + failure + " AS f FROM e UNION SELECT s, n FROM e",
		} {
			if _, err := db.Describe(t.Context(), db, query); err != nil {
				t.Errorf("%s: %v", query, err)
			}
			if err := each(t.Context(), db, Statement{SQL: query}, func() {}, new(string), new(int)); err == nil {
				t.Errorf("%s can be run, and so proves nothing", query)
			}
		}
	})
}

func TestSelectRefusals(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		app.Exec(t, "CREATE TABLE e (id int, day date)")
		s := Statement{SQL: "SELECT * FROM e"}
		columns := must(db.Describe(t.Context(), db, s.SQL))(t)
		_, err := db.Select(t.Context(), db, s, Selection{Columns: columns, Keys: []string{"ID"}})
		wantFault(t, "a key in the wrong case", err, Rejected)

		app.Exec(t, "ALTER TABLE e ADD COLUMN more int")
		if _, err := db.Select(t.Context(), db, s, Selection{Columns: columns}); !errors.Is(err, ErrColumnsChanged) {
			t.Errorf("after ALTER: %v", err)
		}
		if n := db.Stats().InUse; n != 0 {
			t.Errorf("%d connections are still in use", n)
		}
	})
}

func TestScanningAllocatesNothing(t *testing.T) {
	type cell struct {
		typeName string
		src      any
	}
	for d, row := range map[*Dialect][]cell{
		MySQL:  {{"BIGINT", int64(1 << 40)}, {"TEXT", []byte("text")}, {"DECIMAL", []byte("1.50")}, {"TIMESTAMP", []byte("2024-01-31 00:00:00.50")}},
		SQLite: {{"INTEGER", int64(1 << 40)}, {"TEXT", "text"}, {"DATETIME", "2024-01-31 00:00:00"}, {"BLOB", []byte{1}}},
	} {
		c := &Cursor{dialect: d, hash: true, into: &Chunk{}}
		for _, cell := range row {
			s := &scanner{cursor: c, traits: d.traits(cell.typeName), shown: true, isKey: true}
			if n := testing.AllocsPerRun(10, func() {
				c.into.reset()
				c.raw = c.raw[:0]
				_ = s.Scan(cell.src)
			}); n > 0 {
				t.Errorf("%s %s: %v allocations", d.Name, cell.typeName, n)
			}
		}
	}
}

func BenchmarkRead(b *testing.B) {
	const rows, query = 100_000, "SELECT * FROM e"
	for _, server := range []string{"postgres", "mariadb", "mysql", "sqlite"} {
		b.Run(server, func(b *testing.B) {
			app := testserver.New(b, server)
			app.Exec(b, "CREATE TABLE e (id bigint, title varchar(50), price decimal(10,2), at timestamp, body text)",
				"INSERT INTO e SELECT n, 'a title', 12.5, '2024-01-01 10:00:00', '"+strings.Repeat("word ", 110)+"' FROM ("+numbers(5)+") n")
			db := open(b, app.URL, Options{})
			sel := Selection{Columns: must(db.Describe(b.Context(), db, query))(b), Keys: []string{"id"}, Hash: true}
			var chunk Chunk
			b.ReportAllocs()
			for b.Loop() {
				cursor := must(db.Select(b.Context(), db, Statement{SQL: query}, sel))(b)
				for must(cursor.Read(&chunk, 2000, 2<<20))(b) {
				}
				_ = cursor.Close()
			}
			b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
