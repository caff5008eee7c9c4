package connector

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tablefeed/tablefeed/internal/state"
)

const (
	// orderPoll is how often a command, and a writer in its process, look at the orders.
	orderPoll = 20 * time.Millisecond
	// explainWait is when a command says why nothing is happening.
	explainWait = 10 * time.Second
)

// An attendance is a command's side of its orders. It runs a writer of its own,
// which stands by if another process has the group.
type attendance struct {
	store        *state.Store
	writer       *writer
	trouble      atomic.Pointer[error] // the own writer's, at its latest step
	start, leave func()
}

// attend readies the writer, which starts once there is an order to wait for. With
// live it also runs the group's tasks, which no other process can while it leads.
func (c *Connector) attend(ctx context.Context, t *task, live bool) (*attendance, error) {
	store, err := c.makeState(ctx)
	if err != nil {
		return nil, err
	}
	g := c.groupOf(t)
	w := newWriter(c, g, g.tasks, RunOptions{})
	if w.quiet = true; !live {
		w.feeds = nil
	}
	a := &attendance{store: store, writer: w}
	orders := w.newOrderJob(orderPoll)
	advance := orders.step
	orders.background, orders.step = false, func(ctx context.Context) (bool, error) {
		done, err := advance(ctx)
		a.trouble.Store(&err)
		return done, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	a.start = sync.OnceFunc(func() { running.Go(func() { w.follow(ctx, append(w.feedJobs(), orders)) }) })
	a.leave = func() { cancel(); running.Wait() }
	return a, nil
}

// await watches an order until it has left a phase. It gives up on a writer that
// keeps failing, and the order then stays for the next.
func (a *attendance) await(ctx context.Context, task, kind, phase string, watch func(order)) (order, error) {
	a.start()
	var before order
	moved, explain := time.Now(), sync.OnceFunc(func() {
		a.writer.log.Info("waiting for the tablefeed process that is this group's writer, which must use the same state")
	})
	for ; ctx.Err() == nil; sleep(ctx, orderPoll) {
		o, trouble := a.store.Job(ctx, task, kind)
		switch {
		case trouble != nil:
		case o.Revision == 0:
			return o, fmt.Errorf("[%s] another command has ended this %s", task, kind)
		case o.Phase == phaseFailed:
			return o, usagef("[%s] %s", task, o.Error)
		case o.Phase != phase:
			return o, nil
		case o.Error != "":
			trouble = errors.New(o.Error)
		}
		if own := a.trouble.Load(); own != nil && *own != nil && trouble == nil {
			trouble = *own
		}
		if o.Done != before.Done && o.Revision != 0 || trouble == nil {
			moved, before = time.Now(), o
		}
		switch {
		case errors.Is(trouble, errStandby) && time.Since(moved) > explainWait:
			explain()
		case errors.Is(trouble, errStandby):
		case IsUsage(trouble):
			return o, trouble
		case time.Since(moved) > giveUpAfter:
			return o, fmt.Errorf("[%s] %s", task, strings.TrimSpace(trouble.Error()))
		}
		if watch != nil && o.Revision != 0 {
			watch(o)
		}
	}
	return before, errors.New("interrupted")
}
