package subscription

import (
	"context"
	"iter"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/spill"
	"github.com/tablefeed/tablefeed/internal/state"
)

// A spool holds the rows of the keys that have entered, in the query's order,
// among others that the sieve let through. Positions count all of them, from 1.
type spool struct {
	pages *spill.Queue
	marks *spill.Sorter // of {position, last, key, key}

	nextMark func() (spill.Record, error, bool)
	endMarks func()

	page    document.Rows
	buf     []byte
	skipped uint64 // rows before page
}

// A mark is a row to send.
type mark struct {
	position uint64
	last     uint64 // the position of its key's last row
	key      state.Key
}

// spoolRows reads the result again, now with all columns. It may have changed since
// d was made: a key that has left has no rows, and one that has entered waits for
// the next pass.
func (w *Watch) spoolRows(ctx context.Context, d *difference, dir string) (*spool, error) {
	s := &spool{pages: spill.NewQueue(dir, spoolMemory), marks: spill.NewSorter(dir)}
	s.nextMark, s.endMarks = iter.Pull2(s.marks.Sorted())
	var position uint64
	err := w.scan(ctx, false, func(chunk *database.Chunk, keys []state.Key) error {
		s.page.Columns = chunk.Rows.Columns
		defer s.page.Reset()
		for i, key := range keys {
			if !d.sieve.mayHave(key) {
				continue
			}
			position++
			s.page.AppendRow(chunk.Rows.Row(i))
			// A key's rows sort after the key itself, and the last of them first.
			if err := d.entered.Add(spill.Record{key[0], key[1], ^position}); err != nil {
				return err
			}
		}
		if s.page.Len() == 0 {
			return nil
		}
		s.buf = s.page.Encode(s.buf[:0])
		return s.pages.Put(s.buf)
	})
	if s.pages.End(nil); err == nil {
		err = s.mark(ctx, d.entered)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *spool) mark(ctx context.Context, keysAndRows *spill.Sorter) error {
	var entered state.Key
	var last uint64
	for r, err := range keysAndRows.Sorted() {
		switch {
		case err != nil:
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case r[2] == 0:
			entered, last = keyOf(r), 0
		case keyOf(r) == entered:
			last = max(last, ^r[2])
			if err := s.marks.Add(spill.Record{^r[2], last, r[0], r[1]}); err != nil {
				return err
			}
		}
	}
	return nil
}

// next returns the next mark, or the zero one after the last.
func (s *spool) next() (mark, error) {
	r, err, _ := s.nextMark()
	return mark{r[0], r[1], state.Key{r[2], r[3]}}, err
}

// row returns a row that is valid until the next call, which must be for a later one.
func (s *spool) row(ctx context.Context, position uint64) (_ document.Row, err error) {
	for position > s.skipped+uint64(s.page.Len()) {
		s.skipped += uint64(s.page.Len())
		s.page.Reset()
		if s.buf, err = s.pages.Get(ctx, s.buf); err != nil {
			return document.Row{}, err
		}
		s.page.Decode(s.buf)
	}
	return s.page.Row(int(position - s.skipped - 1)), nil
}

func (s *spool) close() {
	s.endMarks()
	s.marks.Close()
	s.pages.Close()
}
