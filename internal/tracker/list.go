package tracker

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/state"
)

// A Filter selects the entries that match all of its texts that are not empty.
type Filter struct {
	Outcome, Task, Type string // in any letter case
	ID, Reference       string
	Limit               int // zero means all
}

func (f Filter) excludes(e Entry) bool {
	differs := func(want, got string) bool { return want != "" && !strings.EqualFold(clip(want, maxText), got) }
	return differs(f.Outcome, e.Outcome) || differs(f.Task, e.Task) || differs(f.Type, e.Type) ||
		f.ID != "" && clip(f.ID, maxText) != e.ID || f.Reference != "" && clip(f.Reference, maxText) != e.Reference
}

// List yields the entries that match, newest first, and stops after an error.
func List(ctx context.Context, store *state.Store, f Filter) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		// Blocks overlap in time, so an entry is held until no later block can have a newer one.
		var held []Entry // oldest first
		given := 0
		giveNewest := func() bool {
			e := held[len(held)-1]
			held, given = held[:len(held)-1], given+1
			return yield(e, nil) && given != f.Limit
		}
		for block, err := range store.Blocks(ctx) {
			var entries []Entry
			if err == nil {
				for len(held) > 0 && !held[len(held)-1].Time.Before(block.Newest) {
					if !giveNewest() {
						return
					}
				}
				entries, err = unpack(block.Data)
			}
			if err != nil {
				yield(Entry{}, err)
				return
			}
			held = append(slices.DeleteFunc(entries, f.excludes), held...)
			slices.SortStableFunc(held, func(a, b Entry) int { return a.Time.Compare(b.Time) })
		}
		for len(held) > 0 && giveNewest() {
		}
	}
}
