package state

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"
)

// partSize is the most of a body that one row of tablefeed_letter_parts holds. A
// body of any size can thus be stored, whatever the server's limit on a packet.
const partSize = 128 << 10

// Record notes what became of a batch, in one transaction. It marks the
// destination's letters for the delivered references as Superseded, and then
// stores the new letters in order.
//
// A letter with the Task and Row of a stored one replaces it, keeps its ID and
// Created, and becomes the newest. Where they are not set, Destination is the
// given one, Status is Unresolved and Created is now.
func (s *Store) Record(ctx context.Context, destination string, delivered []string, letters []Letter) error {
	references, err := s.withLetters(ctx, destination, delivered)
	if err == nil && len(references)+len(letters) > 0 {
		err = s.write(ctx, len(letters), func(tx session, number int64) error {
			for hashes := range slices.Chunk(references, maxList) {
				if err := tx.exec(ctx, `UPDATE tablefeed_letters SET status = 'superseded' WHERE `+liveReferences(hashes), hashes...); err != nil {
					return err
				}
			}
			return tx.add(ctx, destination, letters, number)
		})
	}
	if err != nil {
		return fmt.Errorf("record dead letters: %w", err)
	}
	return nil
}

// liveReferences is the condition for the letters, not yet superseded, of some
// reference hashes.
func liveReferences(hashes []any) string {
	return "reference_hash IN " + placeholders(len(hashes)) + " AND status <> 'superseded'"
}

// withLetters returns the hashes of those references that have a letter to
// supersede, so that a batch with none, as most are, costs no commit. It needs no
// lock: only the caller, as their one writer, adds letters for these references.
func (s *Store) withLetters(ctx context.Context, destination string, references []string) ([]any, error) {
	if len(references) == 0 {
		return nil, nil
	}
	found, err := s.reader().exists(ctx, `SELECT 1 FROM tablefeed_letters WHERE destination_hash = ? AND status IN ('open', 'requested')`, hash(destination))
	if err != nil || !found {
		return nil, err
	}
	// With DISTINCT in place of this set, MySQL reads the whole index.
	seen := map[string]bool{}
	var live []any
	for chunk := range slices.Chunk(references, maxList) {
		hashes := make([]any, len(chunk))
		for i, reference := range chunk {
			hashes[i] = referenceHash(destination, reference)
		}
		err := s.reader().each(ctx, `SELECT reference_hash FROM tablefeed_letters WHERE `+liveReferences(hashes), hashes, func(rows *sql.Rows) error {
			var h []byte
			err := rows.Scan(&h)
			if !seen[string(h)] {
				seen[string(h)], live = true, append(live, h)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return live, nil
}

// add stores letters under the numbers from the given one on.
func (s session) add(ctx context.Context, destination string, letters []Letter, number int64) error {
	now := time.Now()
	for len(letters) > 0 {
		var page []encoded
		for size := 0; len(letters) > 0 && len(page) < maxList && size < maxPageBytes; letters = letters[1:] {
			l := letters[0]
			l.ID, l.Ordinal = number, number
			l.Destination, l.Status = cmp.Or(l.Destination, destination), cmp.Or(l.Status, Unresolved)
			if l.Created.IsZero() {
				l.Created = now
			}
			e, err := encode(l)
			if err != nil {
				return err
			}
			page = append(page, e)
			size += len(e.body)
			number++
		}
		if err := s.replace(ctx, page); err != nil {
			return err
		}
	}
	return nil
}

// replace stores a page of letters in place of earlier ones for the same events.
func (s session) replace(ctx context.Context, page []encoded) error {
	type origin struct {
		id      int64
		created time.Time
	}
	origins := map[string]origin{}
	newest := map[string]int64{}
	events := make([]any, len(page))
	for i, e := range page {
		events[i] = e.event
		if _, ok := origins[string(e.event)]; !ok {
			origins[string(e.event)] = origin{e.ID, e.Created}
		}
		newest[string(e.event)] = e.Ordinal
	}
	var replaced []int64
	err := s.each(ctx, `SELECT event_hash, id, created FROM tablefeed_letters WHERE event_hash IN `+placeholders(len(events)), events, func(rows *sql.Rows) error {
		var event string
		var id, created int64
		err := rows.Scan(&event, &id, &created)
		origins[event] = origin{id, fromNanos(created)}
		replaced = append(replaced, id)
		return err
	})
	if err != nil {
		return err
	}
	if err := s.remove(ctx, replaced); err != nil {
		return err
	}
	page = slices.DeleteFunc(page, func(e encoded) bool { return e.Ordinal != newest[string(e.event)] })
	for i, e := range page {
		first := origins[string(e.event)]
		page[i].ID, page[i].Created = first.id, first.created
	}
	return s.put(ctx, page)
}

type encoded struct {
	Letter
	body  []byte
	event []byte // the hash of the task and the row
}

func encode(l Letter) (encoded, error) {
	body, row, err := encodeBody(l)
	if err != nil {
		return encoded{}, err
	}
	first := l.Row.Row(0).Value(0) // which is usually the key
	return encoded{l, body, beside(string(first.Data), hash(l.Task, string(row)))}, nil
}

// put inserts letters whose IDs are free.
func (s session) put(ctx context.Context, letters []encoded) error {
	var rows, parts [][]any
	for _, e := range letters {
		rows = append(rows, []any{
			e.ID, e.Ordinal, string(e.Status), e.Attempts, toNanos(e.Created),
			[]byte(e.Task), hash(e.Task), foldedHash(e.Task),
			hash(e.Destination), referenceHash(e.Destination, e.Reference), e.event, len(e.body),
		})
		for offset := 0; offset < len(e.body); offset += partSize {
			parts = append(parts, []any{e.ID, offset, e.body[offset:min(offset+partSize, len(e.body))]})
		}
	}
	err := s.insert(ctx, `tablefeed_letters (id, ordinal, status, attempts, created, task, task_hash, folded_task_hash,
		destination_hash, reference_hash, event_hash, body_size)`, rows)
	if err != nil {
		return err
	}
	return s.insert(ctx, `tablefeed_letter_parts (letter_id, body_offset, data)`, parts)
}

func (s session) remove(ctx context.Context, ids []int64) error {
	for chunk := range slices.Chunk(ids, maxList) {
		err := s.execAll(ctx, []string{
			`DELETE FROM tablefeed_letters WHERE id IN ` + idList(chunk),
			`DELETE FROM tablefeed_letter_parts WHERE letter_id IN ` + idList(chunk),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s session) setStatus(ctx context.Context, ids []int64, status Status) error {
	for chunk := range slices.Chunk(ids, maxList) {
		if err := s.exec(ctx, `UPDATE tablefeed_letters SET status = ? WHERE id IN `+idList(chunk), string(status)); err != nil {
			return err
		}
	}
	return nil
}
