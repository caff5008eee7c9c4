package connector

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tablefeed/tablefeed/internal/state"
)

// pausesOwner has one order for each paused task, whose Kind is the folded name. No task can be called so.
const pausesOwner = "[paused]"

// pausePoll is how often a paused feed looks whether it may go on.
const pausePoll = 250 * time.Millisecond

// Pause has every instance on this state leave a task's events where they are, or
// with paused false take them up again. It outlasts a restart.
func (c *Connector) Pause(ctx context.Context, name string, paused bool) error {
	groups, _, err := c.roster(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, g := range groups {
		if g.inbox != nil {
			names = append(names, g.name())
		} else {
			names = append(names, taskNames(g.tasks)...)
		}
	}
	if !slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) }) {
		return usagef("there is no task %q (found %s)", name, strings.Join(names, ", "))
	}
	store, err := c.makeState(ctx)
	if err != nil {
		return err
	}
	kind := strings.ToLower(name)
	if paused {
		return store.AmendJob(ctx, pausesOwner, kind, func(*order) error { return nil })
	}
	_, err = store.TakeJob(ctx, pausesOwner, kind)
	return err
}

func pausedTasks(ctx context.Context, store *state.Store) (folded []string, err error) {
	if store == nil {
		return nil, nil
	}
	orders, err := store.Jobs(ctx, []string{pausesOwner})
	for _, o := range orders {
		folded = append(folded, o.Kind)
	}
	return folded, err
}

// Pause is Connector.Pause, with effect in this service at once.
func (s *Service) Pause(ctx context.Context, name string, paused bool) error {
	if err := s.Connector().Pause(ctx, name, paused); err != nil {
		return err
	}
	return s.do(ctx, s.followPauses)
}

func (s *Service) followPauses(ctx context.Context) {
	store, err := s.latest.Load().existingState(ctx)
	paused, readErr := pausedTasks(ctx, store)
	if errors.Join(err, readErr) != nil {
		return // the tasks report it
	}
	s.board.mu.Lock()
	defer s.board.mu.Unlock()
	s.board.paused = paused
	for _, l := range s.board.lines {
		was := l.Paused
		if l.Paused = slices.Contains(paused, strings.ToLower(l.Name)); l.Paused == was {
			continue
		}
		if s.log.Info(map[bool]string{true: "paused", false: "resumed"}[l.Paused], "task", l.Name); l.Paused && l.halt != nil {
			l.halt()
		}
	}
}

// unlessPaused returns a channel that closes at a stop, and when the feed or one
// that must go first is paused. It is closed already if that is so now.
func (f *feed) unlessPaused() (halted <-chan struct{}, release func()) {
	ctx, cancel := context.WithCancel(f.writer.stopping)
	for _, other := range f.writer.feeds {
		if other == f || other.unit.kind() < f.unit.kind() {
			other.show(func(l *line) {
				if l.halt = cancel; l.Paused {
					cancel()
				}
			})
		}
	}
	return ctx.Done(), cancel
}

// RunNow makes a task due at once, whatever its schedule or back-off.
func (s *Service) RunNow(name string) error {
	s.board.mu.Lock()
	defer s.board.mu.Unlock()
	switch l := s.board.find(name); {
	case l == nil:
		return usagef("there is no task %q", name)
	case l.Paused:
		return usagef("[%s] is paused; resume it first", l.Name)
	case l.Stopped:
		return usagef("[%s] has stopped; mend the cause, and reload", l.Name)
	case !l.Leading && l.LastError == "" && !l.Starting && l.NextRun.IsZero():
		return fmt.Errorf("[%s] %w; ask that one", l.Name, errStandby)
	default:
		l.feed.kick()
		return nil
	}
}

// kick may be called from any goroutine.
func (f *feed) kick() {
	f.kicked.Store(true)
	signal(f.writer.wake)
}

// inherit keeps the unchanged tasks of a restarted group to their schedules.
func (w *writer) inherit(old *writer) {
	for _, f := range w.feeds {
		for _, was := range old.feeds {
			switch {
			case was.err != nil && !errors.Is(was.err, errStandby) && was.name() == f.name(): // its run is not over
				f.due = time.Now()
			case was.err == nil && slices.EqualFunc(f.unit, was.unit, (*task).same):
				f.due, f.runs, f.ended = was.due, was.runs, was.ended
			}
		}
	}
}
