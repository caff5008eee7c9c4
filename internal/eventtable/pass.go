package eventtable

import (
	"context"
	"errors"
	"io"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/spill"
)

// A Stage is one table, or several whose events are merged by OrderColumn. Ties
// go to the earlier table.
type Stage []*Table

// A Pass is a fetchtask.Source of the events that some tables hold at one moment.
type Pass struct {
	db       *database.DB
	snapshot *database.Snapshot // PostgreSQL only
	stages   [][]*stream
	streams  []*stream
	stop     <-chan struct{}

	cancel     context.CancelFunc
	readerDone chan struct{}
	pages      spill.Spares[page]
	batches    spill.Spares[batch]

	position int64 // of the next event
	drained  bool
	holds    holds
}

// Open starts to read the stages, whose tables share one database, in order.
// What does not fit in memory waits in spoolDir. Once stop is closed, the pass
// gives no more events, but still settles those that it gave.
func Open(ctx context.Context, stages []Stage, spoolDir string, stop <-chan struct{}) (*Pass, error) {
	first := stages[0][0]
	ctx, cancel := context.WithCancel(ctx)
	p := &Pass{db: first.db, stop: stop, cancel: cancel, readerDone: make(chan struct{})}
	p.pages, p.batches = spill.NewSpares[page](), spill.NewSpares[batch]()
	if p.db.Dialect == database.Postgres {
		var err error
		if p.snapshot, err = p.db.HoldSnapshot(ctx); err != nil {
			cancel()
			return nil, first.blame("SQL", err)
		}
	}
	for _, stage := range stages {
		var streams []*stream
		for _, table := range stage {
			streams = append(streams, newStream(table, spoolDir, p.pages, len(stage) > 1))
		}
		p.stages, p.streams = append(p.stages, streams), append(p.streams, streams...)
	}
	if s := p.streams[0]; len(p.streams) == 1 {
		if s.Folds && !s.wary {
			s.fold = &fold{byReference: spill.NewSorter(spoolDir)}
		}
		s.wary = false
	}
	go p.readAll(ctx)
	return p, nil
}

// Read implements fetchtask.Source.
func (p *Pass) Read(ctx context.Context) (fetchtask.Batch, error) {
	for len(p.stages) > 0 {
		select {
		case <-p.stop:
			return nil, io.EOF
		default:
		}
		early, err := p.stages[0][0].sweep(ctx)
		var b *batch
		if early == nil && err == nil {
			b, err = p.nextBatch(ctx, p.stages[0])
		}
		switch {
		case errors.Is(err, errCut):
			return nil, io.EOF
		case err != nil:
			return nil, err
		case early != nil:
			return early, nil
		case len(b.events) > 0:
			return b, nil
		}
		p.stages = p.stages[1:]
	}
	p.drained = true
	return nil, io.EOF
}

// A Result says how far a pass came.
type Result struct {
	// Drained is true if every event of the snapshot was read.
	Drained bool
	// Settled and Held count keys. Held ones were delivered but stay in their
	// table, to be delivered again; Why gives the reason for the first.
	Settled, Held int
	Why           string
}

// Close ends the pass, given how the loop over it ended. It returns that error,
// or a diagnosis if the same events have stayed behind for pass after pass.
func (p *Pass) Close(err error) (Result, error) {
	p.cancel()
	<-p.readerDone
	if p.snapshot != nil {
		p.snapshot.Close()
	}
	result := Result{Drained: p.drained && err == nil, Settled: p.holds.settled, Held: p.holds.held, Why: p.holds.first.String()}
	if errors.Is(err, errPassSpent) {
		err = nil
	}
	for _, s := range p.streams {
		s.close()
		if err == nil {
			err = s.review(result.Settled > 0)
		}
	}
	return result, err
}
