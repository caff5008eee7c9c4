package statement

import (
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

// upper and lower change ASCII letters only, as the servers do.
func upper(s string) string { return shift(s, 'a', 'A') }
func lower(s string) string { return shift(s, 'A', 'a') }

func shift(s string, from, to byte) string {
	b := []byte(s)
	for i, c := range b {
		if from <= c && c < from+26 {
			b[i] = c - from + to
		}
	}
	return string(b)
}

// unquote returns a name, or a string used as one, without its quotes.
func unquote(n *node) string {
	if n.kind != quotedName && n.kind != text {
		return n.text
	}
	quote, inner := n.text[:1], n.text[1:len(n.text)-1]
	if quote == "[" {
		return inner
	}
	return strings.ReplaceAll(inner, quote+quote, quote)
}

// columnName returns the name that the server gives to a column written as n.
func columnName(d *database.Dialect, n *node) string {
	if d == database.Postgres && n.kind == word {
		return lower(n.text)
	}
	return unquote(n)
}

func sameColumn(d *database.Dialect, a, b string) bool {
	switch d {
	case database.Postgres:
		return a == b
	case database.SQLite:
		return lower(a) == lower(b)
	default:
		return strings.EqualFold(a, b)
	}
}

// tableName returns one spelling for all that mean the same table or alias.
// MySQL's depend on letter case wherever its files do.
func tableName(d *database.Dialect, n *node) string {
	if d == database.SQLite {
		return lower(unquote(n))
	}
	return columnName(d, n)
}

// dotted returns how many nodes at the front form a name such as a.b.c.
func dotted(nodes []node) int {
	if !at(nodes, 0).isName() {
		return 0
	}
	n := 1
	for at(nodes, n).is(".") && at(nodes, n+1).isName() {
		n += 2
	}
	return n
}

// tableNames returns the parts of a dotted name.
func tableNames(d *database.Dialect, name []node) (parts []string) {
	for i := 0; i < len(name); i += 2 {
		parts = append(parts, tableName(d, &name[i]))
	}
	return parts
}
