// Package opensearch delivers changes to OpenSearch and Elasticsearch.
package opensearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink"
)

const (
	// maxReference is the servers' limit on an _id. A longer one fails its whole request.
	maxReference = 512
	// maxConflicts is how often a document is sent again because others write it too.
	maxConflicts = 10
)

// A Sink writes to one index.
type Sink struct {
	client     *client
	index      string
	clock      *clock
	deliveries sync.Pool
	// updating keeps a patch from coming between the read and the write of an update,
	// whose guard may be a version that the patch does not reach.
	updating sync.RWMutex
}

// Open checks the settings. It does not connect.
func Open(c Config) (*Sink, error) {
	cl, err := newClient(c)
	if err != nil {
		return nil, err
	}
	return newSink(cl, c.Index, new(clock)), nil
}

func newSink(cl *client, index string, versions *clock) *Sink {
	s := &Sink{client: cl, index: index, clock: versions}
	s.deliveries.New = func() any { return &delivery{Sink: s, seen: make(map[string]int)} }
	return s
}

// Concurrency hides the time that a distant server takes to answer.
func (*Sink) Concurrency() int { return 8 }

// Close drops the connections.
func (s *Sink) Close() error {
	s.client.http.Close()
	return nil
}

// Apply returns once the server has confirmed or refused each change.
func (s *Sink) Apply(ctx context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	if slices.ContainsFunc(changes, func(c document.Change) bool { return c.Op == document.Update }) {
		s.updating.RLock()
		defer s.updating.RUnlock()
	}
	d := s.deliveries.Get().(*delivery)
	defer d.release()
	for writes := d.plan(changes); len(writes) > 0; {
		end := 1
		for end < len(writes) && writes[end].round == writes[0].round {
			end++
		}
		if err := d.deliver(ctx, writes[:end]); err != nil {
			s.Fence()
			return nil, fmt.Errorf("index %s: %w", s.index, err)
		}
		writes = writes[end:]
	}
	slices.SortFunc(d.refusals, func(a, b fetchtask.Refusal) int { return cmp.Compare(a.Index, b.Index) })
	return d.refusals, nil
}

// A delivery is the state of one call of Apply. Its memory is reused.
type delivery struct {
	*Sink
	seen     map[string]int // how many changes each reference has had
	writes   []write
	body     []byte
	refusals []fetchtask.Refusal
}

func (d *delivery) release() {
	clear(d.seen)
	clear(d.writes)
	if d.refusals = nil; cap(d.body) > sink.KeptBuffer {
		d.body = nil
	}
	d.deliveries.Put(d)
}

// plan orders the changes into rounds in which no reference occurs twice. The
// writes of one round may then be split up and repeated in any order.
func (d *delivery) plan(changes []document.Change) []write {
	d.writes = d.writes[:0]
	for i := range changes {
		change := &changes[i]
		if len(change.Reference) > maxReference {
			d.refuse(i, fmt.Sprintf("the reference has %d bytes and the server allows %d; build it from shorter columns", len(change.Reference), maxReference))
			continue
		}
		round := d.seen[change.Reference]
		d.seen[change.Reference] = round + 1
		d.writes = append(d.writes, write{change: change, index: i, round: round, source: change.Fields})
	}
	if len(d.seen) < len(d.writes) {
		slices.SortStableFunc(d.writes, func(a, b write) int { return cmp.Compare(a.round, b.round) })
	}
	return d.writes
}

func (d *delivery) refuse(index int, reason string) {
	d.refusals = append(d.refusals, fetchtask.Refusal{Index: index, Reason: reason})
}

// deliver sends writes to different references until each is confirmed or refused.
func (d *delivery) deliver(ctx context.Context, writes []write) error {
	for range maxConflicts {
		var failures []failure
		err := d.prepare(ctx, writes)
		if err == nil {
			if writes = withoutIdle(writes); len(writes) == 0 {
				return nil
			}
			failures, err = d.bulk(ctx, writes)
			if len(writes) == 1 && divisible(err) {
				failures, err = d.sendSuspect(ctx, writes[0])
			}
		}
		if len(writes) > 1 && divisible(err) {
			return d.deliverHalves(ctx, writes)
		}
		if err != nil {
			return err
		}
		if writes, err = d.judge(writes, failures); err != nil || len(writes) == 0 {
			return err
		}
	}
	return fmt.Errorf("document %q was changed by another writer %d times in a row", writes[0].change.Reference, maxConflicts)
}

func (d *delivery) deliverHalves(ctx context.Context, writes []write) error {
	for half := range slices.Chunk(writes, (len(writes)+1)/2) {
		if err := d.deliver(ctx, half); err != nil {
			return err
		}
		// Merged documents may be large, which is one reason to be here.
		clear(half)
	}
	return nil
}

// sendSuspect deals with a write whose request failed as a whole though it was
// alone. It is refused only if a harmless request of the same form passes, and
// the write then fails again.
func (d *delivery) sendSuspect(ctx context.Context, w write) ([]failure, error) {
	if err := d.probe(ctx, w); err != nil {
		return nil, err
	}
	failures, err := d.bulk(ctx, []write{w})
	if rejection, ok := errors.AsType[*statusError](err); ok && divisible(rejection) {
		// The server may have started to reject everything just now.
		if err := d.probe(ctx, w); err != nil {
			return nil, err
		}
		d.refuse(w.index, fmt.Sprintf("the server takes other requests, but answers this document of %d bytes with %s", len(w.source), rejection.fault))
		return nil, nil
	}
	return failures, err
}

// judge records the refusals among the failures, and returns the writes to send again.
func (d *delivery) judge(writes []write, failures []failure) (again []write, err error) {
	for _, f := range failures {
		w := writes[f.position]
		switch {
		case f.conflict():
			if err := d.outbid(&w, f.fault); err != nil {
				return nil, err
			}
			again = append(again, w)
		case f.ofDocument() && w.change.Op != document.Remove:
			d.refuse(w.index, f.String())
		default:
			return nil, fmt.Errorf("document %q: %s", w.change.Reference, f.fault)
		}
	}
	return again, nil
}
