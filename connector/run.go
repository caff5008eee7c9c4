package connector

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// RunOptions choose what Run does.
type RunOptions struct {
	// Once drains what is there now, whatever the schedules, and returns.
	Once bool
	// Task limits the run to one task, and to the events that must go before its own.
	Task string
	// Meter, if set, is told how long runs are getting on.
	Meter Meter
	// Serve, if set, is given the service before any task starts, unless Once is set.
	// The function that it returns is called after the last has stopped.
	Serve func(*Service) (stop func(), err error)
}

// Totals count events.
type Totals struct{ Delivered, SetAside int64 }

func (t Totals) events() int64 { return t.Delivered + t.SetAside }

func (t *Totals) add(other Totals) {
	t.Delivered += other.Delivered
	t.SetAside += other.SetAside
}

// Run follows the schedules until ctx is done, which is no error. Before it
// deletes anything it checks every task against its database.
func (c *Connector) Run(ctx context.Context, options RunOptions) (Totals, error) {
	groups, broken, err := c.roster(ctx)
	if IsUsage(err) || err != nil && options.Once {
		return Totals{}, err
	}
	selected, err := selectTasks(allTasks(groups), options.Task)
	if err != nil {
		return Totals{}, cmp.Or(lookUp(broken, options.Task), err)
	}
	for _, note := range c.config.Notes {
		c.log.Info(note)
	}
	if !options.Once {
		if selected = scheduled(selected); len(selected) == 0 && len(c.config.Brokers) == 0 {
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
	for _, warning := range c.referenceWarnings() {
		c.log.Warn(warning.Error())
	}

	s := newService(ctx, c, options)
	defer s.abort()
	if options.Once {
		if options.Task != "" {
			clear(broken)
		}
		s.drainOnce(groups, selected, len(found.outages) == 0)
		return s.totals, errors.Join(errors.Join(slices.Collect(maps.Values(broken))...), s.failure())
	}
	if options.Serve != nil {
		stopServing, err := options.Serve(s)
		if err != nil {
			return Totals{}, err
		}
		defer stopServing()
	}
	c.announce(selected)
	defer c.log.Info("stopped")
	s.followPauses(s.life)
	s.startGroups(s.life, c, c.configured(), selected, len(found.outages) == 0)
	s.follow(s.life)
	s.running.Wait()
	return s.totals, s.failure()
}

// drainOnce reads the queues last, so that they have what the tables put in them.
func (s *Service) drainOnce(groups []*group, selected []*task, inspected bool) {
	for _, reads := range []bool{false, true} {
		some := slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return (g.inbox != nil) != reads || reads && g.inbox.fleeting() })
		s.startGroups(s.life, s.current.Load(), some, selected, inspected)
		s.running.Wait()
	}
}

func (c *Connector) announce(selected []*task) {
	for _, t := range c.tasks {
		if slices.Contains(selected, t) {
			c.log.Info("scheduled", "task", t.Name, "schedule", t.Schedule.String(), "first", t.Schedule.First(time.Now()).Format(time.RFC3339), "sink", t.where())
		}
	}
	for _, g := range c.inboxes {
		if g.isHub() {
			c.log.Info("reading", "task", g.name(), "types", g.inbox.hub.Types())
		} else {
			c.log.Info("reading", "task", g.name(), "queues", g.inbox.options.Queues)
		}
	}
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
	store, err := c.state(ctx)
	if IsUsage(err) {
		return err
	}
	if hub, _ := c.hub(); hub != nil && store != nil {
		_ = hub.inbox.rebind(ctx, store) // before a task can publish; its writer will try again
	}
	return nil // the writers bear with an outage
}
