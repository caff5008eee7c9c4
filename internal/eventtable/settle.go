package eventtable

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tablefeed/tablefeed/internal/database"
)

const (
	// narrowingTime is how long one batch may search for the keys that cannot be
	// deleted, before it leaves the rest to the next pass.
	narrowingTime = 2 * time.Second
	// patientKeys is the size of a delete that waits for locks. InnoDB rolls back
	// the smaller party to a deadlock, and that should be us.
	patientKeys = 50
)

// Settle implements fetchtask.Batch.
func (b *batch) Settle(ctx context.Context) error {
	p := b.pass
	defer p.batches.Put(b)
	defer p.pages.Put(b.spent)
	s := settling{Pass: p}
	if err := s.settle(ctx, b.claims); err != nil {
		return err
	}
	if p.holds.full() {
		return errPassSpent
	}
	return nil
}

// Aloof lets a server delete two batches at once, as that is often the slowest step of a drain.
func (b *batch) Aloof() bool {
	p := b.pass
	return p.db.Dialect != database.SQLite && len(p.streams) == 1 && p.streams[0].plan.orderless()
}

// A settling deletes as many of one batch's claims as it safely can. Claims are
// taken in order, so what is deleted of a document's events is always a prefix.
type settling struct {
	*Pass
	deadline time.Time // set at the first conflict
}

func (s *settling) settle(ctx context.Context, claims []claim) error {
	claims, err := s.attempt(ctx, claims, false)
	why := conflict(err)
	switch {
	case why == none:
		return err
	case why == missed || why == remains:
		// Not one key went, so the rest of the pass would fare no better.
		s.holds.holdAll(claims, why)
		return errPassSpent
	case s.deadline.IsZero():
		s.deadline = time.Now().Add(narrowingTime)
		return s.firstConflict(ctx, claims, why)
	default:
		return s.bisect(ctx, claims, why)
	}
}

// firstConflict tries what is cheaper than bisecting.
func (s *settling) firstConflict(ctx context.Context, claims []claim, why hold) error {
	switch {
	case s.db.Dialect == database.Postgres:
		if err := s.markRewritten(ctx, claims); err != nil {
			return err
		}
		return s.settle(ctx, claims)
	case why != locked:
		return s.bisect(ctx, claims, why)
	case s.db.Dialect == database.SQLite:
		// Its one lock covers every row, and we have already waited for it.
		s.holds.holdAll(claims, locked)
		return errPassSpent
	case slices.ContainsFunc(claims, func(c claim) bool { return !c.stream.plan.indexed }):
		return s.patiently(ctx, claims)
	default:
		return s.bisect(ctx, claims, why)
	}
}

func (s *settling) bisect(ctx context.Context, claims []claim, why hold) error {
	if len(claims) <= 1 {
		s.holds.holdAll(claims, why)
		return nil
	}
	for _, half := range [][]claim{claims[:len(claims)/2], claims[len(claims)/2:]} {
		if time.Now().After(s.deadline) {
			s.holds.holdAll(half, why)
		} else if err := s.settle(ctx, half); err != nil {
			return err
		}
	}
	return nil
}

// patiently is for MySQL without an index on the key, where every delete meets
// every row that the application is writing.
func (s *settling) patiently(ctx context.Context, claims []claim) error {
	for few := range slices.Chunk(claims, patientKeys) {
		few, err := s.attempt(ctx, few, true)
		switch why := conflict(err); why {
		case none:
			if err != nil {
				return err
			}
		case locked:
			s.holds.holdAll(few, why)
			return errPassSpent
		default:
			s.holds.holdAll(few, why)
		}
	}
	return nil
}

// conflict returns why an attempt was rolled back, or none for any other outcome.
func conflict(err error) hold {
	if rollback, ok := errors.AsType[rolledBack](err); ok {
		return rollback.why
	}
	if err != nil && database.Classify(err) == database.Contention {
		return locked
	}
	return none
}
