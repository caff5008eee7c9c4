package state

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
)

// Rename says which documents letters are for, by their IDs, once a changed
// template or sink has made those others. It passes over letters that are gone.
func (s *Store) Rename(ctx context.Context, destination string, references map[int64]string) error {
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(references)), maxList) {
		err := s.write(ctx, 0, func(tx session, _ int64) error {
			return tx.rewrite(ctx, ids, func(l *Letter) { l.Destination, l.Reference = destination, references[l.ID] })
		})
		if err != nil {
			return fmt.Errorf("rename dead letters: %w", err)
		}
	}
	return nil
}

// Retried notes the outcome of a retry, in one transaction. It deletes the
// delivered letters and supersedes the earlier letters of their references. The
// refused ones become Unresolved, with their new Reason and one more attempt, unless
// they have been superseded.
func (s *Store) Retried(ctx context.Context, delivered, refused []Letter) error {
	if len(delivered)+len(refused) == 0 {
		return nil
	}
	reasons := make(map[int64]string, len(refused))
	for _, l := range refused {
		reasons[l.ID] = l.Reason
	}
	err := s.write(ctx, 0, func(tx session, _ int64) error {
		for page := range slices.Chunk(delivered, maxList) {
			if err := tx.delivered(ctx, page); err != nil {
				return err
			}
		}
		return tx.rewrite(ctx, slices.Sorted(maps.Keys(reasons)), func(l *Letter) {
			if l.Status != Superseded {
				l.Status, l.Reason, l.Attempts = Unresolved, reasons[l.ID], l.Attempts+1
			}
		})
	})
	if err != nil {
		return fmt.Errorf("record the retry of dead letters: %w", err)
	}
	return nil
}

func (s session) delivered(ctx context.Context, letters []Letter) error {
	// latest is the ordinal of the last delivered letter, by the hash of its
	// reference. The caller's copy counts because the letter may have been dropped
	// since, and the stored one because it may have been renamed.
	latest := map[string]int64{}
	ids := make([]int64, len(letters))
	for i, l := range letters {
		ids[i] = l.ID
		if reference, known := referenceHash(l.Destination, l.Reference).([]byte); known {
			latest[string(reference)] = max(latest[string(reference)], l.Ordinal)
		}
	}
	const columns = `SELECT id, ordinal, reference_hash FROM tablefeed_letters WHERE `
	var id, ordinal int64
	var reference []byte
	err := s.each(ctx, columns+`id IN `+idList(ids), nil, func(rows *sql.Rows) error {
		err := rows.Scan(&id, &ordinal, &reference)
		if len(reference) > 0 {
			latest[string(reference)] = max(latest[string(reference)], ordinal)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := s.remove(ctx, ids); err != nil || len(latest) == 0 {
		return err
	}

	var hashes []any
	for reference := range latest {
		hashes = append(hashes, []byte(reference))
	}
	var earlier []int64
	err = s.each(ctx, columns+liveReferences(hashes), hashes, func(rows *sql.Rows) error {
		err := rows.Scan(&id, &ordinal, &reference)
		if ordinal < latest[string(reference)] {
			earlier = append(earlier, id)
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.setStatus(ctx, earlier, Superseded)
}

// rewrite stores the letters that have these IDs again, as edit leaves them.
func (s session) rewrite(ctx context.Context, ids []int64, edit func(*Letter)) error {
	for chunk := range slices.Chunk(ids, maxList) {
		for page, err := range s.pages(ctx, Filter{IDs: chunk}, maxPageBytes) {
			if err != nil {
				return err
			}
			letters, err := s.load(ctx, Filter{}, page)
			if err != nil {
				return err
			}
			edited := make([]encoded, len(letters))
			for i, l := range letters {
				edit(&l)
				if edited[i], err = encode(l); err != nil {
					return err
				}
			}
			if err := s.remove(ctx, page); err != nil {
				return err
			}
			if err := s.put(ctx, edited); err != nil {
				return err
			}
		}
	}
	return nil
}
