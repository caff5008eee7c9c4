package sink

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

// A PatchSet applies a batch of patches, in order, to one document at a time.
//
// A patch may change what a later one searches by. But the first to touch a document
// matches it as it is stored, so one search for the whole batch finds them all. Each
// must then be edited once only.
type PatchSet struct {
	// Searches together find every document that a patch matches, and maybe others.
	Searches []Search

	patches []document.Patch
	byKey   map[Key][]int // positions of patches, rising
	refused map[int]string
}

// A Search is for the documents in which each field has one of its texts.
type Search struct {
	Shape Shape
	Texts [][]string // for each field: sorted, distinct, and never empty
}

// NewPatchSet leaves out the patches that can match nothing.
func NewPatchSet(patches []document.Patch) *PatchSet {
	s := &PatchSet{patches: patches, byKey: map[Key][]int{}, refused: map[int]string{}}
	for position, p := range patches {
		var texts []string
		for _, f := range p.Match {
			if text, ok := f.Text(); ok {
				texts = append(texts, text)
			}
		}
		if len(texts) > 0 && len(texts) == len(p.Match) {
			s.add(position, p.Names(), texts)
		}
	}
	for _, search := range s.Searches {
		for i, texts := range search.Texts {
			slices.Sort(texts)
			search.Texts[i] = slices.Compact(texts)
		}
	}
	return s
}

func (s *PatchSet) add(position int, shape Shape, texts []string) {
	n := slices.IndexFunc(s.Searches, func(search Search) bool { return slices.Equal(search.Shape, shape) })
	if n < 0 {
		n, s.Searches = len(s.Searches), append(s.Searches, Search{shape, make([][]string, len(shape))})
	}
	key := shape.wildcard()
	s.byKey[key] = append(s.byKey[key], position)
	for i, text := range texts {
		key = key.with(text)
		s.Searches[n].Texts[i] = append(s.Searches[n].Texts[i], text)
	}
	s.byKey[key] = append(s.byKey[key], position)
}

// Keys returns the keys of all the patches.
func (s *PatchSet) Keys() []Key { return slices.Collect(maps.Keys(s.byKey)) }

// next returns the position of the first patch at or after from that matches, or
// one past the last.
func (s *PatchSet) next(fields []byte, from int) int {
	var keys []Key
	for _, search := range s.Searches {
		keys = search.Shape.AppendKeys(keys, fields)
	}
	first := len(s.patches)
	for _, key := range keys {
		positions := s.byKey[key]
		i, _ := slices.BinarySearch(positions, from)
		for ; i < len(positions) && positions[i] < first; i++ {
			if s.patches[positions[i]].Matches(fields) {
				first = positions[i]
			}
		}
	}
	return first
}

// Matches reports whether any patch is for a document with these fields.
func (s *PatchSet) Matches(fields []byte) bool { return s.next(fields, 0) < len(s.patches) }

// Edit returns a document's fields after all the patches, or nil if they are the same.
func (s *PatchSet) Edit(stored []byte) []byte { return (&Edit{set: s}).Apply(stored) }

// An Edit is what the patches have yet to do to one document.
type Edit struct {
	Reference string

	set    *PatchSet
	from   int  // the patches before it are done
	singly bool // the document was refused, so each patch is written by itself
	// Of the last call of Apply: how many patches changed something, and the last of them.
	count, last int
}

// Apply returns the fields to write in place of those stored, or nil for no write.
// Stored is nil for a document that has gone. After a conflict, call it again.
func (e *Edit) Apply(stored []byte) []byte {
	e.count = 0
	fields := stored
	for i := e.set.next(fields, e.from); i < len(e.set.patches); i = e.set.next(fields, i+1) {
		if patched := e.set.patches[i].Apply(fields); !bytes.Equal(patched, fields) {
			fields, e.count, e.last = patched, e.count+1, i
			if e.singly {
				break
			}
		}
	}
	if bytes.Equal(fields, stored) {
		return nil
	}
	return fields
}

// An EditWriter reads the document of each edit, and stores what Apply makes of it.
// A Refusal's Index is that of an edit.
type EditWriter func(ctx context.Context, edits []*Edit) ([]fetchtask.Refusal, error)

// EditPage is how many documents are worth editing at once.
const EditPage = 1000

// Rewrite edits documents in an index that may refuse some. Those are written again
// patch by patch, so that a bad patch is found and takes no other with it.
func (s *PatchSet) Rewrite(ctx context.Context, references []string, write EditWriter) error {
	edits := make([]*Edit, len(references))
	for i, reference := range references {
		edits[i] = &Edit{Reference: reference, set: s}
	}
	for len(edits) > 0 {
		refusals, err := write(ctx, edits)
		if err != nil {
			return err
		}
		for _, r := range refusals {
			e := edits[r.Index]
			if e.singly = true; e.count == 1 {
				s.refused[e.last] = "document " + e.Reference + ": " + r.Reason
			} else {
				e.last = e.from - 1
			}
		}
		edits = slices.DeleteFunc(edits, func(e *Edit) bool { return !e.singly || e.count == 0 })
		for _, e := range edits {
			e.from = e.last + 1
		}
	}
	return nil
}

// Refusals lists, in order, the patches that Rewrite could not write to some document.
func (s *PatchSet) Refusals() (refusals []fetchtask.Refusal) {
	for _, position := range slices.Sorted(maps.Keys(s.refused)) {
		refusals = append(refusals, fetchtask.Refusal{Index: position, Reason: s.refused[position]})
	}
	return refusals
}
