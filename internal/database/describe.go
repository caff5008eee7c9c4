package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// A Column is one column of a query's result.
type Column struct {
	Name string
	// Type is the database's name for it in upper case, such as INT8 or
	// VARCHAR. On SQLite it is the declared type, and empty for an expression.
	Type string

	// learned replaces what Type implies, where Describe had to ask the server.
	learned    traits
	hasLearned bool
}

func (d *Dialect) traitsOf(c Column) traits {
	if c.hasLearned {
		return c.learned
	}
	return d.traits(c.Type)
}

// Describe returns the columns of a query that has no LIMIT of its own, without
// reading its rows.
func (db *DB) Describe(ctx context.Context, q Querier, query string) ([]Column, error) {
	columns, err := resultColumns(ctx, q, Statement{SQL: withoutRows(query)})
	if db.Dialect == MySQL && renamedByMySQL(columns, err) {
		// This is second best, because MariaDB runs a UNION even under LIMIT 0.
		columns, err = resultColumns(ctx, q, Statement{SQL: query + "\nLIMIT 0"})
	}
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, faultError{Rejected, errors.New("the query has no columns; select at least one")}
	}
	for i, c := range columns {
		name, same := c.Name, func(a, b string) bool { return a == b }
		if db.Dialect != Postgres {
			same = strings.EqualFold
		}
		// SQLite renames the second "id" of a subquery to "id:1".
		if stem := strings.TrimRight(name, "0123456789"); db.Dialect == SQLite && stem != name {
			if stem, ok := strings.CutSuffix(stem, ":"); ok {
				name = stem
			}
		}
		if slices.ContainsFunc(columns[:i], func(earlier Column) bool { return same(earlier.Name, name) }) {
			return nil, faultError{Rejected, fmt.Errorf("the query has two columns named %q; rename one with AS", name)}
		}
	}
	switch db.Dialect {
	case Postgres:
		err = learnPostgresTypes(ctx, q, query, columns)
	case MySQL:
		err = learnMariaDBText(ctx, q, query, columns)
	}
	return columns, err
}

func withoutRows(query string) string { return "SELECT * FROM (" + query + "\n) AS q LIMIT 0" }

// renamedByMySQL reports whether the query has names that a subquery cannot
// keep: the same one twice, or that of a long expression.
func renamedByMySQL(columns []Column, err error) bool {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		const duplicateName, wrongName = 1060, 1166
		return e.Number == duplicateName || e.Number == wrongName
	}
	return slices.ContainsFunc(columns, func(c Column) bool { return strings.HasPrefix(c.Name, "Name_exp_") || len(c.Name) >= 64 })
}

func resultColumns(ctx context.Context, q Querier, s Statement) ([]Column, error) {
	rows, err := q.QueryContext(ctx, s.SQL, s.Args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	columns, err := columnsOf(rows)
	if err != nil {
		return nil, err
	}
	rows.Next() // to meet any error that follows the columns
	return columns, rows.Err()
}

func columnsOf(rows *sql.Rows) ([]Column, error) {
	types, err := rows.ColumnTypes()
	columns := make([]Column, len(types))
	for i, t := range types {
		columns[i] = Column{Name: t.Name(), Type: t.DatabaseTypeName()}
	}
	return columns, err
}

// postgresTypeSQL follows domains and an array down to the type beneath. A domain
// counts as having no = of its own: over an enum, the server cannot find one.
const postgresTypeSQL = `WITH RECURSIVE chain(position, id, depth, delimiter) AS (
	SELECT n, id, 0, '' FROM unnest((SELECT ARRAY[%s]::oid[] FROM (SELECT) AS one LEFT JOIN (SELECT * FROM (%s
	) AS q LIMIT 0) AS q ON true)) WITH ORDINALITY AS u(id, n)
	UNION ALL
	SELECT position, b.oid, depth + 1, CASE WHEN t.typtype = 'd' THEN delimiter ELSE delimiter || b.typdelim::text END
	FROM chain JOIN pg_catalog.pg_type t ON t.oid = id
	JOIN pg_catalog.pg_type b ON b.oid = t.typbasetype OR b.typarray = t.oid
)
SELECT DISTINCT ON (position) position, upper(typname::text), delimiter, depth = 0 AND (typtype IN ('e', 'r', 'm') OR EXISTS (
	SELECT FROM pg_catalog.pg_opclass c JOIN pg_catalog.pg_am a ON a.oid = opcmethod
	WHERE opcintype = id AND opcdefault AND amname = 'btree' AND pg_catalog.pg_opclass_is_visible(c.oid)))
FROM chain JOIN pg_catalog.pg_type t ON t.oid = id ORDER BY position, depth DESC`

// learnPostgresTypes looks up the types that lib/pq has no name for: enums,
// composites, those of extensions, and arrays of these and of domains.
func learnPostgresTypes(ctx context.Context, q Querier, query string, columns []Column) error {
	var unknown []*Column
	var types []string
	for i, c := range columns {
		if c.Type == "" {
			unknown = append(unknown, &columns[i])
			types = append(types, "pg_typeof(q."+Postgres.Quote(c.Name)+")")
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	var position int
	var name, delimiters string
	var hasEquals bool
	return each(ctx, q, Statement{SQL: fmt.Sprintf(postgresTypeSQL, strings.Join(types, ", "), query)}, func() {
		c := unknown[position-1]
		c.Type, c.hasLearned = name, true
		if hasEquals {
			c.learned.equality = loose
		}
		if delimiters != "" {
			c.Type, c.learned.delimiter = "_"+name, delimiters[0]
		}
		if len(delimiters) == 1 { // in an array of arrays, the inner ones stay text
			c.learned.form = postgresTypes[name].form
		}
	}, &position, &name, &delimiters, &hasEquals)
}

// mariaDBTextSQL gives a column's collation, or "json". The server keeps a value
// JSON through COALESCE only if both arguments are, and JSON_ARRAY quotes
// whatever is not.
const mariaDBTextSQL = "IF(CHAR_LENGTH(JSON_ARRAY(COALESCE(c%d, JSON_COMPACT('1')))) = 3, 'json', COLLATION(c%[1]d))"

// learnMariaDBText asks what lies behind the columns that MariaDB reports as text.
func learnMariaDBText(ctx context.Context, q Querier, query string, columns []Column) error {
	var texts []*Column
	var probes, names []string
	for i, c := range columns {
		names = append(names, fmt.Sprintf("c%d", i))
		if mysqlTraits(c.Type).equality == loose && c.Type != "NULL" {
			texts, probes = append(texts, &columns[i]), append(probes, fmt.Sprintf(mariaDBTextSQL, i))
		}
	}
	if len(texts) == 0 {
		return nil
	}
	var version string
	if err := one(ctx, q, Statement{SQL: "SELECT VERSION()"}, &version); err != nil || !strings.Contains(version, "MariaDB") {
		return err
	}
	var answers string
	probe := fmt.Sprintf("WITH tablefeed_q (%s) AS (%s\n) SELECT CONCAT_WS(' ', %s) FROM (SELECT 1) AS one LEFT JOIN (SELECT * FROM tablefeed_q LIMIT 0) AS q ON false",
		strings.Join(names, ", "), query, strings.Join(probes, ", "))
	if err := one(ctx, q, Statement{SQL: probe}, &answers); err != nil {
		return fmt.Errorf("find the query's JSON columns: %w", err)
	}
	for i, answer := range strings.Fields(answers) {
		if c := texts[i]; answer == "json" {
			c.Type, c.learned, c.hasLearned = "JSON", traits{form: asJSON, equality: loose}, true
		} else if answer != "binary" && !strings.HasPrefix(answer, "utf8") {
			c.learned, c.hasLearned = traits{equality: loose, collation: answer}, true
		}
	}
	return nil
}
