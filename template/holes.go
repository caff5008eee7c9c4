package template

import (
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

// A hole is a slot that a sub-table fills. A fragment has layouts of its own, so
// its parent's are the same however many children a row has.
type hole struct {
	slot   int
	at     int // in the skeleton
	table  *table
	role   role
	lines  bool // it is alone on its line, so each row's text gets a line
	placed bool // the parser has found it where fields can stand
}

func (s *skeleton) addHole(t *table, slot int) {
	h := hole{slot: slot, at: s.slots[slot], table: t, role: asText}
	switch {
	case t.fragment == nil:
		h.role = asRows
	case t.hasFields:
		h.role = asFields
	}
	before, after := strings.TrimRight(s.text[:h.at], " \t"), strings.TrimLeft(s.text[h.at+1:], " \t")
	h.lines = (before == "" || before[len(before)-1] == '\n') && (after == "" || after[0] == '\n')
	s.holes = append(s.holes, h)
}

// hole returns the number of the slot's hole if it has this role, or else -1.
func (s *skeleton) hole(slot int, as role) int {
	i, found := slices.BinarySearchFunc(s.holes, slot, func(h hole, slot int) int { return h.slot - slot })
	if !found || s.holes[i].role != as {
		return -1
	}
	return i
}

// splice returns the element that stands for all the fields or items of a hole.
func (s *skeleton) splice(hole int) element {
	s.holes[hole].placed = true
	return element{kind: spliceElement, parts: []part{{slot: s.holes[hole].slot}}, hole: hole}
}

func (s *skeleton) misplaced(h hole) error {
	if s.template.format == document.FormatIDX {
		return s.errorf(h.at, "the template of %s gives directives, which cannot stand inside a value; put <!--%[1]s--> on a line of its own", h.table.name)
	}
	return s.errorf(h.at, "the template of %s gives elements, which cannot stand in an attribute, a comment or CDATA; put <!--%[1]s--> between tags", h.table.name)
}

// A fill is what a hole holds for the current row.
type fill struct {
	data    []byte  // text, items with commas between them, or the values of entries
	entries []entry // only of fields
	xml     []byte
}

// An entry is a field whose JSON value has been written, straight after the
// value of the entry before it.
type entry struct {
	member *member
	size   int
}

// fill renders the sub-tables of a layout into its slots. Each row of a fragment
// costs a step. Errors are explained already.
func (p *program) fill(l *layout, slots []document.Value, row document.Row, b *budget) error {
	for len(p.fills) < len(l.holes) {
		p.fills = append(p.fills, fill{})
	}
	room, xmlRoom := p.options.MaxDocumentSize, p.options.MaxDocumentSize
	for i := range l.holes {
		h, f := &l.holes[i], &p.fills[i]
		f.data, f.entries, f.xml = f.data[:0], f.entries[:0], f.xml[:0]
		if h.role == asRows {
			w := writer{end: room}
			if f.data = w.rows(f.data, h.table, row); w.err != nil {
				return p.explain(w.err, row)
			}
			slots[h.slot] = document.Value{Kind: document.JSON, Data: f.data}
		} else {
			if err := f.repeat(h, row, b, room, xmlRoom); err != nil {
				return h.table.blame(err)
			}
			slots[h.slot] = document.Value{Kind: document.Text, Data: f.data}
		}
		room, xmlRoom = room-len(f.data), xmlRoom-len(f.xml)
	}
	return nil
}

// repeat runs the hole's fragment for each child of parent.
func (f *fill) repeat(h *hole, parent document.Row, b *budget, room, xmlRoom int) error {
	p, err := h.table.program(h.role)
	if err != nil {
		return err
	}
	rows, positions := h.table.children(parent)
	if b.step(len(positions)) != nil {
		return errTooManyRows
	}
	for _, position := range positions {
		row := rows.Row(position)
		l, slots, err := p.run(row)
		if err != nil {
			return p.explain(err, row)
		}
		if err := p.fill(l, slots, row, b); err != nil {
			return err
		}
		w := writer{slots: slots, fills: p.fills, entries: f.entries, end: room}
		switch h.role {
		case asItems:
			f.data, _ = w.items(f.data, &l.root, min(1, len(f.data)))
		case asFields:
			f.data = w.collect(f.data, l.root.members)
			f.entries, w.end = w.entries, xmlRoom
			f.xml = w.xml(f.xml, l.xml, "")
		default:
			f.data = w.plain(f.data, &l.root, h.lines)
		}
		if w.err == nil && (len(f.data) > room || len(f.xml) > xmlRoom) {
			w.err = errTooLarge
		}
		if w.err != nil {
			return p.explain(w.err, row)
		}
	}
	return nil
}

// plain adds a row's text, if it has any, without escaping it.
func (w *writer) plain(out []byte, e *element, onNewLine bool) []byte {
	if w.empty(e) {
		return out
	}
	if onNewLine && len(out) > 0 {
		out = append(out, '\n')
	}
	for _, p := range e.parts {
		if p.slot == noSlot {
			out = append(out, p.text...)
		} else if v := w.slots[p.slot]; w.admit(out, v) {
			out = v.AppendText(out)
		}
	}
	return out
}

// collect writes the values of the members that have one, and adds their entries.
func (w *writer) collect(out []byte, members []member) []byte {
	for i := range members {
		switch m := &members[i]; {
		case m.kind == spliceElement:
			out, w.entries = append(out, w.fills[m.hole].data...), append(w.entries, w.fills[m.hole].entries...)
		case !w.empty(&m.element):
			start := len(out)
			out = w.element(out, &m.element)
			w.entries = append(w.entries, entry{m, len(out) - start})
		}
	}
	return out
}

// gather writes an object in which the values of one name are an array. It marks
// those of fields that the object has as written.
func (w *writer) gather(out []byte, e *element, fields []string) []byte {
	start, base := len(out), len(w.entries)
	out = w.collect(out, e.members)
	entries, object := w.entries[base:], len(out)
	out = append(out, '{')
	at := start
	for i, first := range entries {
		if first.member != nil {
			if len(out) > object+1 {
				out = append(out, ',')
			}
			out = takeNamesakes(append(out, first.member.key...), entries[i:], at)
			if field, ok := slices.BinarySearch(fields, first.member.name); ok {
				w.written[field] = 1
			}
		}
		at += first.size
	}
	w.entries = w.entries[:base]
	return slices.Delete(append(out, '}'), start, object)
}

// takeNamesakes writes the values of the entries that are named as the first,
// whose own is at out[at:], and strikes them off.
func takeNamesakes(out []byte, entries []entry, at int) []byte {
	name, start, count := entries[0].member.name, len(out), 0
	for i, e := range entries {
		if e.member != nil && e.member.name == name {
			out = append(append(out, ','), out[at:at+e.size]...)
			entries[i].member = nil
			count++
		}
		at += e.size
	}
	if count == 1 {
		return slices.Delete(out, start, start+1)
	}
	out[start] = '['
	return append(out, ']')
}
