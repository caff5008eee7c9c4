package database

import (
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

// A Span is a range of keys, for reading a query page by page.
//
// No range that an index serves on every server can hold NULLs, and MySQL sorts
// an enum by number but compares it as text. So keys fall into groups, which are
// NULL in the same columns and have the same enum labels, and a span lies within
// one group. Its rows are from Chunk.Keys, and the zero Row stands for none.
type Span struct {
	Columns []Column
	// Group is any key of the group. None means the group that comes first.
	Group document.Row
	// After and Through bound the span, where they are given.
	After, Through document.Row
	// Wary is for a second try after rows went missing. It may be much slower.
	Wary bool
}

// mysqlClockCast binds a time for = or <. MySQL would compare text with it as text.
const mysqlClockCast = "CAST(CONCAT(%s) AS TIME(6))"

func (d *Dialect) spanColumns(s Span) (columns []keyColumn, labelled bool) {
	for i := range s.Columns {
		k := d.keyColumn(Match{Columns: s.Columns}, i)
		if d == MySQL && k.form == asClock {
			k.cast = mysqlClockCast
		}
		columns, labelled = append(columns, k), labelled || d.isLabel(k)
	}
	return columns, labelled
}

func (d *Dialect) isLabel(k keyColumn) bool {
	return d == MySQL && (k.typeName == "ENUM" || k.typeName == "SET")
}

// Within returns the condition for a span's keys, with an ORDER BY where they
// can differ.
func (d *Dialect) Within(s Span) Statement {
	columns, labelled := d.spanColumns(s)
	if labelled && s.Group.Rows == nil {
		return Statement{SQL: "1=0"} // NextGroup finds the first labels
	}
	c := &clause{numbered: d == Postgres}
	var ordered []keyColumn
	var order []string
	for _, k := range columns {
		open, end := d.unindexed(len(ordered) > 0)
		switch c.and(open); {
		case s.Group.Rows != nil && s.Group.Value(k.position).Kind == document.Null:
			c.WriteString(d.isNull(k))
		case d.isLabel(k):
			c.WriteString(k.name + " = ")
			c.cell(k, s.Group)
		default:
			c.WriteString("NOT (" + d.isNull(k) + ")")
			if d == Postgres && k.equality == byText {
				k.name += `::text COLLATE "C"`
			}
			ordered, order = append(ordered, k), append(order, k.name)
		}
		c.WriteString(end)
	}
	if len(ordered) == 0 {
		if s.After.Rows != nil {
			c.and("1=0")
		}
		return Statement{c.String(), c.args}
	}
	if s.After.Rows != nil {
		c.and("")
		d.compare(c, ordered, ">", s.After)
	}
	if open, end := d.unindexed(s.Wary); s.Through.Rows != nil {
		c.and(open)
		d.compare(c, ordered, "<=", s.Through)
		c.WriteString(end)
	}
	return Statement{c.String() + " ORDER BY " + strings.Join(order, ", "), c.args}
}

// unindexed returns, if asked to, the text round a term that keeps it out of
// MariaDB's index ranges. Where a term on a later column of an index meets both
// bounds, MariaDB 10.11 drops a range and the rows in it.
func (d *Dialect) unindexed(hide bool) (open, end string) {
	if hide && d == MySQL {
		return "IF(", ", 1, 0)"
	}
	return "", ""
}

// compare writes the term (a, b) > (1, 2), in the form that the server finds in an index.
func (d *Dialect) compare(c *clause, columns []keyColumn, operator string, key document.Row) {
	c.WriteByte('(')
	last := len(columns) - 1
	if d == MySQL {
		for _, k := range columns[:last] {
			c.WriteString(k.name + " " + operator[:1] + " ")
			c.cell(k, key)
			c.WriteString(" OR " + k.name + " = ")
			c.cell(k, key)
			c.WriteString(" AND (")
		}
		c.WriteString(columns[last].name + " " + operator + " ")
		c.cell(columns[last], key)
		c.WriteString(strings.Repeat(")", len(columns)))
		return
	}
	for i, k := range columns {
		if c.WriteString(k.name); i < last {
			c.WriteString(", ")
		}
	}
	c.WriteString(") " + operator + " (")
	for i, k := range columns {
		if c.cell(k, key); i < last {
			c.WriteString(", ")
		}
	}
	c.WriteByte(')')
}

// cell writes one cell of a key. PostgreSQL reads it as the column's own type.
func (c *clause) cell(k keyColumn, key document.Row) {
	if v := key.Value(k.position); c.numbered {
		c.WriteString(c.bind(string(v.Data)))
	} else {
		c.value(v, k.cast)
	}
}

// NextGroup returns a condition and an ORDER BY, whose first row is in the group
// that follows the span's.
func (d *Dialect) NextGroup(s Span) Statement {
	columns, labelled := d.spanColumns(s)
	var nulls, terms, values []string
	var args []any
	for _, k := range columns {
		value := "0"
		if s.Group.Rows != nil && s.Group.Value(k.position).Kind == document.Null {
			value = "1"
		}
		nulls = append(nulls, d.isNull(k))
		terms, values = append(terms, "CASE WHEN "+d.isNull(k)+" THEN 1 ELSE 0 END"), append(values, value)
	}
	for _, k := range slices.DeleteFunc(columns, func(k keyColumn) bool { return !d.isLabel(k) }) {
		terms, values = append(terms, "CAST(CONVERT(COALESCE("+k.name+", '') USING utf8mb4) AS BINARY)"), append(values, "?")
		if s.Group.Rows != nil {
			args = append(args, string(s.Group.Value(k.position).Data))
		}
	}
	order := strings.Join(terms, ", ")
	condition := "(" + order + ") > (" + strings.Join(values, ", ") + ")"
	if !labelled {
		condition = "(" + strings.Join(nulls, " OR ") + ") AND " + condition
	} else if s.Group.Rows == nil {
		condition = "1=1"
	}
	return Statement{condition + " ORDER BY " + order, args}
}
