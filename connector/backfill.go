package connector

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
)

// LoadOptions choose what Backfill and Reindex do.
type LoadOptions struct {
	Task string
	// Rate is the most documents a second; zero is no limit.
	Rate float64
	// Restart forgets how far an earlier attempt came.
	Restart bool
	// Cancel only ends an earlier attempt.
	Cancel bool
	Meter  Meter
}

// A Loaded is the outcome for one task.
type Loaded struct {
	Task      string
	Documents int64
	Refused   int64
	Resumed   bool
	Cancelled bool
}

// Backfill delivers every row of the sync tasks' DocumentSQL, while changes keep
// flowing. It goes on from where an earlier one was stopped.
func (c *Connector) Backfill(ctx context.Context, options LoadOptions, report func(Loaded)) error {
	tasks, err := c.syncTasks(ctx, "backfill", options.Task)
	for _, t := range tasks {
		if err == nil {
			err = c.backfill(ctx, t, options, report)
		}
	}
	return err
}

func (c *Connector) backfill(ctx context.Context, t *task, options LoadOptions, report func(Loaded)) error {
	counter, err := t.fresh(ctx)
	if err != nil {
		return err
	}
	if options.Cancel {
		store, err := c.existingState(ctx)
		var o order
		if store != nil {
			o, err = store.TakeJob(ctx, t.Name, backfillOrder)
		}
		report(Loaded{Task: t.Name, Cancelled: o.Revision != 0 && o.Phase != phaseDone})
		return err
	}
	a, err := c.attend(ctx, t, true)
	if err != nil {
		return err
	}
	defer a.leave()
	loaded, err := a.load(ctx, counter, backfillOrder, "", options)
	if IsUsage(err) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w; the position is kept, and tablefeed backfill or run goes on from it", err)
	}
	report(loaded)
	_, err = a.store.TakeJob(ctx, t.Name, backfillOrder)
	return err
}

// load orders a scan of the task into its sink or a generation, and waits for its end.
func (a *attendance) load(ctx context.Context, t *task, kind, generation string, options LoadOptions) (Loaded, error) {
	loaded, target := Loaded{Task: t.Name}, t.target(generation)
	err := a.store.AmendJob(ctx, t.Name, kind, func(o *order) error {
		// A finished backfill is history, while a generation has been fed since.
		if options.Restart || o.Target != target || o.Phase == phaseFailed || o.Phase == phaseDone && kind == backfillOrder {
			*o = order{Task: o.Task, Kind: kind, Revision: o.Revision, Target: target}
		}
		o.Rate, o.Error, loaded.Resumed = options.Rate, "", o.Done > 0
		return nil
	})
	if err != nil {
		return loaded, err
	}
	show, hide := meterDocuments(ctx, options.Meter, t)
	defer hide()
	o, err := a.await(ctx, t.Name, kind, phaseOpen, func(o order) { show(o.Done) })
	loaded.Documents, loaded.Refused = o.Done, o.Refused
	return loaded, err
}

// meterDocuments shows progress through a task's documents, once they are counted.
func meterDocuments(ctx context.Context, meter Meter, t *task) (show func(done int64), hide func()) {
	if meter == nil {
		return func(int64) {}, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var total atomic.Int64
	var counting sync.WaitGroup
	counting.Go(func() {
		if n, err := t.reader.Estimate(ctx); err == nil {
			total.Store(n)
		}
	})
	show = func(done int64) {
		if total.Load() > 0 {
			meter.Show(t.Name, done, total.Load())
		}
	}
	return show, func() { cancel(); counting.Wait(); meter.Hide(t.Name) }
}
