package amqp

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/tablefeed/tablefeed/fetchtask"
)

// lull is how long nothing must arrive before the broker is asked whether its queues are empty.
const lull = 20 * time.Millisecond

// TurnOptions say when a Turn's Read returns io.EOF.
type TurnOptions struct {
	// For is the length of the turn, so that the caller can do other work. Zero is no limit.
	For time.Duration
	// UntilEmpty ends it as soon as the queues are empty. The next turn then connects anew.
	UntilEmpty bool
	Stop       <-chan struct{}
}

// A Turn is a fetchtask.Source of the messages that arrive while it lasts.
type Turn struct {
	consumer *Consumer
	session  *session
	options  TurnOptions
	over     <-chan struct{} // closed after For
	release  context.CancelFunc
	leaving  bool
	dry      bool // the last Read found nothing more
}

func newTurn(c *Consumer, s *session, o TurnOptions) *Turn {
	t := &Turn{consumer: c, session: s, options: o, release: func() {}}
	if o.For > 0 {
		var limit context.Context
		limit, t.release = context.WithTimeout(context.Background(), o.For)
		t.over = limit.Done()
	}
	return t
}

// Read waits for one message, and adds to it only those that have already arrived.
func (t *Turn) Read(ctx context.Context) (fetchtask.Batch, error) {
	select {
	case <-t.options.Stop:
		return nil, io.EOF
	case <-t.over:
		return nil, io.EOF
	default:
	}
	for {
		// The prefetch has room for several batches, so that reading and delivering overlap.
		deliveries, err := t.session.next(max(1, t.consumer.config.prefetch()/4))
		if len(deliveries) > 0 {
			return newBatch(t.consumer, t.session, deliveries), nil
		}
		if err != nil {
			t.dry = t.leaving && errors.Is(err, io.EOF)
			return nil, err
		}
		var quiet <-chan time.Time
		if t.options.UntilEmpty && !t.leaving {
			quiet = time.After(lull)
		}
		select {
		case <-t.session.changed:
		case <-quiet:
			ready, err := t.consumer.ready(ctx)
			if err != nil {
				return nil, err
			}
			if t.leaving = ready == 0; t.leaving {
				t.session.leave()
			}
		case <-t.over:
			t.dry = !t.options.UntilEmpty
			return nil, io.EOF
		case <-t.options.Stop:
			return nil, io.EOF
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Close reports whether the turn ran out of messages, and settled all that it had.
// Those that it did not settle come again, in order, in the next.
func (t *Turn) Close() (empty bool) {
	t.release()
	s := t.session
	s.change(func() { s.read, empty = 0, t.dry && len(s.held) == 0 })
	return empty
}
