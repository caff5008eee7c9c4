package embedded

import (
	"context"
	"database/sql"
	"slices"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// Patch applies the patches in one transaction, the one in which the keys catch up
// with the documents. It refuses none.
func (s *Sink) Patch(ctx context.Context, patches []document.Patch) ([]fetchtask.Refusal, error) {
	set := sink.NewPatchSet(patches)
	for done := len(set.Searches) == 0; !done; {
		err := s.transact(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
			var shapes []sink.Shape
			if shapes, done, err = updateKeys(ctx, tx, set.Searches); err != nil || !done {
				return err
			}
			err = inBatch(ctx, tx, live, func(b *batch) error { return patch(ctx, tx, b, set) })
			if err == nil && !setsAny(patches, slices.Concat(shapes...)) {
				// Only the patched documents are stale, and their keys are as they were.
				_, err = tx.ExecContext(ctx, `DELETE FROM keys_stale`)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func setsAny(patches []document.Patch, names []string) bool {
	named := func(f document.Field) bool { return slices.Contains(names, f.Name) }
	return slices.ContainsFunc(patches, func(p document.Patch) bool {
		return slices.ContainsFunc(p.Set, named) || slices.ContainsFunc(p.Refresh, named)
	})
}

// patch may write while it reads: it changes no id, and of the key tables only keys_stale.
// It writes each document at once, while its page is in the cache.
func patch(ctx context.Context, tx *sql.Tx, b *batch, set *sink.PatchSet) error {
	rows, err := tx.QueryContext(ctx, `SELECT id, fields FROM documents
		WHERE id IN (SELECT id FROM keys WHERE hash IN (SELECT value FROM json_each(?)))`, keyList(set.Keys()))
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	const pageBytes = 1 << 20
	for size := 0; rows.Next(); {
		var id int64
		var stored []byte
		if err := rows.Scan(&id, &stored); err != nil {
			return err
		}
		if fields := set.Edit(stored); fields != nil {
			if err := b.overwrite(ctx, id, stored, fields); err != nil {
				return err
			}
			size += len(fields)
		}
		if size >= pageBytes {
			if err := b.reindex(ctx); err != nil {
				return err
			}
			size = 0
		}
	}
	return rows.Err()
}
