package state

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"iter"
	"math"
	"slices"
)

// maxPageBytes bounds the bodies that are in memory at once. A page ends with the
// letter that passes it.
const maxPageBytes = 4 << 20

// Letters yields the letters that match f, oldest first, and ends after an error.
// It reads a page at a time and holds nothing open in between, so the caller may
// write to the store meanwhile. Letters stored after it began are left out.
func (s *Store) Letters(ctx context.Context, f Filter) iter.Seq2[Letter, error] {
	return func(yield func(Letter, error) bool) {
		for l, err := range s.reader().letters(ctx, f) {
			if err != nil {
				err = fmt.Errorf("read dead letters: %w", err)
			}
			if !yield(l, err) {
				return
			}
		}
	}
}

func (s session) letters(ctx context.Context, f Filter) iter.Seq2[Letter, error] {
	return func(yield func(Letter, error) bool) {
		for ids, err := range s.pages(ctx, f, maxPageBytes) {
			var page []Letter
			if err == nil {
				page, err = s.load(ctx, f, ids)
			}
			if err != nil {
				yield(Letter{}, err)
				return
			}
			for _, l := range page {
				if !yield(l, nil) {
					return
				}
			}
		}
	}
}

// pages yields the IDs of the letters that match f, oldest first, in pages of at
// most maxList letters whose bodies come to about maxBytes.
func (s session) pages(ctx context.Context, f Filter, maxBytes int64) iter.Seq2[[]int64, error] {
	return func(yield func([]int64, error) bool) {
		_, newest, err := s.header(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		for after, more := f.After, true; more; {
			var pages [][]int64
			count, size := 0, maxBytes
			query, args := pageQuery(f, after, newest)
			err := s.each(ctx, query, args, func(rows *sql.Rows) error {
				var id, bodySize int64
				err := rows.Scan(&id, &after, &bodySize)
				if size >= maxBytes {
					pages, size = append(pages, nil), 0
				}
				pages[len(pages)-1] = append(pages[len(pages)-1], id)
				count, size = count+1, size+bodySize
				return err
			})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, ids := range pages {
				if !yield(ids, nil) {
					return
				}
			}
			more = count == maxList
		}
	}
}

func pageQuery(f Filter, after, newest int64) (string, []any) {
	where, args := f.where(fmt.Sprintf("ordinal > %d AND ordinal <= %d", after, newest))
	return fmt.Sprintf(`SELECT id, ordinal, body_size FROM tablefeed_letters WHERE %s ORDER BY ordinal LIMIT %d`, where, maxList), args
}

// load returns those of the letters that still match f, oldest first. It uses one
// statement, so that it never mixes the parts of two versions of a body.
func (s session) load(ctx context.Context, f Filter, ids []int64) ([]Letter, error) {
	type stored struct {
		Letter
		body   []byte
		filled int
	}
	found := map[int64]*stored{}
	where, args := f.among(ids)
	query := `SELECT id, ordinal, status, attempts, created, task, body_size, body_offset, data
		FROM (SELECT * FROM tablefeed_letters WHERE ` + where + `) l
		JOIN tablefeed_letter_parts p ON letter_id = id WHERE letter_id IN ` + idList(ids)
	err := s.each(ctx, query, args, func(rows *sql.Rows) error {
		var l Letter
		var created int64
		var size, offset uint32
		var task, data sql.RawBytes
		if err := rows.Scan(&l.ID, &l.Ordinal, &l.Status, &l.Attempts, &created, &task, &size, &offset, &data); err != nil {
			return err
		}
		if found[l.ID] == nil {
			l.Task, l.Created = string(task), fromNanos(created)
			found[l.ID] = &stored{Letter: l, body: make([]byte, size)}
		}
		found[l.ID].filled += copy(found[l.ID].body[min(offset, size):], data)
		return nil
	})
	if err != nil {
		return nil, err
	}
	letters := make([]Letter, 0, len(found))
	for id, l := range found {
		err := errDamaged
		if l.filled == len(l.body) {
			err = decodeBody(l.body, &l.Letter)
		}
		if err != nil {
			return nil, fmt.Errorf("dead letter %d: %w", id, err)
		}
		letters = append(letters, l.Letter)
	}
	slices.SortFunc(letters, func(a, b Letter) int { return cmp.Compare(a.Ordinal, b.Ordinal) })
	return letters, nil
}

// Request asks for the Unresolved letters that match f to be retried, and returns how
// many there were.
func (s *Store) Request(ctx context.Context, f Filter) (int, error) {
	if len(f.Statuses) > 0 && !slices.Contains(f.Statuses, Unresolved) {
		return 0, nil
	}
	f.Statuses = []Status{Unresolved}
	count, err := s.change(ctx, f, func(tx session, ids []int64) error { return tx.setStatus(ctx, ids, Requested) })
	if err != nil {
		err = fmt.Errorf("request a retry of dead letters: %w", err)
	}
	return count, err
}

// Drop deletes the letters that match f, and returns how many there were.
func (s *Store) Drop(ctx context.Context, f Filter) (int, error) {
	count, err := s.change(ctx, f, func(tx session, ids []int64) error { return tx.remove(ctx, ids) })
	if err != nil {
		err = fmt.Errorf("drop dead letters: %w", err)
	}
	return count, err
}

// change applies work to the letters that match f, oldest first. Each page has its
// own transaction, so that running tasks never wait long; the count is of the
// letters that were changed, also after an error.
func (s *Store) change(ctx context.Context, f Filter, work func(tx session, ids []int64) error) (count int, err error) {
	for page, err := range s.reader().pages(ctx, f, math.MaxInt64) {
		if err != nil {
			return count, err
		}
		var ids []int64
		err = s.write(ctx, 0, func(tx session, _ int64) error {
			ids = nil
			where, args := f.among(page)
			err := tx.each(ctx, `SELECT id FROM tablefeed_letters WHERE `+where, args, func(rows *sql.Rows) error {
				ids = append(ids, 0)
				return rows.Scan(&ids[len(ids)-1])
			})
			if err != nil {
				return err
			}
			return work(tx, ids)
		})
		if err != nil {
			return count, err
		}
		count += len(ids)
	}
	return count, nil
}

// Counts are the numbers of a task's letters.
type Counts struct {
	Open       int // Unresolved or Requested
	Superseded int
}

// Count returns the Counts of every task that has letters.
func (s *Store) Count(ctx context.Context) (map[string]Counts, error) {
	const query = `SELECT task, g.status, total
		FROM (SELECT status, COUNT(*) AS total, MIN(id) AS sample FROM tablefeed_letters GROUP BY task_hash, status) g
		JOIN tablefeed_letters ON id = sample`
	counts := map[string]Counts{}
	err := s.reader().each(ctx, query, nil, func(rows *sql.Rows) error {
		var task []byte
		var status Status
		var total int
		err := rows.Scan(&task, &status, &total)
		c := counts[string(task)]
		if status == Superseded {
			c.Superseded += total
		} else {
			c.Open += total
		}
		counts[string(task)] = c
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("count dead letters: %w", err)
	}
	return counts, nil
}
