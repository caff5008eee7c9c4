package fetchtask

import (
	"context"

	"github.com/tablefeed/tablefeed/document"
)

// A Sink applies changes durably, in order for any one reference.
type Sink interface {
	// Apply returns once every change is either durable or listed as refused.
	// A reference may occur more than once. After an error any of the changes may
	// have been applied, and the caller sends them all again.
	//
	// Groups that share a sink call Apply at the same time.
	Apply(ctx context.Context, changes []document.Change) ([]Refusal, error)
}

// A Refusal names a change that the sink will never accept, because of a fault
// in that one document. Anything that could be an outage is an error instead.
type Refusal struct {
	Index  int // in the changes given to Apply
	Reason string
}

// An Index is a Sink that keeps only the latest state of each document, so that
// changes to one reference may be folded, and others may overtake them.
type Index interface {
	Sink
	// Concurrency is how many calls of Apply are worth having under way for one
	// group. The caller never has one reference in two of them.
	Concurrency() int
}

// A Fencer is a Sink in which a request can take effect after its sender has died.
type Fencer interface {
	Sink
	// Fence is called by a new writer. No earlier writer's request may then
	// overwrite what this one applies.
	Fence()
}
