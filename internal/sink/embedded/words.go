package embedded

import (
	"context"
	"maps"
	"slices"
)

// reindex goes in order of id, because FTS5 writes out a segment whenever a
// rowid is lower than the one before.
func (b *batch) reindex(ctx context.Context) error {
	pages := make(chan []entry, 1)
	go b.prepare(pages)
	defer func() {
		for range pages { // The fields are the caller's again only once prepare has ended.
		}
	}()
	for page := range pages {
		for _, e := range page {
			if e.indexed {
				if _, err := b.unindex.ExecContext(ctx, e.id); err != nil {
					return err
				}
			}
			if e.fields != nil {
				if _, err := b.index.ExecContext(ctx, e.id, e.text); err != nil {
					return err
				}
			}
		}
	}
	clear(b.edits)
	return nil
}

// An entry is an edit with its searchable text.
type entry struct {
	edit
	id   int64
	text string
}

// prepare makes the text a little ahead of FTS5, which can use only one core.
func (b *batch) prepare(pages chan<- []entry) {
	defer close(pages)
	const perPage = 64
	var text []byte
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(b.edits)), perPage) {
		page := make([]entry, len(ids))
		for i, id := range ids {
			e := b.edits[id]
			text = appendText(text[:0], e.fields)
			page[i] = entry{e, id, string(text)}
		}
		pages <- page
	}
}
