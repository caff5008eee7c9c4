package opensearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// Patch finds the documents of all the patches with one search, and writes back those
// that change, each on condition that it is still as it was read.
func (s *Sink) Patch(ctx context.Context, patches []document.Patch) ([]fetchtask.Refusal, error) {
	refusals, err := s.patch(ctx, patches)
	switch {
	case failedWith(err, indexNotFound):
		return nil, fmt.Errorf("index %s does not exist, so no document can be updated; fill it first, or correct Index", s.index)
	case err != nil:
		return nil, fmt.Errorf("index %s: %w", s.index, err)
	}
	return refusals, nil
}

func (s *Sink) patch(ctx context.Context, patches []document.Patch) ([]fetchtask.Refusal, error) {
	// By default the server takes 65,536 terms for a field.
	const maxPatches = 10_000
	if len(patches) <= maxPatches {
		set := sink.NewPatchSet(patches)
		err := s.rewriteAll(ctx, set, true)
		if len(patches) == 1 && errors.Is(err, errLongQuery) {
			err = s.rewriteAll(ctx, set, false)
		}
		if len(patches) == 1 || !errors.Is(err, errLongQuery) {
			return set.Refusals(), err
		}
	}
	half := len(patches) / 2
	first, err := s.patch(ctx, patches[:half])
	if err != nil {
		return nil, err
	}
	second, err := s.patch(ctx, patches[half:])
	for i := range second {
		second[i].Index += half
	}
	return append(first, second...), err
}

// errLongQuery comes before any document is changed.
var errLongQuery = errors.New("the search is too long for the server")

func (s *Sink) rewriteAll(ctx context.Context, set *sink.PatchSet, byWords bool) error {
	if len(set.Searches) == 0 {
		return nil
	}
	indexes, err := s.client.call(ctx, http.MethodGet, indexPath(s.index)+"/_mapping", nil)
	if err != nil {
		return err
	}
	query, err := candidates(indexes, set.Searches, byWords)
	if err != nil {
		return err
	}
	if err := s.client.refresh(ctx, s.index); err != nil {
		return err
	}
	var references []string
	found := false
	err = s.client.search(ctx, s.index, query, func(reference string, fields []byte) error {
		if found = true; set.Matches(fields) {
			references = append(references, reference)
		}
		if len(references) < sink.EditPage {
			return nil
		}
		defer func() { references = references[:0] }()
		return set.Rewrite(ctx, references, s.writeEdits)
	})
	switch {
	case err == nil:
		return set.Rewrite(ctx, references, s.writeEdits)
	case !found && (tooLarge(err) || strings.Contains(err.Error(), "maxClauseCount")):
		return fmt.Errorf("%w: %w", errLongQuery, err)
	}
	return err
}

func (s *Sink) writeEdits(ctx context.Context, edits []*sink.Edit) ([]fetchtask.Refusal, error) {
	s.updating.Lock()
	defer s.updating.Unlock()
	d := s.deliveries.Get().(*delivery)
	defer d.release()
	writes := make([]write, len(edits))
	for i, e := range edits {
		writes[i] = write{change: &document.Change{Op: document.Update, Reference: e.Reference}, index: i, edit: e}
	}
	err := d.deliver(ctx, writes)
	return d.refusals, err
}

// patch sets the write's source and guard from the stored document. Only a guard by
// sequence also fails after another program's write or delete.
func (w *write) patch(stored entry) {
	w.source = w.edit.Apply([]byte(lineBreaks.Replace(stored.source)))
	w.guard = guard{kind: bySequence, n: stored.sequence, term: stored.term}
}

// withoutIdle drops the edits that have nothing to write.
func withoutIdle(writes []write) []write {
	return slices.DeleteFunc(writes, func(w write) bool { return w.edit != nil && w.source == nil })
}
