// Package fetchtask is the loop that every feature of tablefeed runs: read
// events, render them, deliver the changes, set aside what is refused, and only
// then settle. It knows no database driver and no configuration file.
package fetchtask

import (
	"context"

	"github.com/tablefeed/tablefeed/document"
)

// A Source gives events in the order in which they must take effect.
type Source interface {
	// Read returns the next batch, or io.EOF after the last. It is called while
	// earlier batches are still being delivered and settled.
	Read(ctx context.Context) (Batch, error)
}

// A Batch is some events that are settled together.
type Batch interface {
	// Events returns the same slice on every call; the loop writes to it.
	Events() []Event
	// Settle lets the source forget the events, each of which is now delivered or
	// set aside. Batches are settled one at a time, in the order of reading, and
	// none after one that failed. The batch is not used again.
	Settle(ctx context.Context) error
}

// An Event is one row on its way to a sink.
type Event struct {
	Task *Task
	Row  document.Row

	// Reference is set by the loop. It can be empty only if Fault is not.
	Reference string
	// Fault is why the event cannot be delivered. The source or the loop sets it.
	Fault string
}

// DeadLetters keeps the events that cannot be delivered.
type DeadLetters interface {
	// Record durably stores those events that have a Fault. It sees the others
	// too, because they make earlier dead letters of their references obsolete.
	Record(ctx context.Context, events []Event) error
}
