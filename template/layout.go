package template

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

// idField holds the reference in JSON. Search engines refuse a field of this name.
const idField = "_id"

// A layout says how to write a document, given the values of its slots.
type layout struct {
	root      element
	reference *element // nil if the skeleton has none
	xml       []xmlPart
	xmlRoot   string // the name of its root element
	holes     []hole
	// bareReference is true for XML that is only a DREREFERENCE element.
	bareReference bool
	// referenceStart and referenceEnd are the range of the skeleton that gives the reference.
	referenceStart, referenceEnd int
}

type elementKind uint8

const (
	textElement     elementKind = iota // a string, joined from parts
	typedElement                       // the slot of parts[0], in its own type
	constantElement                    // the text of parts[0], which is JSON
	arrayElement
	objectElement
	// IDX and XML have no null, so these two leave out what is empty.
	repeatedElement // an array, unless it has only one item
	sparseElement   // an object
	gatheredElement // a sparse object with holes, so its names are gathered for each row
	spliceElement   // all the members or items that a hole has
)

// An element is one JSON value of a document.
type element struct {
	kind    elementKind
	parts   []part
	items   []element
	members []member
	hole    int // of a splice
}

// shape returns the element's literal text, with mark for each slot.
func (e *element) shape(mark string) string {
	var shape strings.Builder
	for _, p := range e.parts {
		if shape.WriteString(p.text); p.slot != noSlot {
			shape.WriteString(mark)
		}
	}
	return shape.String()
}

const noSlot = -1

// A part is a slot or, with noSlot, literal text without any escaping.
type part struct {
	text string
	slot int
}

type member struct {
	name  string
	key   string // the name as JSON, with its colon
	field int    // its place in Template.fields, or -1
	element
}

func newMember(name string, e element) member {
	return member{name, jsonKey(name), -1, e}
}

func jsonKey(name string) string { return string(document.AppendQuoted(nil, name)) + ":" }

// sparse returns an object of the members, in which those of one name are gathered.
func sparse(members []member) element {
	if slices.ContainsFunc(members, func(m member) bool { return m.kind == spliceElement }) {
		return element{kind: gatheredElement, members: members}
	}
	object := element{kind: sparseElement}
	places := map[string]int{}
	for _, m := range members {
		place, seen := places[m.name]
		if !seen {
			places[m.name] = len(object.members)
			object.members = append(object.members, m)
			continue
		}
		first := &object.members[place].element
		if first.kind != repeatedElement {
			*first = element{kind: repeatedElement, items: []element{*first}}
		}
		first.items = append(first.items, m.element)
	}
	return object
}

// A writer fills layouts with one row's values. After an error it writes no more of them.
type writer struct {
	slots   []document.Value
	fills   []fill
	entries []entry // a stack, for gathering
	end     int     // the length that the output must not pass
	err     error
	// written has a 1 for each of Template.fields that the document has.
	written   []byte
	constants *constants
}

// empty reports whether e has no value in it. White space of the template's own,
// as between two NULLs, does not count.
func (w *writer) empty(e *element) bool {
	for _, p := range e.parts {
		if p.slot != noSlot && len(w.slots[p.slot].Data) > 0 || p.slot == noSlot && strings.Trim(p.text, space) != "" {
			return false
		}
	}
	for i := range e.items {
		if !w.empty(&e.items[i]) {
			return false
		}
	}
	for i := range e.members {
		if !w.empty(&e.members[i].element) {
			return false
		}
	}
	return true
}

// admit reports whether v may be added to out.
func (w *writer) admit(out []byte, v document.Value) bool {
	switch {
	case w.err != nil:
	case len(out)+len(v.Data) > w.end:
		w.err = errTooLarge
	case !v.Valid():
		w.err = errNotUTF8
	}
	return w.err == nil
}

func (w *writer) element(out []byte, e *element) []byte {
	switch e.kind {
	case textElement:
		return append(w.text(append(out, '"'), e.parts), '"')
	case typedElement:
		return w.typed(out, w.slots[e.parts[0].slot])
	case constantElement:
		return append(out, e.parts[0].text...)
	case arrayElement, repeatedElement:
		return w.array(out, e)
	case gatheredElement:
		return w.gather(out, e, nil)
	case spliceElement:
		return append(out, w.fills[e.hole].data...)
	default:
		return w.object(out, e)
	}
}

func (w *writer) text(out []byte, parts []part) []byte {
	for _, p := range parts {
		if p.slot == noSlot {
			out = document.AppendEscaped(out, p.text)
			continue
		}
		switch v := w.slots[p.slot]; {
		case !w.admit(out, v):
		case v.Kind == document.Binary:
			out = v.AppendText(out)
		default:
			out = document.AppendEscaped(out, v.Data)
		}
	}
	return out
}

func (w *writer) typed(out []byte, v document.Value) []byte {
	if !w.admit(out, v) {
		return out
	}
	if v.Kind == document.JSON && bytes.IndexByte(v.Data, '\n') >= 0 { // from toPrettyJson
		line := bytes.NewBuffer(out)
		w.err = json.Compact(line, v.Data)
		return line.Bytes()
	}
	return v.AppendJSON(out)
}

func (w *writer) array(out []byte, e *element) []byte {
	start := len(out)
	out, count := w.items(append(out, '['), e, 0)
	if e.kind == repeatedElement && count == 1 {
		return slices.Delete(out, start, start+1)
	}
	return append(out, ']')
}

// items writes the items of e after count others, and returns the new count.
func (w *writer) items(out []byte, e *element, count int) ([]byte, int) {
	for i := range e.items {
		if (e.kind == repeatedElement || e.items[i].kind == spliceElement) && w.empty(&e.items[i]) {
			continue
		}
		if count++; count > 1 {
			out = append(out, ',')
		}
		out = w.element(out, &e.items[i])
	}
	return out, count
}

func (w *writer) object(out []byte, e *element) []byte {
	out = append(out, '{')
	start := len(out)
	for i := range e.members {
		m := &e.members[i]
		if e.kind == sparseElement && w.empty(&m.element) {
			continue
		}
		if m.field >= 0 {
			w.written[m.field] = 1
		}
		if len(out) > start {
			out = append(out, ',')
		}
		out = w.element(append(out, m.key...), &m.element)
	}
	return append(out, '}')
}
