package connector

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
)

// subscriptionPoll is how often a running connector looks for changed subscriptions.
const subscriptionPoll = 250 * time.Millisecond

// A service is a Run under way: one crew for each group, and one goroutine that
// starts and stops them.
type service struct {
	connector *Connector
	options   RunOptions
	abort     context.CancelFunc

	crews   []*crew
	running sync.WaitGroup
	ended   chan struct{} // signalled when a crew has ended

	// revisions has, for each subscription by folded name, the one that was last acted on.
	revisions map[string]int64
	stateAway *outage

	mu     sync.Mutex
	totals Totals
	err    error
}

// A crew is a writer in its goroutine.
type crew struct {
	*writer
	cancel context.CancelFunc
	done   chan struct{}
}

// start runs a group's writer once ready has returned, and after a crew that it replaces has ended.
func (s *service) start(ctx context.Context, w *writer, ready func() error, replaces ...*crew) {
	ctx, cancel := context.WithCancel(ctx)
	c := &crew{w, cancel, make(chan struct{})}
	s.crews = append(s.crews, c)
	s.running.Go(func() {
		defer cancel()
		for _, old := range replaces {
			<-old.done
		}
		if w.err = ready(); w.err == nil {
			w.run(ctx)
		} else if !s.options.Once {
			s.abort()
		}
		s.account(w.totals, w.err)
		close(c.done)
		select {
		case s.ended <- struct{}{}:
		default:
		}
	})
}

func (s *service) account(totals Totals, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.totals.add(totals); !errors.Is(s.err, err) { // groups share a database's error
		s.err = errors.Join(s.err, err)
	}
}

// startGroups starts those of the groups that have a selected task. Where the
// tasks have not all been inspected, each waits for its database.
func (s *service) startGroups(ctx context.Context, groups []*group, selected []*task, inspected bool) {
	c, gates := s.connector, make(map[string]func() error)
	for _, g := range groups {
		w, ready := newWriter(c, g, selected, s.options), func() error { return nil }
		if w == nil {
			continue
		}
		if slices.Contains(c.groups, g) {
			identity := g.tasks[0].db.Target.Identity()
			if gates[identity] == nil {
				gates[identity] = sync.OnceValue(func() error { return c.awaitDatabase(ctx, identity, inspected, s.options.Once) })
			}
			ready = gates[identity]
		}
		s.start(ctx, w, ready)
	}
}

// follow returns when ctx is done, or when nothing runs and no subscription can come.
func (s *service) follow(ctx context.Context) {
	var poll <-chan time.Time
	if len(s.connector.config.Brokers) > 0 {
		poll = time.Tick(subscriptionPoll)
		s.followSubscriptions(ctx)
	}
	for {
		if s.crews = slices.DeleteFunc(s.crews, func(c *crew) bool { return isClosed(c.done) }); len(s.crews) == 0 && poll == nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-s.ended:
		case <-poll:
			s.followSubscriptions(ctx)
		}
	}
}

// followSubscriptions brings the crews in line with the state store.
func (s *service) followSubscriptions(ctx context.Context) {
	c := s.connector
	all, err := c.Subscriptions(ctx)
	if err != nil && ctx.Err() == nil {
		s.stateAway.report(c.log, "cannot read the subscriptions; those that run go on", err)
	}
	for _, sub := range all {
		name := strings.ToLower(sub.Name)
		if s.revisions[name] == sub.Revision || s.options.Task != "" && !strings.EqualFold(s.options.Task, name) {
			continue
		}
		s.revisions[name] = sub.Revision
		old := s.dismiss(func(g *group) bool { return g.subscription != nil && strings.EqualFold(g.subscription.Name, name) })
		if sub.Deleted {
			if len(old) > 0 {
				c.log.Info("subscription ended", "task", sub.Name)
			}
			continue
		}
		g, err := c.subscriptionGroup(sub)
		if err != nil {
			c.log.Error("this subscription cannot run", "task", sub.Name, "error", err)
			continue
		}
		c.log.Info("subscription active", "task", sub.Name)
		s.start(ctx, newWriter(c, g, g.tasks, s.options), func() error { return nil }, old...)
	}
}

// dismiss tells the crews of some groups to stop, and returns them.
func (s *service) dismiss(match func(*group) bool) (dismissed []*crew) {
	for _, c := range s.crews {
		if match(c.group) {
			c.cancel()
			dismissed = append(dismissed, c)
		}
	}
	return dismissed
}
