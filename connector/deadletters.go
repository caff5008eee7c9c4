package connector

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/state"
)

// A DeadLetter is an event that was set aside.
type DeadLetter = state.Letter

// A Selection chooses dead letters. The zero value means all.
type Selection struct {
	IDs  []int64
	Task string
	// After, if set, leaves out the letters up to the one with this Ordinal.
	After int64
}

func (s Selection) filter() state.Filter {
	f := state.Filter{IDs: s.IDs, After: s.After}
	if s.Task != "" {
		f.Tasks = []string{s.Task}
	}
	return f
}

// DeadLetters yields the selected letters in the order in which they were set
// aside. An ID that names none is an error.
func (c *Connector) DeadLetters(ctx context.Context, selection Selection) iter.Seq2[DeadLetter, error] {
	return func(yield func(DeadLetter, error) bool) {
		store, err := c.existingState(ctx)
		if err != nil {
			yield(DeadLetter{}, err)
			return
		}
		seen, found := make(map[int64]bool), false
		if store != nil {
			for letter, err := range store.Letters(ctx, selection.filter()) {
				if !yield(letter, err) || err != nil {
					return
				}
				if found = true; len(selection.IDs) > 0 {
					seen[letter.ID] = true
				}
			}
		}
		if err := c.knowsTask(ctx, selection.Task); !found && err != nil { // letters outlive their task
			yield(DeadLetter{}, err)
		} else if at := slices.IndexFunc(selection.IDs, func(id int64) bool { return !seen[id] }); at >= 0 {
			yield(DeadLetter{}, usagef("there is no dead letter %d; see tablefeed dead-letters list", selection.IDs[at]))
		}
	}
}

// knowsTask also accepts the name of a task or subscription that cannot run.
func (c *Connector) knowsTask(ctx context.Context, name string) error {
	if name == "" || slices.ContainsFunc(c.config.Tasks, func(t config.Task) bool { return strings.EqualFold(t.Name, name) }) {
		return nil
	}
	if _, _, err := c.subscription(ctx, name); !IsUsage(err) {
		return err
	}
	_, err := selectTasks(allTasks(c.configured()), name)
	return err
}

// DropDeadLetters deletes the selected letters for good, and counts them.
func (c *Connector) DropDeadLetters(ctx context.Context, selection Selection) (int, error) {
	found, err := c.survey(ctx, selection)
	if err != nil || found.retriable+found.superseded == 0 {
		return 0, err
	}
	return c.stateStore.Drop(ctx, selection.filter())
}

// Retried counts what became of dead letters.
type Retried struct {
	Delivered  int `json:"delivered"`
	Refused    int `json:"refused"`
	Superseded int `json:"superseded"`
}

// RetryDeadLetters delivers the selected letters with the current templates. It
// leaves that to each group's writer, and becomes the writer where there is none.
func (c *Connector) RetryDeadLetters(ctx context.Context, selection Selection) (Retried, error) {
	before, err := c.survey(ctx, selection)
	if err != nil || before.retriable == 0 {
		return Retried{Superseded: before.superseded}, err
	}
	groups, _, err := c.roster(ctx)
	if err != nil {
		return Retried{}, err
	}
	var tasks []*task
	for _, name := range before.tasks {
		named, err := selectTasks(allTasks(groups), name)
		if err != nil {
			return Retried{}, fmt.Errorf("%w; put the task back to retry its dead letters, or choose others", err)
		}
		tasks = append(tasks, named...)
	}
	if err := inspect(ctx, c.tasks).err(); err != nil {
		return Retried{}, err
	}
	if _, err := c.stateStore.Request(ctx, selection.filter()); err != nil {
		return Retried{}, err
	}
	for _, g := range groups {
		if w := newWriter(c, g, tasks, RunOptions{Once: true}); w != nil {
			if err := w.retryOrWait(ctx); err != nil {
				return Retried{}, fmt.Errorf("%w; the retry stays requested, and tablefeed run will carry it out", err)
			}
		}
	}

	var after survey
	for letter, err := range c.stateStore.Letters(ctx, selection.filter()) {
		if err != nil {
			return Retried{}, err
		}
		if letter.ID <= before.newest {
			after.add(letter)
		}
	}
	gone := before.retriable + before.superseded - after.retriable - after.superseded
	return Retried{Delivered: gone, Refused: after.retriable, Superseded: after.superseded}, nil
}

// retryOrWait returns once none of the group's letters is requested any more.
func (w *writer) retryOrWait(ctx context.Context) error {
	j := w.newRetryJob()
	retry, waitingFor := j.step, int64(0)
	w.quiet = true
	j.step = func(ctx context.Context) (bool, error) {
		done, err := retry(ctx)
		if !errors.Is(err, errStandby) {
			return done, err
		}
		first, err := firstRequested(ctx, w.connector.stateStore, w.group.tasks)
		if first == nil {
			return err == nil, err
		}
		if first.ID != waitingFor {
			waitingFor, j.progressed = first.ID, time.Now()
		}
		return false, fmt.Errorf("%w, and has not got to the retry", errStandby)
	}
	w.follow(ctx, []*job{j})
	return j.err
}

// A survey sums up some letters.
type survey struct {
	retriable, superseded int
	newest                int64
	tasks                 []string // of the retriable ones
}

func (s *survey) add(letter DeadLetter) {
	s.newest = max(s.newest, letter.ID)
	if letter.Status == state.Superseded {
		s.superseded++
	} else if s.retriable++; !slices.Contains(s.tasks, letter.Task) {
		s.tasks = append(s.tasks, letter.Task)
	}
}

func (c *Connector) survey(ctx context.Context, selection Selection) (s survey, err error) {
	for letter, err := range c.DeadLetters(ctx, selection) {
		if err != nil {
			return s, err
		}
		s.add(letter)
	}
	return s, nil
}
