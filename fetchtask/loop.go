package fetchtask

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Loop moves events from a source to its sinks. Reading, sending and settling
// overlap, in a fixed amount of memory. It runs one source at a time.
type Loop struct {
	// Routes are taken in their order. An event is delivered once all of its
	// routes' sinks have confirmed it, and set aside if any refuses it.
	Routes      []Route
	DeadLetters DeadLetters
	// IDs must be set if a sink is a Messenger.
	IDs IDs
	// Patience is how long a failing sink is tried again before Run gives up.
	// Zero means one attempt.
	Patience time.Duration
	// Stopping, if set, ends that patience once it is done. An attempt under way goes on.
	Stopping context.Context
	// BeforeSend, if set, is asked before every attempt, and before a batch that is
	// only settled. Its error ends Run.
	BeforeSend func(context.Context) error
	// OnRetry, if set, hears of each failed attempt that will be made again.
	OnRetry func(error)
	// OnAttempt, if set, hears of every call of a sink. It may be called by several at once.
	OnAttempt func(took time.Duration, err error)
	// OnDone, if set, sees events once they are delivered or set aside.
	OnDone func([]Event)
}

// Run drains the source. After an error, whatever was not settled is still in
// the source, and may or may not have reached the sink.
func (l *Loop) Run(ctx context.Context, source Source) error {
	concurrency, index := l.concurrency()
	fleet := newFleet(concurrency)
	ready, launched := make(chan *flight, cap(fleet.idle)), make(chan *flight, cap(fleet.idle))

	// What was read or sent before a failure is still delivered and settled.
	group, groupCtx := errgroup.WithContext(ctx)
	var readErr, sendErr error
	group.Go(func() error {
		defer close(ready)
		launcher := launcher{ids: l.IDs, fleet: fleet, ready: ready}
		readErr = launcher.run(groupCtx, source)
		return nil
	})
	group.Go(func() error {
		defer close(launched)
		dispatcher := dispatcher{loop: l, group: group, fleet: fleet, out: launched, index: index, slots: make(chan struct{}, concurrency)}
		sendErr = dispatcher.run(groupCtx, ready)
		return nil
	})
	group.Go(func() error {
		settler := newSettler(group, fleet.idle, l.IDs)
		for f := range launched {
			if err := l.finish(ctx, f, settler); err != nil {
				return err
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil || sendErr != nil {
		return cmp.Or(err, sendErr)
	}
	if errors.Is(readErr, io.EOF) {
		return nil
	}
	return readErr
}

// concurrency is how many flights may be under way, and whether all sinks are indexes.
func (l *Loop) concurrency() (flights int, indexes bool) {
	for _, route := range l.Routes {
		index, ok := route.Sink.(Index)
		if !ok {
			return 1, false
		}
		if flights == 0 || index.Concurrency() < flights {
			flights = index.Concurrency()
		}
	}
	return max(flights, 1), true
}

// finish is the promise that nothing is lost: deliver, set aside, settle.
func (l *Loop) finish(ctx context.Context, f *flight, s *settler) error {
	if <-f.landing.done; f.landing.err != nil {
		return f.landing.err
	}
	events := f.events
	if len(events) > 0 && events[0].Again {
		// A successor may be sending these events, and must find the later ones still there.
		if events = nil; l.BeforeSend != nil {
			if err := l.BeforeSend(ctx); err != nil {
				return err
			}
		}
	}
	if err := l.DeadLetters.Record(ctx, events); err != nil {
		return err
	}
	if l.OnDone != nil {
		l.OnDone(events)
	}
	return s.settle(ctx, f)
}
