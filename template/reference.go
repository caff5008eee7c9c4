package template

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/tablefeed/tablefeed/document"
)

var (
	errNoReference    = errors.New("the template gives this row no reference; put one in every branch")
	errEmptyReference = errors.New("the reference is NULL or empty")
)

// referenceOf evaluates the reference and nothing else.
func (r *Renderer) referenceOf(row document.Row) (string, error) {
	if r.reference == nil {
		return r.keyReference(row)
	}
	l, slots, err := r.reference.run(row)
	if err != nil {
		return "", r.reference.explain(err, row)
	}
	reference, err := r.layoutReference(l, slots)
	if err != nil {
		return "", r.reference.explain(err, row)
	}
	return reference, nil
}

// anyReference names a faulty row as well as it can, or returns "".
func (r *Renderer) anyReference(row document.Row) string {
	reference, err := r.referenceOf(row)
	if err != nil && r.keys != nil {
		reference, _ = r.keyReference(row)
	}
	return reference
}

// layoutReference refuses a reference whose values are all NULL even if it has
// literal text, because all such rows would overwrite each other.
func (r *Renderer) layoutReference(l *layout, slots []document.Value) (string, error) {
	if l.reference == nil {
		return "", errNoReference
	}
	out := append(r.scratch[:0], r.options.ReferencePrefix...)
	values, nulls := 0, 0
	for _, p := range l.reference.parts {
		if p.slot == noSlot {
			out = append(out, p.text...)
			continue
		}
		v := slots[p.slot]
		if l.reference.kind == typedElement {
			v = unwrap(v)
		}
		if !v.Valid() {
			return "", errNotUTF8
		}
		if values++; v.Kind == document.Null {
			nulls++
		}
		out = v.AppendText(out)
	}
	r.scratch = out
	if len(out) == len(r.options.ReferencePrefix) || values > 0 && nulls == values {
		return "", errEmptyReference
	}
	return string(out), nil
}

// keyReference gives one column's plain value, or several joined by slashes.
func (r *Renderer) keyReference(row document.Row) (string, error) {
	out := append(r.scratch[:0], r.options.ReferencePrefix...)
	for i, column := range r.keys {
		v := row.Value(column)
		switch {
		case v.Kind != document.Binary && !utf8.Valid(v.Data):
			return "", notUTF8(r.options.Columns[column])
		case len(r.keys) == 1 && v.Kind == document.Null:
			return "", fmt.Errorf("column %q is NULL, so the row has no reference", r.options.Columns[column])
		case len(r.keys) == 1 && len(v.Data) == 0:
			return "", fmt.Errorf("column %q is empty, so the row has no reference", r.options.Columns[column])
		case len(r.keys) == 1:
			out = v.AppendText(out)
		case i == 0:
			out = AppendKeyPart(out, v)
		default:
			out = AppendKeyPart(append(out, '/'), v)
		}
	}
	r.scratch = out
	return string(out), nil
}

// AppendKeyPart appends one column of a composite reference, escaped so that the
// parts can be told apart again. Changing this would orphan every document
// with a composite key.
func AppendKeyPart(out []byte, v document.Value) []byte {
	if v.Kind == document.Null {
		return append(out, "%null"...)
	}
	text := v.Data
	if v.Kind == document.Binary {
		// The room after out is free, and escaping at most triples the text.
		start, size := len(out), 4*len(v.Data)+12
		out = v.AppendText(append(out, make([]byte, size)...))
		out, text = out[:start], out[start+size:]
	}
	for _, c := range text {
		switch c {
		case '%':
			out = append(out, "%25"...)
		case '/':
			out = append(out, "%2F"...)
		default:
			out = append(out, c)
		}
	}
	return out
}

func notUTF8(column string) error {
	return fmt.Errorf("column %q is %w; mend the value, or convert it in the query", column, errNotUTF8)
}
