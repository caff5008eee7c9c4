package database

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

// JoinedKey is the column that tells, in a statement from Join, which row of
// Lookup.Keys a row was joined to.
const JoinedKey = "tablefeed_keys.tablefeed_n"

// maxJoinKeys keeps MySQL's chain of UNIONs short enough to plan quickly.
const maxJoinKeys = 2000

// Join selects a list from the rows of l.Query, called q, joined to the keys, of
// which none has a NULL. The database decides what is equal, and gives a row once
// for each key that it equals.
func (d *Dialect) Join(list string, l *Lookup) (statements []Statement) {
	m := l.Match()
	columns, on := make([]keyColumn, len(l.Columns)), make([]string, len(l.Columns))
	names := []string{"tablefeed_n"}
	for i := range columns {
		columns[i], names = d.keyColumn(m, i), append(names, fmt.Sprint("tablefeed_k", i))
		if d == Postgres && columns[i].equality == byText {
			columns[i].name += "::text"
		}
		on[i] = "q." + columns[i].name + " = tablefeed_keys." + names[i+1]
		if d == SQLite { // or an affinity would join one row to both 42 and '42'
			on[i] += fmt.Sprintf(" AND (typeof(q.%s) = 'text') = (typeof(%s) = 'text')", columns[i].name, names[i+1])
		}
	}
	rest := make([]document.Row, len(l.Which))
	for i, row := range l.Which {
		rest[i] = l.Keys.Row(row)
	}
	for len(rest) > 0 {
		keys := takeKeys(rest, min(maxJoinKeys, d.maxArgs/(3*len(columns))), maxStatementBytes/3)
		rest = rest[len(keys):]
		c := &clause{numbered: d == Postgres}
		// The keys are a filter too, since no server pushes a join into a GROUP BY.
		c.WriteString("SELECT " + list + " FROM (SELECT * FROM (" + l.Query + "\n) AS q WHERE ")
		switch d {
		case Postgres:
			joinPostgres(c, columns, keys, names)
		case MySQL:
			joinMySQL(c, columns, keys, names, l.Query)
		default:
			joinSQLite(c, columns, keys, names)
		}
		statements = append(statements, Statement{c.String() + " ON " + strings.Join(on, " AND "), c.args})
	}
	return statements
}

func joinPostgres(c *clause, columns []keyColumn, keys []document.Row, names []string) {
	numbers := make([]string, len(keys))
	for i, key := range keys {
		numbers[i] = fmt.Sprint(key.Index)
	}
	arrays := []string{c.bind("{"+strings.Join(numbers, ",")+"}") + "::int[]"}
	for i, k := range columns {
		arrays = append(arrays, c.bind(postgresArray(keys, k.position)))
		term := k.name + " = ANY(" + arrays[i+1] + ")"
		if i > 0 { // only to infer the type: an index would be searched for every combination
			term = "(true OR " + term + ")"
		}
		c.and(term)
	}
	c.WriteString(") AS q JOIN unnest(" + strings.Join(arrays, ", ") + ") AS tablefeed_keys(" + strings.Join(names, ", ") + ")")
}

// joinMySQL begins the keys with no rows of the query, which lend text its collation.
func joinMySQL(c *clause, columns []keyColumn, keys []document.Row, names []string, query string) {
	if listed := slices.DeleteFunc(slices.Clone(columns), func(k keyColumn) bool { return k.form == asClock }); len(listed) > 0 {
		matchMySQL(c, listed, keys)
	} else {
		c.and("true")
	}
	c.WriteString(") AS q JOIN (SELECT 0 AS " + names[0])
	for i, k := range columns {
		if k.form != asText {
			k.name = "NULL"
		}
		c.WriteString(", " + k.name + " AS " + names[i+1])
	}
	c.WriteString(" FROM (" + query + "\n) AS q WHERE false")
	for _, key := range keys {
		fmt.Fprintf(c, " UNION ALL SELECT %d", key.Index)
		for _, k := range columns {
			c.WriteByte(',')
			c.value(key.Value(k.position), mysqlJoinCast(k))
		}
	}
	c.WriteString(") AS tablefeed_keys")
}

func mysqlJoinCast(k keyColumn) string {
	switch charset, _, converted := strings.Cut(k.collation, "_"); {
	case k.form == asBinary:
		return "CAST(%s AS BINARY)"
	case k.form == asClock:
		return mysqlClockCast
	case converted:
		return "CONVERT(%s USING " + charset + ") COLLATE " + k.collation
	}
	return ""
}

func joinSQLite(c *clause, columns []keyColumn, keys []document.Row, names []string) {
	c.list(columns[:1], keys, "(", ")")
	items := slices.Clone(names)
	for i := range items {
		items[i] = fmt.Sprintf("column%d AS %s", i+1, names[i])
	}
	c.WriteString(") AS q JOIN (SELECT " + strings.Join(items, ", ") + " FROM (VALUES ")
	for n, key := range keys {
		if n > 0 {
			c.WriteByte(',')
		}
		fmt.Fprintf(c, "(%d", key.Index)
		for _, k := range columns {
			c.WriteByte(',')
			c.value(key.Value(k.position), "")
		}
		c.WriteByte(')')
	}
	c.WriteString(")) AS tablefeed_keys")
}
