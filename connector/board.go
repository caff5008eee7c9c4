package connector

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tablefeed/tablefeed/fetchtask"
)

// A TaskState's History has HistoryLength steps of HistoryStep.
const (
	HistoryStep   = 5 * time.Second
	HistoryLength = 120
)

// DeliveryBuckets are the upper bounds of TaskState.Deliveries, in seconds.
var DeliveryBuckets = [...]float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 30}

// A TaskState is how a task, a subscription or the reading of a broker stands in a running service.
type TaskState struct {
	Name, Group string
	Schedule    string // "" for one that reads a queue
	Sinks       []string

	Starting bool // it waits for its database's first answer
	Leading  bool // this instance is the one that runs it
	Running  bool
	Paused   bool
	Stopped  bool      // for good, by LastError or at the end of its cycles
	NextRun  time.Time // zero if none is due

	LastSuccess  time.Time
	LastError    string    // "" unless it is failing
	FailingSince time.Time // with no progress meanwhile
	Progressed   time.Time // when the present step began, or last finished a batch

	// These count from the start of the process.
	Delivered, SetAside, Retries int64
	History                      [HistoryLength]int64 // events, oldest step first; the last is under way
	// Deliveries counts the successful calls of a sink by their duration, with those past the last bound last.
	Deliveries      [len(DeliveryBuckets) + 1]uint64
	DeliverySeconds float64

	// Backlog is as counted at Counted, and -1 if it is not known.
	Backlog int64
	Counted time.Time
	// Lag is an upper bound on the age of the oldest waiting event, as in TaskStatus,
	// but from the start of the process for a task that has never been drained.
	Lag         time.Duration
	DeadLetters int
	// StateRead is false until DeadLetters has been counted once.
	StateRead bool
}

// A board is what a service knows of its tasks. It outlasts reloads.
type board struct {
	mu      sync.Mutex
	lines   []*line
	paused  []string // folded names
	started time.Time
	letters probe
}

// A line is one task on the board, and guarded by its mutex.
type line struct {
	TaskState
	board    *board
	feed     *feed    // nil if it cannot run
	tasks    []string // whose dead letters are its own
	timeout  time.Duration
	caughtUp time.Time
	step     int64 // of the last entry in History
	count    func(context.Context) (int64, error)
	backlog  probe
	halt     context.CancelFunc // ends the pass under way
}

func newBoard() *board { return &board{started: time.Now()} }

func (b *board) find(name string) *line {
	if at := slices.IndexFunc(b.lines, func(l *line) bool { return strings.EqualFold(l.Name, name) }); at >= 0 {
		return b.lines[at]
	}
	return nil
}

func (b *board) line(name string) *line {
	l := b.find(name)
	if l == nil {
		l = &line{board: b, TaskState: TaskState{Name: name, Backlog: -1, Paused: slices.Contains(b.paused, strings.ToLower(name))}}
		b.lines = append(b.lines, l)
	}
	return l
}

// enter gives each of a new writer's tasks its line.
func (b *board) enter(w *writer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	w.lines = make(map[string]*line)
	for _, f := range w.feeds {
		for _, t := range f.unit {
			name, tasks := t.Name, []*task{t}
			if w.group.inbox != nil {
				name, tasks = w.group.name(), f.unit
			}
			l := b.line(name)
			if w.lines[t.Name] = l; l.feed == f {
				continue
			}
			l.feed, f.lines = f, append(f.lines, l)
			l.Group, l.tasks, l.timeout, l.count = w.group.name(), taskNames(tasks), t.Timeout, w.connector.counter(w.group, t)
			l.Starting, l.Running, l.Stopped, l.Progressed, l.LastError, l.FailingSince = true, false, false, time.Now(), "", time.Time{}
			if l.Sinks = nil; w.group.inbox == nil {
				l.Schedule = t.Schedule.String()
			}
			for _, d := range destinations(tasks) {
				l.Sinks = append(l.Sinks, d.name)
			}
		}
	}
}

// broken shows a subscription that cannot run.
func (b *board) broken(name string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.line(name)
	l.feed, l.count, l.tasks = nil, nil, []string{name}
	l.Stopped, l.LastError, l.Starting, l.Running, l.Leading, l.NextRun = true, err.Error(), false, false, false, time.Time{}
}

func (b *board) forget(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = slices.DeleteFunc(b.lines, func(l *line) bool { return strings.EqualFold(l.Name, name) })
}

// keepOnly forgets the lines that no writer of these groups has, except those of subscriptions.
func (b *board) keepOnly(groups []*group) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = slices.DeleteFunc(b.lines, func(l *line) bool {
		return l.feed != nil && l.feed.writer.group.subscription == nil && !slices.ContainsFunc(groups, l.feed.writer.group.same)
	})
}

// show changes the feed's lines, unless a successor has taken them over. Without a service it has none.
func (f *feed) show(change func(*line)) {
	for _, l := range f.lines {
		l.board.mu.Lock()
		if l.feed == f {
			change(l)
		}
		l.board.mu.Unlock()
	}
}

// report is told by the agenda when the feed is scheduled, and before and after each step.
func (f *feed) report(running bool) {
	standby := errors.Is(f.err, errStandby)
	f.show(func(l *line) {
		l.Starting, l.Running, l.Stopped, l.Progressed, l.NextRun = false, running && !standby && !l.Paused, f.ended, time.Now(), f.due
		if l.Leading = f.writer.lock != nil || f.writer.group.competes(); f.ended || l.Schedule == "" || standby || l.Paused {
			l.NextRun = time.Time{}
		}
		if running {
			return
		}
		if f.err == nil || standby {
			l.LastError, l.FailingSince = "", time.Time{}
		} else {
			l.fail(f.err)
		}
	})
	if f.ended && f.err != nil {
		f.writer.stuck.Store(true)
	}
}

func (l *line) fail(err error) {
	if l.LastError, l.Retries = err.Error(), l.Retries+1; l.FailingSince.IsZero() {
		l.FailingSince = time.Now()
	}
}

// attempted is told of each call of a sink.
func (f *feed) attempted(took time.Duration, err error) {
	f.show(func(l *line) {
		if err != nil {
			l.fail(err)
			return
		}
		bucket, _ := slices.BinarySearch(DeliveryBuckets[:], took.Seconds())
		l.Deliveries[bucket]++
		l.DeliverySeconds += took.Seconds()
	})
}

// tally counts finished events, which may be those of a task that goes before the feed's own.
func (f *feed) tally(events []fetchtask.Event) {
	if len(f.lines) == 0 {
		return
	}
	now := time.Now()
	f.show(func(l *line) { l.Progressed, l.LastError, l.FailingSince = now, "", time.Time{} })
	f.lines[0].board.mu.Lock()
	defer f.lines[0].board.mu.Unlock()
	var task *fetchtask.Task
	var l *line
	for _, event := range events {
		if event.Task != task {
			if task, l = event.Task, f.writer.lines[event.Task.Name]; l != nil {
				l.advance(now)
			}
		}
		if l == nil {
			continue
		}
		if l.History[HistoryLength-1]++; event.Fault == "" {
			l.Delivered++
		} else {
			l.SetAside++
		}
	}
}

// advance moves the history on to a time.
func (l *line) advance(now time.Time) {
	step := int64(now.Sub(l.board.started) / HistoryStep)
	if passed := min(step-l.step, HistoryLength); passed > 0 {
		clear(l.History[copy(l.History[:], l.History[passed:]):])
		l.step = step
	}
}

// Health returns why tasks are making no progress, and nil if all are. One that is
// paused, or run by another instance, counts as well. It touches no database.
func (s *Service) Health(limit time.Duration) error {
	s.board.mu.Lock()
	defer s.board.mu.Unlock()
	var problems []error
	for _, l := range s.board.lines {
		switch quiet := time.Since(l.Progressed); {
		case l.Paused:
		case l.Stopped && l.LastError != "":
			problems = append(problems, fmt.Errorf("[%s] has stopped", l.Name))
		case l.LastError != "" && time.Since(l.FailingSince) > limit:
			problems = append(problems, fmt.Errorf("[%s] has been failing for %s", l.Name, time.Since(l.FailingSince).Round(time.Second)))
		case l.Starting && quiet > limit:
			problems = append(problems, fmt.Errorf("[%s] has waited %s for its database", l.Name, quiet.Round(time.Second)))
		case l.Running && quiet > max(limit, l.timeout):
			problems = append(problems, fmt.Errorf("[%s] has made no progress for %s", l.Name, quiet.Round(time.Second)))
		}
	}
	return errors.Join(problems...)
}
