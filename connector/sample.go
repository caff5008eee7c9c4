package connector

import (
	"cmp"
	"context"
	"sync"
	"time"
)

const (
	// A probe is repeated no sooner than probeRest, and no sooner than probeCost times
	// what it took. So counting millions costs the database a twentieth of a core.
	probeRest = 2 * time.Second
	probeCost = 20
	// probeWait is how long Tasks waits for probes before it answers with what it has.
	probeWait = time.Second
	// probeLimit ends a probe whose server is silent.
	probeLimit = time.Minute
)

// A probe is a question to a database, asked only while someone is looking.
type probe struct {
	next time.Time
	busy bool
}

// claim is called under the board's mutex, and so must the returned function be, once the answer is there.
func (p *probe) claim() (release func(began time.Time), due bool) {
	if p.busy || time.Now().Before(p.next) {
		return nil, false
	}
	p.busy = true
	return func(began time.Time) {
		p.busy, p.next = false, time.Now().Add(min(max(probeRest, probeCost*time.Since(began)), probeLimit))
	}, true
}

// Tasks returns how each task stands. It answers within about a second, whatever
// the backlog and whichever server is away.
func (s *Service) Tasks(ctx context.Context) []TaskState {
	done := s.startProbes()
	limit, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	select {
	case <-done:
	case <-limit.Done():
	}

	b, now := s.board, time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	list := make([]TaskState, len(b.lines))
	for i, l := range b.lines {
		l.advance(now)
		if list[i] = l.TaskState; l.Backlog != 0 {
			list[i].Lag = now.Sub(cmp.Or(l.caughtUp, b.started))
		}
	}
	return list
}

// startProbes asks what is due, one question at a time for each database or broker.
func (s *Service) startProbes() <-chan struct{} {
	b := s.board
	b.mu.Lock()
	defer b.mu.Unlock()
	queues := make(map[string][]func(context.Context))
	if release, due := b.letters.claim(); due {
		queues[""] = append(queues[""], func(ctx context.Context) { s.readState(ctx, release) })
	}
	for _, l := range b.lines {
		if l.count == nil {
			continue
		}
		if release, due := l.backlog.claim(); due {
			server, count := l.feed.writer.group.server(), l.count
			queues[server] = append(queues[server], func(ctx context.Context) { l.recount(ctx, count, release) })
		}
	}
	var asking sync.WaitGroup
	for _, queue := range queues {
		asking.Go(func() {
			ctx, cancel := context.WithTimeout(s.life, probeLimit)
			defer cancel()
			for _, ask := range queue {
				ask(ctx)
			}
		})
	}
	done := make(chan struct{})
	go func() { asking.Wait(); close(done) }()
	return done
}

// server names where the group's events wait.
func (g *group) server() string {
	if g.inbox != nil {
		return g.inbox.settings.Identity()
	}
	return g.tasks[0].db.Target.Identity()
}

func (l *line) recount(ctx context.Context, count func(context.Context) (int64, error), release func(time.Time)) {
	began := time.Now()
	n, err := count(ctx)
	l.board.mu.Lock()
	defer l.board.mu.Unlock()
	if l.Backlog, l.Counted = n, began; err != nil {
		l.Backlog, began = -1, time.Now() // to ask an absent server again costs nothing
	} else if n == 0 {
		l.caughtUp = later(l.caughtUp, began)
	}
	release(began)
}

// readState learns of dead letters, and of what another instance or an earlier process has done.
func (s *Service) readState(ctx context.Context, release func(time.Time)) {
	began := time.Now()
	progress, letters, err := s.latest.Load().stored(ctx)
	s.board.mu.Lock()
	defer s.board.mu.Unlock()
	if release(began); err != nil {
		return // the tasks report it
	}
	for _, l := range s.board.lines {
		stored := lookUp(progress, l.Name)
		l.caughtUp, l.LastSuccess = later(l.caughtUp, stored.CaughtUp), later(l.LastSuccess, stored.LastSuccess)
		l.DeadLetters, l.StateRead = countLetters(letters, l.tasks).Open, true
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
