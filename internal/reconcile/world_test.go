package reconcile

import (
	"context"
	"slices"
	"strings"
	"testing"
)

// A world is a database, its event table and an index, in memory.
type world struct {
	rows      []Document
	events    []string
	index     map[string]string
	repeats   []string // references that the index's scan gives twice
	noInverse bool

	// The scans take turns, so that a test decides what each of them sees.
	indexFirst bool
	turn       chan struct{}
	scans      int
	// before runs ahead of every call, and may change the world or fail the call.
	before func(call string) error
}

func row(reference, fields string) Document {
	return Document{Reference: reference, Key: []string{"", "key of " + reference}, Fields: []byte(fields)}
}

func owned(reference string) bool { return !strings.HasPrefix(reference, "other/") }

func (w *world) verify(ctx context.Context, dir string) (found []Difference, s Summary, err error) {
	w.turn, w.scans = make(chan struct{}), 0
	if w.before == nil {
		w.before = func(string) error { return nil }
	}
	v := &verifier{corpus: w, index: worldIndex{w}, Options: Options{SpoolDir: dir, Owns: owned}, pause: func(context.Context) {}}
	s, err = v.run(ctx, func(d Difference) error {
		found = append(found, d)
		return w.before("report")
	})
	return found, s, err
}

func (w *world) mustVerify(t *testing.T) ([]Difference, Summary) {
	t.Helper()
	found, s, err := w.verify(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	return found, s
}

// write changes a row, or deletes it for "", and records the event.
func (w *world) write(reference, fields string) {
	w.rows = slices.DeleteFunc(w.rows, func(d Document) bool { return d.Reference == reference })
	if fields != "" {
		w.rows = append(w.rows, row(reference, fields))
	}
	w.events = append(w.events, reference)
}

func (w *world) deliver(reference, fields string) {
	if w.index[reference] = fields; fields == "" {
		delete(w.index, reference)
	}
}

func (w *world) Name() string { return "Products" }

func (w *world) Scan(_ context.Context, visit func(Document) error) error {
	if w.scans++; w.scans == 1 && w.indexFirst {
		<-w.turn
	} else if w.scans == 1 {
		defer close(w.turn)
	}
	if err := w.before("Scan"); err != nil {
		return err
	}
	for _, d := range w.rows {
		d.Key, d.Fields = slices.Clone(d.Key), slices.Clone(d.Fields)
		if err := visit(d); err != nil {
			return err
		}
		clear(d.Key)
		clear(d.Fields)
	}
	return nil
}

func (w *world) Lookup(_ context.Context, references []string) (map[string]Document, bool, error) {
	if w.noInverse {
		return nil, false, nil
	}
	err := w.before("Lookup")
	return w.where(func(d Document) bool { return slices.Contains(references, d.Reference) }), true, err
}

func (w *world) Refresh(_ context.Context, keys [][]string) (map[string]Document, error) {
	err := w.before("Refresh")
	return w.where(func(d Document) bool {
		return slices.ContainsFunc(keys, func(key []string) bool { return slices.Equal(key, d.Key) })
	}), err
}

func (w *world) where(match func(Document) bool) map[string]Document {
	found := map[string]Document{}
	for _, d := range w.rows {
		if match(d) {
			found[d.Reference] = d
		}
	}
	return found
}

func (w *world) Pending(_ context.Context, visit func(string)) error {
	err := w.before("Pending")
	for _, reference := range w.events {
		visit(reference)
	}
	return err
}

type worldIndex struct{ *world }

func (w worldIndex) Scan(_ context.Context, visit func(string, []byte) error) error {
	if w.indexFirst {
		defer close(w.turn)
	} else {
		<-w.turn
	}
	if err := w.before("index.Scan"); err != nil {
		return err
	}
	for reference, fields := range w.index {
		if err := visit(reference, []byte(fields)); err != nil {
			return err
		}
		if slices.Contains(w.repeats, reference) {
			if err := visit(reference, []byte(fields)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w worldIndex) Get(_ context.Context, references []string) ([][]byte, error) {
	err := w.before("Get")
	found := make([][]byte, len(references))
	for i, reference := range references {
		if fields, ok := w.index[reference]; ok {
			found[i] = []byte(fields)
		}
	}
	return found, err
}

func (worldIndex) Close() error { return nil }
