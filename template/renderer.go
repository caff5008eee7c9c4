package template

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tablefeed/tablefeed/document"
)

// Options describes the rows that a Renderer is given.
type Options struct {
	// Columns are those of every row, in order.
	Columns []string
	// ReferenceColumns give the reference if the template does not.
	ReferenceColumns []string
	// ReferencePrefix is put before every reference.
	ReferencePrefix string
	// RemoveOnly promises that every row is a Remove, so that only the reference's
	// columns need exist.
	RemoveOnly bool
	// MaxDocumentSize bounds Change.Fields and Change.XML, each. Zero means 16 MiB.
	MaxDocumentSize int
	// SubTables come with every row but a Remove, in the order of document.Rows.SubTables.
	SubTables []SubTable
	// Constants are added as text to every document but a Remove. A name that is
	// repeated, or that the document has too, becomes an array.
	Constants []Constant
}

// A Renderer turns rows into changes. It serves one goroutine.
type Renderer struct {
	options   Options
	fields    []string
	tables    []*table
	document  *program // nil with RemoveOnly
	reference *program // nil if keys give the reference
	keys      []int
	constants *constants // nil if there are none

	scratch []byte
	written []byte
	entries []entry
	clears  map[string][]string // by the bytes of written
}

// maxClears bounds Renderer.clears.
const maxClears = 1024

// New checks t against the columns. With a nil t, a document is its row as JSON.
func New(t *Template, o Options) (*Renderer, error) {
	if o.MaxDocumentSize <= 0 {
		o.MaxDocumentSize = defaultDocumentSize
	}
	o.Columns, o.ReferenceColumns = slices.Clone(o.Columns), slices.Clone(o.ReferenceColumns)
	if err := checkNames(o.Columns); err != nil {
		return nil, err
	}
	if !utf8.ValidString(o.ReferencePrefix) {
		return nil, fmt.Errorf("ReferencePrefix is %w", errNotUTF8)
	}
	r := &Renderer{options: o, clears: map[string][]string{}}
	var err error
	if !o.RemoveOnly {
		r.tables, err = newTables(o.SubTables, o.Columns, t != nil, o.MaxDocumentSize, 0)
	}
	switch {
	case o.RemoveOnly, err != nil:
	case t == nil:
		r.document, err = rowProgram(o, r.tables)
	default:
		err = r.compile(t)
	}
	if err == nil && !o.RemoveOnly {
		r.constants, err = newConstants(o.Constants, t, r.fields)
	}
	if err != nil {
		return nil, err
	}
	r.keys, err = keyColumns(o)
	if t != nil && t.HasReference() {
		// The keys only name a row whose own reference is faulty, so they may be missing.
		r.reference, err = newProgram(t, t.reference, o)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Renderer) compile(t *Template) error {
	t, err := t.bind(r.tables)
	if err != nil {
		return err
	}
	r.fields, r.written = t.fields, make([]byte, len(t.fields))
	r.document, err = newProgram(t, t.body, r.options)
	return err
}

// Render appends the row's document to buf and returns buf; the Change points into
// it. The Change's Clear is shared between rows, and must not be altered.
//
// An error is a fault of this one row. The Change then still has the Reference if
// the template gives it, or failing that ReferenceColumns.
func (r *Renderer) Render(buf []byte, op document.Op, row document.Row) (document.Change, []byte, error) {
	change := document.Change{Op: op}
	if !slices.Equal(row.Rows.Columns, r.options.Columns) {
		return change, buf, fmt.Errorf("the row has the columns %q, not %q", row.Rows.Columns, r.options.Columns)
	}
	var err error
	out := buf
	switch {
	case op == document.Remove:
		change.Reference, err = r.referenceOf(row)
	case r.document == nil:
		err = fmt.Errorf("a task that only removes cannot %s a document", op)
	default:
		out, err = r.write(buf, &change, row)
	}
	if err != nil {
		return document.Change{Op: op, Reference: r.anyReference(row)}, buf, err
	}
	return change, out, nil
}

func (r *Renderer) write(out []byte, change *document.Change, row document.Row) ([]byte, error) {
	if err := matchTables(r.tables, row.Rows); err != nil {
		return nil, err
	}
	l, slots, err := r.document.run(row)
	if err != nil {
		return nil, r.document.explain(err, row)
	}
	if r.reference == nil {
		change.Reference, err = r.keyReference(row)
	} else if change.Reference, err = r.layoutReference(l, slots); err != nil {
		err = r.reference.explain(err, row)
	}
	if err != nil {
		return nil, err
	}
	if err := r.document.fill(l, slots, row, &budget{steps: maxSteps}); err != nil {
		return nil, err
	}

	clear(r.written)
	start, limit := len(out), r.options.MaxDocumentSize
	w := writer{slots: slots, fills: r.document.fills, entries: r.entries, end: start + limit, written: r.written, constants: r.constants}
	if l.root.kind == gatheredElement {
		out = w.gather(out, &l.root, r.fields)
	} else {
		out = w.object(out, &l.root)
	}
	r.entries = w.entries
	if r.document.raw && len(r.tables) > 0 {
		out = w.tables(out, r.tables, row)
	}
	if r.constants != nil && w.err == nil {
		if l.bareReference {
			return nil, errNoEnclosure
		}
		out = r.constants.addTo(out, start, r.written)
	}
	middle := len(out)
	w.end = middle + limit
	out = w.xml(out, l.xml, change.Reference)
	if w.err == nil && max(middle-start, len(out)-middle) > limit {
		w.err = errTooLarge
	}
	if w.err != nil {
		return nil, r.document.explain(w.err, row)
	}
	change.Fields = out[start:middle:middle]
	if l.xml != nil {
		change.XML = slices.Clip(out[middle:])
	}
	if change.Op == document.Update {
		change.Clear = r.unwritten()
	}
	return out, nil
}

// unwritten lists the template's fields that the last document lacks, except for
// the content: an update without content leaves the stored one alone.
func (r *Renderer) unwritten() []string {
	if !slices.Contains(r.written, 0) {
		return nil
	}
	names, ok := r.clears[string(r.written)]
	if ok {
		return names
	}
	for i, name := range r.fields {
		if r.written[i] == 0 && name != document.ContentField {
			names = append(names, name)
		}
	}
	if len(r.clears) >= maxClears {
		clear(r.clears)
	}
	names = slices.Clip(names)
	r.clears[string(r.written)] = names
	return names
}

// rowProgram lays a row out as a JSON object.
func rowProgram(o Options, tables []*table) (*program, error) {
	p := &program{options: o, tables: tables, flat: &layout{root: element{kind: objectElement}}, raw: true}
	for column, name := range o.Columns {
		if name == idField {
			if slices.Contains(o.ReferenceColumns, name) {
				continue
			}
			return nil, errors.New("the column _id is not part of the reference, and no field can have that name; rename it with AS, or name it in ReferenceColumns")
		}
		e := element{kind: typedElement, parts: []part{{slot: len(p.sources)}}}
		p.flat.root.members = append(p.flat.root.members, newMember(name, e))
		p.sources = append(p.sources, column)
	}
	p.used = p.sources
	return p, nil
}
