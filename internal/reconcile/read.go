package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

var errNoInverse = errors.New("its references have no inverse")

// locate reads each suspect from the database for the first time, and settles the
// route by which it is read from then on.
func (v *verifier) locate(ctx context.Context, suspects *list) error {
	return suspects.drainChunks(ctx, func(chunk []suspect) error {
		documents := make([]*Document, len(chunk))
		if err := v.refresh(ctx, chunk, documents); err != nil {
			return err
		}
		// A row that is gone may have left its reference to another.
		for i, s := range chunk {
			if s.route == byKey && documents[i] == nil {
				chunk[i].route = byReference
			}
		}
		err := v.lookUp(ctx, chunk, documents)
		if err != nil && !errors.Is(err, errNoInverse) {
			return err
		}
		for i, s := range chunk {
			if s.route == byReference && err != nil {
				s.route = byScan
			}
			if s = s.with(documents[i]); s.database == absent && !v.owns(s.reference) {
				continue
			}
			if err := suspects.add(s); err != nil {
				return err
			}
		}
		return nil
	})
}

// with returns s as the database has it: as d, or not at all if d is nil.
func (s suspect) with(d *Document) suspect {
	switch {
	case s.route == nameless:
	case d == nil:
		s.database, s.fault = absent, ""
	default:
		s.database, s.fault, s.key = d.digest(), d.Fault, d.Key
		s.size = max(s.size, uint64(len(d.Fields)))
	}
	return s
}

// readDatabase returns each suspect's document, or nil if it finds none.
func (v *verifier) readDatabase(ctx context.Context, chunk []suspect) ([]*Document, error) {
	documents := make([]*Document, len(chunk))
	if err := v.refresh(ctx, chunk, documents); err != nil {
		return nil, err
	}
	return documents, v.lookUp(ctx, chunk, documents)
}

func (v *verifier) refresh(ctx context.Context, chunk []suspect, into []*Document) error {
	var keys [][]string
	for _, s := range chunk {
		// The documents of one key are neighbours, as they were in the scan.
		if s.route == byKey && (keys == nil || !slices.Equal(s.key, keys[len(keys)-1])) {
			keys = append(keys, s.key)
		}
	}
	if keys == nil {
		return nil
	}
	found, err := v.corpus.Refresh(ctx, keys)
	if err != nil {
		return fmt.Errorf("read documents by key: %w", err)
	}
	place(found, byKey, chunk, into)
	return nil
}

func (v *verifier) lookUp(ctx context.Context, chunk []suspect, into []*Document) error {
	var references []string
	for _, s := range chunk {
		if s.route == byReference {
			references = append(references, s.reference)
		}
	}
	if references == nil {
		return nil
	}
	found, ok, err := v.corpus.Lookup(ctx, references)
	if err == nil && !ok {
		err = errNoInverse
	}
	if err != nil {
		return fmt.Errorf("read documents by reference: %w", err)
	}
	place(found, byReference, chunk, into)
	return nil
}

func place(found map[string]Document, r route, chunk []suspect, into []*Document) {
	for i, s := range chunk {
		if d, ok := found[s.reference]; ok && s.route == r {
			into[i] = &d
		}
	}
}

// readIndex returns each suspect's fields, or nil if the index has none.
func (v *verifier) readIndex(ctx context.Context, chunk []suspect) ([][]byte, error) {
	references := make([]string, 0, len(chunk))
	for _, s := range chunk {
		if s.route != nameless {
			references = append(references, s.reference)
		}
	}
	indexed := make([][]byte, len(chunk))
	if len(references) == 0 {
		return indexed, nil
	}
	found, err := v.index.Get(ctx, references)
	if err != nil {
		return nil, fmt.Errorf("read from the index: %w", err)
	}
	if len(found) != len(references) {
		return nil, fmt.Errorf("the index gave %d answers for %d references", len(found), len(references))
	}
	for i, s := range chunk {
		if s.route != nameless {
			indexed[i], found = found[0], found[1:]
		}
	}
	return indexed, nil
}
