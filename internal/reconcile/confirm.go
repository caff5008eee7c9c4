package reconcile

import (
	"context"
	"fmt"

	"github.com/tablefeed/tablefeed/internal/spill"
)

// A step takes suspects out of a list, or updates them.
type step func(ctx context.Context, suspects *list) error

// confirm leaves in the list only the suspects that are differences.
//
// A check reads the database, the waiting events, the index and the database
// again. An event is committed with its change and deleted only once the index has
// it. So if a document stayed the same and had no event, the index should match.
// The one exception is a change that was delivered and undone between the two
// reads, and against that a suspect must fail two checks in just the same way.
//
// Each step covers all suspects before the next begins, so the event table is read
// three times at most, however many there are.
func (v *verifier) confirm(ctx context.Context, suspects *list) error {
	check := func(again bool) step {
		return func(ctx context.Context, suspects *list) error { return v.check(ctx, suspects, again) }
	}
	pause := func(ctx context.Context, _ *list) error {
		v.pause(ctx)
		return ctx.Err()
	}
	for _, next := range []step{
		v.locate, v.dropPending, check(false),
		pause, v.dropScanned,
		v.dropPending, check(true),
		v.dropPending, // the event that undid a change may still be waiting
	} {
		if suspects.length == 0 {
			break
		}
		if err := next(ctx, suspects); err != nil {
			return err
		}
	}
	return nil
}

// check reads the index and then the database. It keeps the suspects that differ
// and have not changed since they were last read.
func (v *verifier) check(ctx context.Context, suspects *list, again bool) error {
	return suspects.drainChunks(ctx, func(chunk []suspect) error {
		indexed, err := v.readIndex(ctx, chunk)
		if err != nil {
			return err
		}
		documents, err := v.readDatabase(ctx, chunk)
		if err != nil {
			return err
		}
		for i, was := range chunk {
			s := was.with(documents[i])
			if s.index = absent; indexed[i] != nil {
				s.index = digestOf(indexed[i])
			}
			steady := s.database == was.database && (!again || s.index == was.index)
			switch {
			// What is steady in the second check was parsed in the first, and differed.
			case (!again || !steady) && v.matches(s, documents[i], indexed[i]):
			case !steady:
				v.summary.InFlight++
			default:
				if err := suspects.add(s); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (v *verifier) matches(s suspect, d *Document, indexed []byte) bool {
	if s.database == absent || s.database == faulty || s.index == absent {
		return s.database == s.index
	}
	return likenessFor(v.index).same(d.Fields, indexed)
}

// dropPending counts the suspects that have an event waiting as in flight.
func (v *verifier) dropPending(ctx context.Context, suspects *list) error {
	waiting := spill.NewSorter(v.SpoolDir)
	defer waiting.Close()
	var found bool
	var spillErr error
	err := v.corpus.Pending(ctx, func(reference string) {
		if spillErr == nil {
			found, spillErr = true, waiting.Add(sight(reference, digestOf(nil), unlisted, 0))
		}
	})
	if err != nil {
		return fmt.Errorf("read the waiting events: %w", err)
	}
	if spillErr != nil || !found {
		return spillErr
	}
	return v.drop(ctx, suspects, waiting, func(s suspect) bool { return s.route != nameless }, func(suspect, digest) {
		v.summary.InFlight++
	})
}

// dropScanned scans the database once more, for the suspects that cannot be looked
// up. One that it finds was added after the first scan had passed its place.
func (v *verifier) dropScanned(ctx context.Context, suspects *list) error {
	if !suspects.needsScan {
		return nil
	}
	existing := spill.NewSorter(v.SpoolDir)
	defer existing.Close()
	err := v.corpus.Scan(ctx, func(d Document) error { return existing.Add(sight(d.Reference, d.digest(), unlisted, 0)) })
	if err != nil {
		return fmt.Errorf("scan the database again: %w", err)
	}
	return v.drop(ctx, suspects, existing, func(s suspect) bool { return s.route == byScan }, func(s suspect, content digest) {
		if content != s.index {
			v.summary.InFlight++
		}
	})
}

// drop takes out the eligible suspects that are among the sightings, and calls
// dropped for each with the content that was sighted.
func (v *verifier) drop(ctx context.Context, suspects *list, sightings *spill.Sorter, eligible func(suspect) bool, dropped func(suspect, digest)) error {
	listed, marks := spill.NewSorter(v.SpoolDir), spill.NewSorter(v.SpoolDir)
	defer listed.Close()
	defer marks.Close()
	err := suspects.drain(ctx, func(s suspect) error {
		if eligible(s) {
			if err := listed.Add(sight(s.reference, digestOf(nil), suspects.length, 0)); err != nil {
				return err
			}
		}
		return suspects.add(s)
	})
	if err != nil {
		return err
	}
	err = join(ctx, listed, sightings, func(p pair) error {
		if p.left.content == absent || p.right.content == absent {
			return nil
		}
		return marks.Add(spill.Record{p.left.position, uint64(p.right.content)})
	})
	if err != nil {
		return err
	}
	return suspects.drainMarked(ctx, marks, func(s suspect, marked bool, content uint64) error {
		if !marked {
			return suspects.add(s)
		}
		dropped(s, digest(content))
		return nil
	})
}
