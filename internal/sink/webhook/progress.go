package webhook

import (
	"crypto/sha256"
	"errors"
	"math"
	"net/http"
	"sync"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

// progress is how far the changes of one call have got. They go strictly in
// order, in requests that halve after a rejection and double after a success.
type progress struct {
	done     int // changes that are accepted or refused
	events   int // the most in the next request
	weight   int // their greatest weight
	accepted bool
	refusals []fetchtask.Refusal
	// recent counts the refusals since the last success, and doubtful those of them
	// that an outage could also explain.
	recent, doubtful int
}

func newProgress(events int) progress { return progress{events: events, weight: math.MaxInt} }

// interrupt takes back the refusals that may have been the start of an outage, and
// forgets the successes, which say nothing of the receiver that comes back.
// A receiver that only limits the rate has none, and might never let them all be repeated.
func (p *progress) interrupt(cause error) {
	answer, answered := errors.AsType[*statusError](cause)
	if errors.Is(cause, errPaused) || answered && answer.status == http.StatusTooManyRequests {
		return
	}
	p.done, p.refusals = p.done-p.recent, p.refusals[:len(p.refusals)-p.recent]
	p.accepted, p.recent, p.doubtful = false, 0, 0
}

// next returns the changes of the next request, at least one, and roughly their bytes.
func (p *progress) next(changes []document.Change) (request []document.Change, weight int) {
	const envelope = 100
	rest := changes[p.done:min(p.done+p.events, len(changes))]
	first := callerOf(rest[0])
	for i := range rest {
		more := envelope + len(rest[i].Reference) + len(rest[i].Fields)
		if i > 0 && (weight+more > p.weight || callerOf(rest[i]) != first) {
			return rest[:i], weight
		}
		weight += more
	}
	return rest, weight
}

// bookmarks keep the progress of calls that failed, for when they are repeated.
// Otherwise a receiver that takes ten requests a minute would get the first ten for ever.
type bookmarks struct {
	mu      sync.Mutex
	byFirst map[document.EventID]bookmark
}

type bookmark struct {
	progress
	digest [sha256.Size]byte // of the changes that are done
}

// maxBookmarks is above the number of groups that share a sink. To lose one only causes repeats.
const maxBookmarks = 256

func (b *bookmarks) put(changes []document.Change, p progress) {
	if changes[0].ID == (document.EventID{}) {
		return // a new event could not be told from a repeat
	}
	mark := bookmark{p, digest(changes[:p.done])}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byFirst == nil || len(b.byFirst) >= maxBookmarks {
		b.byFirst = map[document.EventID]bookmark{}
	}
	b.byFirst[changes[0].ID] = mark
}

// take finds the progress of a call that began with the very same changes.
func (b *bookmarks) take(changes []document.Change) (progress, bool) {
	b.mu.Lock()
	mark, found := b.byFirst[changes[0].ID]
	delete(b.byFirst, changes[0].ID)
	b.mu.Unlock()
	return mark.progress, found && mark.done <= len(changes) && mark.digest == digest(changes[:mark.done])
}
