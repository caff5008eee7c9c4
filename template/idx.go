package template

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const referenceName = "DREREFERENCE"

var knownDirectives = []string{
	referenceName, "DREFIELD", "DRECONTENT", "DREENDDOC", // those whose misspelling is caught
	"DRETITLE", "DREDATE", "DREDBNAME", "DRESECTION",
}

var oneLineDirectives = []string{referenceName, "DREDATE", "DREDBNAME", "DRESECTION"}

// A directive is a #DRE… word and all that follows it, up to the next one.
type directive struct {
	name       string
	indent     string
	at         int      // of the #
	start, end int      // of the rest, without white space around it
	splice     *element // if it only stands for a hole's directives
}

func compileIDX(s *skeleton) (*layout, error) {
	if s.template.role == asText {
		return &layout{root: element{parts: s.parts(0, len(s.text))}}, nil
	}
	directives, err := findDirectives(s)
	if err != nil {
		return nil, err
	}
	if at := s.skipSpace(0); at < len(s.text) && (len(directives) == 0 || directives[0].at != at) {
		return nil, s.errorf(at, "%s stands before the first #DRE directive", excerpt(s.text[at:]))
	}
	var (
		l       layout
		members []member
		ended   bool
	)
	for _, d := range directives {
		if err := d.check(s); err != nil {
			return nil, err
		}
		switch {
		case s.template.role == asFields && (d.name == referenceName || strings.HasPrefix(d.name, "DREEND")):
			return nil, s.errorf(d.at, "#%s %s", d.name, fragmentHint)
		case strings.HasPrefix(d.name, "DREENDDATA"):
		case ended, d.name == referenceName && l.reference != nil:
			return nil, s.errorf(d.at, oneHint)
		case d.splice != nil:
			members = append(members, newMember("", *d.splice))
		case d.name == "DREENDDOC":
			ended = true
		case d.name == referenceName:
			l.reference = &element{parts: s.parts(d.start, d.end)}
			// Spaces at the end of the line are inside the reference if a branch adds to it.
			l.referenceStart, l.referenceEnd = d.at, len(s.text)-len(strings.TrimLeft(s.text[d.end:], " \t"))
		case d.name == "DREFIELD":
			m, err := d.field(s)
			if err != nil {
				return nil, err
			}
			members = append(members, m)
		default:
			members = append(members, newMember(d.name, d.text(s, d.start, d.end)))
		}
	}
	if l.root = sparse(members); s.template.role == asFields {
		l.root = element{kind: gatheredElement, members: members}
	}
	return &l, nil
}

// findDirectives takes any #DRE word at the start of a line. It takes a known one
// straight after an action too, where {{range}} or {{- has left no line end.
func findDirectives(s *skeleton) (found []directive, err error) {
	for from := 0; ; {
		n := strings.Index(s.text[from:], "#DRE")
		if n < 0 {
			break
		}
		at := from + n
		from = len(s.text) - len(strings.TrimLeft(s.text[at+1:], "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"))
		d := directive{name: s.text[at+1 : from], at: at, start: from, end: len(s.text)}
		before := len(strings.TrimRight(s.text[:at], " \t"))
		piece, _ := slices.BinarySearch(s.starts, before)
		if before == 0 || s.text[before-1] == '\n' {
			d.indent = s.text[before:at]
		} else if s.starts[piece] > at || !slices.Contains(knownDirectives, d.name) {
			continue
		}
		found = append(found, d)
	}
	for i, h := range s.holes {
		if h.role != asFields {
			continue
		}
		before := strings.TrimRight(s.text[:h.at], " \t")
		afterSplice := i > 0 && s.holes[i-1].placed && s.holes[i-1].at == len(before)-1
		if before != "" && !strings.HasSuffix(before, "\n") && !afterSplice {
			return nil, s.misplaced(h)
		}
		e := s.splice(i)
		found = append(found, directive{at: h.at, start: h.at + 1, end: len(s.text), splice: &e})
	}
	slices.SortFunc(found, func(a, b directive) int { return a.at - b.at })
	for i, d := range found {
		if i+1 < len(found) {
			d.end = found[i+1].at
		}
		if found[i].start, found[i].end = s.trim(d.start, d.end); found[i].start == found[i].end {
			found[i].start, found[i].end = d.start, d.start
		}
		if !s.template.bound {
			found[i].guessHoles(s)
		}
	}
	return found, nil
}

// guessHoles leaves out the lines after a finished value that hold only columns.
// They are stray, unless the columns turn out to be sub-tables.
func (d *directive) guessHoles(s *skeleton) {
	if d.name != "DREFIELD" && !slices.Contains(oneLineDirectives, d.name) {
		return
	}
	for end := d.end - 1; end > d.start; end-- {
		switch c, piece := s.text[end], s.pieces[s.pieceAt(end)]; {
		case c == '\n':
			_, d.end = s.trim(d.start, end)
			s.guessed = true
		case c == ' ', c == '\t', piece.plain, piece.kind == blank:
		default:
			return
		}
	}
}

func (d directive) check(s *skeleton) error {
	rest := s.text[d.start:d.end]
	if d.splice != nil && rest != "" {
		return stray(s, d.start, "the sub-table before it gives whole directives")
	} else if d.splice != nil {
		return nil
	}
	if !slices.Contains(knownDirectives, d.name) {
		if next := s.text[d.at+1+len(d.name):]; next != "" && !strings.Contains(space, next[:1]) {
			return s.errorf(d.at, "%s is not a directive; %s", excerpt(s.text[d.at:]), nameHint)
		}
		for _, known := range knownDirectives[:4] {
			if len(d.name) < 20 && levenshtein.ComputeDistance(d.name, known) <= 2 {
				return s.errorf(d.at, "#%s is not a directive; did you mean #%s?", d.name, known)
			}
		}
	}
	switch {
	case d.name == "DREENDDOC":
		if rest != "" {
			return s.errorf(d.start, "%s stands after #DREENDDOC", excerpt(rest))
		}
	case slices.Contains(oneLineDirectives, d.name):
		if n := strings.IndexByte(rest, '\n'); n >= 0 {
			return stray(s, d.start+n, "#"+d.name+" takes one line")
		}
	}
	return nil
}

func stray(s *skeleton, at int, reason string) error {
	at = s.skipSpace(at)
	if t := s.pieces[s.pieceAt(at)].table; t != nil {
		return s.errorf(at, "the sub-table %s belongs to no directive; give it a Template of #DRE directives, or put it inside a value", t.name)
	}
	return s.errorf(at, "%s belongs to no directive: %s", excerpt(s.text[at:]), reason)
}

// field reads name="value", or name=value on one line.
func (d directive) field(s *skeleton) (member, error) {
	name, _, ok := strings.Cut(s.text[d.start:d.end], "=")
	if !ok || strings.Contains(name, "\n") || strings.Trim(name, space+`"`) == "" {
		return member{}, s.errorf(d.at, `#DREFIELD needs name="value"`)
	}
	start, end := s.trim(d.start+len(name)+1, d.end)
	switch name = strings.Trim(name, space+`"`); {
	case strings.Contains(name, slotMark):
		return member{}, s.errorf(d.at, "a field's name holds an action; %s", nameHint)
	case name == idField, name == referenceName:
		return member{}, s.errorf(d.at, "a field cannot be named %s; the reference goes in #DREREFERENCE", name)
	}
	value := s.text[start:end]
	if !strings.HasPrefix(value, `"`) {
		if n := strings.IndexByte(value, '\n'); n >= 0 {
			return member{}, stray(s, start+n, "a value of several lines needs quotes")
		}
		return newMember(name, d.text(s, start, end)), nil
	}
	if n := strings.Index(value[1:], "\"\n"); n >= 0 {
		return member{}, stray(s, start+n+2, "the value of "+name+" has ended")
	}
	if !strings.HasSuffix(value[1:], `"`) {
		return member{}, s.errorf(d.at, "the value of %s does not end in a quote", name)
	}
	return newMember(name, d.text(s, start+1, end-1)), nil
}

// text takes the directive's own indent off the lines that follow it.
func (d directive) text(s *skeleton, start, end int) element {
	parts := s.parts(start, end)
	for i, p := range parts {
		parts[i].text = strings.ReplaceAll(p.text, "\n"+d.indent, "\n")
	}
	return element{parts: parts}
}
