package embedded

import (
	"bytes"
	"context"
	"database/sql"
	"errors"

	"github.com/tablefeed/tablefeed/document"
)

const newRow = `(?, CAST(? AS TEXT))`

// inBatch lets work change documents, and then brings their words up to date.
func inBatch(ctx context.Context, tx *sql.Tx, t tables, work func(*batch) error) error {
	b := batch{tx: tx, documents: t.documents, edits: map[int64]edit{}}
	for field, query := range map[**sql.Stmt]string{
		&b.find:    `SELECT id, fields FROM ` + t.documents + ` WHERE reference = ?`,
		&b.insert:  `INSERT OR IGNORE INTO ` + t.documents + ` (reference, fields) VALUES ` + newRow,
		&b.replace: `UPDATE ` + t.documents + ` SET fields = CAST(? AS TEXT) WHERE id = ?`,
		&b.remove:  `DELETE FROM ` + t.documents + ` WHERE id = ?`,
		&b.index:   `INSERT INTO ` + t.words + ` (rowid, text) VALUES (?, ?)`,
		&b.unindex: `DELETE FROM ` + t.words + ` WHERE rowid = ?`,
	} {
		stmt, err := tx.PrepareContext(ctx, query)
		if err != nil {
			return err
		}
		defer stmt.Close()
		*field = stmt
	}
	if err := work(&b); err != nil {
		return err
	}
	return b.reindex(ctx)
}

// A batch is the work of one transaction.
type batch struct {
	tx        *sql.Tx
	documents string

	find, insert, replace, remove, index, unindex *sql.Stmt
	insertRun                                     *sql.Stmt // prepared when first needed, and closed with tx

	edits map[int64]edit // by document id
	// expectNew says that the last document was new. The next one probably is
	// too, and inserting it at once saves looking for it.
	expectNew bool
}

// An edit is what the words table has yet to learn of one document.
type edit struct {
	indexed bool   // it had words before this transaction
	fields  []byte // nil once removed
}

// store makes one change in the documents table.
func (b *batch) store(ctx context.Context, change document.Change) error {
	if b.expectNew && change.Op != document.Remove {
		if err := b.create(ctx, change); err != nil || b.expectNew {
			return err
		}
	}
	var id int64
	var stored []byte
	err := b.find.QueryRowContext(ctx, change.Reference).Scan(&id, &stored)
	switch missing := errors.Is(err, sql.ErrNoRows); {
	case missing && change.Op == document.Remove:
		return nil
	case missing:
		return b.create(ctx, change)
	case err != nil:
		return err
	case change.Op == document.Remove:
		b.note(id, true, nil)
		_, err = b.remove.ExecContext(ctx, id)
		return err
	}
	fields := change.Fields
	if change.Op == document.Update {
		fields = document.Merge(stored, change)
	}
	return b.overwrite(ctx, id, stored, fields)
}

func (b *batch) overwrite(ctx context.Context, id int64, stored, fields []byte) error {
	if bytes.Equal(fields, stored) {
		return nil
	}
	b.note(id, true, fields)
	_, err := b.replace.ExecContext(ctx, fields, id)
	return err
}

// create inserts the document unless it exists, and sets expectNew to say which.
func (b *batch) create(ctx context.Context, change document.Change) error {
	result, err := b.insert.ExecContext(ctx, change.Reference, change.Fields)
	if err != nil {
		return err
	}
	inserted, err := result.RowsAffected()
	if b.expectNew = inserted == 1; !b.expectNew {
		return err
	}
	id, err := result.LastInsertId()
	b.note(id, false, change.Fields)
	return err
}

func (b *batch) note(id int64, existed bool, fields []byte) {
	if earlier, ok := b.edits[id]; ok {
		existed = earlier.indexed
	}
	b.edits[id] = edit{indexed: existed, fields: fields}
}
