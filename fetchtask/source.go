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
	// none after one that failed, unless IsAloof. The batch is not used again.
	Settle(ctx context.Context) error
}

// IsPartial reports whether settling a batch lets its source forget nothing yet,
// because it is one of several that were made from one. Such a batch has the
// method Partial.
func IsPartial(b Batch) bool {
	partial, ok := b.(interface{ Partial() bool })
	return ok && partial.Partial()
}

// IsAloof reports whether later batches may be settled while this one still is,
// and even if it fails, because sending its events again could overwrite none of
// theirs. Such a batch has the method Aloof.
func IsAloof(b Batch) bool {
	aloof, ok := b.(interface{ Aloof() bool })
	return ok && aloof.Aloof()
}

// An Event is one row on its way to a sink.
type Event struct {
	Task *Task
	Row  document.Row

	// Reference is set by the loop. It can be empty only if Fault is not.
	Reference string
	// Fault is why the event cannot be delivered. The source or the loop sets it.
	Fault string
	// Covered is set by a source that will not settle the event until a later one,
	// which replaces it, is delivered. It gets its Reference, and is not sent.
	Covered bool
	// Again marks a batch of Covered events that the loop has seen, and now only settles.
	Again bool
	// ID is set by a loop that has IDs.
	ID document.EventID
	// Reached is set by the loop if one sink has refused the event, but another has it.
	Reached bool
}

// DeadLetters keeps the events that cannot be delivered.
type DeadLetters interface {
	// Record durably stores those events that have a Fault. It sees the others
	// too, because they make earlier dead letters of their references obsolete.
	Record(ctx context.Context, events []Event) error
}

// IDs gives each event an ID, and the same one if it is read again unsettled.
type IDs interface {
	// Issue sets the ID of each change whose event has no Fault, and durably keeps
	// those under a ticket.
	Issue(ctx context.Context, events []Event, changes []document.Change) (ticket int64, err error)
	// Redeem says that the tickets' events are settled, so that another event just
	// like one of them gets a new ID. It may be called during Issue.
	Redeem(ctx context.Context, tickets []int64) error
}
