package connector

import (
	"context"
	"io"
	"slices"

	"github.com/tablefeed/tablefeed/fetchtask"
)

// A listSource is a fetchtask.Source, and its only batch.
type listSource struct {
	events []fetchtask.Event
	read   bool
}

func (s *listSource) Read(context.Context) (fetchtask.Batch, error) {
	if s.read {
		return nil, io.EOF
	}
	s.read = true
	return s, nil
}

func (s *listSource) Events() []fetchtask.Event    { return s.events }
func (s *listSource) Settle(context.Context) error { return nil }

// forgetful is a fetchtask.DeadLetters that neither stores nor supersedes a letter.
type forgetful struct{}

func (forgetful) Record(context.Context, []fetchtask.Event) error { return nil }

// deliveriesOnly lets deliveries supersede letters, but makes no new ones.
type deliveriesOnly struct{ fetchtask.DeadLetters }

func (d deliveriesOnly) Record(ctx context.Context, events []fetchtask.Event) error {
	return d.DeadLetters.Record(ctx, slices.DeleteFunc(slices.Clone(events), func(e fetchtask.Event) bool { return e.Fault != "" }))
}
