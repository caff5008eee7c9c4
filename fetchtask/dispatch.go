package fetchtask

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A dispatcher starts each flight's delivery as soon as order allows.
type dispatcher struct {
	loop  *Loop
	group *errgroup.Group
	fleet *fleet
	out   chan<- *flight
	index bool          // every sink is an Index
	slots chan struct{} // one for each flight under way
	waves []*wave       // each is under way, has failed, or is spare
}

func (d *dispatcher) run(ctx context.Context, ready <-chan *flight) error {
	for f := range ready {
		w := d.newWave()
		w.add(f)
		for earlier := d.obstacle(w); earlier != nil; earlier = d.obstacle(w) {
			if <-earlier.landing.done; earlier.landing.err != nil {
				return earlier.landing.err
			}
			// Those that have come up behind would each wait as long again.
			for d.index && len(ready) > 0 && len(w.flights) < d.fleet.widest {
				d.fleet.crowded.Store(true)
				w.add(<-ready)
			}
		}
		if err := d.send(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

func (d *dispatcher) newWave() *wave {
	at := slices.IndexFunc(d.waves, (*wave).delivered)
	if at < 0 {
		return newWave(d.loop.Routes)
	}
	w := d.waves[at]
	d.waves = slices.Delete(d.waves, at, at+1)
	w.reset()
	return w
}

// obstacle returns a wave that must land before w is sent, or nil.
func (d *dispatcher) obstacle(w *wave) *wave {
	for _, earlier := range d.waves {
		if !earlier.delivered() && (!d.index || w.overlaps(earlier)) {
			return earlier
		}
	}
	return nil
}

func (d *dispatcher) send(ctx context.Context, w *wave) error {
	width, landing := len(w.flights), w.landing
	for range width {
		select {
		case d.slots <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	d.waves = append(d.waves, w)
	for _, f := range w.flights {
		f.landing = landing
		d.out <- f
	}
	d.group.Go(func() error {
		began := time.Now()
		landing.err = w.deliver(ctx, d.loop)
		d.fleet.delivered(time.Since(began))
		close(landing.done)
		for range width {
			<-d.slots
		}
		return nil // finish reports it, once the flights ahead are settled
	})
	return nil
}
