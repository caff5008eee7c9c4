package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// Keys are packed into pages in the order of their arrival. A row for each would
// be a write to a random place of an index, and is never looked up.
const (
	pageKeys    = 1024
	pagesAtOnce = 64
)

var seenTable = table{
	name:    "tablefeed_seen",
	columns: `owner_hash {hash} PRIMARY KEY, revision BIGINT NOT NULL, sum_high BIGINT NOT NULL, sum_low BIGINT NOT NULL`,
}

// Every page of an owner but the last is full.
var seenPagesTable = table{
	name:    "tablefeed_seen_pages",
	columns: `owner_hash {hash} NOT NULL, number BIGINT NOT NULL, data {bytes} NOT NULL, PRIMARY KEY (owner_hash, number)`,
}

// ErrSeenChanged means that a Seen is out of date, and has changed nothing.
var ErrSeenChanged = errors.New("another process has changed them")

// Seen is the keys that a subscription has sent, as of one revision. It serves one
// goroutine, and is of no more use after an error.
type Seen struct {
	Sum Sum

	store    *Store
	owner    []byte
	revision int64
}

// A SeenKey is a key with its place, which holds until the next Remove.
type SeenKey struct {
	Key   Key
	Place uint64
}

// Seen reads one row, and none of the keys. The name ignores letter case.
func (s *Store) Seen(ctx context.Context, subscription string) (*Seen, error) {
	seen := &Seen{store: s, owner: foldedHash(subscription)}
	var err error
	if seen.revision, seen.Sum, err = s.reader().seenHeader(ctx, seen.owner); err != nil {
		return nil, fmt.Errorf("read the keys that were sent: %w", err)
	}
	return seen, nil
}

func (s session) seenHeader(ctx context.Context, owner []byte) (revision int64, sum Sum, err error) {
	var high, low int64
	err = s.each(ctx, `SELECT revision, sum_high, sum_low FROM tablefeed_seen WHERE owner_hash = ?`, []any{owner}, func(rows *sql.Rows) error {
		return rows.Scan(&revision, &high, &low)
	})
	return revision, Sum{uint64(high), uint64(low)}, err
}

// ForgetSeen forgets all that a subscription has sent.
func (s *Store) ForgetSeen(ctx context.Context, subscription string) error {
	err := s.write(ctx, 0, func(tx session, _ int64) error {
		if err := tx.exec(ctx, `DELETE FROM tablefeed_seen_pages WHERE owner_hash = ?`, foldedHash(subscription)); err != nil {
			return err
		}
		return tx.exec(ctx, `DELETE FROM tablefeed_seen WHERE owner_hash = ?`, foldedHash(subscription))
	})
	if err != nil {
		return fmt.Errorf("forget the keys that %s has sent: %w", subscription, err)
	}
	return nil
}

// Keys yields the keys in the order of their places, and stops after an error. If
// another process changes them meanwhile, it may repeat some and leave some out.
func (s *Seen) Keys(ctx context.Context) iter.Seq2[SeenKey, error] {
	return func(yield func(SeenKey, error) bool) {
		for after := int64(0); ; {
			pages, err := s.pages(ctx, s.store.reader(), fmt.Sprintf(`AND number > %d ORDER BY number LIMIT %d`, after, pagesAtOnce))
			if err != nil {
				yield(SeenKey{}, fmt.Errorf("read the keys that were sent: %w", err))
				return
			}
			for _, page := range pages {
				for key := range page.keys {
					if !yield(key, nil) {
						return
					}
				}
				after = page.number
			}
			if len(pages) < pagesAtOnce {
				return
			}
		}
	}
}

// Add remembers keys that are not among the others, all or none.
func (s *Seen) Add(ctx context.Context, keys []Key) error { return s.change(ctx, nil, keys) }

// Remove forgets the keys in these places, which must ascend. It writes as it goes,
// so that other writers need not wait for all.
func (s *Seen) Remove(ctx context.Context, places iter.Seq2[uint64, error]) error {
	var some []uint64
	pages := 0
	for place, err := range places {
		if err != nil {
			return err
		}
		if len(some) == 0 || some[len(some)-1]/pageKeys != place/pageKeys {
			pages++
		}
		if pages > pagesAtOnce {
			if err := s.change(ctx, some, nil); err != nil {
				return err
			}
			some, pages = some[:0], 1
		}
		some = append(some, place)
	}
	return s.change(ctx, some, nil)
}

// change removes and adds keys at one stroke. The keys that shared a page with
// a removed one move to the end, and no other place changes.
func (s *Seen) change(ctx context.Context, remove []uint64, add []Key) error {
	if len(remove)+len(add) == 0 {
		return nil
	}
	var next Seen
	err := s.store.write(ctx, 0, func(tx session, _ int64) error {
		revision, sum, err := tx.seenHeader(ctx, s.owner)
		if err != nil {
			return err
		}
		// Revisions start again after ForgetSeen, so the sum must agree too.
		if revision != s.revision || sum != s.Sum {
			return ErrSeenChanged
		}
		next = *s
		next.revision++
		data, err := next.takeOut(ctx, tx, remove)
		if err != nil {
			return err
		}
		for _, key := range add {
			data = key.Append(data)
			next.Sum.Add(key)
		}
		if err := s.appendPages(ctx, tx, data); err != nil {
			return err
		}
		if err := tx.exec(ctx, `DELETE FROM tablefeed_seen WHERE owner_hash = ?`, s.owner); err != nil {
			return err
		}
		return tx.insert(ctx, `tablefeed_seen (owner_hash, revision, sum_high, sum_low)`, [][]any{{s.owner, next.revision, int64(next.Sum[0]), int64(next.Sum[1])}})
	})
	if err != nil {
		return fmt.Errorf("save the keys that were sent: %w", err)
	}
	*s = next
	return nil
}

// takeOut deletes the pages that hold these places, and returns their other keys.
func (s *Seen) takeOut(ctx context.Context, tx session, places []uint64) (kept []byte, err error) {
	if len(places) == 0 {
		return nil, nil
	}
	numbers := make([]int64, len(places))
	for i, place := range places {
		numbers[i] = int64(place / pageKeys)
	}
	which := `AND number IN ` + idList(slices.Compact(numbers))
	pages, err := s.pages(ctx, tx, which)
	if err != nil {
		return nil, err
	}
	for _, page := range pages {
		for key := range page.keys {
			if _, goes := slices.BinarySearch(places, key.Place); goes {
				s.Sum.subtract(key.Key)
			} else {
				kept = key.Key.Append(kept)
			}
		}
	}
	return kept, tx.exec(ctx, `DELETE FROM tablefeed_seen_pages WHERE owner_hash = ? `+which, s.owner)
}

// appendPages fills up the last page, and adds more.
func (s *Seen) appendPages(ctx context.Context, tx session, data []byte) error {
	last, err := s.pages(ctx, tx, `ORDER BY number DESC LIMIT 1`)
	if err != nil {
		return err
	}
	number := int64(1)
	if len(last) > 0 {
		number, data = last[0].number, append(last[0].data, data...)
		if err := tx.exec(ctx, `DELETE FROM tablefeed_seen_pages WHERE owner_hash = ? AND number = ?`, s.owner, number); err != nil {
			return err
		}
	}
	var rows [][]any
	for page := range slices.Chunk(data, pageKeys*KeySize) {
		rows = append(rows, []any{s.owner, number + int64(len(rows)), page})
	}
	return tx.insert(ctx, `tablefeed_seen_pages (owner_hash, number, data)`, rows)
}

type seenPage struct {
	number int64
	data   []byte
}

func (p seenPage) keys(yield func(SeenKey) bool) {
	for i := range len(p.data) / KeySize {
		if !yield(SeenKey{KeyAt(p.data[i*KeySize:]), uint64(p.number)*pageKeys + uint64(i)}) {
			return
		}
	}
}

func (s *Seen) pages(ctx context.Context, in session, which string) (pages []seenPage, err error) {
	err = in.each(ctx, `SELECT number, data FROM tablefeed_seen_pages WHERE owner_hash = ? `+which, []any{s.owner}, func(rows *sql.Rows) error {
		var page seenPage
		err := rows.Scan(&page.number, &page.data)
		pages = append(pages, page)
		return err
	})
	return pages, err
}
