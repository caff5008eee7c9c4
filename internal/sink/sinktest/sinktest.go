// Package sinktest is the conformance suite that every sink passes.
package sinktest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

// A Sink is a sink under test.
type Sink interface {
	fetchtask.Sink
	Close() error
}

// A Destination is a fresh, empty place to deliver to.
type Destination struct {
	// Open is called again only after the last sink has been closed.
	Open func() (Sink, error)
	// Documents returns the fields that the destination holds, by reference,
	// without the sink's help. A log is replayed, with Replay.
	Documents func() map[string]string
	// OpenReader is set for a fetchtask.Rebuilder. Every test then also checks
	// that the reader agrees with Documents.
	OpenReader func(generation string) (fetchtask.Reader, error)
	// TextOnly says that the destination keeps only flat fields of plain text.
	TextOnly bool
	// ReplacesContent says that the sink cannot compare content, so that an update
	// which gives any is an add.
	ReplacesContent bool
	// Respells says that the destination keeps values and not their text: members
	// may come back in another order, and decimals as floats. Integers stay exact.
	Respells bool
}

// Add returns a change that stores fields.
func Add(reference, fields string) document.Change {
	return document.Change{Op: document.Add, Reference: reference, Fields: []byte(fields)}
}

// Update returns a change that merges fields and clears others.
func Update(reference, fields string, cleared ...string) document.Change {
	return document.Change{Op: document.Update, Reference: reference, Fields: []byte(fields), Clear: cleared}
}

// Remove returns a change that deletes a document.
func Remove(reference string) document.Change {
	return document.Change{Op: document.Remove, Reference: reference}
}

// Apply fails the test unless the sink confirms every change.
func Apply(t testing.TB, sink fetchtask.Sink, changes ...document.Change) {
	t.Helper()
	if refusals, err := sink.Apply(t.Context(), changes); err != nil || len(refusals) > 0 {
		t.Fatalf("Apply: error %v, refusals %v", err, refusals)
	}
}

// Replay applies changes to documents one by one, which is what a sink must match.
func Replay(documents map[string]string, changes ...document.Change) map[string]string {
	for _, change := range changes {
		switch stored, found := documents[change.Reference]; {
		case change.Op == document.Remove:
			delete(documents, change.Reference)
		case change.Op == document.Update && found:
			documents[change.Reference] = string(document.Merge([]byte(stored), change))
		default:
			documents[change.Reference] = string(change.Fields)
		}
	}
	return documents
}

type subject struct {
	*testing.T
	Destination
	sink Sink
}

// replay is Replay as this destination must match it.
func (s *subject) replay(documents map[string]string, changes ...document.Change) map[string]string {
	for _, change := range changes {
		if s.ReplacesContent && strings.Contains(string(change.Fields), document.ContentField) {
			change.Op = document.Add
		}
		Replay(documents, change)
	}
	return documents
}

func (s *subject) open() {
	var err error
	if s.sink, err = s.Open(); err != nil {
		s.Fatal(err)
	}
}

func (s *subject) close() {
	if err := s.sink.Close(); err != nil {
		s.Error(err)
	}
}

func (s *subject) want(documents map[string]string) {
	s.Helper()
	if diff := cmp.Diff(s.forms(documents), s.forms(s.Documents())); diff != "" {
		s.Fatalf("documents (-want +got):\n%s", diff)
	}
	if s.OpenReader != nil {
		s.wantRead("", documents)
	}
}

func run(t *testing.T, fresh func(t *testing.T) Destination, tests map[string]func(*subject)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := &subject{T: t, Destination: fresh(t)}
			s.open()
			defer s.close()
			test(s)
		})
	}
}
