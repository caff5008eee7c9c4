package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tablefeed/tablefeed/internal/database"
)

// A turnstile has turnstileWidth places, and takes each back after turnstileLimit.
const (
	turnstileWidth = 3
	turnstileLimit = 250 * time.Millisecond
)

// A site is what the writers of one database have in common.
type site struct {
	db        *database.DB // holds their locks
	turnstile turnstile
	circle    circle
	listener  listener
}

// site returns the one of a pool's database.
func (r *resources) site(db *database.DB) *site {
	// Tasks that differ in Timeout have pools of their own. The locks use the default's.
	if db.Dialect != database.SQLite {
		if usual, err := r.connect(db.Target, database.Options{Timeout: time.Minute}); err == nil {
			db = usual
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sites[db.Target] == nil {
		s, log := &site{db: db, turnstile: make(turnstile, turnstileWidth)}, r.log.With(slog.String("database", db.Target.String()))
		s.circle.site, s.listener.db, s.listener.log = s, db, log
		r.sites[db.Target] = s
	}
	return r.sites[db.Target]
}

// tryLock waits for the database no longer than timeout, or if that is zero a minute.
func (s *site) tryLock(ctx context.Context, timeout time.Duration, names ...string) (*database.Lock, error) {
	limited, cancel := context.WithTimeout(ctx, cmp.Or(timeout, time.Minute))
	defer cancel()
	lock, err := s.db.TryLock(limited, names...)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = fmt.Errorf("the database was silent for longer than Timeout: %w", err)
	}
	return lock, err
}

// enrol has a service's writer share its group out with other instances, and hear notifications.
func (w *writer) enrol() (leave func()) {
	at := w.connector.site(w.group.tasks[0].db)
	if at.db.Dialect == database.SQLite {
		return func() {}
	}
	w.seat = at.circle.join(w)
	at.listener.add(w.feeds)
	return func() {
		at.listener.remove(w.feeds)
		w.seat.leave()
	}
}

// waiting reports whether a task has events.
func (w *writer) waiting(ctx context.Context, t *task) (bool, error) {
	defer w.connector.site(t.db).turnstile.enter(ctx)()
	return t.table.Waiting(ctx)
}

// A turnstile lets a few short queries through at a time, so that groups that come
// due together do not open a connection each. A slow query loses its place, and goes on.
type turnstile chan struct{}

func (t turnstile) enter(ctx context.Context) (leave func()) {
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	overdue := time.AfterFunc(turnstileLimit, func() { <-t })
	return func() {
		if overdue.Stop() {
			<-t
		}
	}
}

// A duty is a goroutine that runs for as long as someone needs it.
type duty struct {
	mu    sync.Mutex
	users int
	stop  func()
}

func (d *duty) need(run func(context.Context)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.users++; d.users == 1 {
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		running.Go(func() { run(ctx) })
		d.stop = func() { cancel(); running.Wait() }
	}
}

// done undoes one need. The last waits for the goroutine.
func (d *duty) done() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.users--; d.users == 0 {
		d.stop()
	}
}
