package database

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestTable(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		const odd = "O'd.d \"`"
		app.Exec(t, "CREATE TABLE e (id integer PRIMARY KEY, a int NOT NULL, b int NOT NULL, c int, s varchar(9) NOT NULL)",
			"CREATE UNIQUE INDEX i1 ON e (b, a)", "CREATE UNIQUE INDEX i2 ON e (a, c)", "CREATE INDEX i3 ON e (a)",
			"CREATE VIEW v AS SELECT id FROM e", "CREATE TABLE "+db.Dialect.Quote(odd)+" (x int)")
		want := []Index{{Columns: []string{"id"}, Unique: true}, {Columns: []string{"b", "a"}, Unique: true}, {Columns: []string{"a", "c"}, Unique: false}, {Columns: []string{"a"}, Unique: false}, {Columns: []string{"s"}, Unique: false}}
		if db.Dialect == MySQL {
			app.Exec(t, "CREATE UNIQUE INDEX i4 ON e (s(2))", "CREATE TABLE old (id int) ENGINE = MyISAM")
			if must(db.Table(t.Context(), db, []string{"old"}))(t).Transactional {
				t.Error("MyISAM counts as transactional")
			}
		} else {
			app.Exec(t, "CREATE UNIQUE INDEX i4 ON e (s) WHERE a > 0")
		}
		if app.Server != "mariadb" {
			app.Exec(t, "CREATE UNIQUE INDEX i5 ON e (b, (a + 1), s)", "CREATE UNIQUE INDEX i6 ON e ((a + 1), b)")
			want = append(want, Index{Columns: []string{"b"}, Unique: false})
		}

		tx := must(db.BeginRead(t.Context()))(t)
		defer func() { _ = tx.Rollback() }()
		look := func(name ...string) Table { return must(db.Table(t.Context(), tx, name))(t) }
		schema := map[*Dialect]string{Postgres: "public", MySQL: app.Name, SQLite: "main"}[db.Dialect]
		table := Table{Identity: db.Dialect.Quote(schema) + "." + db.Dialect.Quote("e"), Transactional: true, Columns: strings.Fields("id a b c s"), Indexes: want}
		for _, name := range [][]string{{"e"}, {schema, "e"}} {
			if diff := cmp.Diff(table, look(name...), cmpopts.IgnoreFields(Index{}, "Name")); diff != "" {
				t.Errorf("%v (-want +got):\n%s", name, diff)
			}
		}
		if v := look("v"); !v.View || !v.Transactional || !slices.Equal(v.Columns, []string{"id"}) || v.Indexes != nil {
			t.Errorf("view: %+v", v)
		}
		if got := look(odd); !slices.Equal(got.Columns, []string{"x"}) {
			t.Errorf("odd name: %+v", got)
		}
		for _, name := range [][]string{{"nosuch"}, {"nosuch", "e"}, {"i1"}, {"_"}} {
			if _, err := db.Table(t.Context(), tx, name); !errors.Is(err, ErrNoTable) {
				t.Errorf("%v: %v", name, err)
			}
		}
	})
}

func TestPrimaryKeysThatAreNotUnique(t *testing.T) {
	t.Parallel()
	for server, statements := range map[string][]string{
		"postgres": {"CREATE TABLE e (id int PRIMARY KEY)", "CREATE TABLE heir () INHERITS (e)"},
		"sqlite":   {"CREATE TABLE e (id text PRIMARY KEY)"}, // it can hold many NULLs
	} {
		t.Run(server, func(t *testing.T) {
			app := testserver.New(t, server)
			app.Exec(t, statements...)
			db := open(t, app.URL, Options{})
			if got := must(db.Table(t.Context(), db, []string{"e"}))(t).Indexes; len(got) != 1 || got[0].Unique {
				t.Errorf("got %v", got)
			}
		})
	}
}
