package embedded

import (
	"context"
	"database/sql"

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
			if done, err = updateKeys(ctx, tx, set.Searches); err != nil || !done {
				return err
			}
			return patch(ctx, tx, set)
		})
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// patch may write while it reads: it changes no id, and of the key tables only keys_stale.
func patch(ctx context.Context, tx *sql.Tx, set *sink.PatchSet) error {
	rows, err := tx.QueryContext(ctx, `SELECT reference, fields FROM documents
		WHERE id IN (SELECT id FROM keys WHERE hash IN (SELECT value FROM json_each(?)))`, keyList(set.Keys()))
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	const pageBytes = 1 << 20
	var changes []document.Change
	for size := 0; rows.Next(); {
		var reference string
		var stored []byte
		if err := rows.Scan(&reference, &stored); err != nil {
			return err
		}
		if fields := set.Edit(stored); fields != nil {
			changes = append(changes, document.Change{Op: document.Add, Reference: reference, Fields: fields})
			size += len(reference) + len(fields)
		}
		if size >= pageBytes {
			if err := write(ctx, tx, live, changes); err != nil {
				return err
			}
			changes, size = nil, 0
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	return write(ctx, tx, live, changes)
}
