// Package reconcile compares a sync task's documents in the database with those
// in the index, by content, while changes keep flowing.
//
// It scans both sides into hashes, and merges those to find suspects. Each suspect
// is then read again from both sides, to tell damage from a change in flight.
// Whatever grows with the number of documents is kept on disk.
package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/tablefeed/tablefeed/fetchtask"
)

// A Corpus is one sync task's documents in the database. Each call must see what
// was committed before it began. Verify makes one call at a time.
type Corpus interface {
	Name() string
	// Scan visits every document, rendered, and ends with the first error of visit.
	// The document's Key and Fields are valid only during the visit.
	Scan(ctx context.Context, visit func(Document) error) error
	// Lookup returns those of these documents that exist now, by reference. ok is
	// false, at every call, if the task's references have no inverse.
	Lookup(ctx context.Context, references []string) (docs map[string]Document, ok bool, err error)
	// Refresh returns the documents that these keys have now, by reference.
	Refresh(ctx context.Context, keys [][]string) (map[string]Document, error)
	// Pending visits the references of the events that are waiting.
	Pending(ctx context.Context, visit func(reference string)) error
}

// A Document is what the index should hold for one row.
type Document struct {
	Reference string // may be "" with a Fault
	Key       []string
	Fields    []byte // JSON
	Fault     string // why it cannot be rendered, or ""
}

// A Kind is a way in which the index is wrong.
type Kind int

const (
	Missing Kind = iota // only the database has the document
	Stale               // the index has other content
	Extra               // only the index has the document
)

func (k Kind) String() string { return [...]string{"missing", "stale", "extra"}[k] }

// A Difference is a document that is wrong in the index, with no event to mend it.
type Difference struct {
	Kind      Kind
	Reference string   // "" for a row whose Fault leaves it without one
	Key       []string // nil for Extra
	Fault     string   // why the document cannot be rendered, or ""
}

// A Summary counts references, each once however often a scan gave it.
type Summary struct {
	Documents int64 // in the scan of the database
	Indexed   int64 // in the scan of the index, and owned

	Missing, Stale, Extra int64
	// InFlight counts the documents that differed in the scans and could not be
	// judged, because they had an event waiting or kept changing.
	InFlight int64
}

// Options are optional. Progress is called from one goroutine at a time, and so
// is Owns, but the two may be called at once.
type Options struct {
	SpoolDir string // an existing folder for scratch files; "" for the system's
	// Owns tells whether a reference could be this task's, since the index may hold
	// other tasks' documents. No other is ever Extra. Nil owns all.
	Owns func(reference string) bool
	// Progress is told now and then how many documents the scan of the database has given.
	Progress func(done int64)
}

// undoPause lies between the two checks of a suspect.
const undoPause = 500 * time.Millisecond

// Verify calls report once for each difference, which report may keep. It changes
// neither side. After an error the Summary says nothing about the index.
func Verify(ctx context.Context, corpus Corpus, index fetchtask.Reader, o Options, report func(Difference) error) (Summary, error) {
	v := &verifier{corpus: corpus, index: index, Options: o, pause: func(ctx context.Context) {
		select {
		case <-time.After(undoPause):
		case <-ctx.Done():
		}
	}}
	return v.run(ctx, report)
}

type verifier struct {
	Options
	corpus  Corpus
	index   fetchtask.Reader
	pause   func(context.Context)
	summary Summary
}

func (v *verifier) run(ctx context.Context, report func(Difference) error) (Summary, error) {
	suspects := newList(v.SpoolDir)
	defer suspects.close()
	err := v.survey(ctx, suspects)
	if err == nil {
		err = v.confirm(ctx, suspects)
	}
	if err == nil {
		err = suspects.drain(ctx, func(s suspect) error { return report(v.count(s)) })
	}
	if err == nil {
		err = ctx.Err() // a scan that was cut short may not have said so
	}
	if err != nil {
		return v.summary, fmt.Errorf("verify %s: %w", v.corpus.Name(), err)
	}
	return v.summary, nil
}

// count adds a confirmed suspect to the summary.
func (v *verifier) count(s suspect) Difference {
	d := Difference{Reference: s.reference, Key: s.key, Fault: s.fault}
	switch {
	case s.database == absent:
		d.Kind, d.Key = Extra, nil
		v.summary.Extra++
	case s.index == absent:
		d.Kind = Missing
		v.summary.Missing++
	default:
		d.Kind = Stale
		v.summary.Stale++
	}
	return d
}

func (v *verifier) owns(reference string) bool { return v.Owns == nil || v.Owns(reference) }
