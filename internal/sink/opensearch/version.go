package opensearch

import (
	"fmt"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/tablefeed/tablefeed/document"
)

// A request that timed out may still reach the server, after newer ones. So every
// write carries a guard that makes it fail if the document has moved on.
//
// The zero guard stands for an external version from the clock.
type guard struct {
	kind    guardKind
	n, term int64
}

type guardKind uint8

const (
	byClock    guardKind = iota
	above                // the stored version must be below n
	atLeast              // the stored version must not be above n
	bySequence           // the stored document must have sequence number n and primary term term
)

// appendTo ends an action line.
func (g guard) appendTo(dst []byte) []byte {
	if g.kind == bySequence {
		dst = strconv.AppendInt(append(dst, `,"if_seq_no":`...), g.n, 10)
		dst = strconv.AppendInt(append(dst, `,"if_primary_term":`...), g.term, 10)
		return append(dst, "}}\n"...)
	}
	dst = strconv.AppendInt(append(dst, `,"version":`...), g.n, 10)
	if g.kind == atLeast {
		return append(dst, `,"version_type":"external_gte"}}`+"\n"...)
	}
	return append(dst, `,"version_type":"external"}}`+"\n"...)
}

// A clock gives strictly increasing versions: the time in microseconds, unless
// it has had to run ahead.
type clock struct {
	mu   sync.Mutex
	last int64
	// Requests with versions below fence may still be on their way, until fenceEnds.
	fence     int64
	fenceEnds time.Time
}

// fenceTime is longer than a request can be late.
const fenceTime = 10 * time.Minute

// Fence implements fetchtask.Fencer.
func (s *Sink) Fence() {
	version := s.clock.next()
	s.clock.mu.Lock()
	defer s.clock.mu.Unlock()
	s.clock.fence, s.clock.fenceEnds = max(s.clock.fence, version), time.Now().Add(fenceTime)
}

// floor returns the version that an update must reach to shut out late requests,
// or 0 if there can be none.
func (c *clock) floor() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().After(c.fenceEnds) {
		return 0
	}
	return c.fence
}

// maxClock leaves the clock room to count on for ever.
const maxClock = math.MaxInt64 / 2

func (c *clock) next() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = max(c.last+1, time.Now().UnixMicro())
	return c.last
}

func (c *clock) raise(version int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = max(c.last, version)
}

// outbid readies a write that lost a version conflict to be sent again. The
// caller is still waiting for it, so it is the latest change and must win.
func (s *Sink) outbid(w *write, conflict fault) error {
	if w.guard.kind == bySequence {
		return nil
	}
	stored, ok := conflict.storedVersion()
	switch {
	case !ok:
		return fmt.Errorf("document %q: %s", w.change.Reference, conflict)
	case w.change.Op == document.Update:
		w.lastVersion = stored
	case stored > maxClock:
		w.guard = guard{kind: atLeast, n: stored}
	default:
		s.clock.raise(stored)
	}
	return nil
}
