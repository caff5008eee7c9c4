package database

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// Each value of each type is read as a field. Then it is named as a key, alone and
// beside another column, with and without an index, and only its rows may go.
func TestEveryType(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		session := ""
		switch db.Dialect {
		case Postgres:
			app.Exec(t, postgresSetup...)
			for _, setting := range []string{"timezone = 'America/New_York'", "datestyle = 'German'", "bytea_output = 'escape'", "extra_float_digits = 0", "lc_monetary = 'C'", "enable_seqscan = off", "jit = off"} {
				app.Exec(t, "ALTER DATABASE "+Postgres.Quote(app.Name)+" SET "+setting)
			}
		case MySQL:
			session = "SET time_zone = '+08:00', sql_mode = 'ALLOW_INVALID_DATES'; "
		}
		for i, s := range samples[app.Server] {
			t.Run(s.column, func(t *testing.T) {
				table := fmt.Sprint("t", i)
				pairs := append([]string{"NULL", "null"}, s.pairs...)
				var rows []string
				for n := range pairs { // each value twice, beside 'a' and 'b'
					rows = append(rows, fmt.Sprintf("(%d, %s, '%c')", n, pairs[n&^1], 'a'+n%2))
				}
				app.Exec(t, fmt.Sprintf("CREATE TABLE %s (n int, k %s, x varchar(1))", table, s.column),
					session+"INSERT INTO "+table+" VALUES "+strings.Join(rows, ", "))

				tx := must(db.BeginRead(t.Context()))(t)
				chunk, _ := readAll(t, db, tx, "SELECT k FROM "+table+" ORDER BY n")
				_ = tx.Rollback()
				for n := 0; n < len(pairs); n += 2 {
					if got := string(chunk.Rows.Row(n).Value(0).AppendJSON(nil)); got != pairs[n+1] {
						t.Errorf("%s reads as %s, want %s", pairs[n], got, pairs[n+1])
					}
				}

				findValues(t, db, table)
				deleteSubsets(t, db, table, len(pairs))
				part := "k"
				if db.Dialect == MySQL && (strings.Contains(s.column, "text") || s.column == "blob") {
					part = "k(3)"
				}
				// Not every type can have an index.
				if _, err := app.DB.ExecContext(t.Context(), fmt.Sprintf("CREATE INDEX %s_k ON %[1]s (%s, x)", table, part)); err == nil {
					findValues(t, db, table)
					deleteSubsets(t, db, table, len(pairs))
				}
			})
		}
	})
}

func deleteSubsets(t *testing.T, db *DB, table string, rows int) {
	t.Helper()
	tx := must(db.BeginWrite(t.Context()))(t)
	defer func() { _ = tx.Rollback() }()
	must(tx.ExecContext(t.Context(), "SAVEPOINT whole"))(t)

	all := sequence(rows)
	subsets := [][]int{all, {0}, {2}, {rows - 1}}
	for _, kept := range []int{0, 1} {
		subsets = append(subsets, slices.DeleteFunc(slices.Clone(all), func(n int) bool { return n/2%2 == kept || n%2 == n/4%2 }))
	}
	for _, keys := range [][]string{{"k"}, {"k", "x"}} {
		chunk, columns := readAll(t, db, tx, "SELECT k, x FROM "+table+" ORDER BY n", keys...)
		for _, which := range subsets {
			match := Match{Columns: columns, Keys: &chunk.Keys, Which: which}
			want := slices.DeleteFunc(slices.Clone(all), func(n int) bool {
				return slices.Contains(which, n) || len(keys) == 1 && slices.Contains(which, n^1)
			})
			found := 0
			for _, s := range db.Dialect.Expand([]string{"SELECT n FROM " + table + " WHERE ", ""}, match) {
				found += len(integers(t, tx, s.SQL, s.Args...))
			}
			statements := db.Dialect.Expand([]string{"DELETE FROM " + table + " WHERE ", ""}, match)
			for _, s := range statements {
				if _, err := tx.ExecContext(t.Context(), s.SQL, s.Args...); err != nil {
					t.Fatalf("%v: %v", s, err)
				}
			}
			if got := integers(t, tx, "SELECT n FROM "+table+" ORDER BY n"); !slices.Equal(got, want) || found != rows-len(want) {
				t.Fatalf("%v found %d rows and left %v, want %v", statements, found, got, want)
			}
			must(tx.ExecContext(t.Context(), "ROLLBACK TO SAVEPOINT whole"))(t)
		}
	}
}
