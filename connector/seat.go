package connector

import (
	"context"
	"slices"
	"time"

	"github.com/tablefeed/tablefeed/internal/schedule"
)

const (
	// leftFree is how long an instance that has its share leaves a free group to others.
	leftFree = 2500 * time.Millisecond
	// longPass is how long one above its share waits for a pass to end by itself.
	longPass = 2 * time.Second
	// These bound how long it keeps its groups after taking one that others left.
	shortestKeep, longestKeep = time.Minute, time.Hour
)

// A seat is one group in a circle, and guarded by its mutex. With a nil seat a
// writer takes its group when it can, and keeps it.
type seat struct {
	circle *circle
	writer *writer
	names  []string // of its lock
	tasks  string   // that this instance runs

	held  bool      // by this instance, or about to be
	taken bool      // by another, at the latest count
	free  time.Time // since when by nobody
}

// claim reports whether the writer should ask for its lock. If it then has none, it must vacate.
func (s *seat) claim() bool {
	if s == nil {
		return true
	}
	c := s.circle
	c.mu.Lock()
	defer c.mu.Unlock()
	switch now := time.Now(); {
	case !c.counted:
	case s.taken:
		return false
	case c.held() < c.share:
	case s.free.IsZero() || now.Sub(s.free) < leftFree:
		return false
	case now.After(c.keepUntil): // a peer that cannot run it must not be offered it again and again
		c.keep = min(max(2*c.keep, shortestKeep), longestKeep)
		c.keepUntil = now.Add(c.keep)
	}
	s.held = true
	return true
}

func (s *seat) vacate() {
	if s != nil {
		s.circle.mu.Lock()
		defer s.circle.mu.Unlock()
		s.held = false
	}
}

// yield vacates the seat if the instance is above its share.
func (s *seat) yield() bool {
	if s == nil {
		return false
	}
	s.circle.mu.Lock()
	defer s.circle.mu.Unlock()
	if s.circle.excess() == 0 || !s.writer.canHandOver() {
		return false
	}
	s.held = false
	return true
}

func (c *circle) held() (count int) {
	for _, s := range c.seats {
		if s.held {
			count++
		}
	}
	return count
}

// excess is how many groups the instance should let go.
func (c *circle) excess() int {
	if !c.counted || c.share >= len(c.seats) || time.Now().Before(c.keepUntil) {
		return 0
	}
	return max(c.held()-c.share, 0)
}

// haltPasses ends the passes of so many groups, as a pause would.
func (c *circle) haltPasses(count int) {
	for _, s := range c.seats {
		if count == 0 || !s.held || slices.ContainsFunc(s.writer.feeds, (*feed).seldom) {
			continue
		}
		count--
		for _, f := range s.writer.feeds {
			f.show(func(l *line) {
				if l.halt != nil {
					l.halt()
				}
			})
		}
	}
}

// seldom reports whether an instance that started now would be slow to run the feed.
func (f *feed) seldom() bool {
	now := time.Now()
	return f.earliest(schedule.Schedule.First, now).Sub(now) > time.Minute
}

// canHandOver is false during a run that the next writer might not take up.
func (w *writer) canHandOver() bool {
	return !slices.ContainsFunc(w.feeds, func(f *feed) bool {
		return !f.ended && f.seldom() && (f.run != nil || f.err != nil || !f.due.After(time.Now()))
	})
}

// handOver readies the writer to let its lock go.
func (w *writer) handOver(ctx context.Context) {
	w.log.Info("handing over: this instance has more than its share of the groups")
	w.saveProgress(ctx, true)
	for _, f := range w.feeds {
		f.run = nil
	}
	w.standingBy, w.refused = true, time.Now()
}
