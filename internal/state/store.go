// Package state keeps what must outlive the process, such as dead letters, jobs,
// subscriptions and the progress of each task, in tables named tablefeed_* on
// SQLite, PostgreSQL or MySQL. Several processes may use one store at once.
//
// Text is stored as bytes and compared through SHA-256 hashes, so that neither a
// collation nor a limit on the length of an index decides what is equal. Only
// subscriptions have columns of text, for people to read.
package state

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tablefeed/tablefeed/internal/database"
)

// maxWait is how long a write waits for the writers ahead of it.
const maxWait = time.Minute

// A Store is safe for concurrent use. A write is durable once it has returned.
type Store struct {
	db *database.DB
}

// Open creates the store's tables in db, or brings them up to date. It writes
// nothing to a store that is up to date. The caller closes db.
func Open(ctx context.Context, db *database.DB) (*Store, error) {
	s := &Store{db}
	if err := s.migrate(ctx, migrations(db.Dialect)); err != nil {
		return nil, fmt.Errorf("open the state: %w", err)
	}
	return s, nil
}

func (s *Store) reader() session { return session{s.db, s.db.Dialect} }

// transact runs work in a durable transaction, and again from the start if it
// lost a lock to another one.
func (s *Store) transact(ctx context.Context, work func(tx session) error) error {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = 5*time.Millisecond, 250*time.Millisecond
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := s.transactOnce(ctx, work)
		if err != nil && database.Classify(err) != database.Contention {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pause), backoff.WithMaxElapsedTime(maxWait))
	return err
}

func (s *Store) transactOnce(ctx context.Context, work func(tx session) error) error {
	begun, err := s.db.BeginWrite(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = begun.Rollback() }()
	tx := session{begun, s.db.Dialect}
	if tx.dialect == database.Postgres {
		// An event is deleted as soon as its dead letter has committed, so the
		// commit must be on disk whatever the server's default. Only remote_apply
		// promises more.
		const durable = `SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') <> 'remote_apply'`
		if err := tx.exec(ctx, durable); err != nil {
			return err
		}
	}
	if err := work(tx); err != nil {
		return err
	}
	return begun.Commit()
}

// write runs work as the store's only writer, so that what work reads stays true
// until it commits. It reserves the count numbers from first on, which are above
// any that were committed before.
func (s *Store) write(ctx context.Context, count int, work func(tx session, first int64) error) error {
	return s.transact(ctx, func(tx session) error {
		if err := tx.exec(ctx, `UPDATE tablefeed_store SET counter = counter + ?`, count); err != nil {
			return err
		}
		version, counter, err := tx.header(ctx)
		if err != nil {
			return err
		}
		// A newer tablefeed may have migrated the store since it was opened.
		if version != len(migrations(tx.dialect)) {
			return versionError(version, len(migrations(tx.dialect)))
		}
		return work(tx, counter-int64(count)+1)
	})
}

// header returns the one row of tablefeed_store, or zeros if there is none.
func (s session) header(ctx context.Context) (version int, counter int64, err error) {
	err = s.each(ctx, `SELECT version, counter FROM tablefeed_store`, nil, func(rows *sql.Rows) error {
		return rows.Scan(&version, &counter)
	})
	return version, counter, err
}
