package fetchtask

import (
	"cmp"
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tablefeed/tablefeed/document"
)

// A Route leads to one sink.
type Route struct {
	Sink Sink
	// Name, if set, says in errors and refusals which sink is meant.
	Name string
	// Tasks names those whose events take this route. Nil is all.
	Tasks []string
}

// To returns the routes of a loop with one sink.
func To(sink Sink) []Route { return []Route{{Sink: sink}} }

// A DeliveryError is the failure of one route's sink.
type DeliveryError struct {
	Route string // its Name
	Err   error
}

func (e *DeliveryError) Error() string {
	if e.Route == "" {
		return "delivering: " + e.Err.Error()
	}
	return "delivering to " + e.Route + ": " + e.Err.Error()
}

func (e *DeliveryError) Unwrap() error { return e.Err }

// apply calls the sink until it answers or the loop's patience is used up.
func (r Route) apply(ctx context.Context, loop *Loop, changes []document.Change) ([]Refusal, error) {
	pace := backoff.NewExponentialBackOff()
	pace.InitialInterval, pace.MaxInterval = 50*time.Millisecond, 2*time.Second
	pauses, giveUp := context.WithCancel(ctx)
	defer giveUp()
	if loop.Stopping != nil {
		defer context.AfterFunc(loop.Stopping, giveUp)()
	}
	var veto error
	refusals, err := backoff.Retry(pauses, func() ([]Refusal, error) {
		if loop.BeforeSend != nil {
			if veto = loop.BeforeSend(ctx); veto != nil {
				return nil, backoff.Permanent(veto)
			}
		}
		began := time.Now()
		refusals, err := r.Sink.Apply(ctx, changes)
		if loop.OnAttempt != nil {
			loop.OnAttempt(time.Since(began), r.blame(err))
		}
		return refusals, err
	},
		backoff.WithBackOff(pace),
		backoff.WithMaxElapsedTime(max(loop.Patience, time.Nanosecond)),
		backoff.WithNotify(func(err error, _ time.Duration) {
			if loop.OnRetry != nil {
				loop.OnRetry(r.blame(err))
			}
		}))
	if err != nil {
		return nil, cmp.Or(veto, r.blame(err))
	}
	return refusals, nil
}

func (r Route) blame(err error) error {
	if err == nil {
		return nil
	}
	return &DeliveryError{r.Name, err}
}
