package database

import (
	"context"
	"errors"
	"fmt"

	"github.com/lib/pq"
)

// A Snapshot is one moment of a PostgreSQL database, which several transactions
// can share. It locks no table, but holds back vacuum until it is closed.
type Snapshot struct {
	db     *DB
	id     string
	keeper *keeper
}

// HoldSnapshot exports a snapshot. It lasts until Close, however ctx ends.
func (db *DB) HoldSnapshot(ctx context.Context) (*Snapshot, error) {
	if db.Dialect != Postgres {
		return nil, fmt.Errorf("%s cannot share a snapshot: %w", db.Dialect.Name, errors.ErrUnsupported)
	}
	s := &Snapshot{db: db}
	var err error
	s.keeper, err = db.keep(ctx,
		postgresScript("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "+postgresNoDeadline, db.readPatience()),
		func(tx *Tx) error { return one(tx.ctx, tx, Statement{SQL: "SELECT pg_export_snapshot()"}, &s.id) },
		func(tx *Tx) error {
			_, err := tx.ExecContext(tx.ctx, "SELECT 1")
			return err
		})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// BeginRead starts a read-only transaction that sees the snapshot.
func (s *Snapshot) BeginRead(ctx context.Context) (*Tx, error) {
	return s.begin(ctx, postgresScript(s.importSQL("READ ONLY"), s.db.readPatience()))
}

// BeginWrite starts a transaction that sees the snapshot. A write to a row that
// has changed since, or that another transaction holds, fails as Contention.
// Its commit does not wait for the disk: a crash may undo the latest ones, in order.
func (s *Snapshot) BeginWrite(ctx context.Context) (*Tx, error) {
	return s.begin(ctx, postgresScript(s.importSQL("")+"; SET LOCAL lock_timeout = '5ms'; SET LOCAL synchronous_commit = off", s.db.writePatience()))
}

func (s *Snapshot) importSQL(access string) string {
	return "BEGIN ISOLATION LEVEL REPEATABLE READ " + access + "; SET TRANSACTION SNAPSHOT " + pq.QuoteLiteral(s.id)
}

func (s *Snapshot) begin(ctx context.Context, script script) (*Tx, error) {
	tx, err := s.db.begin(ctx, script)
	if Classify(err) == Rejected {
		// The server calls the snapshot's name invalid once its holder is gone.
		return nil, faultError{Outage, fmt.Errorf("the snapshot is lost: %w", err)}
	}
	return tx, err
}

// Close lets the snapshot go. Transactions that have begun in it carry on.
func (s *Snapshot) Close() { s.keeper.close() }
