package fetchtask

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// usualFlights keep a quick sink busy: three under way, one being rendered and one settled.
	usualFlights = 5
	widestWave   = 8
	// A sink is slow once slowStreak deliveries in a row have each taken slowDelivery.
	slowDelivery = 15 * time.Millisecond
	slowStreak   = 8
)

// A fleet is the flights of one run. Each holds a few MiB, so it has more than
// usual only while the sink is slow.
type fleet struct {
	idle        chan *flight
	size        int
	concurrency int
	widest      int // the most flights in a wave
	streak      atomic.Int32
	crowded     atomic.Bool // flights have had to wait for each other
}

func newFleet(concurrency int) *fleet {
	widest := min(concurrency, widestWave)
	return &fleet{idle: make(chan *flight, concurrency+2+widest), concurrency: concurrency, widest: widest}
}

// limit leaves room for the next wave to gather while one is under way.
func (fl *fleet) limit(slow bool) int {
	switch {
	case !slow:
		return min(usualFlights, cap(fl.idle))
	case fl.crowded.Load():
		return cap(fl.idle)
	default:
		return max(fl.concurrency+2, fl.limit(false))
	}
}

// take serves one goroutine.
func (fl *fleet) take(ctx context.Context) (*flight, error) {
	for {
		if len(fl.idle) == 0 && fl.size < fl.limit(fl.streak.Load() >= slowStreak) {
			fl.size++
			return new(flight), nil
		}
		select {
		case f := <-fl.idle:
			if fl.size <= fl.limit(fl.streak.Load() > 0) {
				return f, nil
			}
			fl.size--
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// delivered is told how long each delivery took.
func (fl *fleet) delivered(took time.Duration) {
	if took < slowDelivery {
		fl.streak.Store(0)
	} else if fl.streak.Load() < slowStreak {
		fl.streak.Add(1)
	}
}
