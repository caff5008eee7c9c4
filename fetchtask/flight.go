package fetchtask

import (
	"context"
	"slices"

	"github.com/tablefeed/tablefeed/document"
)

// flightBytes ends a flight early, however much its templates inflate the rows.
const flightBytes = 8 << 20

// A flight is the changes for some events, sent in one call of each Sink.Apply.
type flight struct {
	events    []Event
	completes Batch // the batch whose last events these are, if any
	landed    chan struct{}
	err       error // may be read once landed is closed

	buf      []byte
	rendered []document.Change // one for each event
	legs     []leg             // one for each route
	ticket   int64             // under which the IDs are kept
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
		if event.Covered {
			event.Reference, f.rendered = event.Task.reference(event.Row), append(f.rendered, document.Change{})
			continue
		}
		change, buf, err := event.Task.Render(f.buf, event.Row)
		change.Origin = event.Task.Origin
		f.buf, f.rendered = buf, append(f.rendered, change)
		if event.Reference = change.Reference; err != nil && event.Fault == "" {
			event.Fault = err.Error()
		}
	}
	f.events = events[:len(f.rendered)]
	return nil
}

func (f *flight) overlaps(other *flight) bool {
	for i := range f.legs {
		if f.legs[i].overlaps(&other.legs[i]) {
			return true
		}
	}
	return false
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

// deliver takes the routes in turn, so that while one sink is away, those after it
// are not sent the same changes again and again.
func (f *flight) deliver(ctx context.Context, loop *Loop) error {
	for i := range f.legs {
		if err := f.legs[i].deliver(ctx, loop, f); err != nil {
			return err
		}
	}
	for i := range f.legs {
		for _, at := range f.legs[i].members {
			if event := &f.events[at]; event.Fault != "" && !f.legs[i].refused[at] {
				event.Reached = true
			}
		}
	}
	return nil
}
