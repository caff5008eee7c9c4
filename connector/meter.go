package connector

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// meterDelay keeps short runs quiet, and saves counting their backlog.
	meterDelay    = time.Second
	meterInterval = 100 * time.Millisecond
)

// A Meter shows how long runs are getting on. Groups call it at the same time.
type Meter interface {
	// Show gives a task's progress in events. Done may pass total, which is an estimate.
	Show(task string, done, total int64)
	// Hide takes the task off the display.
	Hide(task string)
}

// A gauge feeds a Meter during one pass.
type gauge struct {
	done atomic.Int64
	stop func()
}

func startGauge(ctx context.Context, meter Meter, name string, tasks []*task, earlier Totals) *gauge {
	g := &gauge{stop: func() {}}
	if meter == nil {
		return g
	}
	g.add(earlier)
	ctx, cancel := context.WithCancel(ctx)
	var showing sync.WaitGroup
	g.stop = func() { cancel(); showing.Wait() }
	showing.Go(func() {
		if earlier == (Totals{}) {
			sleep(ctx, meterDelay)
		}
		total := g.done.Load()
		for _, t := range tasks {
			backlog, err := t.table.Backlog(ctx)
			if err != nil {
				return // the pass will meet it too
			}
			total += backlog
		}
		defer meter.Hide(name)
		for ctx.Err() == nil {
			meter.Show(name, g.done.Load(), total)
			sleep(ctx, meterInterval)
		}
	})
	return g
}

func (g *gauge) add(count Totals) { g.done.Add(count.events()) }
