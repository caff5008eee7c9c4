package subscription

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/spill"
	"github.com/tablefeed/tablefeed/internal/state"
)

// spoolMemory is how much of a spool stays in memory.
const spoolMemory = 2 << 20

// sums are those of a result's keys: one for each row, and each key once. They
// differ where a join repeats keys.
type sums struct{ rows, keys state.Sum }

// A difference is how a result differs from the keys that were sent.
type difference struct {
	seen    *state.Seen
	sums    sums
	entered *spill.Sorter // of {key, key}
	left    *spill.Sorter // of {place}
	rows    int64         // that have an entered key
	sieve   sieve         // of the entered keys
}

func (d *difference) close() {
	d.entered.Close()
	d.left.Close()
}

func keyOf(r spill.Record) state.Key { return state.Key{r[0], r[1]} }

// compare reads the result's keys, and the remembered ones unless the sums show
// that they are the same.
func (w *Watch) compare(ctx context.Context, store *state.Store, dir string) (_ *difference, err error) {
	d := &difference{entered: spill.NewSorter(dir), left: spill.NewSorter(dir)}
	defer func() {
		if err != nil {
			d.close()
		}
	}()
	// The store is read first: had another process sent a newer result in between,
	// its keys would seem to have left. Now the write fails instead.
	if d.seen, err = store.Seen(ctx, w.settings.Name); err != nil {
		return nil, err
	}
	spool := spill.NewQueue(dir, spoolMemory)
	defer spool.Close()
	var record []byte
	err = w.scan(ctx, true, func(_ *database.Chunk, keys []state.Key) error {
		record = record[:0]
		for _, key := range keys {
			d.sums.rows.Add(key)
			record = key.Append(record)
		}
		return spool.Put(record)
	})
	if err != nil {
		return nil, err
	}
	spool.End(nil)
	if last := w.last.Load(); d.sums.rows == d.seen.Sum || last != nil && *last == (sums{d.sums.rows, d.seen.Sum}) {
		return d, nil
	}
	all := spill.NewSorter(dir)
	defer all.Close()
	if err := d.gather(ctx, all, spool); err != nil {
		return nil, err
	}
	if err := d.sift(ctx, all); err != nil {
		return nil, err
	}
	w.last.Store(&sums{d.sums.rows, d.sums.keys})
	return d, nil
}

// The third word of a record in gather's sorter. The fourth of a remembered one is its place.
const (
	present = iota
	remembered
)

func (d *difference) gather(ctx context.Context, all *spill.Sorter, spool *spill.Queue) (err error) {
	var record []byte
	for {
		if record, err = spool.Get(ctx, record); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		for data := range slices.Chunk(record, state.KeySize) {
			key := state.KeyAt(data)
			if err := all.Add(spill.Record{key[0], key[1], present}); err != nil {
				return err
			}
		}
	}
	for seen, err := range d.seen.Keys(ctx) {
		if err == nil {
			err = all.Add(spill.Record{seen.Key[0], seen.Key[1], remembered, seen.Place})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sift finds the keys that are only present, and those that are only remembered.
func (d *difference) sift(ctx context.Context, all *spill.Sorter) error {
	var key state.Key
	var unsent int64 // rows of key
	enter := func() error {
		if unsent == 0 {
			return nil
		}
		d.rows, unsent = d.rows+unsent, 0
		d.sieve.add(key)
		return d.entered.Add(spill.Record{key[0], key[1]})
	}
	for r, err := range all.Sorted() {
		if err == nil && keyOf(r) != key {
			err = enter()
			key = keyOf(r)
		}
		switch {
		case err != nil:
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case r[2] == present:
			if unsent++; unsent == 1 {
				d.sums.keys.Add(key)
			}
		case unsent > 0:
			unsent = 0
		default:
			if err := d.left.Add(spill.Record{r[3]}); err != nil {
				return err
			}
		}
	}
	return enter()
}

// forget removes the keys that have left from the store.
func (d *difference) forget(ctx context.Context) error {
	return d.seen.Remove(ctx, func(yield func(uint64, error) bool) {
		for r, err := range d.left.Sorted() {
			if !yield(r[0], err) {
				return
			}
		}
	})
}

// A sieve holds keys in a fixed size, and mistakes some others for them. It keeps
// most rows that were sent long ago out of the spool.
type sieve []byte

const sieveBytes = 256 << 10

func (s *sieve) add(k state.Key) {
	if *s == nil {
		*s = make(sieve, sieveBytes)
	}
	(*s)[k[0]%sieveBytes] |= 1 << (k[1] % 8)
}

func (s sieve) mayHave(k state.Key) bool { return s[k[0]%sieveBytes]&(1<<(k[1]%8)) != 0 }
