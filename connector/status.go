package connector

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/state"
)

// progressInterval is how often a writer stores that all is still well.
const progressInterval = 5 * time.Second

// A TaskStatus is how one task stands.
type TaskStatus struct {
	Task string
	// Backlog is the number of waiting events, unless Err says why it is unknown.
	Backlog int64
	Err     error
	// Lag is an upper bound on the age of the oldest waiting event: the time since
	// the start of the last run that drained the task. It is negative if there
	// has been none.
	Lag         time.Duration
	LastSuccess time.Time
	LastError   string
	DeadLetters int // without those that are superseded
	Superseded  int
}

// Status asks the databases and the state how the tasks stand. It works whether
// or not a run is going.
func (c *Connector) Status(ctx context.Context) ([]TaskStatus, error) {
	store, err := c.existingState(ctx)
	var progress map[string]state.Progress
	var letters map[string]state.Counts
	if store != nil {
		var countErr error
		progress, err = store.Progress(ctx)
		letters, countErr = store.Count(ctx)
		err = errors.Join(err, countErr)
	}
	if err != nil {
		return nil, err
	}
	var list []TaskStatus
	unreachable := make(map[database.Target]error)
	for _, t := range c.tasks {
		stored, counts := lookUp(progress, t.Name), lookUp(letters, t.Name)
		s := TaskStatus{
			Task: t.Name, Err: unreachable[t.db.Target], LastSuccess: stored.LastSuccess, LastError: stored.LastError,
			DeadLetters: counts.Open, Superseded: counts.Superseded,
		}
		if s.Err == nil {
			if s.Backlog, s.Err = t.table.Backlog(ctx); ofConnection(s.Err) {
				unreachable[t.db.Target] = s.Err
			}
		}
		switch {
		case s.Backlog == 0 && s.Err == nil:
		case stored.CaughtUp.IsZero():
			s.Lag = -1
		default:
			s.Lag = time.Since(stored.CaughtUp)
		}
		list = append(list, s)
	}
	return list, nil
}

func lookUp[V any](byTask map[string]V, name string) (found V) {
	for task, value := range byTask {
		if strings.EqualFold(task, name) {
			found = value
		}
	}
	return found
}

// A progressLog collects what a writer has to store for Status.
type progressLog struct {
	byTask map[string]state.Progress
	saved  time.Time // zero if there is news that should not wait
	dirty  bool
}

func (l *progressLog) load(ctx context.Context, store *state.Store, tasks []*task) error {
	stored, err := store.Progress(ctx)
	l.byTask = make(map[string]state.Progress)
	for _, t := range tasks {
		p := lookUp(stored, t.Name)
		p.Task = t.Name
		l.byTask[t.Name] = p
	}
	return err
}

func (l *progressLog) note(u unit, began time.Time, done bool, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	for _, t := range u {
		p := l.byTask[t.Name]
		if (p.LastError == "") != (err == nil) {
			l.saved = time.Time{}
		}
		if p.LastError = ""; err != nil {
			p.LastError = err.Error()
		}
		if done {
			p.LastSuccess, p.CaughtUp = time.Now(), began
		}
		l.byTask[t.Name], l.dirty = p, true
	}
}

func (w *writer) saveProgress(ctx context.Context, final bool) {
	l := &w.progress
	if !l.dirty || !final && time.Since(l.saved) < progressInterval {
		return
	}
	l.saved, l.dirty = time.Now(), false
	if err := w.store.SaveProgress(ctx, slices.Collect(maps.Values(l.byTask))...); err != nil && ctx.Err() == nil {
		w.log.Warn("status will be out of date", "error", err)
	}
}
