package template

import (
	"encoding/json"
	"strings"
)

// A jsonParser reads a skeleton as JSON in which a slot is a whole value or a
// part of a string. It forgives spare commas, which loops and branches leave.
type jsonParser struct {
	*skeleton
	at     int
	layout layout
}

func compileJSON(s *skeleton) (*layout, error) {
	p := jsonParser{skeleton: s}
	if s.template.role != asDocument {
		return p.fragment()
	}
	if p.peek() != '{' {
		return nil, p.expected("{")
	}
	var err error
	if p.layout.root, err = p.value(0); err != nil {
		return nil, err
	}
	if p.peek() == '{' {
		return nil, p.errorf(p.at, oneHint)
	}
	if p.at < len(p.text) {
		return nil, p.expected("nothing after the closing }")
	}
	return &p.layout, nil
}

// fragment reads the string or the array that encloses a fragment.
func (p *jsonParser) fragment() (l *layout, err error) {
	if p.layout.root, err = p.value(0); err != nil {
		return nil, err
	}
	switch {
	case p.at == len(p.text):
		return &p.layout, nil
	case p.template.role == asText:
		return nil, p.errorf(p.at, `the template stands inside a string, but has a quote; write it as \", or take the quotes from around the sub-table`)
	}
	return nil, p.errorf(p.at, "the JSON has a ] that closes nothing")
}

// peek skips white space and returns the next byte, or 0 at the end.
func (p *jsonParser) peek() byte {
	if p.at = p.skipSpace(p.at); p.at == len(p.text) {
		return 0
	}
	return p.text[p.at]
}

func (p *jsonParser) expected(what string) error {
	if p.at == len(p.text) {
		return p.errorf(p.at, "the JSON ends where it needs %s", what)
	}
	return p.errorf(p.at, "the JSON needs %s, but has %s", what, excerpt(p.text[p.at:]))
}

func (p *jsonParser) value(depth int) (element, error) {
	switch c := p.peek(); {
	case c == '"':
		parts, err := p.string()
		return element{parts: parts}, err
	case c != '{' && c != '[':
		return p.bare()
	case depth >= maxDepth:
		return element{}, p.errorf(p.at, "the JSON is %w", errTooDeep)
	case c == '{':
		return p.object(depth)
	}
	array := element{kind: arrayElement}
	err := p.each(']', func() error {
		item, err := p.value(depth + 1)
		array.items = append(array.items, item)
		return err
	})
	return array, err
}

// each calls read for the items between an opening bracket and its closing one.
func (p *jsonParser) each(closing byte, read func() error) error {
	p.at++
	for separated := true; ; {
		switch c := p.peek(); {
		case c == closing:
			p.at++
			return nil
		case c == ',':
			p.at, separated = p.at+1, true
		case c == 0 || !separated:
			return p.expected("a comma or " + string(rune(closing)))
		default:
			if err := read(); err != nil {
				return err
			}
			separated = false
		}
	}
}

func (p *jsonParser) object(depth int) (element, error) {
	object := element{kind: objectElement}
	seen := map[string]bool{}
	err := p.each('}', func() error {
		start := p.at
		name, err := p.key()
		if err != nil {
			return err
		}
		if seen[name] {
			return p.errorf(start, "the key %q comes twice in one object; use an array for several values", name)
		}
		seen[name] = true
		value, err := p.value(depth + 1)
		if value.kind == spliceElement {
			value = element{kind: arrayElement, items: []element{value}}
		}
		switch {
		case err != nil:
			return err
		case depth > 0 || name != idField:
			object.members = append(object.members, newMember(name, value))
		case value.kind == arrayElement, value.kind == objectElement, value.kind == constantElement && value.parts[0].text == "null":
			return p.errorf(start, "_id must be a string or a number")
		default:
			p.layout.reference, p.layout.referenceStart, p.layout.referenceEnd = &value, start, p.at
		}
		return nil
	})
	return object, err
}

// key reads a name and its colon.
func (p *jsonParser) key() (name string, err error) {
	start := p.at
	if p.peek() == slotMark[0] {
		return "", p.expected("a key in double quotes (a sub-table is a key's value)")
	}
	if p.peek() != '"' {
		return "", p.expected("a key in double quotes")
	}
	parts, err := p.string()
	if err != nil {
		return "", err
	}
	for _, part := range parts {
		if part.slot != noSlot {
			return "", p.errorf(start, "a key holds an action; %s", nameHint)
		}
		name += part.text
	}
	if p.peek() != ':' {
		return "", p.expected("a colon")
	}
	p.at++
	return name, nil
}

func (p *jsonParser) string() ([]part, error) {
	start := p.at
	for p.at++; p.at < len(p.text) && p.text[p.at] != '"' && p.text[p.at] != '\n'; p.at++ {
		if p.text[p.at] == '\\' {
			p.at++
		}
	}
	if p.at >= len(p.text) || p.text[p.at] != '"' {
		return nil, p.errorf(start, `a string is not closed on its line; write a line end as \n`)
	}
	parts := p.parts(start+1, p.at)
	p.at++
	for i, part := range parts {
		if part.slot != noSlot {
			continue
		}
		if err := json.Unmarshal([]byte(`"`+part.text+`"`), &parts[i].text); err != nil {
			return nil, p.errorf(start, "the string %s has a bad escape or a control character", excerpt(part.text))
		}
	}
	return parts, nil
}

// bare reads a number, true, false, null or a slot.
func (p *jsonParser) bare() (element, error) {
	word := p.text[p.at:]
	if n := strings.IndexAny(word, space+`,:[]{}"`); n >= 0 {
		word = word[:n]
	}
	e := element{kind: constantElement, parts: p.parts(p.at, p.at+len(word))}
	switch {
	case word == slotMark:
		e.kind = typedElement
		if hole := p.hole(e.parts[0].slot, asText); hole >= 0 {
			p.holes[hole].role = asItems
			e = p.splice(hole)
		}
	case strings.Contains(word, slotMark):
		return e, p.errorf(p.at, "%s joins several things into one value; put quotes around it", excerpt(word))
	case !json.Valid([]byte(word)):
		return e, p.expected("a value")
	}
	p.at += len(word)
	return e, nil
}
