package documents

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/statement"
	"github.com/tablefeed/tablefeed/template"
)

// A shape is a query as the database described it. It never changes; when the
// schema does, a new one takes its place.
type shape struct {
	*query
	nested     statement.Nested
	columns    []database.Column // with the hidden ones of nested
	names      []string          // without them
	keyColumns []database.Column
	tables     []*shape
}

// describe returns the shape of a query and of its sub-tables. With stable, they
// have constants in place of volatile calls.
func (r *Reader) describe(ctx context.Context, tx database.Querier, q *query, stable bool) (*shape, error) {
	s := &shape{query: q}
	if q.Query != nil {
		if err := r.describeColumns(ctx, tx, s, stable); err != nil {
			return nil, r.blame(q, err)
		}
		if err := s.findKeys(r.db.Dialect); err != nil {
			return nil, err
		}
	}
	for _, child := range q.children {
		table, err := r.describe(ctx, tx, child, stable)
		if err != nil {
			return nil, err
		}
		s.tables = append(s.tables, table)
	}
	if q.Query == nil {
		return s, nil
	}
	return s, s.joins(s.names)
}

func (r *Reader) describeColumns(ctx context.Context, tx database.Querier, s *shape, stable bool) (err error) {
	if s.nested.SQL = s.Unordered; stable {
		s.nested.SQL = s.Stable
	}
	if s.columns, err = r.db.Describe(ctx, tx, s.nested.SQL); err != nil {
		return err
	}
	for _, column := range s.columns {
		s.names = append(s.names, column.Name)
	}
	if s.query == r.root {
		return nil // documents have no order
	}
	if s.nested, err = s.Nested(s.names, stable); err == nil && s.nested.Hidden > 0 {
		s.columns, err = r.db.Describe(ctx, tx, s.nested.SQL)
	}
	return err
}

func (s *shape) findKeys(d *database.Dialect) error {
	for _, key := range s.keys {
		i := slices.Index(s.names, key)
		if i < 0 {
			return s.lacks(key, "the result of "+s.setting, s.names)
		}
		column := s.columns[i]
		if !d.CanBeKey(column) {
			return s.wrong(s.keySetting, fmt.Errorf("column %q is of type %s, by which rows cannot be found; cast it to text in %s, or name another", key, column.Type, s.setting))
		}
		if d == database.SQLite && s.Compound() && d.IsInteger(column) {
			column.Type = "" // the declared type is that of one SELECT only
		}
		s.keyColumns = append(s.keyColumns, column)
	}
	return nil
}

// joins checks that rows with these columns can be the parents of the sub-tables.
func (s *shape) joins(columns []string) error {
	var problems []error
	for _, table := range s.tables {
		for _, parent := range table.parents {
			if !slices.Contains(columns, parent) {
				problems = append(problems, table.lacks(parent, "the rows of ["+s.section+"]", columns))
			}
		}
	}
	return errors.Join(problems...)
}

func (q *query) lacks(column, where string, found []string) error {
	return q.wrong(q.keySetting, fmt.Errorf("column %q is not in %s (found %s); %s is case-sensitive", column, where, strings.Join(found, ", "), q.keySetting))
}

func (s *shape) subTables() (tables []template.SubTable) {
	for _, t := range s.tables {
		tables = append(tables, template.SubTable{Name: t.section, Columns: t.names, Template: t.fragment, SubTables: t.subTables()})
	}
	return tables
}

// suits checks the templates against a shape whose root has these columns. In
// the loop, a column that a sub-table has lost would be the fault of each row.
func (r *Reader) suits(s *shape, columns []string) error {
	trial := r.pattern
	trial.SetSubTables(s.subTables())
	return trial.Bind(columns)
}

// selecting returns the statement for a list of items, as far as its WHERE.
func (s *shape) selecting(list string) string {
	return "SELECT " + list + " FROM (" + s.nested.SQL + "\n) AS q WHERE "
}

func (s *shape) keyList(d *database.Dialect) string {
	items := make([]string, len(s.keys))
	for i, key := range s.keys {
		items[i] = "q." + d.Quote(key)
	}
	return strings.Join(items, ", ")
}

// The columns that children adds to a sub-table's own.
const (
	groupColumn = "tablefeed_group"
	rankColumn  = "tablefeed_rank"
)

// children returns the select list for a sub-table, and what to keep of it. Its
// Keys tell whose child a row is, and then its rank if there is an ORDER BY. A
// rank, unlike a sorted result, shows which rows tie.
func (s *shape) children(d *database.Dialect, joined bool) (string, database.Selection) {
	list, partition := "q.*", s.keyList(d)
	keep := database.Selection{Columns: slices.Clip(s.columns), Keys: slices.Clip(s.keys), Hidden: s.nested.Hidden}
	add := func(value, name string) {
		list += ", " + value + " AS " + name
		keep.Columns, keep.Keys = append(keep.Columns, database.Column{Name: name}), append(keep.Keys, name)
		keep.Hidden++
	}
	if joined {
		partition, keep.Keys = database.JoinedKey, nil
		add(partition, groupColumn)
	}
	if len(s.nested.Order) > 0 && s.totalOrder(d, joined) == "" {
		add("DENSE_RANK() OVER (PARTITION BY "+partition+" ORDER BY "+strings.Join(s.nested.Order, ", ")+")", rankColumn)
	}
	return list, keep
}

// totalOrder returns an ORDER BY that leaves no ties, or "". Ranking the rows and
// breaking the ties here works for any type, but costs PostgreSQL a tenth more.
func (s *shape) totalOrder(d *database.Dialect, joined bool) string {
	if d != database.Postgres || joined || len(s.nested.Order) == 0 {
		return ""
	}
	terms := append([]string{s.keyList(d)}, s.nested.Order...)
	for _, column := range s.columns[:len(s.names)] {
		if !slices.Contains(sortableTypes, column.Type) {
			return ""
		}
		terms = append(terms, "q."+d.Quote(column.Name))
	}
	return " ORDER BY " + strings.Join(terms, ", ")
}

var sortableTypes = strings.Fields("INT2 INT4 INT8 NUMERIC FLOAT4 FLOAT8 BOOL TEXT VARCHAR UUID DATE TIMESTAMP TIMESTAMPTZ")
