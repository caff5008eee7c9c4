// Package idol delivers changes to OpenText IDOL through its index actions. It is
// tested only against the stand-in in idoltest.
package idol

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

// A Sink writes to one IDOL database.
type Sink struct {
	client   *client
	database string
	found    atomic.Bool // the database has been seen to exist

	mu        sync.Mutex
	patience  time.Duration // with one job
	abandoned []job         // whose end no call has seen
}

var _ fetchtask.Index = (*Sink)(nil)

// Open does not contact the server.
func Open(c Config) (*Sink, error) {
	cl, err := newClient(c)
	if err != nil {
		return nil, err
	}
	return &Sink{client: cl, database: c.Database, patience: cmp.Or(c.JobTimeout, defaultJobTimeout)}, nil
}

// Concurrency keeps a job queued while another runs. IDOL runs one at a time.
func (*Sink) Concurrency() int { return 3 }

// Close drops the connections. Queued jobs go on.
func (s *Sink) Close() error {
	s.client.http.Close()
	return nil
}

// Apply returns once IDOL reports every job as finished.
func (s *Sink) Apply(ctx context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	p := plan{database: s.database}
	defer p.release()
	refusals, err := p.build(changes)
	if err != nil {
		return nil, err
	}
	// A delete from a misspelt database might pass for the delete of a missing document.
	if !s.found.Load() {
		if err := s.client.findDatabase(ctx, s.database); err != nil {
			return nil, err
		}
		s.found.Store(true)
	}
	if err := s.outlast(ctx); err != nil {
		return nil, err
	}
	for _, stage := range p.stages {
		if err := s.run(ctx, stage.requests); err != nil {
			return nil, err
		}
	}
	return refusals, nil
}
