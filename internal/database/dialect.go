// Package database talks to PostgreSQL, MySQL, MariaDB and SQLite. It reads
// rows exactly, turns keys back into conditions, and hides how the three
// drivers differ.
package database

import "strings"

// A Dialect is one flavour of SQL. Compare pointers to tell them apart.
type Dialect struct {
	Name  string
	quote string
}

// The supported dialects. MariaDB speaks MySQL.
var (
	Postgres = &Dialect{Name: "PostgreSQL", quote: `"`}
	MySQL    = &Dialect{Name: "MySQL", quote: "`"}
	SQLite   = &Dialect{Name: "SQLite", quote: `"`}
)

// Quote returns name as a quoted identifier.
func (d *Dialect) Quote(name string) string {
	return d.quote + strings.ReplaceAll(name, d.quote, d.quote+d.quote) + d.quote
}
