package database

import (
	"regexp"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// A page must be found by both columns of the key, or each would read all the
// rows before it that share the first.
func TestSpanUsesTheIndex(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		app.Exec(t, "CREATE TABLE t (a varchar(9), b int, x int, PRIMARY KEY (a, b))", "INSERT INTO t SELECT 'one', n, 0 FROM ("+numbers(4)+") AS q")
		explain, want := "EXPLAIN FORMAT=JSON ", `(?s)"access_type": "range".*"used_key_parts": \[\s*"a",\s*"b"|range scan.* AND 5000 < b <= 5010`
		switch db.Dialect {
		case Postgres:
			app.Exec(t, "ANALYZE t")
			explain, want = "EXPLAIN (FORMAT JSON) ", `"Index Cond": .*ROW.* > ROW.* <= ROW`
		case SQLite:
			explain, want = "EXPLAIN QUERY PLAN ", `SEARCH .*\(a,b\)>\(\?,\?\) AND \(a,b\)<\(\?,\?\)`
		}
		chunk, columns := readAll(t, db, db, "SELECT a, b FROM t WHERE b IN (5000, 5010) ORDER BY b", "a", "b")
		s := db.Dialect.Within(Span{Columns: columns, After: chunk.Keys.Row(0), Through: chunk.Keys.Row(1)})
		s.SQL = explain + "SELECT * FROM (SELECT * FROM t) AS q WHERE " + s.SQL
		var plan, step string
		into := []any{&plan}
		if db.Dialect == SQLite {
			into = []any{&step, &step, &step, &plan}
		}
		must(0, one(t.Context(), db, s, into...))(t)
		if !regexp.MustCompile(want).MatchString(plan) {
			t.Errorf("%s gives\n%s", s.SQL, plan)
		}
	})
}
