package connector

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/schedule"
	"github.com/tablefeed/tablefeed/internal/state"
)

// A batch of retries ends at either of these.
const (
	retryLetters = 500
	retryBytes   = 2 << 20
)

// newRetryJob delivers the dead letters that `dead-letters retry` has requested,
// from this process or another.
func (w *writer) newRetryJob() *job {
	j := &job{log: w.log, schedules: []schedule.Schedule{schedule.Every(time.Second)}, background: true}
	j.step = func(ctx context.Context) (bool, error) {
		if err := w.lead(ctx); err != nil {
			return false, err
		}
		source := &retrySource{store: w.store, group: w.group, renderers: make(map[*task]renderer)}
		var stop func()
		source.next, stop = iter.Pull2(w.store.Letters(ctx, w.requested()))
		defer stop()
		err := w.drain(ctx, j, source, fetchtask.Loop{DeadLetters: source})
		if source.totals != (Totals{}) {
			j.progressed = time.Now()
			w.log.Info("retried dead letters", "delivered", source.totals.Delivered, "refused", source.totals.SetAside)
		}
		return err == nil, err
	}
	return j
}

func (w *writer) requested() state.Filter {
	return state.Filter{Tasks: taskNames(w.group.tasks), Statuses: []state.Status{state.Requested}}
}

// A retrySource is a fetchtask.Source of requested dead letters.
type retrySource struct {
	store     *state.Store
	group     *group
	next      func() (state.Letter, error, bool)
	renderers map[*task]renderer
	totals    Totals
}

// A renderer is a task with its template as it is on disk now.
type renderer struct {
	*fetchtask.Task
	err error
}

func (s *retrySource) Read(context.Context) (fetchtask.Batch, error) {
	b := &retryBatch{source: s}
	for count, size := 0, 0; count < retryLetters && size < retryBytes; count++ {
		letter, err, ok := s.next()
		if err != nil {
			return nil, err
		}
		if !ok && count == 0 {
			return nil, io.EOF
		}
		if !ok {
			break
		}
		size += letter.Row.Size()
		task, err := s.rendererFor(letter)
		if err != nil {
			letter.Reason = err.Error()
			b.refused = append(b.refused, letter)
			continue
		}
		b.letters, b.events = append(b.letters, letter), append(b.events, fetchtask.Event{Task: task, Row: letter.Row.Row(0)})
	}
	return b, nil
}

// rendererFor fails if the template is broken, or needs a column that the row lacks.
func (s *retrySource) rendererFor(letter state.Letter) (*fetchtask.Task, error) {
	owner := findTask(s.group.tasks, letter.Task)
	r, loaded := s.renderers[owner]
	if !loaded {
		r.Task, r.err = owner.newRenderer()
		s.renderers[owner] = r
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.Task, r.Bind(letter.Row.Columns)
}

// Record has nothing to add: the letters are stored, and Settle brings them up to date.
func (s *retrySource) Record(context.Context, []fetchtask.Event) error { return nil }

type retryBatch struct {
	source  *retrySource
	letters []state.Letter // one for each event
	events  []fetchtask.Event
	refused []state.Letter
}

func (b *retryBatch) Events() []fetchtask.Event { return b.events }

func (b *retryBatch) Settle(ctx context.Context) error {
	var delivered []state.Letter
	for i, letter := range b.letters {
		if letter.Reason = b.events[i].Fault; letter.Reason == "" {
			delivered = append(delivered, letter)
		} else {
			b.refused = append(b.refused, letter)
		}
	}
	if err := b.source.store.Retried(ctx, delivered, b.refused); err != nil {
		return err
	}
	b.source.totals.add(Totals{int64(len(delivered)), int64(len(b.refused))})
	return nil
}
