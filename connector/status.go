package connector

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tablefeed/tablefeed/internal/state"
)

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
	Paused      bool
}

// Status asks the databases and the state how the tasks stand. It works whether
// or not a run is going.
func (c *Connector) Status(ctx context.Context) ([]TaskStatus, error) {
	progress, letters, err := c.stored(ctx)
	if err != nil {
		return nil, err
	}
	groups, broken, err := c.roster(ctx)
	if err != nil {
		return nil, err
	}
	paused, err := pausedTasks(ctx, c.stateStore)
	if err != nil {
		return nil, err
	}
	var list []TaskStatus
	add := func(name string, tasks []string, backlog int64, err error) {
		stored, counts := lookUp(progress, name), countLetters(letters, tasks)
		s := TaskStatus{
			Task: name, Backlog: backlog, Err: err, LastSuccess: stored.LastSuccess, LastError: stored.LastError,
			DeadLetters: counts.Open, Superseded: counts.Superseded, Paused: slices.Contains(paused, strings.ToLower(name)),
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
	unreachable := make(map[string]error)
	count := func(g *group, t *task) (backlog int64, err error) {
		if err = unreachable[g.server()]; err == nil {
			if backlog, err = c.counter(g, t)(ctx); ofConnection(err) {
				unreachable[g.server()] = err
			}
		}
		return backlog, err
	}
	for _, t := range c.tasks {
		backlog, err := count(c.groupOf(t), t)
		add(t.Name, []string{t.Name}, backlog, err)
	}
	for _, g := range groups[len(c.groups):] {
		backlog, err := count(g, g.tasks[0])
		add(g.tasks[len(g.tasks)-1].Name, taskNames(g.tasks), backlog, err)
	}
	for _, name := range slices.Sorted(maps.Keys(broken)) {
		add(name, []string{name}, 0, broken[name])
	}
	return list, nil
}

// stored returns the tasks' progress and their numbers of dead letters.
func (c *Connector) stored(ctx context.Context) (map[string]state.Progress, map[string]state.Counts, error) {
	store, err := c.existingState(ctx)
	if store == nil {
		return nil, nil, err
	}
	progress, err := store.Progress(ctx)
	letters, countErr := store.Count(ctx)
	return progress, letters, errors.Join(err, countErr)
}

func countLetters(byTask map[string]state.Counts, tasks []string) (sum state.Counts) {
	for _, task := range tasks {
		counts := lookUp(byTask, task)
		sum.Open, sum.Superseded = sum.Open+counts.Open, sum.Superseded+counts.Superseded
	}
	return sum
}

// counter returns what counts a task's waiting events. It may be called beside the task's writer.
func (c *Connector) counter(g *group, t *task) func(context.Context) (int64, error) {
	switch {
	case g.inbox != nil:
		return g.inbox.backlog
	case t.table != nil:
		return t.table.Backlog
	}
	return func(ctx context.Context) (int64, error) {
		store, err := c.state(ctx)
		if err != nil {
			return 0, err
		}
		other, err := t.fresh(ctx)
		if err != nil {
			return 0, err
		}
		return other.watch.Backlog(ctx, store, c.scratchDirectory())
	}
}

func lookUp[V any](byTask map[string]V, name string) (found V) {
	for task, value := range byTask {
		if strings.EqualFold(task, name) {
			found = value
		}
	}
	return found
}
