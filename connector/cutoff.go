package connector

import (
	"context"
	"errors"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

// cutOffAfter lets a change to a subscription take effect within two seconds.
const cutOffAfter = time.Second

var errCutOff = errors.New("the subscription was deleted or replaced")

// hurry ends the calls of a dismissed subscription's sinks sooner than stopGrace
// would. Their events are not settled, while those that were confirmed still are.
func (w *writer) hurry() { time.AfterFunc(cutOffAfter, w.cutOff) }

// A cuttable is a subscription's sink, whose calls end with a context.
type cuttable struct {
	fetchtask.Sink
	until context.Context
}

func (c cuttable) Apply(ctx context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	if c.until.Err() != nil {
		return nil, errCutOff
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.until, func() { cancel(errCutOff) })()
	return c.Sink.Apply(ctx, changes)
}
