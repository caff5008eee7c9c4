package eventtable

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/tablefeed/tablefeed/document"
)

// A hold is why a delivered key stays in its table.
type hold uint8

const (
	none hold = iota

	// These pass by themselves.
	rewritten
	locked
	behind

	// These point to a fault in the task, if they strike one key again and again.
	unsteady
	missed
	broader
	uneven
	remains
)

var holdReasons = [...]string{
	none:      "",
	rewritten: "it changed after it was read",
	locked:    "another transaction has it locked",
	behind:    "an earlier event of its document is still there",
	unsteady:  "SQL gives another result for it on every read; if a view adds the time or a random value, select that in SQL itself",
	missed:    "DeleteEventSql deletes nothing for it; make it name the table and the rows that SQL reads, with PrimaryKeys as columns of that table",
	broader:   "DeleteEventSql would delete rows that SQL does not return; give both the same conditions and no inner LIMIT, or use a key that is unique to each event",
	uneven:    "DeleteEventSql changes another number of rows than SQL returns; give both the same conditions, and look for triggers on the table",
	remains:   "SQL still returns it after DeleteEventSql; that must delete the rows, or mark them so that SQL's WHERE leaves them out",
}

func (h hold) String() string { return holdReasons[h] }

const (
	// maxHeld bounds the memory for held references; the pass ends there.
	maxHeld = 100_000
	// maxSuspects is how many stuck keys of a table are watched.
	maxSuspects = 100
	// strikes is in how many passes in a row a key must stick for a diagnosis.
	strikes = 3
)

// errPassSpent ends a pass early, without anything being wrong with the next.
var errPassSpent = errors.New("too many events stay behind")

// holds remembers what a pass could not settle. A held event is delivered again,
// so every later event of its document must be too, or it would be overwritten.
type holds struct {
	mu            sync.Mutex       // for batches that are settled side by side
	since         map[uint64]int64 // by reference, the position of its first held event
	settled, held int
	first         hold
}

// sift returns the claims that may be settled, in order, and takes note of the
// others. It reuses the slice.
func (h *holds) sift(claims []claim) []claim {
	h.mu.Lock()
	defer h.mu.Unlock()
	free := claims[:0]
	for _, c := range claims {
		if c.hold == none && len(h.since) > 0 {
			if since, ok := h.since[xxh3.HashString(c.event.Reference)]; ok && since < c.at {
				c.hold = behind
			}
		}
		if c.hold == none {
			free = append(free, c)
		} else {
			h.note(c)
		}
	}
	return free
}

func (h *holds) note(c claim) {
	if h.held++; h.first == none {
		h.first, h.since = c.hold, make(map[uint64]int64)
	}
	reference := xxh3.HashString(c.event.Reference)
	if since, ok := h.since[reference]; c.event.Reference != "" && (!ok || c.at < since) {
		h.since[reference] = c.at
	}
	if c.hold >= unsteady {
		c.stream.suspect(c)
	}
}

// holdAll gives up on the claims for this pass.
func (h *holds) holdAll(claims []claim, why hold) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range claims {
		c.hold = why
		h.note(c)
	}
}

func (h *holds) countSettled(keys int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.settled += keys
}

func (h *holds) full() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.since) > maxHeld
}

// suspects are keys that stuck in the latest pass. One whose rows have changed
// is a new suspect, so that a race with the application is never a diagnosis.
type suspects map[suspectID]suspect

type suspectID struct {
	key     keyID
	victims tally
}

type suspect struct {
	key    string
	why    hold
	passes int
}

func (s *stream) suspect(c claim) {
	id := suspectID{idOf(c.key), c.victims}
	passes := s.suspects[id].passes + 1
	if passes == 1 && len(s.stuck) >= maxSuspects {
		return
	}
	if s.stuck == nil {
		s.stuck = make(suspects)
	}
	s.stuck[id] = suspect{describeKey(c.event.Row, s.plan.keys), c.hold, passes}
}

func describeKey(row document.Row, keys []string) string {
	parts := make([]string, len(keys))
	for i, key := range keys {
		parts[i] = fmt.Sprintf("%s=%.60q", key, row.Value(row.Rows.Column(key)))
	}
	return strings.Join(parts, ", ")
}

// ErrNoProgress marks a diagnosis: the task would send the same events for ever.
var ErrNoProgress = errors.New("the task makes no progress")

// review returns a diagnosis if a key keeps sticking.
func (s *stream) review(progress bool) error {
	s.suspects = s.stuck
	for _, suspect := range s.stuck {
		switch {
		case suspect.passes < strikes:
		case (suspect.why == broader || suspect.why == uneven) && (s.plan.limited && progress || !s.plan.limited && s.query.Partial):
			// The key's other rows may yet come into view.
		case suspect.why == unsteady:
			// A joined row that is very busy looks the same, and may calm down.
			return fmt.Errorf("[%s] the event %s cannot be deleted: %s", s.Task.Name, suspect.key, suspect.why)
		default:
			return s.wrong("DeleteEventSql", fmt.Errorf("%w: the event %s stays, because %s", ErrNoProgress, suspect.key, suspect.why))
		}
	}
	return nil
}
