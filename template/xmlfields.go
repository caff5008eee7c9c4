package template

import (
	"slices"
	"strings"
)

// documents returns the outermost DOCUMENT elements.
func (t *tag) documents() (found []*tag) {
	if t.name == "DOCUMENT" {
		return []*tag{t}
	}
	for _, child := range t.children {
		found = append(found, child.documents()...)
	}
	return found
}

func (t *tag) members() []member {
	members := slices.Clone(t.attributes)
	for _, child := range t.children {
		e := element{parts: child.text[child.first:child.last]}
		if child.splice != nil {
			e = *child.splice
		} else if len(child.attributes)+len(child.children) > 0 {
			e = sparse(child.members())
		}
		members = append(members, newMember(child.name, e))
	}
	if t.last > 0 {
		members = append(members, newMember("#text", element{parts: t.text[t.first:t.last]}))
	}
	return members
}

func (p *xmlParser) layout(root *tag) (*layout, error) {
	name := root.name
	switch documents := root.documents(); {
	case len(documents) > 1:
		return nil, p.errorf(documents[1].at, oneHint)
	case len(documents) == 1:
		root = documents[0]
	case strings.EqualFold(root.name, referenceName): // a template for removing
		root = &tag{children: []*tag{root}}
	}
	for _, part := range root.text {
		if hole := p.hole(part.slot, asText); hole >= 0 {
			return nil, p.errorf(p.holes[hole].at, "the template of %s gives only text, which belongs to no field; put an element around it", p.holes[hole].table.name)
		}
	}
	l := &layout{xml: p.out, xmlRoot: name, bareReference: root.name == ""}
	if !l.bareReference {
		end := xmlPart{part{slot: noSlot}, inConstants}
		if p.out[root.from-1].text == "/>" {
			end.text = root.name
		}
		l.xml = slices.Insert(l.xml, root.to, end)
	}
	var fields []*tag
	for _, t := range root.children {
		switch {
		case t.name == idField:
			return nil, p.errorf(t.at, "a field cannot be named _id; the reference goes in <DREREFERENCE>")
		case t.name == "DOCUMENT":
			return nil, p.errorf(t.at, oneHint)
		case !strings.EqualFold(t.name, referenceName):
			fields = append(fields, t)
		case l.reference != nil:
			return nil, p.errorf(t.at, oneHint)
		case len(t.children) > 0:
			return nil, p.errorf(t.at, "<%s> holds elements, but a reference is only text", t.name)
		default:
			l.reference, l.referenceStart, l.referenceEnd = &element{parts: t.text[t.first:t.last]}, t.at, t.end
			l.xml = slices.Replace(l.xml, t.from, t.to, xmlPart{part{slot: noSlot}, inReference})
		}
	}
	root.children = fields
	l.root, l.xml = sparse(root.members()), joinMarkup(l.xml)
	return l, nil
}

func (p *xmlParser) addSplice(t *tag, hole int) {
	e := p.splice(hole)
	t.children = append(t.children, &tag{at: p.holes[hole].at, splice: &e})
	p.out = append(p.out, xmlPart{part{slot: hole}, inSplice})
}

// fragment reads the element that encloses a fragment, and lays out its content.
func (p *xmlParser) fragment() (*layout, error) {
	root, err := p.element(0)
	switch {
	case err != nil:
		return nil, err
	case p.at < len(p.text):
		return nil, p.errorf(root.end, "%s closes nothing", excerpt(p.text[root.end:]))
	case p.template.role == asText:
		return &layout{root: element{parts: root.text}}, nil
	}
	for _, t := range root.children {
		if t.name == "DOCUMENT" || t.name == idField || strings.EqualFold(t.name, referenceName) {
			return nil, p.errorf(t.at, "<%s> %s", t.name, fragmentHint)
		}
	}
	return &layout{root: element{kind: gatheredElement, members: root.members()}, xml: joinMarkup(p.out[root.from:root.to])}, nil
}
