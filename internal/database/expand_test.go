package database

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

// keysOf makes a Match of all the cells, which are ints, strings or nil.
func keysOf(columns []Column, cells ...any) Match {
	keys := &document.Rows{Columns: columnNames(columns)}
	for _, cell := range cells {
		if n, ok := cell.(int); ok {
			cell = int64(n)
		}
		keys.EndCell(appendScalar(keys.Buffer(), asText, cell))
	}
	return Match{Columns: columns, Keys: keys, Which: sequence(keys.Len())}
}

func TestExpandText(t *testing.T) {
	id := func(typeName string) []Column { return []Column{{Name: "id", Type: typeName}} }
	pair := func(a, b string) []Column { return []Column{{Name: "a", Type: a}, {Name: "b\"`", Type: b}} }
	run := []any{20, 1, 2, 3, 4, 5, 6, 7, 8, 8, 10}
	unique := keysOf(id("TEXT"), `a"`)
	unique.Unique, unique.Qualifier, unique.And = true, `"e"`, "x OR y"
	for _, c := range []struct {
		dialect *Dialect
		match   Match
		want    []Statement
	}{
		{Postgres, keysOf(id("INT8")), nil},
		{Postgres, keysOf(id("INT8"), run...), []Statement{{`(("id" BETWEEN 1 AND 8 OR "id" = ANY($1)))`, []any{"{10,20}"}}}},
		{Postgres, keysOf(id("INT8"), run[1:]...), []Statement{{`("id" BETWEEN 1 AND 10 AND "id" <> ALL($1))`, []any{"{9}"}}}},
		{MySQL, keysOf(id("INT"), run[1:]...), []Statement{{"((`id` BETWEEN 1 AND 8 OR `id` IN (10)))", nil}}},
		{MySQL, keysOf(id("INT"), run...), []Statement{{"((`id` BETWEEN 1 AND 8 OR `id` IN (10,20)))", nil}}},
		{MySQL, keysOf(id("DECIMAL"), run...), []Statement{{"(`id` IN (20,1,2,3,4,5,6,7,8,10))", nil}}},
		{SQLite, keysOf(id("INTEGER"), run[1:9]...), []Statement{{`("id" BETWEEN 1 AND 8 AND typeof("id") = 'integer')`, nil}}},
		{SQLite, keysOf(id("INTEGER"), "1) OR (1"), []Statement{{`("id" IN (?) AND "id" COLLATE BINARY IN (?))`, []any{"1) OR (1", "1) OR (1"}}}},
		{Postgres, unique, []Statement{{`("e"."id" = ANY($1) AND (x OR y))`, []any{`{"a\""}`}}}},
		{MySQL, keysOf(pair("INT", "INT"), 1, 2, nil, 3, 1, 2, nil, nil), []Statement{
			{"((`a`, `b\"```) IN ((1,2)))", nil},
			{"(`b\"``` IN (3) AND `a` IS NULL)", nil},
			{"(`a` IS NULL AND `b\"``` IS NULL)", nil},
		}},
	} {
		if diff := cmp.Diff(c.want, c.dialect.Expand([]string{"", ""}, c.match)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.dialect.Name, diff)
		}
	}
}

func TestRangesMatchOnlyTheirKeys(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		const size = 1000
		app.Exec(t, "CREATE TABLE e (id bigint)", "INSERT INTO e SELECT n - 500 FROM ("+numbers(3)+") n",
			"INSERT INTO e VALUES (9223372036854775807), (-9223372036854775808)")
		if db.Dialect == SQLite {
			app.Exec(t, "INSERT INTO e VALUES (1.5), (-100.5)")
		}
		columns := must(db.Describe(t.Context(), db, "SELECT id FROM e"))(t)
		runs := rapid.SliceOfN(rapid.IntRange(0, 20), 60, 200)
		for seed := range 30 {
			want, next := []int{math.MinInt64}, -size/2
			for _, length := range runs.Example(seed) {
				for ; length > 0 && next < size/2; length, next = length-1, next+1 {
					want = append(want, next)
				}
				next++
			}
			if want = append(want, math.MaxInt64); seed%2 == 0 {
				want = want[1 : len(want)-1] // dense enough to be one range with gaps
			}
			var cells []any
			for _, n := range slices.Backward(want) {
				cells = append(cells, n)
			}
			s := db.Dialect.Expand([]string{"SELECT id FROM e WHERE ", " ORDER BY id"}, keysOf(columns, cells...))[0]
			if got := integers(t, db, s.SQL, s.Args...); !slices.Equal(got, want) || strings.Count(s.SQL, " OR ") > maxRanges {
				t.Fatalf("%v gives %v", s, got)
			}
		}
	})
}

func TestManyKeysAreSplit(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		app.Exec(t, "CREATE TABLE e (a int, b varchar(9), PRIMARY KEY (a, b))",
			"INSERT INTO e SELECT n, b FROM ("+numbers(4)+") n CROSS JOIN (SELECT 'O''Brien' AS b UNION SELECT 'x' UNION SELECT 'y' UNION SELECT 'z') b",
			"INSERT INTO e VALUES (7, 'kept')")
		chunk, columns := readAll(t, db, db, "SELECT a, b FROM e WHERE b <> 'kept'", "a", "b")
		which := append(sequence(40_000), 0, 1, 2)
		statements := db.Dialect.Expand([]string{"DELETE FROM e WHERE ", ""}, Match{Columns: columns, Keys: &chunk.Keys, Which: which})
		tx := must(db.BeginWrite(t.Context()))(t)
		defer func() { _ = tx.Rollback() }()
		var deleted int64
		for _, s := range statements {
			deleted += must(must(tx.ExecContext(t.Context(), s.SQL, s.Args...))(t).RowsAffected())(t)
		}
		if left := integers(t, tx, "SELECT a FROM e"); deleted != 40_000 || !slices.Equal(left, []int{7}) {
			t.Errorf("%d statements deleted %d rows and left %d", len(statements), deleted, len(left))
		}
	})
}

func TestStatementsStayWithinLimits(t *testing.T) {
	var short, long []any
	for n := range 20_000 {
		short = append(short, strconv.Itoa(n), "b", "c")
	}
	for n := range 30 {
		long = append(long, strconv.Itoa(n), strings.Repeat("x", 100<<10), "c")
	}
	columns := []Column{{Name: "a", Type: "TEXT"}, {Name: "b", Type: "TEXT"}, {Name: "c", Type: "TEXT"}}
	for d, limit := range map[*Dialect]int{MySQL: 65_535, SQLite: 32_766} {
		for _, cells := range [][]any{short, long} {
			total := 0
			for _, s := range d.Expand([]string{"", " AND ", " AND ", ""}, keysOf(columns, cells...)) {
				if total += len(s.Args); len(s.Args) > limit || len(fmt.Sprint(s.Args...)) > maxStatementBytes {
					t.Errorf("%s: a statement has %d arguments of %d bytes", d.Name, len(s.Args), len(fmt.Sprint(s.Args...)))
				}
			}
			if total != 3*2*len(cells) {
				t.Errorf("%s: %d cells were bound %d times", d.Name, len(cells), total)
			}
		}
	}
}

func TestSeveralClauses(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		app.Exec(t, "CREATE TABLE e (n int, k varchar(9), op varchar(9))",
			"INSERT INTO e VALUES (1, 'O''Brien', 'add'), (2, 'O''Brien', 'remove'), (3, 'other', 'add'), (4, 'O''Brien', 'update')")
		chunk, columns := readAll(t, db, db, "SELECT k FROM e WHERE n = 1", "k")
		s := db.Dialect.Expand([]string{"SELECT n FROM e AS x WHERE op = 'add' AND ", " OR ", " ORDER BY n"},
			Match{Columns: columns, Qualifier: "x", Keys: &chunk.Keys, Which: []int{0}, And: "n = 1 OR n = 4"})[0]
		if got := integers(t, db, s.SQL, s.Args...); !slices.Equal(got, []int{1, 4}) {
			t.Errorf("%v gives %v", s, got)
		}
	})
}

func TestConditionsUseTheIndex(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		text, explain, analyze, wanted := "varchar(20)", "EXPLAIN ", "ANALYZE e", "Index Cond"
		switch app.Server {
		case "mysql", "mariadb":
			text, analyze, wanted = text+" CHARACTER SET latin1", "ANALYZE TABLE e", " range "
			if app.Server == "mysql" {
				explain = "EXPLAIN FORMAT=TRADITIONAL "
			}
		case "sqlite":
			text, explain, wanted = text+" COLLATE NOCASE", "EXPLAIN QUERY PLAN ", "SEARCH e USING"
		}
		app.Exec(t, "CREATE TABLE e (i int, s "+text+", u varchar(20), v int, body text)",
			"INSERT INTO e SELECT n, n, n, n, 'body' FROM ("+numbers(4)+") n",
			"CREATE INDEX by_i ON e (i)", "CREATE INDEX by_s ON e (s, v)", "CREATE INDEX by_u ON e (v, u)", analyze)
		for _, keys := range [][]string{{"i"}, {"s"}, {"s", "v"}, {"v", "u"}} {
			chunk, columns := readAll(t, db, db, "SELECT * FROM e WHERE i < 9 OR i IN (20, 30) ORDER BY i", keys...)
			s := db.Dialect.Expand([]string{explain + "DELETE FROM e WHERE ", ""}, Match{Columns: columns, Keys: &chunk.Keys, Which: sequence(11)})[0]
			if plan := planOf(t, db, s); !strings.Contains(plan, wanted) {
				t.Errorf("%v:\n%s", s, plan)
			}
		}
	})
}

func planOf(t *testing.T, db *DB, s Statement) (plan string) {
	rows, err := db.QueryxContext(t.Context(), s.SQL, s.Args...)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		plan += fmt.Sprintf("%s\n", must(rows.SliceScan())(t))
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestUniqueKeys(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		text := "varchar(9)"
		if db.Dialect == MySQL {
			text += " CHARACTER SET latin1"
		}
		app.Exec(t, "CREATE TABLE e (n int, k "+text+" PRIMARY KEY, d decimal(5,2))", "INSERT INTO e VALUES (0, 'café', 1), (1, 'a', 1), (2, 'b', 1)")
		for _, keys := range [][]string{{"k"}, {"d", "k"}} {
			chunk, columns := readAll(t, db, db, "SELECT * FROM e ORDER BY n", keys...)
			for _, which := range [][]int{{0}, {0, 2}} {
				s := db.Dialect.Expand([]string{"SELECT n FROM e WHERE ", " ORDER BY n"}, Match{Columns: columns, Keys: &chunk.Keys, Which: which, Unique: true})[0]
				if got := integers(t, db, s.SQL, s.Args...); !slices.Equal(got, which) {
					t.Errorf("%v gives %v", s, got)
				}
			}
		}
	})
}
