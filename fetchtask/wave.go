package fetchtask

import "context"

// A wave is flights that are delivered together. It is one flight, unless that had
// to wait for an earlier change to one of its documents. The changes of several
// are folded, and go out in as many calls side by side.
type wave struct {
	flights []*flight
	legs    []leg // one for each route
	landing *landing
}

// A landing is the outcome of a wave.
type landing struct {
	done chan struct{}
	err  error // may be read once done is closed
}

func newWave(routes []Route) *wave {
	w := &wave{legs: make([]leg, len(routes))}
	for i, route := range routes {
		w.legs[i].Route = route
	}
	w.reset()
	return w
}

func (w *wave) reset() {
	w.flights, w.landing = w.flights[:0], &landing{done: make(chan struct{})}
	for i := range w.legs {
		w.legs[i].reset()
	}
}

func (w *wave) add(f *flight) {
	w.flights = append(w.flights, f)
	for i := range w.legs {
		w.legs[i].pack(f)
	}
}

func (w *wave) overlaps(other *wave) bool {
	for i := range w.legs {
		if w.legs[i].overlaps(&other.legs[i]) {
			return true
		}
	}
	return false
}

// delivered reports, without waiting, whether the wave has ended well.
func (w *wave) delivered() bool {
	select {
	case <-w.landing.done:
		return w.landing.err == nil
	default:
		return false
	}
}

// deliver takes the routes in turn, so that while one sink is away, those after it
// are not sent the same changes again and again.
func (w *wave) deliver(ctx context.Context, loop *Loop) error {
	for i := range w.legs {
		if err := w.legs[i].deliver(ctx, loop); err != nil {
			return err
		}
	}
	for i := range w.legs {
		for _, m := range w.legs[i].members {
			if m.event.Fault != "" && !w.legs[i].refused[m.event] {
				m.event.Reached = true
			}
		}
	}
	return nil
}
