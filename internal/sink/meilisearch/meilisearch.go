// Package meilisearch delivers changes to Meilisearch.
package meilisearch

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

// A Sink writes to one index.
type Sink struct {
	client     *client
	generation string // empty for the live index
	// queue is shared by ordinary deliveries, and held whole while a bad document is sought.
	queue *semaphore.Weighted
	// writing is shared by the calls of Apply, and held whole by Patch.
	writing *semaphore.Weighted
}

const wholeQueue = 1 << 30

// Open checks the settings. It does not connect.
func Open(c Config) (*Sink, error) {
	cl, err := newClient(c)
	if err != nil {
		return nil, err
	}
	return &Sink{client: cl, queue: semaphore.NewWeighted(wholeQueue), writing: semaphore.NewWeighted(wholeQueue)}, nil
}

// Concurrency is high because the server indexes all the waiting tasks of an index
// in one go, which costs far less than one after another.
func (*Sink) Concurrency() int { return 32 }

// Close drops the connections.
func (s *Sink) Close() error {
	s.client.http.Close()
	return nil
}

// Apply returns once the server has indexed or refused each change.
func (s *Sink) Apply(ctx context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	if err := s.writing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.writing.Release(1)
	index, err := s.client.locate(ctx, s.generation)
	if err != nil {
		return nil, err
	}
	refusals, err := s.apply(ctx, index, changes)
	if err != nil {
		return nil, fmt.Errorf("index %s: %w", index, err)
	}
	return refusals, nil
}

func (s *Sink) apply(ctx context.Context, index string, changes []document.Change) ([]fetchtask.Refusal, error) {
	d := &delivery{Sink: s, index: index}
	for _, r := range d.plan(changes) {
		if err := d.deliver(ctx, r); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(d.refusals, func(a, b fetchtask.Refusal) int { return cmp.Compare(a.Index, b.Index) })
	return d.refusals, nil
}

// A delivery is the state of one call of Apply.
type delivery struct {
	*Sink
	index    string
	refusals []fetchtask.Refusal
}

// A write is a change on its way.
type write struct {
	*document.Change
	position int    // among the changes given to Apply
	source   []byte // the fields to store
}

// A round has no reference twice, so its writes may be split up and repeated in any order.
type round struct{ adds, removes []write }

func (d *delivery) plan(changes []document.Change) (rounds []round) {
	seen := make(map[string]int, len(changes))
	for i := range changes {
		w := write{Change: &changes[i], position: i, source: changes[i].Fields}
		if name := reservedField(w.Fields); name != "" {
			d.refuse(w, fmt.Sprintf("the field %s is reserved for the reference; give it another name in the query or template", name))
			continue
		}
		n := seen[w.Reference]
		if seen[w.Reference]++; n == len(rounds) {
			rounds = append(rounds, round{})
		}
		if w.Op == document.Remove {
			rounds[n].removes = append(rounds[n].removes, w)
		} else {
			rounds[n].adds = append(rounds[n].adds, w)
		}
	}
	return rounds
}

func (d *delivery) refuse(w write, reason string) {
	d.refusals = append(d.refusals, fetchtask.Refusal{Index: w.position, Reason: reason})
}

func (d *delivery) deliver(ctx context.Context, r round) error {
	if err := d.merge(ctx, r.adds); err != nil {
		return err
	}
	if err := d.send(ctx, r.adds); err != nil {
		return err
	}
	return d.send(ctx, r.removes)
}

// merge works out the updates here. The server's own could neither compare content
// nor clear a field.
func (d *delivery) merge(ctx context.Context, writes []write) error {
	var updates []*write
	var references []string
	for i := range writes {
		if w := &writes[i]; w.Op == document.Update {
			updates, references = append(updates, w), append(references, w.Reference)
		}
	}
	stored, err := d.client.documents(ctx, d.index, references)
	if err != nil {
		return err
	}
	for i, w := range updates {
		w.source = document.Merge(stored[i], *w.Change)
	}
	return nil
}
