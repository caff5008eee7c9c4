package connector

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/schedule"
	"github.com/tablefeed/tablefeed/internal/state"
)

// A batch of retries ends at either of these.
const (
	retryLetters = 500
	retryBytes   = 2 << 20
)

// retryPatience is short, since live events wait meanwhile.
const retryPatience = 500 * time.Millisecond

// newRetryJob delivers the dead letters that `dead-letters retry` has requested,
// from this process or another. Each step takes one task's.
func (w *writer) newRetryJob() *job {
	j := &job{log: w.log, schedules: []schedule.Schedule{schedule.Every(time.Second)}, background: true}
	j.step = func(ctx context.Context) (bool, error) {
		if err := w.lead(ctx); err != nil {
			return false, err
		}
		if !w.mayHaveRetries(ctx) {
			return true, nil
		}
		first, err := firstRequested(ctx, w.store, w.group.tasks)
		if first == nil {
			return err == nil, err
		}
		return false, w.retry(ctx, j, findTask(w.group.tasks, first.Task))
	}
	return j
}

func requested(tasks ...*task) state.Filter {
	return state.Filter{Tasks: taskNames(tasks), Statuses: []state.Status{state.Requested}}
}

func firstRequested(ctx context.Context, store *state.Store, tasks []*task) (*state.Letter, error) {
	for letter, err := range store.Letters(ctx, requested(tasks...)) {
		if err != nil {
			return nil, err
		}
		return &letter, nil
	}
	return nil, nil
}

func (w *writer) retry(ctx context.Context, j *job, t *task) (err error) {
	r := &retrySource{store: w.store, faults: make(map[string]string)}
	var source fetchtask.Source = r
	if in := w.group.inbox; in != nil {
		r.task = t
		r.dispatch, r.broken = in.dispatcher()
	} else if r.task, r.broken = t.fresh(ctx); r.broken == nil {
		source = r.task.complete(r)
	}
	if r.broken != nil && !IsUsage(r.broken) {
		return r.broken
	}
	if r.broken != nil {
		r.task = t
	}
	var stop func()
	r.next, stop = iter.Pull2(w.store.Letters(ctx, requested(t)))
	defer stop()
	err = w.drain(ctx, j, source, fetchtask.Loop{DeadLetters: w.track(r, outcomeKept), Patience: retryPatience})
	if r.totals != (Totals{}) {
		j.progressed = time.Now()
		w.log.Info("retried dead letters", "task", t.Name, "delivered", r.totals.Delivered, "refused", r.totals.SetAside)
	}
	return err
}

// A retrySource is a fetchtask.Source of one task's requested dead letters.
type retrySource struct {
	store    *state.Store
	task     *task                              // with the templates that are on disk now
	broken   error                              // why there is no such task
	dispatch func(document.Row) fetchtask.Event // if the letters are messages
	next     func() (state.Letter, error, bool)
	faults   map[string]string // of a sync task's documents in the batch, by reference
	totals   Totals
}

func (s *retrySource) Read(ctx context.Context) (fetchtask.Batch, error) {
	var letters []state.Letter
	for size := 0; len(letters) < retryLetters && size < retryBytes; {
		letter, err, ok := s.next()
		if err != nil {
			return nil, err
		}
		if !ok {
			break
		}
		letters, size = append(letters, letter), size+letter.Row.Size()
	}
	if len(letters) == 0 {
		return nil, io.EOF
	}
	// Its passes do not notice that a row has been mended, since the key stays.
	if watch := s.task.watch; watch != nil && s.broken == nil {
		if err := watch.Refresh(ctx, letters); err != nil {
			return nil, err
		}
	}
	b := &retryBatch{source: s}
	for _, letter := range letters {
		if err := b.add(letter); err != nil {
			letter.Reason = err.Error()
			b.refused = append(b.refused, letter)
		}
	}
	return b, nil
}

// Record stores nothing: the letters are there, and Settle brings them up to date.
func (s *retrySource) Record(_ context.Context, events []fetchtask.Event) error {
	for _, event := range events {
		if event.Fault != "" && s.task.isSync() {
			s.faults[event.Reference] = event.Fault
		}
	}
	return nil
}

type retryBatch struct {
	source  *retrySource
	letters []state.Letter // one for each event
	events  []fetchtask.Event
	rows    document.Rows
	refused []state.Letter
}

// add fails if the task is broken, or needs a column that the letter's row lacks.
func (b *retryBatch) add(letter state.Letter) error {
	t, row := b.source.task, letter.Row.Row(0)
	if b.source.broken != nil {
		return b.source.broken
	}
	if dispatch := b.source.dispatch; dispatch != nil {
		if !slices.Equal(letter.Row.Columns, broker.Columns) {
			return errors.New("it is no message, but was set aside by a task that had this name")
		}
		b.letters, b.events = append(b.letters, letter), append(b.events, dispatch(row))
		return nil
	}
	needed := t.facts.Columns
	if t.isSync() { // only the key counts, as the document is read afresh
		needed = t.ReferenceColumns
	}
	if t.reader == nil {
		if err := t.renderer.Bind(letter.Row.Columns); err != nil {
			return err
		}
	} else {
		// The batch's rows share one table, so that they are completed by one query.
		if err := t.renderer.Require("SQL", letter.Row.Columns, needed...); err != nil {
			return err
		}
		b.rows.Columns = needed
		for _, column := range needed {
			b.rows.Append(row.Value(letter.Row.Column(column)))
		}
		row = b.rows.Row(len(b.events))
	}
	b.letters, b.events = append(b.letters, letter), append(b.events, fetchtask.Event{Task: t.events(), Row: row})
	return nil
}

func (b *retryBatch) Events() []fetchtask.Event { return b.events }

func (b *retryBatch) Settle(ctx context.Context) error {
	s := b.source
	defer clear(s.faults)
	var delivered []state.Letter
	for i, letter := range b.letters {
		if letter.Reason = b.events[i].Fault; s.task.isSync() {
			letter.Reason = s.faults[letter.Reference]
		}
		if letter.Reason == "" {
			delivered = append(delivered, letter)
		} else {
			b.refused = append(b.refused, letter)
		}
	}
	if err := s.store.Retried(ctx, delivered, b.refused); err != nil {
		return err
	}
	s.totals.add(Totals{int64(len(delivered)), int64(len(b.refused))})
	return nil
}
