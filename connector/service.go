package connector

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// statePoll is how often a service looks for changed subscriptions, and for a changed file.
const statePoll = 250 * time.Millisecond

// A Service is a Run under way: one crew for each group, and one goroutine that
// starts and stops them. Its exported methods are safe for concurrent use.
type Service struct {
	log     *slog.Logger
	options RunOptions
	life    context.Context
	abort   context.CancelFunc
	// current is the configuration of the tasks, and latest the last good one that was seen on disk.
	current, latest atomic.Pointer[Connector]
	reloadErr       atomic.Pointer[error]
	board           *board
	requests        chan func(context.Context)
	stopped         chan struct{}
	running         sync.WaitGroup
	ended           chan struct{} // signalled when a crew has ended

	// These belong to the one goroutine.
	crews      []*crew
	configured []*group
	revisions  map[string]int64 // of each subscription, by folded name, as last acted on
	stateAway  *outage
	file       fileWatch

	mu     sync.Mutex
	totals Totals
	failed []*writer // that have ended with an error, and were not dismissed since
}

func newService(ctx context.Context, c *Connector, options RunOptions) *Service {
	s := &Service{
		log: c.log, options: options, board: newBoard(), configured: c.configured(),
		requests: make(chan func(context.Context)), stopped: make(chan struct{}), ended: make(chan struct{}, 1),
		revisions: make(map[string]int64), stateAway: newOutage(),
	}
	s.life, s.abort = context.WithCancel(ctx)
	s.current.Store(c)
	s.latest.Store(c)
	return s
}

// Connector returns one on which the commands' methods can be called beside the
// service. It serves one goroutine, and must not be closed.
func (s *Service) Connector() *Connector {
	latest := s.latest.Load()
	c, _ := assemble(latest.config, latest.resources) // a task whose template is broken now is left out
	return c
}

// do has the service's goroutine call work, and waits for that.
func (s *Service) do(ctx context.Context, work func(context.Context)) error {
	done := make(chan struct{})
	select {
	case s.requests <- func(run context.Context) { work(run); close(done) }:
		<-done
		return nil
	case <-s.stopped:
		return errors.New("tablefeed is stopping")
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// A crew is a writer in its goroutine.
type crew struct {
	*writer
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
}

func (c *crew) active() bool { return c.ctx.Err() == nil }

// start runs a writer once the crews that it replaces have ended, and ready has returned.
func (s *Service) start(ctx context.Context, w *writer, ready func(context.Context) error, replaces ...*crew) {
	c := &crew{writer: w, done: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancel(ctx)
	s.crews = append(s.crews, c)
	s.board.enter(w)
	s.running.Go(func() {
		for _, old := range replaces {
			<-old.done
			w.inherit(old.writer)
		}
		if w.err = ready(c.ctx); w.err == nil && c.active() {
			w.run(c.ctx)
		} else if w.err != nil && !s.options.Once {
			s.abort()
		}
		s.account(ctx, c)
		c.cancel()
		close(c.done)
		signal(s.ended)
	})
}

// signal never waits, since one pending signal is as good as many.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *Service) account(life context.Context, c *crew) {
	s.mu.Lock()
	defer s.mu.Unlock()
	dismissed := !c.active() && life.Err() == nil
	if s.totals.add(c.totals); c.err != nil && !dismissed {
		s.failed = append(s.failed, c.writer)
	}
}

// failure is for when all crews have ended.
func (s *Service) failure() (err error) {
	for _, w := range s.failed {
		if !errors.Is(err, w.err) { // groups share a database's error
			err = errors.Join(err, w.err)
		}
	}
	return err
}

func atOnce(context.Context) error { return nil }

// startGroups starts those of c's groups that have a selected task. Unless the
// tasks have all been inspected, each waits for its database.
func (s *Service) startGroups(ctx context.Context, c *Connector, groups []*group, selected []*task, inspected bool, replaces ...*crew) {
	gates := make(map[string]*gate)
	for _, g := range groups {
		w, ready := newWriter(c, g, selected, s.options), atOnce
		if w == nil {
			continue
		}
		if slices.Contains(c.groups, g) {
			identity := g.tasks[0].db.Target.Identity()
			if gates[identity] == nil {
				gates[identity] = s.openGate(ctx, func(ctx context.Context) error { return c.awaitDatabase(ctx, identity, inspected, s.options.Once) })
			}
			gates[identity].waiting.Add(1)
			ready = gates[identity].wait
		}
		s.start(ctx, w, ready, replaces...)
	}
}

// A gate is something that several crews wait for. It gives up with the last of them.
type gate struct {
	open    chan struct{}
	err     error
	waiting atomic.Int32
	giveUp  context.CancelFunc
}

func (s *Service) openGate(ctx context.Context, await func(context.Context) error) *gate {
	g := &gate{open: make(chan struct{})}
	ctx, g.giveUp = context.WithCancel(ctx)
	s.running.Go(func() {
		defer g.giveUp()
		g.err = await(ctx)
		close(g.open)
	})
	return g
}

func (g *gate) wait(ctx context.Context) error {
	select {
	case <-g.open:
		return g.err
	case <-ctx.Done():
		if g.waiting.Add(-1) == 0 {
			g.giveUp()
		}
		return nil
	}
}

// follow returns when ctx is done, or when nothing runs and nothing can be started.
func (s *Service) follow(ctx context.Context) {
	defer close(s.stopped)
	poll := time.NewTicker(statePoll)
	defer poll.Stop()
	s.followSubscriptions(ctx)
	for tick := 0; ; {
		s.crews = slices.DeleteFunc(s.crews, func(c *crew) bool { return isClosed(c.done) })
		brokers := len(s.latest.Load().config.Brokers) > 0
		if len(s.crews) == 0 && !brokers {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-s.ended:
		case request := <-s.requests:
			request(ctx)
		case <-poll.C:
			if tick++; brokers {
				s.followFile(ctx)
				s.followSubscriptions(ctx)
			}
			if tick%4 == 0 {
				s.followPauses(ctx)
			}
		}
	}
}

// followSubscriptions brings the crews in line with the state store.
func (s *Service) followSubscriptions(ctx context.Context) {
	c := s.latest.Load()
	all, err := c.Subscriptions(ctx)
	if err != nil && ctx.Err() == nil {
		s.stateAway.report(s.log, "cannot read the subscriptions; those that run go on", err)
	}
	for _, sub := range all {
		name := strings.ToLower(sub.Name)
		if s.revisions[name] == sub.Revision || s.options.Task != "" && !strings.EqualFold(s.options.Task, name) {
			continue
		}
		s.revisions[name] = sub.Revision
		old := s.dismiss(func(g *group) bool { return g.runs(name) })
		for _, c := range old {
			c.hurry()
		}
		if sub.Deleted {
			if s.board.forget(name); len(old) > 0 {
				s.log.Info("subscription ended", "task", sub.Name)
			}
			continue
		}
		g, err := c.subscriptionGroup(sub)
		if err != nil {
			s.board.broken(sub.Name, err)
			s.log.Error("this subscription cannot run", "task", sub.Name, "error", err)
			continue
		}
		s.log.Info("subscription active", "task", sub.Name)
		s.start(ctx, newWriter(c, g, g.tasks, s.options), atOnce, old...)
	}
}

func (g *group) runs(subscription string) bool {
	return g.subscription != nil && strings.EqualFold(g.subscription.Name, subscription)
}

// dismiss tells the crews of some groups to stop, and returns them. Whatever has
// stopped such a group before no longer counts against the run.
func (s *Service) dismiss(match func(*group) bool) (dismissed []*crew) {
	for _, c := range s.crews {
		if match(c.group) {
			c.cancel()
			dismissed = append(dismissed, c)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed = slices.DeleteFunc(s.failed, func(w *writer) bool { return match(w.group) })
	return dismissed
}
