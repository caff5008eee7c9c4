package reconcile

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/tablefeed/tablefeed/internal/spill"
)

const progressStep = 1000

// A side is the outcome of one scan.
type side struct {
	sightings *spill.Sorter
	seen      *list         // the references and keys, which hashes cannot give back
	marks     *spill.Sorter // the suspects among them, with their sizes
}

func newSide(dir string) side { return side{spill.NewSorter(dir), newList(dir), spill.NewSorter(dir)} }

func (s side) close() {
	s.sightings.Close()
	s.seen.close()
	s.marks.Close()
}

// survey scans both sides, and lists the references on which they disagree. They
// stay in the order of the scans, so that reading them again follows an index.
func (v *verifier) survey(ctx context.Context, suspects *list) error {
	database, index := newSide(v.SpoolDir), newSide(v.SpoolDir)
	defer database.close()
	defer index.close()

	scans, scanning := errgroup.WithContext(ctx)
	scans.Go(func() error { return v.scanDatabase(scanning, database, suspects) })
	scans.Go(func() error { return v.scanIndex(scanning, index) })
	if err := scans.Wait(); err != nil {
		return err
	}

	err := join(ctx, database.sightings, index.sightings, func(p pair) error {
		owned := p.right.content != absent && p.right.position != unlisted
		if owned {
			v.summary.Indexed++
		}
		if p.left.content == absent {
			if !owned {
				return nil
			}
			return index.marks.Add(spill.Record{p.right.position, p.right.size})
		}
		v.summary.Documents++
		// Where several rows have one reference, the index can hold only one of them.
		if p.shared && !p.rightOnly && p.left.content != faulty {
			return nil
		}
		return database.marks.Add(spill.Record{p.left.position, max(p.left.size, p.right.size)})
	})
	if err != nil {
		return err
	}
	if err := database.collect(ctx, suspects); err != nil {
		return err
	}
	return index.collect(ctx, suspects)
}

func (s side) collect(ctx context.Context, suspects *list) error {
	s.sightings.Close()
	return s.seen.drainMarked(ctx, s.marks, func(seen suspect, marked bool, size uint64) error {
		if !marked {
			return nil
		}
		seen.size = size
		return suspects.add(seen)
	})
}

func (v *verifier) scanDatabase(ctx context.Context, into side, suspects *list) error {
	var done int64
	like := likenessFor(v.index)
	err := v.corpus.Scan(ctx, func(d Document) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if done++; v.Progress != nil && done%progressStep == 0 {
			v.Progress(done)
		}
		if d.Reference == "" && d.Fault != "" {
			v.summary.Documents++
			return suspects.add(suspect{key: d.Key, fault: d.Fault, route: nameless, database: faulty})
		}
		if err := into.sightings.Add(sight(d.Reference, like.digestDocument(d), into.seen.length, uint64(len(d.Fields)))); err != nil {
			return err
		}
		return into.seen.add(suspect{reference: d.Reference, key: d.Key, route: byKey})
	})
	if err != nil {
		return fmt.Errorf("scan the database: %w", err)
	}
	if v.Progress != nil {
		v.Progress(done)
	}
	return nil
}

// scanIndex sights what the task does not own as well, so that a document which
// the database does have is compared whatever Owns says.
func (v *verifier) scanIndex(ctx context.Context, into side) error {
	like := likenessFor(v.index)
	err := v.index.Scan(ctx, func(reference string, fields []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		position := unlisted
		if v.owns(reference) {
			position = into.seen.length
			if err := into.seen.add(suspect{reference: reference, route: byReference}); err != nil {
				return err
			}
		}
		return into.sightings.Add(sight(reference, like.digest(fields), position, uint64(len(fields))))
	})
	if err != nil {
		return fmt.Errorf("scan the index: %w", err)
	}
	return nil
}
