package template

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

// A Fragment is a sub-table's template. It is safe for concurrent use.
type Fragment struct{ name, source string }

// ParseFragment reads a sub-table's template. Its format is that of the place
// where it is used, so only New can tell whether it is well formed.
func ParseFragment(name, source string) (*Fragment, error) {
	if err := checkSource(name, source); err != nil {
		return nil, err
	}
	// The spaces around a single line may be what separates its repetitions.
	line := strings.TrimRight(strings.TrimPrefix(source, "\ufeff"), "\r\n")
	if strings.ContainsAny(line, "\r\n") {
		line = clean(source)
	}
	t := &Template{name: name, source: line, format: document.FormatXML, role: asText}
	if strings.Trim(line, space) == "" {
		return nil, t.errorf(1, "the template is empty")
	}
	if err := t.outline(); err != nil {
		return nil, err
	}
	return &Fragment{name, line}, nil
}

// A role is what a template's output, or a sub-table's, is to its place.
type role uint8

const (
	asDocument role = iota
	asRows          // a JSON array of rows, for a sub-table without a fragment
	asText          // a part of a value
	asItems         // elements of a JSON array
	asFields        // IDX directives or XML elements
)

// bind returns a copy of t that knows which of its names are sub-tables.
func (t *Template) bind(tables []*table) (*Template, error) {
	if len(tables) == 0 && !t.guessed {
		c := *t
		c.bound = true
		return &c, nil
	}
	for n := range all(t.reference) {
		for _, sub := range tables {
			if n.wholeRow || slices.Contains(n.columns, sub.name) {
				return nil, t.errorf(n.line, "the reference depends on the sub-table %s, which a remove does not read; make it of named columns", sub.name)
			}
		}
	}
	if err := classify(tables, t.format); err != nil {
		return nil, err
	}
	c := &Template{name: t.name, source: t.source, bound: true, tables: tables}
	if err := c.outline(); err != nil {
		return nil, err
	}
	return c, c.survey()
}

// template reads the table's fragment in the format of its document.
func (t *table) template(as role) (*Template, error) {
	c := &Template{name: t.fragment.name, source: t.fragment.source, format: t.format, role: as, bound: true, tables: t.tables}
	return c, c.outline()
}

var xmlAside = regexp.MustCompile(`(?s)<!\[CDATA\[.*?]]>|<!--.*?-->`)

// classify tells the fragments of fields from those of text. In JSON, the place
// decides instead.
func classify(tables []*table, format document.Format) error {
	for _, t := range tables {
		if t.format = format; t.fragment == nil {
			continue
		}
		if err := classify(t.tables, format); err != nil {
			return err
		}
		c, err := t.template(asText)
		if err != nil {
			return err
		}
		var own strings.Builder
		for n := range all(c.body) {
			if n.kind == literal {
				own.WriteString(n.text)
			}
			t.hasFields = t.hasFields || n.table != nil && n.table.hasFields
		}
		switch text := strings.Trim(own.String(), space); {
		case format == document.FormatIDX:
			t.hasFields = t.hasFields || strings.Contains(text, "#DRE")
		case strings.HasPrefix(text, "#DRE"):
			return c.errorf(1, "the template is IDX, but its parent's is %s; write both in one format", strings.ToUpper(format.String()))
		case format == document.FormatXML:
			t.hasFields = t.hasFields || strings.Contains(xmlAside.ReplaceAllString(text, ""), "<")
		}
	}
	return nil
}

// placeTables marks the actions that print a sub-table.
func (t *Template) placeTables() error {
	placed := map[*table]bool{}
	for n := range all(t.body) {
		if !n.plain {
			continue
		}
		if sub := findTable(t.tables, n.columns[0]); sub != nil && (sub.fragment != nil || !t.mutates) {
			n.table, placed[sub] = sub, true
		}
	}
	for _, sub := range t.tables {
		if sub.fragment != nil && !placed[sub] {
			return fmt.Errorf("%s: the template of the sub-table %s is never used; write <!--%[2]s--> where it goes, or remove its Template", t.name, sub.name)
		}
	}
	return nil
}

// program returns the table's fragment, compiled for a role.
func (t *table) program(as role) (*program, error) {
	if t.programs[as] != nil {
		return t.programs[as], nil
	}
	c, err := t.template(as)
	if err == nil {
		err = c.survey()
	}
	var p *program
	if err == nil {
		p, err = newProgram(c, c.body, Options{Columns: t.columns, MaxDocumentSize: t.limit})
	}
	if err != nil {
		return nil, t.blame(err)
	}
	t.programs[as] = p
	return p, nil
}

// enclose puts a fragment's pieces where the parser of its format expects them.
func (t *Template) enclose(pieces []*node) []*node {
	var opening, closing string
	switch {
	case t.role == asDocument, t.format == document.FormatIDX:
		return pieces
	case t.format == document.FormatXML:
		opening, closing = "<fragment>", "</fragment>"
	case t.role == asText:
		opening, closing = `"`, `"`
	default:
		opening, closing = "[", "]"
	}
	last := 1 + strings.Count(t.source, "\n")
	return slices.Concat([]*node{{line: 1, text: opening}}, pieces, []*node{{line: last, text: closing}})
}
