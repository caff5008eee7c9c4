package fetchtask

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// usualFlights keep a quick sink busy: three under way, one being rendered and one settled.
	usualFlights = 5
	// A sink is slow once slowStreak deliveries in a row have each taken slowDelivery.
	slowDelivery = 15 * time.Millisecond
	slowStreak   = 8
)

// A fleet is the flights of one run. Each holds a few MiB, so it has more than
// usual only while the sink is slow.
type fleet struct {
	routes     []Route
	idle       chan *flight
	size, most int
	streak     atomic.Int32
}

func newFleet(routes []Route, concurrency int) *fleet {
	most := concurrency + 2
	return &fleet{routes: routes, idle: make(chan *flight, most), most: most}
}

// take serves one goroutine.
func (fl *fleet) take(ctx context.Context) (*flight, error) {
	for {
		slow := fl.streak.Load() >= slowStreak
		if len(fl.idle) == 0 && fl.size < fl.most && (slow || fl.size < usualFlights) {
			f := &flight{legs: make([]leg, len(fl.routes))}
			for i, route := range fl.routes {
				f.legs[i].Route = route
			}
			fl.size++
			return f, nil
		}
		select {
		case f := <-fl.idle:
			if fl.size <= usualFlights || fl.streak.Load() > 0 {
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
