package statement

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/database"
)

// FuzzParseQuery checks that derived text is safe to wrap, and that dropping
// comments neither joins nor splits tokens.
func FuzzParseQuery(f *testing.F) {
	for _, c := range slices.Concat(sqlCases, shapeCases, stableCases) {
		f.Add(c.sql)
	}
	for _, c := range filterCases {
		f.Add("SELECT * FROM " + c.sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		for _, d := range dialects {
			q, err := ParseQuery(d, sql)
			if err != nil {
				continue
			}
			q.Source("id")
			derived := append(q.Around([]string{"x"}), q.SQL, q.Unordered, q.Stable, q.With([]string{"x"}))
			for _, table := range q.Tables {
				derived = append(derived, q.Filter(table, filterColumns, "t"))
			}
			for _, text := range derived {
				tokens, err := tokenize(d, "("+text+" ) tail")
				if err != nil || at(tokens, len(tokens)-1).text != "tail" {
					t.Fatalf("%s: %q swallows what follows it (%v)", d.Name, text, err)
				}
			}
			if got, want := spelling(t, d, q.SQL), spelling(t, d, sql); !strings.Contains(want, got) {
				t.Fatalf("%s: the tokens of %q are not those of %q", d.Name, q.SQL, sql)
			}
		}
	})
}

// spelling returns the tokens of sql, with a mark after each.
func spelling(t *testing.T, d *database.Dialect, sql string) string {
	tokens, err := tokenize(d, sql)
	if err != nil {
		t.Fatalf("%s: %q: %v", d.Name, sql, err)
	}
	var b strings.Builder
	for _, token := range tokens {
		b.WriteString(token.text + hole)
	}
	return b.String()
}

// FuzzParseDelete checks that the parts of a statement are that statement.
func FuzzParseDelete(f *testing.F) {
	for _, c := range deleteCases {
		f.Add(c.sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		for _, d := range dialects {
			del, err := ParseDelete(d, sql)
			if err != nil {
				continue
			}
			again, err := ParseDelete(d, strings.Join(del.Parts, "@Clause"))
			if err != nil || strings.Join(again.Parts, "@Clause") != strings.Join(del.Parts, "@Clause") {
				t.Fatalf("%s: %q became %q (%v)", d.Name, sql, del.Parts, err)
			}
			if !del.Opaque && len(del.Victims) != len(del.Parts) {
				t.Fatalf("%s: %q has the victims %q", d.Name, sql, del.Victims)
			}
		}
	})
}

// Memory allocated stands in for time, which a test cannot measure reliably.
func TestWorkGrowsInStepWithTheStatement(t *testing.T) {
	chain := func(n int) string {
		var b strings.Builder
		for i := range n {
			fmt.Fprintf(&b, ", c%04d AS (SELECT * FROM c%04d, c%04[2]d, e)", i+1, i)
		}
		return "WITH c0000 AS (SELECT * FROM e WHERE @Clause)" + b.String()
	}
	for name, build := range map[string]func(n int) string{
		"terms": func(n int) string { return "SELECT 1 FROM e WHERE n" + strings.Repeat(" AND n", 10*n) },
		"joins": func(n int) string { return "SELECT 1 FROM e" + strings.Repeat(" RIGHT JOIN f USING (n)", 10*n) },
		"arms":  func(n int) string { return "SELECT 1" + strings.Repeat(" UNION SELECT date('now') FROM e", 10*n) },
		"ctes":  func(n int) string { return strings.Replace(chain(10*n), "@Clause", "n", 1) + " SELECT 1" },
		"calls": func(n int) string { return "SELECT " + strings.Repeat("date(", n) + "'now'" + strings.Repeat(")", n) },
		"subqueries": func(n int) string {
			return "DELETE FROM e WHERE " + strings.Repeat("n IN (SELECT n FROM e WHERE ", n) + "@Clause" + strings.Repeat(")", n)
		},
		"delete with ctes": func(n int) string { return chain(10*n) + " DELETE FROM e WHERE @Clause" },
	} {
		allocated := func(sql string) uint64 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			q, queryErr := ParseQuery(database.SQLite, sql)
			if _, err := ParseDelete(database.SQLite, sql); err != nil && queryErr != nil {
				t.Fatalf("%s: %v; %v", name, queryErr, err)
			}
			if q != nil && len(q.Tables) > 0 {
				q.Filter(q.Tables[0], filterColumns, "")
			}
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		if small, large := allocated(build(10)), allocated(build(100)); large > 30*small {
			t.Errorf("%s: ten times the text takes %d times the memory", name, large/small)
		}
	}
}
