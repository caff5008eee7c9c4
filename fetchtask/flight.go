package fetchtask

import (
	"slices"

	"github.com/tablefeed/tablefeed/document"
)

// flightBytes ends a flight early, however much its templates inflate the rows.
const flightBytes = 8 << 20

// A flight is the changes for some events: as many as go into one call of Sink.Apply.
type flight struct {
	events    []Event
	completes Batch // the batch whose last events these are, if any
	landing   *landing

	buf      []byte
	rendered []document.Change // one for each event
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
