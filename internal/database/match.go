package database

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

// The functions here write the terms that match keys with no NULL in columns.

// matchPostgres binds an array for each column. The column's type in the table is
// not known, and need not be the query's, so the server is left to infer it.
func matchPostgres(c *clause, columns []keyColumn, keys []document.Row) {
	var operands, arrays, inferred []string
	for _, k := range columns {
		array := postgresArray(keys, k.position)
		if k.equality != byText {
			placeholder := c.bind(array)
			operands, arrays = append(operands, k.name), append(arrays, placeholder)
			inferred = append(inferred, k.name+" = ANY("+placeholder+")")
		}
		if k.needsText() {
			operands, arrays = append(operands, postgresText(k)+` COLLATE "C"`), append(arrays, c.bind(array)+"::text[]")
		}
	}
	if len(columns) == 1 {
		for i := range operands {
			c.and(operands[i] + " = ANY(" + arrays[i] + ")")
		}
		return
	}
	if len(inferred) > 0 {
		// unnest cannot infer types. This term does, and is folded away before planning.
		c.and("(true OR " + strings.Join(inferred, " OR ") + ")")
	}
	c.and("(" + strings.Join(operands, ", ") + ") IN (SELECT * FROM unnest(" + strings.Join(arrays, ", ") + "))")
}

// postgresText is the column as the text that was read. A cast gives that for
// all but xml, whose output drops a declaration that its cast keeps.
func postgresText(k keyColumn) string {
	if k.typeName == "XML" {
		return "CASE WHEN " + k.name + " IS NOT NULL THEN concat(" + k.name + ") END"
	}
	return k.name + "::text"
}

func postgresIsNull(k keyColumn) string {
	if k.equality == byText {
		return k.name + "::text IS NULL" // a composite of NULLs "is null" too
	}
	return k.name + " IS NULL"
}

func postgresArray(keys []document.Row, position int) string {
	array := []byte{'{'}
	for _, key := range keys {
		array = append(array, '"')
		for _, b := range key.Value(position).Data {
			if b == '"' || b == '\\' {
				array = append(array, '\\')
			}
			array = append(array, b)
		}
		array = append(array, '"', ',')
	}
	array[len(array)-1] = '}'
	return string(array)
}

// matchMySQL writes one list under the columns' own collations, which an index
// can serve, and where that is not enough a second one that compares bytes.
func matchMySQL(c *clause, columns []keyColumn, keys []document.Row) {
	columns = slices.Clone(columns)
	var indexed []keyColumn
	for i, k := range columns {
		if k.form == asClock { // MySQL matches nothing to a bare placeholder in a list of times
			columns[i].cast = "CONCAT(%s)"
		}
		if k = columns[i]; k.collation != "" && len(columns) > 1 { // MariaDB converts no text inside a row
			charset, _, _ := strings.Cut(k.collation, "_")
			k.cast = "CONVERT(%s USING " + charset + ") COLLATE " + k.collation
		}
		if k.equality != byText {
			indexed = append(indexed, k)
		}
	}
	if len(indexed) > 0 {
		c.list(indexed, keys, "(", ")")
	}
	if !slices.ContainsFunc(columns, keyColumn.needsText) {
		return
	}
	for i, k := range columns {
		switch {
		case !k.needsText():
		case k.form == asBinary || k.form == asVector:
			columns[i].name = "CAST(" + k.name + " AS BINARY)"
		default:
			columns[i].name = "CAST(CONVERT(" + k.name + " USING utf8mb4) AS BINARY)"
		}
	}
	c.list(columns, keys, "(", ")")
}

func mysqlIsNull(k keyColumn) string {
	if k.form == asDate || k.form == asDateTime {
		return k.name + " <=> NULL" // a zero date "is null" too
	}
	return k.name + " IS NULL"
}

// matchSQLite compares text by bytes even under a unique index, because the
// index may have another collation than its column.
func matchSQLite(c *clause, columns []keyColumn, keys []document.Row) {
	open, end := "(", ")"
	if len(columns) > 1 {
		open, end = "(SELECT * FROM (VALUES ", "))" // a bare VALUES is not looked up in an index
	}
	c.list(columns, keys, open, end)
	hasText := slices.ContainsFunc(keys, func(key document.Row) bool {
		return slices.ContainsFunc(columns, func(k keyColumn) bool { return key.Value(k.position).Kind == document.Text })
	})
	if hasText {
		columns = slices.Clone(columns)
		for i := range columns {
			columns[i].name += " COLLATE BINARY"
		}
		c.list(columns, keys, open, end)
	}
}

func sqliteIsNull(k keyColumn) string { return k.name + " IS NULL" }

// list writes the term a IN (1,2), or (a, b) IN ((1,2),(3,4)).
func (c *clause) list(columns []keyColumn, keys []document.Row, open, end string) {
	names := make([]string, len(columns))
	for i, k := range columns {
		names[i] = k.name
	}
	left, right := "", ""
	if len(columns) > 1 {
		left, right = "(", ")"
	}
	c.and(left + strings.Join(names, ", ") + right + " IN " + open)
	for n, key := range keys {
		if n > 0 {
			c.WriteByte(',')
		}
		c.WriteString(left)
		for i, k := range columns {
			if i > 0 {
				c.WriteByte(',')
			}
			c.value(key.Value(k.position), k.cast)
		}
		c.WriteString(right)
	}
	c.WriteString(end)
}

// value binds a cell. Integers and decimals are literals: MySQL would compare a
// decimal that is bound as text as a double.
func (c *clause) value(v document.Value, cast string) {
	if plainNumber(v) {
		c.Write(v.Data)
		return
	}
	var arg any = string(v.Data)
	switch v.Kind {
	case document.Binary:
		arg = append([]byte{}, v.Data...) // never nil, which would be NULL
	case document.Number:
		if f, err := strconv.ParseFloat(string(v.Data), 64); err == nil {
			arg = f
		}
	}
	placeholder := c.bind(arg)
	if cast != "" {
		placeholder = fmt.Sprintf(cast, placeholder)
	}
	c.WriteString(placeholder)
}
