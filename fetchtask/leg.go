package fetchtask

import (
	"cmp"
	"context"
	"slices"
	"strings"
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

// A leg is the part of a flight that takes one route.
type leg struct {
	Route
	members []int        // the events that it carries
	refused map[int]bool // those among them that the sink has refused
	packed  parcel
	latest  map[string]int // for an Index, each reference's last change in packed
}

// A parcel is changes, with the events that they stand for.
type parcel struct {
	changes []document.Change
	events  []int // for each change its event, or folded
}

const folded = -1

func (p *parcel) add(change document.Change, event int) {
	p.changes, p.events = append(p.changes, change), append(p.events, event)
}

// pack collects the changes to send, for an index with those of each reference
// folded into one where that is possible.
func (l *leg) pack(f *flight) {
	l.members, l.packed = l.members[:0], parcel{slices.Grow(l.packed.changes[:0], len(f.events)), l.packed.events[:0]}
	_, index := l.Sink.(Index)
	if index && l.latest == nil {
		l.latest = make(map[string]int, len(f.events))
	}
	clear(l.latest)
	var task *Task
	var takes bool
	for i, change := range f.rendered {
		if f.events[i].Task != task {
			task = f.events[i].Task
			takes = l.Tasks == nil || slices.Contains(l.Tasks, task.Name)
		}
		if !takes || f.events[i].Fault != "" || f.events[i].Covered {
			continue
		}
		if l.members = append(l.members, i); index {
			if at, seen := l.latest[change.Reference]; seen {
				if both, ok := document.Fold(l.packed.changes[at], change); ok {
					both.Origin = change.Origin
					l.packed.changes[at], l.packed.events[at] = both, folded
					continue
				}
			}
			l.latest[change.Reference] = len(l.packed.changes)
		}
		l.packed.add(change, i)
	}
}

func (l *leg) overlaps(other *leg) bool {
	return slices.ContainsFunc(l.packed.changes, func(c document.Change) bool {
		_, shared := other.latest[c.Reference]
		return shared
	})
}

// deliver sends the changes, and notes a Fault on each event that is refused.
func (l *leg) deliver(ctx context.Context, loop *Loop, f *flight) error {
	l.refused = make(map[int]bool)
	unclear, err := l.send(ctx, loop, f, l.packed)
	if err != nil || len(unclear) == 0 {
		return err
	}
	// Only one of the events in a folded change may be at fault.
	var singly parcel
	for _, i := range l.members {
		if unclear[f.rendered[i].Reference] && !l.refused[i] {
			singly.add(f.rendered[i], i)
		}
	}
	_, err = l.send(ctx, loop, f, singly)
	return err
}

// send returns the references whose folded change was refused.
func (l *leg) send(ctx context.Context, loop *Loop, f *flight, p parcel) (map[string]bool, error) {
	if len(p.changes) == 0 {
		return nil, nil
	}
	refusals, err := l.apply(ctx, loop, p.changes)
	unclear := make(map[string]bool)
	for _, refusal := range refusals {
		if at := p.events[refusal.Index]; at == folded {
			unclear[p.changes[refusal.Index].Reference] = true
		} else if !l.refused[at] {
			l.refused[at] = true
			event := &f.events[at]
			event.Fault = strings.TrimPrefix(event.Fault+"; refused by "+cmp.Or(l.Name, "the sink")+": "+refusal.Reason, "; ")
		}
	}
	return unclear, err
}

// apply calls the sink until it answers or the loop's patience is used up.
func (l *leg) apply(ctx context.Context, loop *Loop, changes []document.Change) ([]Refusal, error) {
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
		refusals, err := l.Sink.Apply(ctx, changes)
		if loop.OnAttempt != nil {
			loop.OnAttempt(time.Since(began), l.blame(err))
		}
		return refusals, err
	},
		backoff.WithBackOff(pace),
		backoff.WithMaxElapsedTime(max(loop.Patience, time.Nanosecond)),
		backoff.WithNotify(func(err error, _ time.Duration) {
			if loop.OnRetry != nil {
				loop.OnRetry(l.blame(err))
			}
		}))
	if err != nil {
		return nil, cmp.Or(veto, l.blame(err))
	}
	return refusals, nil
}

func (l *leg) blame(err error) error {
	if err == nil {
		return nil
	}
	return &DeliveryError{l.Name, err}
}
