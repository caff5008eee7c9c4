package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// A writer applies changes to one pair of tables. Calls that wait together share a
// transaction, which saves a sync and leaves FTS5 fewer segments to merge.
type writer struct {
	sink    *Sink
	locate  func(context.Context, *sql.Tx) (tables, error)
	turn    chan struct{} // holds a token while a call leads
	waiting chan guest
}

// maxGuests bounds a transaction, and with it the log and the leader's wait.
const maxGuests = 7

// A guest is a call whose changes another one makes.
type guest struct {
	changes []document.Change
	durable chan bool
}

func newWriter(s *Sink, locate func(context.Context, *sql.Tx) (tables, error)) *writer {
	return &writer{sink: s, locate: locate, turn: make(chan struct{}, 1), waiting: make(chan guest)}
}

// Concurrency is 3, so that a backlog has batches to share each transaction.
func (*writer) Concurrency() int { return 3 }

// Apply makes all of the changes in one transaction. It refuses none.
func (w *writer) Apply(ctx context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	g := guest{changes, make(chan bool, 1)}
	for ctx.Err() == nil {
		select {
		case w.turn <- struct{}{}:
			return nil, w.lead(ctx, changes)
		case w.waiting <- g:
			// The leader's failure may be its own, such as being cancelled.
			if <-g.durable {
				return nil, nil
			}
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// lead makes its own changes and those of whoever waits meanwhile. It never waits for a guest.
func (w *writer) lead(ctx context.Context, changes []document.Change) error {
	var guests []guest
	err := w.sink.transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		t, err := w.locate(ctx, tx)
		if err != nil {
			return err
		}
		return inBatch(ctx, tx, t, func(b *batch) error {
			for {
				if err := b.storeAll(ctx, changes); err != nil {
					return err
				}
				if err := b.reindex(ctx); err != nil || len(guests) == maxGuests {
					return err
				}
				select {
				case g := <-w.waiting:
					guests, changes = append(guests, g), g.changes
				default:
					return nil
				}
			}
		})
	})
	<-w.turn
	for _, g := range guests {
		g.durable <- err == nil
	}
	return err
}

// transact returns nil once all that work did is durable.
func (s *Sink) transact(ctx context.Context, work func(context.Context, *sql.Tx) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("write index %s: %w", s.path, err)
		}
	}()
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()

	// Cancelling ends the transaction. Statements that watched ctx as well
	// would start a goroutine each.
	if err := work(context.WithoutCancel(ctx), tx); err != nil {
		return errors.Join(ctx.Err(), err)
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	if !sink.IsAt(s.file, s.path) {
		return errors.New("the file was deleted or replaced while in use; restart tablefeed")
	}
	s.checkpointer.start(context.WithoutCancel(ctx))
	return nil
}
