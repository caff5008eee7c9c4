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

// A Messenger is a Sink that passes on each change's ID, by which its receivers
// know a repeat. Only then does the loop go to the cost of giving IDs.
type Messenger interface {
	Sink
	SendsIDs()
}

// A Fencer is a Sink in which a request can take effect after its sender has died.
type Fencer interface {
	Sink
	// Fence is called by a new writer. No earlier writer's request may then
	// overwrite what this one applies.
	Fence()
}

// A Patcher is an Index that can update documents by their fields.
type Patcher interface {
	Index
	// Patch has the effect of applying the patches in turn, to all documents that
	// were confirmed before the call, and returns once that is durable. It neither
	// undoes nor resurrects what Apply does meanwhile. A Refusal's Index is that of a
	// patch. After an error the caller sends them all again.
	Patch(ctx context.Context, patches []document.Patch) ([]Refusal, error)
}

// A Reader reads an Index back. It changes no document.
type Reader interface {
	// Scan visits, in any order, every document that was confirmed before the call
	// and is not changed during it. Fields is valid only during the visit. An
	// index that does not exist yet is empty.
	Scan(ctx context.Context, visit func(reference string, fields []byte) error) error
	// Get returns the fields of each reference as last confirmed, or nil for none.
	Get(ctx context.Context, references []string) ([][]byte, error)
	Close() error
}

// A Rebuilder is an Index that can be built anew beside itself. The caller names
// that generation, with lower-case letters, digits and hyphens. Each method may
// be called again after a crash, and then finishes what it began.
type Rebuilder interface {
	Index
	// Create makes an empty generation, or keeps the one of that name. Mapping is
	// in the sink's own syntax, and nil for the default.
	Create(ctx context.Context, generation string, mapping []byte) error
	// Generation returns an Index that writes to it.
	Generation(generation string) Index
	// Swap puts the generation in the place of the index at one stroke, for
	// searches too. Its note tells the user what became of the old one.
	Swap(ctx context.Context, generation string) (note string, err error)
	// Discard deletes a generation that has not been swapped in, if there is one.
	Discard(ctx context.Context, generation string) error
}
