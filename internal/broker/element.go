package broker

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
)

// An element is one of XML on its way to JSON, by the rules of docs/templates.md.
// It keeps its children as JSON, so that no tree is built.
type element struct {
	name        string
	inDocument  bool // it is a DOCUMENT, or inside one
	hasChildren bool
	// isObject holds even if all its attributes and children are empty.
	isObject bool

	members []*member
	byName  map[string]*member

	text []byte
	// from and to are the range of text that is certainly no layout.
	from, to int
	hasCDATA bool
}

// A member is all the values of one name.
type member struct {
	name   string
	count  int
	values []byte // with commas between them
}

// next returns the member of this name, ready for one more value.
func (e *element) next(name string) *member {
	m := e.byName[name]
	if m == nil {
		if m = (&member{name: name}); e.byName == nil {
			e.byName = map[string]*member{}
		}
		e.members, e.byName[name] = append(e.members, m), m
	}
	if m.count++; m.count > 1 {
		m.values = append(m.values, ',')
	}
	return m
}

func (e *element) addString(name, text string) {
	if text != "" {
		m := e.next(name)
		m.values = document.AppendQuoted(m.values, text)
	}
}

func (e *element) addChild(child *element) {
	if !child.isObject {
		e.addString(child.name, child.value())
	} else if len(child.members) > 0 || child.value() != "" {
		m := e.next(child.name)
		m.values = child.appendObject(m.values)
	}
}

func (e *element) addText(text []byte, cdata bool) {
	from, to := len(e.text), len(e.text)+len(text)
	if e.text = append(e.text, text...); !cdata {
		from, to = to-len(bytes.TrimLeft(text, space)), from+len(bytes.TrimRight(text, space))
	}
	if cdata || from < to {
		if e.to == 0 && !e.hasCDATA {
			e.from = from
		}
		e.to, e.hasCDATA = to, e.hasCDATA || cdata
	}
}

// value returns the text. White space around it is layout beside children or
// CDATA, and where it puts the text on lines of its own.
func (e *element) value() string {
	ownLines := slices.Contains(e.text[:e.from], '\n') && slices.Contains(e.text[e.to:], '\n')
	if e.hasChildren || e.hasCDATA || ownLines || e.from == e.to {
		return string(e.text[e.from:e.to])
	}
	return string(e.text)
}

func (e *element) appendObject(out []byte) []byte {
	out = append(out, '{')
	for _, m := range e.members {
		if out = append(document.AppendQuoted(out, m.name), ':'); m.count > 1 {
			out = append(append(append(out, '['), m.values...), "],"...)
		} else {
			out = append(append(out, m.values...), ',')
		}
	}
	if text := e.value(); text != "" {
		out = document.AppendQuoted(append(out, `"`+textField+`":`...), text)
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}

// takeReference removes the children in which a document names itself.
func (e *element) takeReference() (reference string) {
	e.members = slices.DeleteFunc(e.members, func(m *member) bool {
		names := m.name == idField || strings.EqualFold(m.name, referenceElement)
		if names && m.count == 1 {
			reference = gjson.ParseBytes(m.values).Str
		}
		return names
	})
	return reference
}
