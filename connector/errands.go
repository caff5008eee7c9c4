package connector

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tablefeed/tablefeed/internal/state"
)

// errandsAge is for how long one look at the state serves all groups.
const errandsAge = 500 * time.Millisecond

// An errandCache spares idle groups their own queries for retries and orders.
type errandCache struct {
	mu      sync.Mutex
	asked   time.Time
	errands *state.Errands // nil if the latest look failed
}

// errands returns a recent summary, or nil if there is none and the writer must see for itself.
func (w *writer) errands(ctx context.Context) *state.Errands {
	if !w.service {
		return nil
	}
	c := &w.connector.errands
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.asked) < errandsAge {
		return c.errands
	}
	// The others do not wait for a state that is slow to answer.
	c.asked = time.Now()
	c.mu.Unlock()
	errands, err := w.store.Errands(ctx)
	c.mu.Lock()
	if c.errands = &errands; err != nil {
		c.errands = nil
	}
	return c.errands
}

func (w *writer) mayHaveRetries(ctx context.Context) bool {
	errands := w.errands(ctx)
	return errands == nil || errands.Retries
}

// mayHaveOrders is also true while a generation is fed, whose order may be gone.
func (w *writer) mayHaveOrders(ctx context.Context) bool {
	errands := w.errands(ctx)
	return errands == nil || slices.ContainsFunc(w.group.tasks, func(t *task) bool { return errands.HasJobs(t.Name) }) ||
		slices.ContainsFunc(w.outlets, func(o *outlet) bool { return o.shadow != nil })
}
