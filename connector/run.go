package connector

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// giveUpAfter is how long a command that is meant to end bears with an outage.
	giveUpAfter = 30 * time.Second
	// stopGrace is how long deliveries under way may take to finish at a stop.
	stopGrace = 5 * time.Second
)

// RunOptions choose what Run does.
type RunOptions struct {
	// Once drains what is there now, whatever the schedules, and returns.
	Once bool
	// Task limits the run to one task, and to the events that must go before its own.
	Task string
	// Meter, if set, is told how long runs are getting on.
	Meter Meter
}

// Totals count events.
type Totals struct{ Delivered, SetAside int64 }

func (t *Totals) add(other Totals) {
	t.Delivered += other.Delivered
	t.SetAside += other.SetAside
}

// Run follows the schedules until ctx is done, which is no error. Before it
// deletes anything it checks every task against its database.
func (c *Connector) Run(ctx context.Context, options RunOptions) (Totals, error) {
	selected, err := c.selectTasks(options.Task)
	if err != nil {
		return Totals{}, err
	}
	for _, note := range c.config.Notes {
		c.log.Info(note)
	}
	if !options.Once {
		if selected = scheduled(selected); len(selected) == 0 {
			return Totals{}, usagef("EnableScheduledTasks is off for every task that would run; turn it on, or use run --once")
		}
	}
	found := inspect(ctx, c.tasks)
	if len(found.problems) > 0 {
		return Totals{}, &UsageError{errors.Join(found.problems...)}
	}
	if err := c.prepare(ctx, selected); err != nil {
		return Totals{}, err
	}
	byDatabase := make(map[string][]*writer)
	var writers []*writer
	for _, g := range c.groups {
		if w := newWriter(c, g, selected, options); w != nil {
			identity := g.tasks[0].db.Target.Identity()
			writers, byDatabase[identity] = append(writers, w), append(byDatabase[identity], w)
		}
	}
	for _, warning := range c.referenceWarnings() {
		c.log.Warn(warning.Error())
	}

	if !options.Once {
		for _, t := range selected {
			c.log.Info("scheduled", "task", t.Name, "schedule", t.Schedule.String(), "first", t.Schedule.First(time.Now()).Format(time.RFC3339), "sink", t.where())
		}
		defer c.log.Info("stopped")
	}

	ctx, abort := context.WithCancel(ctx)
	defer abort()
	var running sync.WaitGroup
	for identity, writers := range byDatabase {
		running.Go(func() {
			if err := c.awaitDatabase(ctx, identity, len(found.outages) == 0, options.Once); err != nil {
				if writers[0].err = err; !options.Once {
					abort()
				}
				return
			}
			for _, w := range writers {
				running.Go(func() { w.run(ctx) })
			}
		})
	}
	running.Wait()

	var totals Totals
	for _, w := range writers {
		totals.add(w.totals)
		err = errors.Join(err, w.err)
	}
	return totals, err
}

func scheduled(tasks []*task) []*task {
	return slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return t.Unscheduled })
}

// prepare takes hold of what is local, so that a second instance ends here.
func (c *Connector) prepare(ctx context.Context, tasks []*task) error {
	if err := c.makeStateDirectory(); err != nil {
		return err
	}
	for _, sink := range destinations(tasks) {
		if _, err := sink.open(); err != nil {
			return err
		}
	}
	if _, err := c.state(ctx); IsUsage(err) {
		return err
	}
	return nil // the writers bear with an outage of the state
}

// awaitDatabase returns once the tasks of one database have passed inspection.
func (c *Connector) awaitDatabase(ctx context.Context, identity string, inspected, once bool) error {
	tasks := slices.DeleteFunc(slices.Clone(c.tasks), func(t *task) bool { return t.db.Target.Identity() != identity })
	for outage := newOutage(); !inspected; {
		found := inspect(ctx, tasks)
		err := errors.Join(found.outages...)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // a stop is no failure
		case len(found.problems) > 0:
			return &UsageError{errors.Join(found.problems...)}
		case err == nil:
			inspected = true
			continue
		}
		pause := outage.fail(time.Now())
		if once && outage.lasted(giveUpAfter) {
			// A server that never answered is most likely a wrong address.
			return &UsageError{err}
		}
		outage.report(c.log, "waiting for the database", err)
		sleep(ctx, pause)
	}
	for _, t := range tasks {
		for _, warning := range t.facts.Warnings {
			c.log.Warn(warning.Error())
		}
	}
	return nil
}

func sleep(ctx context.Context, pause time.Duration) {
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}

// withGrace returns a context that ends stopGrace after its parent.
func withGrace(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	go func() {
		select {
		case <-parent.Done():
			sleep(ctx, stopGrace)
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
