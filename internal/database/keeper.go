package database

import (
	"context"
	"database/sql"
	"sync"
	"time"
)

const (
	heartbeat = 2 * time.Second
	// answerLimit is how long a lock's probe or a keeper's goodbye may take.
	answerLimit = 4 * time.Second
)

// postgresNoDeadline lifts transaction_timeout, on servers that have it.
const postgresNoDeadline = "SELECT set_config('transaction_timeout', '0', true) WHERE current_setting('transaction_timeout', true) IS NOT NULL"

// A keeper holds a transaction open, and shows the server that we are alive.
// Only its goroutine uses the connection, so that a caller who gives up waiting
// does not break it for the others.
type keeper struct {
	tx       *Tx
	requests chan chan struct{} // for a probe
	errands  chan func(*Tx) error
	quit     func()
	done     chan struct{}
	err      error // why it ended; set before done is closed
}

// keep begins a transaction that outlives ctx, and runs acquire in it. From
// then on it runs probe at every heartbeat, until one fails.
func (db *DB) keep(ctx context.Context, s script, acquire func(*Tx) error, probe func(*Tx) error) (*keeper, error) {
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, cancel)
	tx, err := db.begin(life, s)
	if err == nil {
		if err = acquire(tx); err != nil {
			_ = tx.Rollback()
		}
	}
	if !detach() || err != nil {
		cancel()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, err
	}

	quit := make(chan struct{})
	k := &keeper{
		tx: tx, requests: make(chan chan struct{}), errands: make(chan func(*Tx) error),
		quit: sync.OnceFunc(func() { close(quit) }), done: make(chan struct{}),
	}
	go func() {
		defer close(k.done)
		defer cancel()
		if k.err = k.run(probe, quit); k.err != nil {
			tx.abort(k.err)
		} else {
			k.err = sql.ErrTxDone
		}
		_ = tx.Rollback()
	}()
	return k, nil
}

func (k *keeper) run(probe func(*Tx) error, quit <-chan struct{}) error {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		var waiting []chan struct{}
		select {
		case <-quit:
			return nil
		case errand := <-k.errands:
			if err := errand(k.tx); err != nil {
				return err
			}
			continue
		case answered := <-k.requests:
			waiting = append(waiting, answered)
		case <-ticker.C:
		}
		for more := true; more; { // one probe answers all who have asked
			select {
			case answered := <-k.requests:
				waiting = append(waiting, answered)
			default:
				more = false
			}
		}
		if err := probe(k.tx); err != nil {
			return err
		}
		for _, answered := range waiting {
			close(answered)
		}
	}
}

// do runs work in the transaction, which an error ends. Once work has begun, do
// waits for it however ctx ends, so that the caller knows what has been done.
func (k *keeper) do(ctx context.Context, work func(*Tx) error) error {
	finished := make(chan struct{})
	errand := func(tx *Tx) error {
		err := work(tx)
		if err == nil {
			close(finished)
		}
		return err
	}
	select {
	case k.errands <- errand:
	case <-k.done:
		return k.err
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-finished:
		return nil
	case <-k.done:
		return k.err
	}
}

func (k *keeper) ended() bool {
	select {
	case <-k.done:
		return true
	default:
		return false
	}
}

// check waits for a probe that starts after the call.
func (k *keeper) check(ctx context.Context) error {
	answered := make(chan struct{})
	for requests := k.requests; ; {
		select {
		case requests <- answered:
			requests = nil
		case <-answered:
			return nil
		case <-k.done:
			return k.err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (k *keeper) close() {
	k.quit()
	defer time.AfterFunc(answerLimit, func() { k.tx.abort(sql.ErrTxDone) }).Stop()
	<-k.done
}
