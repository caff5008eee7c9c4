package documents

import (
	"context"

	"github.com/tablefeed/tablefeed/fetchtask"
)

// An Ahead reads a source's next batch while the loop renders the last one.
type Ahead struct {
	source  fetchtask.Source
	ctx     context.Context
	cancel  context.CancelFunc
	pending chan arrival // nil while nothing is being read
}

type arrival struct {
	batch fetchtask.Batch
	err   error
}

// ReadAhead reads the source under ctx, in order, from the first Read on, and at
// most one batch ahead. The source must not use the Tasks that the loop renders
// with. Close the Ahead before the source.
func ReadAhead(ctx context.Context, source fetchtask.Source) *Ahead {
	a := &Ahead{source: source}
	a.ctx, a.cancel = context.WithCancel(ctx)
	return a
}

// Read implements fetchtask.Source.
func (a *Ahead) Read(ctx context.Context) (fetchtask.Batch, error) {
	if a.pending == nil {
		a.start()
	}
	select {
	case next := <-a.pending:
		if a.pending = nil; next.err == nil {
			a.start()
		}
		return next.batch, next.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (a *Ahead) start() {
	pending := make(chan arrival, 1)
	a.pending = pending
	go func() {
		batch, err := a.source.Read(a.ctx)
		pending <- arrival{batch, err}
	}()
}

// Close ends any read and waits for it. Its batch is dropped unsettled.
func (a *Ahead) Close() {
	a.cancel()
	if a.pending != nil {
		<-a.pending
		a.pending = nil
	}
}
