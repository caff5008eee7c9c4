package reconcile

import (
	"context"
	"iter"

	"github.com/zeebo/xxh3"

	"github.com/tablefeed/tablefeed/internal/spill"
)

// A sighting is one occurrence of a reference. Sightings sort by the reference's
// hash, and then by content.
type sighting struct {
	hash     xxh3.Uint128
	content  digest
	position uint64 // in the list that has the reference itself, or unlisted
	size     uint64
}

const unlisted = ^uint64(0)

func sight(reference string, content digest, position, size uint64) spill.Record {
	hash := xxh3.HashString128(reference)
	return spill.Record{hash.Hi, hash.Lo, uint64(content), position, size}
}

// A cursor steps through the records of a sorter. An error ends it, and stays in err.
type cursor struct {
	record spill.Record
	valid  bool
	err    error
	next   func() (spill.Record, error, bool)
	stop   func()
}

func newCursor(s *spill.Sorter) *cursor {
	c := &cursor{}
	c.next, c.stop = iter.Pull2(s.Sorted())
	c.advance()
	return c
}

func (c *cursor) advance() {
	c.record, c.err, c.valid = c.next()
	c.valid = c.valid && c.err == nil
}

func (c *cursor) sighting() sighting {
	r := &c.record
	return sighting{xxh3.Uint128{Hi: r[0], Lo: r[1]}, digest(r[2]), r[3], r[4]}
}

// at reports whether the cursor is on a sighting of this reference.
func (c *cursor) at(hash xxh3.Uint128) bool {
	return c.valid && c.record[0] == hash.Hi && c.record[1] == hash.Lo
}

// skip passes the sightings of a reference with this content, and reports whether
// there were any.
func (c *cursor) skip(hash xxh3.Uint128, content digest) (found bool) {
	for ; c.at(hash) && c.sighting().content == content; c.advance() {
		found = true
	}
	return found
}

// least returns the earlier sighting of two cursors, of which one must be valid.
func least(a, b *cursor) sighting {
	if !a.valid || !b.valid {
		if a.valid {
			return a.sighting()
		}
		return b.sighting()
	}
	for i := range a.record {
		if a.record[i] < b.record[i] {
			return a.sighting()
		} else if a.record[i] > b.record[i] {
			break
		}
	}
	return b.sighting()
}

// A pair is what two sorters have for one reference.
type pair struct {
	left, right sighting // the first of each, or with absent content if it has none
	shared      bool     // some content is in both
	rightOnly   bool     // some content is only in the right
}

// join calls visit once for each reference in either of two sorters of sightings,
// none of whose content is absent.
func join(ctx context.Context, left, right *spill.Sorter, visit func(pair) error) error {
	l, r := newCursor(left), newCursor(right)
	defer l.stop()
	defer r.stop()
	for l.err == nil && r.err == nil && (l.valid || r.valid) {
		var p pair
		hash := least(l, r).hash
		if l.at(hash) {
			p.left = l.sighting()
		}
		if r.at(hash) {
			p.right = r.sighting()
		}
		for l.at(hash) || r.at(hash) {
			content := least(l, r).content
			inLeft, inRight := l.skip(hash, content), r.skip(hash, content)
			p.shared, p.rightOnly = p.shared || inLeft && inRight, p.rightOnly || !inLeft
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := visit(p); err != nil {
			return err
		}
	}
	if l.err != nil {
		return l.err
	}
	return r.err
}

// drainMarked is drain, and tells visit which suspects are marked. A mark is a
// suspect's position in the list, followed by a note.
func (l *list) drainMarked(ctx context.Context, marks *spill.Sorter, visit func(s suspect, marked bool, note uint64) error) error {
	c := newCursor(marks)
	defer c.stop()
	var position uint64
	err := l.drain(ctx, func(s suspect) error {
		marked, note := c.valid && c.record[0] == position, c.record[1]
		if position++; marked {
			c.advance()
		}
		return visit(s, marked, note)
	})
	if err != nil {
		return err
	}
	return c.err
}
