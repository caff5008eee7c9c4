// Package database talks to PostgreSQL, MySQL, MariaDB and SQLite. It reads
// rows exactly, turns keys back into conditions, and hides how the three
// drivers differ.
package database

import (
	"database/sql/driver"
	"math"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

// A Dialect is one flavour of SQL. Compare pointers to tell them apart.
type Dialect struct {
	Name string

	scheme    string
	sqlxName  string // tells sqlx.Rebind the style of placeholder
	quote     string
	connector func(Target, Options) (driver.Connector, error)
	catalog   catalog

	traits func(typeName string) traits
	// These take a driver's value. PostgreSQL has none, as its rows are read as text.
	appendValue, appendKey func(dst []byte, t traits, src any) (document.Kind, []byte)

	match            func(*clause, []keyColumn, []document.Row)
	isNull           func(keyColumn) string
	between          string // matches the integers of a range
	maxKeys, maxArgs int    // in one statement
}

// The supported dialects. MariaDB speaks MySQL.
var (
	Postgres = &Dialect{
		Name: "PostgreSQL", scheme: "postgres", sqlxName: "postgres", quote: `"`,
		connector: newPostgresConnector, catalog: postgresCatalog,
		traits: postgresTraits,
		match:  matchPostgres, isNull: postgresIsNull, between: "%s BETWEEN %d AND %d",
		maxKeys: 10_000, maxArgs: math.MaxInt, // an array is one argument
	}
	MySQL = &Dialect{
		Name: "MySQL", scheme: "mysql", sqlxName: "mysql", quote: "`",
		connector: newMySQLConnector, catalog: mysqlCatalog,
		traits: mysqlTraits, appendValue: appendMySQL, appendKey: appendMySQLKey,
		match: matchMySQL, isNull: mysqlIsNull, between: "%s BETWEEN %d AND %d",
		// With many more keys the optimizer runs out of memory, and scans the table.
		maxKeys: 4000, maxArgs: 65_535,
	}
	SQLite = &Dialect{
		Name: "SQLite", scheme: "sqlite", sqlxName: "sqlite3", quote: `"`,
		connector: newSQLiteConnector, catalog: sqliteCatalog,
		traits: sqliteTraits, appendValue: appendSQLite, appendKey: appendSQLiteKey,
		match: matchSQLite, isNull: sqliteIsNull,
		between: "%s BETWEEN %d AND %d AND typeof(%[1]s) = 'integer'", // an INTEGER column can hold 1.5
		maxKeys: 4000, maxArgs: 32_766,
	}
)

// Quote returns name as a quoted identifier.
func (d *Dialect) Quote(name string) string {
	return d.quote + strings.ReplaceAll(name, d.quote, d.quote+d.quote) + d.quote
}
