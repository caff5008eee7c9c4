package template

import (
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

const (
	// slotMark stands for a value. A template is valid UTF-8, so it never holds this byte.
	slotMark = "\xff"
	space    = " \t\n"

	nameHint     = "names come from the template alone, never from a value"
	oneHint      = "a second document begins here, but a row gives only one"
	fragmentHint = "cannot be in a sub-table's template, which gives only a part of a document"
)

// A skeleton is the output of a template without its values.
type skeleton struct {
	template *Template
	text     string
	pieces   []*node
	starts   []int // of each piece in text, and then the end of text
	slots    []int // of each slotMark in text
	holes    []hole
	guessed  bool // the parser took a column for a sub-table
}

func newSkeleton(t *Template, pieces []*node) *skeleton {
	pieces = t.enclose(pieces)
	s := &skeleton{template: t, pieces: pieces, starts: make([]int, 0, len(pieces)+1)}
	var text strings.Builder
	for _, piece := range pieces {
		s.starts = append(s.starts, text.Len())
		if piece.kind == literal {
			text.WriteString(piece.text)
		} else {
			s.slots = append(s.slots, text.Len())
			text.WriteString(slotMark)
		}
	}
	s.text, s.starts = text.String(), append(s.starts, text.Len())
	slot := 0
	for _, piece := range pieces {
		if piece.table != nil {
			s.addHole(piece.table, slot)
		}
		if piece.kind != literal {
			slot++
		}
	}
	return s
}

// weight is roughly the memory that the skeleton's layout takes.
func (s *skeleton) weight() int { return 2*len(s.text) + 128*len(s.pieces) }

func (s *skeleton) compile() (l *layout, err error) {
	if s.template.role == asDocument && s.skipSpace(0) == len(s.text) {
		return nil, s.errorf(0, "the template gives no document; leave such rows out in the query")
	}
	switch s.template.format {
	case document.FormatIDX:
		l, err = compileIDX(s)
	case document.FormatXML:
		l, err = compileXML(s)
	default:
		l, err = compileJSON(s)
	}
	if err != nil {
		return nil, err
	}
	for _, h := range s.holes {
		if h.role == asFields && !h.placed {
			return nil, s.misplaced(h)
		}
	}
	l.holes = s.holes
	for i := range l.root.members {
		m := &l.root.members[i]
		if field, ok := slices.BinarySearch(s.template.fields, m.name); ok {
			m.field = field
		}
	}
	return l, nil
}

// errorf blames the template's line from which text[at] came.
func (s *skeleton) errorf(at int, format string, args ...any) error {
	if len(s.pieces) == 0 {
		return s.template.errorf(1, format, args...)
	}
	i := s.pieceAt(at)
	return s.template.errorf(s.pieces[i].line+strings.Count(s.text[s.starts[i]:at], "\n"), format, args...)
}

// pieceAt returns the number of the piece from which text[at] came.
func (s *skeleton) pieceAt(at int) int {
	after, _ := slices.BinarySearch(s.starts, at+1)
	return min(after, len(s.pieces)) - 1
}

func (s *skeleton) skipSpace(at int) int {
	return len(s.text) - len(strings.TrimLeft(s.text[at:], space))
}

// trim narrows a range of text to leave out the white space around it.
func (s *skeleton) trim(start, end int) (int, int) {
	start = min(s.skipSpace(start), end)
	return start, start + len(strings.TrimRight(s.text[start:end], space))
}

// parts cuts text[start:end] into literal text and slots.
func (s *skeleton) parts(start, end int) (parts []part) {
	slot, _ := slices.BinarySearch(s.slots, start)
	for ; slot < len(s.slots) && s.slots[slot] < end; slot++ {
		if s.slots[slot] > start {
			parts = append(parts, part{s.text[start:s.slots[slot]], noSlot})
		}
		parts, start = append(parts, part{slot: slot}), s.slots[slot]+1
	}
	if end > start {
		parts = append(parts, part{s.text[start:end], noSlot})
	}
	return parts
}
