package statement

import (
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/database"
)

// dialects maps the letters that the tables of cases begin with.
var dialects = map[rune]*database.Dialect{'p': database.Postgres, 'm': database.MySQL, 's': database.SQLite}

// A textCase says what should come of some SQL in each of some dialects.
type textCase struct{ in, sql, want string }

// run compares what describe makes of each case with what it wants.
func run(t *testing.T, cases []textCase, describe func(d *database.Dialect, sql string) (string, error)) {
	t.Helper()
	for _, c := range cases {
		for _, letter := range c.in {
			d := dialects[letter]
			if got, err := describe(d, c.sql); err != nil || got != c.want {
				t.Errorf("%s: %.200s\n got: %s (error: %v)\nwant: %s", d.Name, c.sql, got, err, c.want)
			}
		}
	}
}

func runQueries(t *testing.T, cases []textCase, describe func(*Query) string) {
	t.Helper()
	run(t, cases, func(d *database.Dialect, sql string) (string, error) {
		q, err := ParseQuery(d, sql)
		if err != nil {
			return "", err
		}
		return describe(q), nil
	})
}

// refuses checks that each case gives an error that holds what it wants.
func refuses[T any](t *testing.T, cases []textCase, parse func(*database.Dialect, string) (T, error)) {
	t.Helper()
	for _, c := range cases {
		for _, letter := range c.in {
			if _, err := parse(dialects[letter], c.sql); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: %.200s\n got: %v\nwant: %s", dialects[letter].Name, c.sql, err, c.want)
			}
		}
	}
}

// flags returns those words of names whose value is true.
func flags(names string, values ...bool) string {
	var set []string
	for i, name := range strings.Fields(names) {
		if values[i] {
			set = append(set, name)
		}
	}
	return strings.Join(set, " ")
}

func (t TableRef) describe() string {
	return strings.TrimSpace(strings.Join(t.Name, "/") + " " + t.Alias)
}
