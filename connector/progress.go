package connector

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tablefeed/tablefeed/internal/state"
)

// progressInterval is how often a process stores that all is still well.
const progressInterval = 5 * time.Second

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

// A progressQueue gathers the progress of all writers, since each save waits for the disk.
type progressQueue struct {
	turn   chan struct{} // a mutex whose wait can be given up
	byTask map[string]state.Progress
	saved  time.Time
}

func newProgressQueue() progressQueue {
	return progressQueue{turn: make(chan struct{}, 1), byTask: make(map[string]state.Progress)}
}

// saveProgress hands the writer's progress to the queue, and stores that if it is time.
// After a final call, nothing of this writer's is left to overwrite a successor's.
func (w *writer) saveProgress(ctx context.Context, final bool) {
	l, q := &w.progress, &w.connector.progress
	urgent := final || l.dirty && l.saved.IsZero()
	if w.store == nil || !urgent && (time.Since(l.saved) < progressInterval/5 || len(q.turn) > 0) {
		return
	}
	select {
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
	case <-ctx.Done():
		return
	}
	if l.dirty {
		maps.Copy(q.byTask, l.byTask)
		l.saved, l.dirty = time.Now(), false
	}
	if len(q.byTask) == 0 || !urgent && time.Since(q.saved) < progressInterval {
		return
	}
	if err := w.store.SaveProgress(ctx, slices.Collect(maps.Values(q.byTask))...); err != nil && ctx.Err() == nil {
		w.log.Warn("status will be out of date", "error", err)
	}
	q.saved = time.Now()
	clear(q.byTask)
}
