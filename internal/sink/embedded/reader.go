package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/tablefeed/tablefeed/internal/sink"
)

// A Reader reads an index back, beside its writer. Each transaction covers one
// page, since a long one would let the writer's log grow without bound.
type Reader struct{ path, generation string }

// OpenReader returns a reader of a generation, or with "" of the live index. The
// file is open only during a call.
func OpenReader(c Config, generation string) (*Reader, error) {
	if generation != "" {
		if err := sink.CheckGeneration(generation); err != nil {
			return nil, err
		}
	}
	return &Reader{string(c.Path), generation}, nil
}

// Close has nothing to release.
func (*Reader) Close() error { return nil }

// Scan goes in order of reference, which unlike an id stays the same when a
// document is removed and added again, or a generation is swapped in.
func (r *Reader) Scan(ctx context.Context, visit func(reference string, fields []byte) error) error {
	db, err := r.open(ctx)
	if db == nil {
		return err
	}
	defer func() { _ = db.Close() }()
	var page sink.Page
	for from := ""; ; {
		page.Reset()
		err := r.transact(ctx, db, func(ctx context.Context, tx *sql.Tx, t tables) error { return fill(ctx, tx, t, from, &page) })
		if err == nil {
			err = page.Visit(ctx, visit)
		}
		if err != nil || !page.Full() {
			return err
		}
		from = page.Last() + "\x00"
	}
}

func fill(ctx context.Context, tx *sql.Tx, t tables, from string, page *sink.Page) error {
	rows, err := tx.QueryContext(ctx, `SELECT reference, CAST(fields AS BLOB) FROM `+t.documents+` WHERE reference >= ? ORDER BY reference`, from)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	var reference string
	var fields sql.RawBytes
	for !page.Full() && rows.Next() {
		if err := rows.Scan(&reference, &fields); err != nil {
			return err
		}
		page.Write(fields)
		page.End(reference)
	}
	// RawBytes holds a lock on the rows until they are closed.
	if err := rows.Close(); err != nil {
		return err
	}
	return rows.Err()
}

// Get returns the fields of each reference, or nil for none.
func (r *Reader) Get(ctx context.Context, references []string) ([][]byte, error) {
	found := make([][]byte, len(references))
	db, err := r.open(ctx)
	switch {
	case err != nil:
		return nil, err
	case db == nil:
		return found, nil
	}
	defer func() { _ = db.Close() }()
	const perTransaction = 1000
	for start := 0; start < len(references); start += perTransaction {
		end := min(start+perTransaction, len(references))
		err := r.transact(ctx, db, func(ctx context.Context, tx *sql.Tx, t tables) error {
			return lookUp(ctx, tx, t, references[start:end], found[start:end])
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func lookUp(ctx context.Context, tx *sql.Tx, t tables, references []string, found [][]byte) error {
	find, err := tx.PrepareContext(ctx, `SELECT fields FROM `+t.documents+` WHERE reference = ?`)
	if err != nil {
		return err
	}
	defer func() { _ = find.Close() }()
	for i, reference := range references {
		if err := find.QueryRowContext(ctx, reference).Scan(&found[i]); err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
	}
	return nil
}

// open returns no database and no error for a live index that does not exist yet.
func (r *Reader) open(ctx context.Context) (*sql.DB, error) {
	db, err := openReader(ctx, r.path)
	switch {
	case !errors.Is(err, ErrNoIndex):
		return db, err
	case r.generation != "":
		return nil, fmt.Errorf("read index %s: %w", r.path, noGeneration(r.generation))
	}
	return nil, nil
}

// transact gives work one state of the index. Work is short, so its statements
// need not each watch ctx.
func (r *Reader) transact(ctx context.Context, db *sql.DB, work func(context.Context, *sql.Tx, tables) error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("read index %s: %w", r.path, err)
		}
	}()
	ctx = context.WithoutCancel(ctx)
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	t := live
	if r.generation != "" {
		if t, err = locate(ctx, tx, r.generation); err != nil {
			return err
		}
	}
	return work(ctx, tx, t)
}
