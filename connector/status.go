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
	groups, broken, err := c.roster(ctx)
	if err != nil {
		return nil, err
	}
	var list []TaskStatus
	add := func(name string, tasks []string, backlog int64, err error) {
		stored := lookUp(progress, name)
		s := TaskStatus{Task: name, Backlog: backlog, Err: err, LastSuccess: stored.LastSuccess, LastError: stored.LastError}
		for _, task := range tasks {
			s.DeadLetters += lookUp(letters, task).Open
			s.Superseded += lookUp(letters, task).Superseded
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
	unreachable := make(map[database.Target]error)
	addTask := func(t *task) {
		backlog, err := int64(0), unreachable[t.db.Target]
		if err == nil {
			if backlog, err = c.backlog(ctx, t, store); ofConnection(err) {
				unreachable[t.db.Target] = err
			}
		}
		add(t.Name, []string{t.Name}, backlog, err)
	}
	for _, t := range c.tasks {
		addTask(t)
	}
	for _, g := range groups {
		if g.inbox != nil {
			backlog, err := g.inbox.backlog(ctx)
			add(g.name(), taskNames(g.tasks), backlog, err)
		} else if g.subscription != nil {
			addTask(g.tasks[0])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(broken)) {
		add(name, []string{name}, 0, broken[name])
	}
	return list, nil
}

func (c *Connector) backlog(ctx context.Context, t *task, store *state.Store) (int64, error) {
	if t.watch != nil {
		return t.watch.Backlog(ctx, store, c.scratchDirectory())
	}
	return t.table.Backlog(ctx)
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
	if err != nil {
		return err
	}
	l.byTask = make(map[string]state.Progress)
	for _, t := range tasks {
		p := lookUp(stored, t.Name)
		p.Task = t.Name
		l.byTask[t.Name] = p
	}
	return nil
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
