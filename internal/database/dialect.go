// Package database talks to PostgreSQL, MySQL, MariaDB and SQLite. It reads
// rows exactly, turns keys back into conditions, and hides how the three
// drivers differ.
package database

import (
	"database/sql/driver"
	"strings"
)

// A Dialect is one flavour of SQL. Compare pointers to tell them apart.
type Dialect struct {
	Name string

	scheme    string
	sqlxName  string // tells sqlx.Rebind the style of placeholder
	quote     string
	connector func(Target, Options) (driver.Connector, error)
}

// The supported dialects. MariaDB speaks MySQL.
var (
	Postgres = &Dialect{
		Name: "PostgreSQL", scheme: "postgres", sqlxName: "postgres", quote: `"`,
		connector: newPostgresConnector,
	}
	MySQL = &Dialect{
		Name: "MySQL", scheme: "mysql", sqlxName: "mysql", quote: "`",
		connector: newMySQLConnector,
	}
	SQLite = &Dialect{
		Name: "SQLite", scheme: "sqlite", sqlxName: "sqlite3", quote: `"`,
		connector: newSQLiteConnector,
	}
)

// Quote returns name as a quoted identifier.
func (d *Dialect) Quote(name string) string {
	return d.quote + strings.ReplaceAll(name, d.quote, d.quote+d.quote) + d.quote
}
