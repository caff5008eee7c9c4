package embedded

import (
	"context"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

// runLength is how many documents one statement inserts.
const runLength = 40

// storeAll has the effect of store for each change. It is quicker while the documents are new.
func (b *batch) storeAll(ctx context.Context, changes []document.Change) error {
	for run := range slices.Chunk(changes, runLength) {
		if b.expectNew && len(run) == runLength && !slices.ContainsFunc(run, goesSingly) {
			if err := b.createRun(ctx, run); err != nil {
				return err
			}
			if b.expectNew {
				continue
			}
		}
		for _, change := range run {
			if err := b.store(ctx, change); err != nil {
				return err
			}
		}
	}
	return nil
}

// goesSingly includes large documents, since SQLite holds copies of a whole run.
func goesSingly(change document.Change) bool {
	return change.Op == document.Remove || len(change.Fields) > 8<<10
}

// createRun inserts all of the documents, or none if one exists, and sets expectNew to say which.
func (b *batch) createRun(ctx context.Context, run []document.Change) (err error) {
	if b.insertRun == nil {
		query := `INSERT OR IGNORE INTO ` + b.documents + ` (reference, fields) VALUES ` + newRow + strings.Repeat(", "+newRow, runLength-1)
		if b.insertRun, err = b.tx.PrepareContext(ctx, query); err != nil {
			return err
		}
	}
	args := make([]any, 0, 2*runLength)
	for _, change := range run {
		args = append(args, change.Reference, change.Fields)
	}
	result, err := b.insertRun.ExecContext(ctx, args...)
	if err != nil {
		return err
	}
	inserted, err := result.RowsAffected()
	if b.expectNew = inserted == runLength; inserted == 0 {
		return err
	}
	// Each row's id is one more than the highest before it.
	last, err := result.LastInsertId()
	if err != nil {
		return err
	}
	first := last - inserted + 1
	if !b.expectNew {
		// SQLite could undo them itself, but the savepoint for that would make FTS5 write out a segment.
		_, err := b.tx.ExecContext(ctx, `DELETE FROM `+b.documents+` WHERE id >= ?`, first)
		return err
	}
	for i, change := range run {
		b.note(first+int64(i), false, change.Fields)
	}
	return nil
}
