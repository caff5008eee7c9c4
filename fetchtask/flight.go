package fetchtask

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tablefeed/tablefeed/document"
)

// flightBytes ends a flight early, however much its templates inflate the rows.
const flightBytes = 8 << 20

// A flight is the changes for some events, sent in one call of Sink.Apply.
type flight struct {
	events    []Event
	completes Batch // the batch whose last events these are, if any
	landed    chan struct{}
	err       error // may be read once landed is closed

	buf      []byte
	rendered []document.Change // one for each event
	packed   parcel
	latest   map[string]int // for an Index, each reference's last change in packed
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

// render takes as many of the events as fit.
func (f *flight) render(events []Event) error {
	f.buf, f.rendered, f.completes = f.buf[:0], f.rendered[:0], nil
	if len(events) > 0 {
		// Growing would keep each outgrown buffer alive, through the changes in it.
		f.buf = slices.Grow(f.buf, min(flightBytes, events[0].Row.Rows.Size()*5/4))
	}
	var bound *document.Rows
	for i := 0; i < len(events) && len(f.buf) < flightBytes; i++ {
		event := &events[i]
		if event.Row.Rows != bound {
			bound = event.Row.Rows
			if err := event.Task.Bind(bound.Columns); err != nil {
				return err
			}
		}
		change, buf, err := event.Task.Render(f.buf, event.Row)
		f.buf, f.rendered = buf, append(f.rendered, change)
		if event.Reference = change.Reference; err != nil && event.Fault == "" {
			event.Fault = err.Error()
		}
	}
	f.events = events[:len(f.rendered)]
	return nil
}

// pack collects the changes to send, for an index with those of each reference
// folded into one where that is possible.
func (f *flight) pack(index bool) {
	f.packed = parcel{slices.Grow(f.packed.changes[:0], len(f.events)), f.packed.events[:0]}
	if f.latest == nil {
		f.latest = make(map[string]int, len(f.events))
	}
	clear(f.latest)
	for i, change := range f.rendered {
		if f.events[i].Fault != "" {
			continue
		}
		if index {
			if at, seen := f.latest[change.Reference]; seen {
				if both, ok := document.Fold(f.packed.changes[at], change); ok {
					f.packed.changes[at], f.packed.events[at] = both, folded
					continue
				}
			}
			f.latest[change.Reference] = len(f.packed.changes)
		}
		f.packed.add(change, i)
	}
}

func (f *flight) overlaps(other *flight) bool {
	return slices.ContainsFunc(f.packed.changes, func(c document.Change) bool {
		_, shared := other.latest[c.Reference]
		return shared
	})
}

// delivered reports, without waiting, whether the flight has ended well.
func (f *flight) delivered() bool {
	select {
	case <-f.landed:
		return f.err == nil
	default:
		return false
	}
}

// deliver sends the changes, and notes a Fault on each event that is refused.
func (f *flight) deliver(ctx context.Context, loop *Loop) error {
	unclear, err := f.send(ctx, loop, f.packed)
	if err != nil || len(unclear) == 0 {
		return err
	}
	// Only one of the events in a folded change may be at fault.
	var singly parcel
	for i, change := range f.rendered {
		if unclear[change.Reference] && f.events[i].Fault == "" {
			singly.add(change, i)
		}
	}
	_, err = f.send(ctx, loop, singly)
	return err
}

// send returns the references whose folded change was refused.
func (f *flight) send(ctx context.Context, loop *Loop, p parcel) (map[string]bool, error) {
	if len(p.changes) == 0 {
		return nil, nil
	}
	refusals, err := loop.apply(ctx, p.changes)
	unclear := make(map[string]bool)
	for _, refusal := range refusals {
		if event := p.events[refusal.Index]; event == folded {
			unclear[p.changes[refusal.Index].Reference] = true
		} else {
			f.events[event].Fault = "refused by the sink: " + refusal.Reason
		}
	}
	return unclear, err
}

// apply calls the sink until it answers or the loop's patience is used up.
func (l *Loop) apply(ctx context.Context, changes []document.Change) ([]Refusal, error) {
	pace := backoff.NewExponentialBackOff()
	pace.InitialInterval, pace.MaxInterval = 50*time.Millisecond, 2*time.Second
	return backoff.Retry(ctx, func() ([]Refusal, error) {
		if l.BeforeSend != nil {
			if err := l.BeforeSend(ctx); err != nil {
				return nil, backoff.Permanent(err)
			}
		}
		refusals, err := l.Sink.Apply(ctx, changes)
		if err != nil {
			return nil, fmt.Errorf("delivering: %w", err)
		}
		return refusals, nil
	},
		backoff.WithBackOff(pace),
		backoff.WithMaxElapsedTime(max(l.Patience, time.Nanosecond)),
		backoff.WithNotify(func(err error, _ time.Duration) {
			if l.OnRetry != nil {
				l.OnRetry(err)
			}
		}))
}
