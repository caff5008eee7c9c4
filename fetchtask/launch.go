package fetchtask

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A launcher reads and renders batches, and starts each flight's delivery as
// soon as order allows.
type launcher struct {
	loop  *Loop
	group *errgroup.Group
	fleet *fleet
	out   chan<- *flight
	index bool          // every sink is an Index
	slots chan struct{} // one for each delivery under way
	aloft []*flight
}

func (l *launcher) run(ctx context.Context, source Source) error {
	for {
		batch, err := source.Read(ctx)
		if err != nil {
			return err
		}
		if err := l.launchBatch(ctx, batch); err != nil {
			return err
		}
	}
}

// launchBatch needs more than one flight only if templates inflate the rows.
func (l *launcher) launchBatch(ctx context.Context, batch Batch) error {
	for events := batch.Events(); ; {
		f, err := l.fleet.take(ctx)
		if err != nil {
			return err
		}
		l.aloft = slices.DeleteFunc(l.aloft, (*flight).delivered)
		if err := f.render(events); err != nil {
			return err
		}
		if events = events[len(f.events):]; len(events) == 0 {
			f.completes = batch
		}
		if err := l.launch(ctx, f); err != nil || len(events) == 0 {
			return err
		}
	}
}

func (l *launcher) launch(ctx context.Context, f *flight) error {
	if ids := l.loop.IDs; ids != nil {
		var err error
		if f.ticket, err = ids.Issue(ctx, f.events, f.rendered); err != nil {
			return err
		}
		for i := range f.events {
			f.events[i].ID = f.rendered[i].ID
		}
	}
	for i := range f.legs {
		f.legs[i].pack(f)
	}
	for _, earlier := range l.aloft {
		if l.index && (earlier.delivered() || !f.overlaps(earlier)) {
			continue
		}
		if <-earlier.landed; earlier.err != nil {
			return earlier.err
		}
	}
	select {
	case l.slots <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	f.landed = make(chan struct{})
	l.aloft = append(l.aloft, f)
	l.out <- f
	l.group.Go(func() error {
		began := time.Now()
		f.err = f.deliver(ctx, l.loop)
		l.fleet.delivered(time.Since(began))
		close(f.landed)
		<-l.slots
		return nil // finish reports it, once the flights ahead are settled
	})
	return nil
}
