package template

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tablefeed/tablefeed/document"
)

// A SubTable describes the child rows that come with every row.
type SubTable struct {
	Name    string
	Columns []string
	// Template is repeated for each row. Without one, the rows are an array.
	Template  *Fragment
	SubTables []SubTable
}

// A table is a SubTable that has been checked, as one Renderer uses it.
type table struct {
	name    string
	index   int // in its parent's document.Rows.SubTables
	columns []string
	tables  []*table
	key     string   // the name as JSON, with its colon
	keys    []string // likewise for the columns, with the comma before them
	limit   int      // MaxDocumentSize

	fragment  *Fragment
	format    document.Format
	hasFields bool // the fragment gives directives or elements, not text
	programs  [asFields + 1]*program
}

// newTables checks the sub-tables of rows that have these columns.
func newTables(subTables []SubTable, columns []string, templated bool, limit, depth int) (tables []*table, err error) {
	for i, sub := range subTables {
		t := &table{name: sub.Name, index: i, columns: slices.Clone(sub.Columns), key: jsonKey(sub.Name), limit: limit, fragment: sub.Template}
		switch {
		case depth >= maxDepth:
			return nil, fmt.Errorf("sub-tables are %w", errTooDeep)
		case sub.Name == "", sub.Name == idField, !utf8.ValidString(sub.Name):
			err = errors.New("no field can have this name; rename the section")
		case slices.Contains(columns, sub.Name):
			err = errors.New("its parent's query has a column of the same name; rename the section, or the column with AS")
		case findTable(tables, sub.Name) != nil:
			err = errors.New("it comes twice in SubTables")
		case sub.Template != nil && !templated:
			err = errors.New("it has a Template, but its parent has none to repeat it in; give the parent one, or remove this one")
		default:
			err = checkNames(sub.Columns)
		}
		if err != nil {
			return nil, t.blame(err)
		}
		for c, name := range t.columns {
			if t.keys = append(t.keys, jsonKey(name)); c > 0 {
				t.keys[c] = "," + t.keys[c]
			}
		}
		if t.tables, err = newTables(sub.SubTables, sub.Columns, sub.Template != nil, limit, depth+1); err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return tables, nil
}

func findTable(tables []*table, name string) *table {
	for _, t := range tables {
		if t.name == name {
			return t
		}
	}
	return nil
}

// withTables returns every name that a template can ask of a row.
func withTables(columns []string, tables []*table) []string {
	names := slices.Clone(columns)
	for _, t := range tables {
		names = append(names, t.name)
	}
	return names
}

func (t *table) blame(err error) error { return fmt.Errorf("sub-table %s: %w", t.name, err) }

// matchTables checks that rows come with the sub-tables that New was told of.
func matchTables(tables []*table, rows *document.Rows) error {
	for i, t := range tables {
		if i >= len(rows.SubTables) || rows.SubTables[i].Name != t.name {
			return t.blame(errors.New("the row comes without it"))
		}
		sub := &rows.SubTables[i]
		switch {
		case sub.Rows == nil || sub.Rows.Len() == 0:
			continue
		case !slices.Equal(sub.Rows.Columns, t.columns):
			return t.blame(fmt.Errorf("its rows have the columns %q, not %q", sub.Rows.Columns, t.columns))
		case len(sub.Of) < rows.Len():
			return t.blame(fmt.Errorf("it lists the children of %d rows, not of %d", len(sub.Of), rows.Len()))
		}
		if err := matchTables(t.tables, sub.Rows); err != nil {
			return err
		}
	}
	return nil
}

// children returns the parent's rows in this table, as positions in rows.
func (t *table) children(parent document.Row) (rows *document.Rows, positions []int) {
	sub := &parent.Rows.SubTables[t.index]
	if parent.Index >= len(sub.Of) { // the table has no rows at all
		return nil, nil
	}
	return sub.Rows, sub.Of[parent.Index]
}

// tables adds an array for each table to the object that out ends in.
func (w *writer) tables(out []byte, tables []*table, parent document.Row) []byte {
	out = out[:len(out)-1]
	for _, t := range tables {
		if out[len(out)-1] != '{' {
			out = append(out, ',')
		}
		out = w.rows(append(out, t.key...), t, parent)
	}
	return append(out, '}')
}

// rows writes the parent's rows in t as an array of objects.
func (w *writer) rows(out []byte, t *table, parent document.Row) []byte {
	out = append(out, '[')
	rows, positions := t.children(parent)
	for i, position := range positions {
		if w.err != nil {
			break
		}
		if i > 0 {
			out = append(out, ',')
		}
		row := rows.Row(position)
		out = append(out, '{')
		for column, key := range t.keys {
			out = w.typed(append(out, key...), row.Value(column))
		}
		if out = append(out, '}'); len(t.tables) > 0 {
			out = w.tables(out, t.tables, row)
		}
	}
	return append(out, ']')
}

// load returns the parent's rows as a list for pipelines, and adds their bytes
// to size. Parents may share children, so a few rows can make a vast list.
func (t *table) load(parent document.Row, b *budget, size *int) ([]any, error) {
	rows, positions := t.children(parent)
	if b.step(len(positions)) != nil {
		return nil, t.blame(errTooManyRows)
	}
	list := make([]any, len(positions))
	for i, position := range positions {
		row, object := rows.Row(position), make(map[string]any, len(t.columns)+len(t.tables))
		var err error
		for column, name := range t.columns {
			v := row.Value(column)
			*size += elementSize + len(name) + len(v.Data)
			if object[name], err = load(v); err != nil {
				return nil, t.blame(fmt.Errorf("column %q is %w", name, err))
			}
		}
		for _, inner := range t.tables {
			if object[inner.name], err = inner.load(row, b, size); err != nil {
				return nil, err
			}
		}
		list[i] = object
	}
	return list, nil
}

// invalid names a column of the parent's children that is not UTF-8, or returns nil.
func (t *table) invalid(parent document.Row) error {
	rows, positions := t.children(parent)
	for _, position := range positions {
		row := rows.Row(position)
		for column, name := range t.columns {
			if !row.Value(column).Valid() {
				return t.blame(notUTF8(name))
			}
		}
		for _, inner := range t.tables {
			if err := inner.invalid(row); err != nil {
				return err
			}
		}
	}
	return nil
}
