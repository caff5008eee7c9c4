package fetchtask

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// aloofSettles is how many aloof batches are settled side by side: one works
// while the other waits for its commit.
const aloofSettles = 2

// A settler settles the batches of flights that are done, and frees the flights.
type settler struct {
	group   *errgroup.Group
	idle    chan<- *flight
	ids     IDs
	tickets []int64    // of the events that are done but still in the source
	turns   chan error // how the latest aloof batches fared; taking one allows the next
}

func newSettler(group *errgroup.Group, idle chan<- *flight, ids IDs) *settler {
	s := &settler{group: group, idle: idle, ids: ids, turns: make(chan error, aloofSettles)}
	for range aloofSettles {
		s.turns <- nil
	}
	return s
}

// settle returns before an aloof batch is settled. Its error goes to the group.
func (s *settler) settle(ctx context.Context, f *flight) error {
	if s.ids != nil || !IsAloof(f.completes) {
		return s.inTurn(ctx, f)
	}
	if err := <-s.turns; err != nil {
		return err
	}
	s.group.Go(func() error {
		err := f.completes.Settle(ctx)
		s.turns <- err
		s.idle <- f
		return err
	})
	return nil
}

func (s *settler) inTurn(ctx context.Context, f *flight) error {
	forgets := f.completes != nil && !IsPartial(f.completes)
	if f.completes != nil {
		if err := f.completes.Settle(ctx); err != nil {
			return err
		}
	}
	if s.ids != nil {
		if s.tickets = append(s.tickets, f.ticket); forgets {
			if err := s.ids.Redeem(ctx, s.tickets); err != nil {
				return err
			}
			s.tickets = s.tickets[:0]
		}
	}
	s.idle <- f
	return nil
}
