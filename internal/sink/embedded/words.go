package embedded

import (
	"context"
	"maps"
	"slices"
)

// reindex goes in order of id, because FTS5 writes out a segment whenever a
// rowid is lower than the one before.
func (b *batch) reindex(ctx context.Context) error {
	var text []byte
	for _, id := range slices.Sorted(maps.Keys(b.edits)) {
		e := b.edits[id]
		if e.indexed {
			if _, err := b.unindex.ExecContext(ctx, id); err != nil {
				return err
			}
		}
		if e.fields != nil {
			text = appendText(text[:0], e.fields)
			if _, err := b.index.ExecContext(ctx, id, string(text)); err != nil {
				return err
			}
		}
	}
	clear(b.edits)
	return nil
}
