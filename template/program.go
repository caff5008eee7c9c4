package template

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

// noColumn is the source of a slot that is always NULL.
const noColumn = -1

// A program gets a layout and its values from a row.
type program struct {
	template *Template // nil if a document is just its row
	options  Options
	used     []int    // every column that it reads
	tables   []*table // every sub-table that it reads

	// A flat template has one layout, and each of its slots is a column.
	flat    *layout
	sources []int
	raw     bool // JSON columns stay exactly as they are
	slots   []document.Value

	machine *machine // runs any other template
	fills   []fill   // of the holes of the last layout
}

func newProgram(t *Template, body []*node, o Options) (*program, error) {
	p := &program{template: t, options: o}
	var loaded []int
	names := withTables(o.Columns, t.tables)
	flat := true
	for n := range all(body) {
		direct := t.direct(n)
		flat = flat && (n.kind == literal || n.kind == blank || direct)
		columns := n.columns
		if n.wholeRow {
			columns = slices.Concat(columns, names)
		}
		for _, name := range columns {
			column, err := findColumn(names, name)
			if err != nil && t.format == document.FormatXML && n.isPlaceholder() {
				return nil, t.errorf(n.line, "%w (a comment needs a space after <!--)", err)
			} else if err != nil {
				return nil, t.errorf(n.line, "%w", err)
			}
			if sub := findTable(t.tables, name); sub == nil && !slices.Contains(p.used, column) {
				p.used = append(p.used, column)
			} else if sub != nil && !slices.Contains(p.tables, sub) {
				p.tables = append(p.tables, sub)
			}
			if !direct && !slices.Contains(loaded, column) {
				loaded = append(loaded, column)
			}
		}
	}
	var err error
	if !flat {
		p.machine, err = newMachine(p, body, names, loaded)
		return p, err
	}
	for _, n := range body {
		if n.kind != literal {
			p.sources = append(p.sources, p.source(n))
		}
	}
	p.flat, err = newSkeleton(t, body).compile()
	return p, err
}

// direct reports whether n prints a column or a sub-table as it was read.
func (t *Template) direct(n *node) bool { return n.plain && !t.mutates || n.table != nil }

// source returns the column of a plain action.
func (p *program) source(n *node) int {
	if !n.plain || n.table != nil {
		return noColumn
	}
	return slices.Index(p.options.Columns, n.columns[0])
}

// run returns values that last until the next run.
func (p *program) run(row document.Row) (*layout, []document.Value, error) {
	if p.flat == nil {
		return p.machine.run(row)
	}
	p.slots = p.slots[:0]
	for _, column := range p.sources {
		if p.raw {
			p.slots = append(p.slots, row.Value(column))
		} else {
			p.slots = append(p.slots, cell(row, column))
		}
	}
	return p.flat, p.slots, nil
}

func cell(row document.Row, column int) document.Value {
	if column == noColumn {
		return document.Value{}
	}
	v := row.Value(column)
	if v.Kind == document.JSON {
		return unwrap(v)
	}
	return v
}

// explain adds the column or the limit to an error.
func (p *program) explain(err error, row document.Row) error {
	switch {
	case errors.Is(err, errNotUTF8):
		for _, column := range p.used {
			if !row.Value(column).Valid() {
				return notUTF8(p.options.Columns[column])
			}
		}
		for _, t := range p.tables {
			if err := t.invalid(row); err != nil {
				return err
			}
		}
		return fmt.Errorf("%s: a helper gave text that is %w", p.template.name, errNotUTF8)
	case errors.Is(err, errTooLarge):
		return fmt.Errorf("the document is %w (%d bytes); shorten it, or raise the limit", errTooLarge, p.options.MaxDocumentSize)
	case errors.Is(err, errEmptyReference) && len(p.used) > 0:
		names := make([]string, len(p.used))
		for i, column := range p.used {
			names[i] = fmt.Sprintf("%q", p.options.Columns[column])
		}
		return fmt.Errorf("%w; it comes from column %s", err, strings.Join(names, ", "))
	}
	return err
}
