package amqp

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

// ConsumerOptions say what a Consumer reads.
type ConsumerOptions struct {
	Queues []string
	// Subscriber, if set, takes the place of Queues. Its faulty events are always kept.
	Subscriber *Subscriber
	// Event makes an event of a message, which is a row with broker.Columns.
	Event func(document.Row) fetchtask.Event
	Log   *slog.Logger // may be nil
}

// A Consumer reads queues, in one Turn at a time. Only Backlog may be called beside the other methods.
type Consumer struct {
	config  Config
	options ConsumerOptions
	fence   fence
	roster  roster
	session atomic.Pointer[session]
	proven  bool     // every queue is known to send what is rejected to ErrorQueue
	warned  []string // the queues for which the log has said otherwise
	tenancy tenancy

	// An alarm blocks a connection that publishes, and a full session reads no
	// answers. So republishing and asking each have a connection of their own.
	publisher *publisher
	deskTurn  chan struct{}
	desk      *link
}

// NewConsumer does not connect.
func NewConsumer(c Config, o ConsumerOptions) *Consumer {
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	if s := o.Subscriber; s != nil {
		// No other connection may look at a non-durable queue, so it is not among those that are counted.
		if c.DeadLetter, o.Queues = "keep", nil; s.Queue != "" {
			o.Queues = []string{s.Queue}
		}
	}
	return &Consumer{
		config: c, options: o, fence: newFence(), roster: newRoster(o.Log),
		publisher: newPublisher(c, o.Log), deskTurn: make(chan struct{}, 1),
	}
}

// Turn connects if need be.
func (c *Consumer) Turn(ctx context.Context, o TurnOptions) (*Turn, error) {
	s := c.session.Load()
	if s == nil || s.spent() {
		c.session.Swap(nil).close()
		var err error
		if s, err = c.connect(ctx); err != nil {
			return nil, err
		}
		c.session.Store(s)
	}
	return newTurn(c, s, o), nil
}

func (c *Consumer) connect(ctx context.Context) (s *session, err error) {
	if slices.Contains(c.options.Queues, c.config.ErrorQueue) {
		return nil, fmt.Errorf("ErrorQueue %w", errCircle)
	}
	s = newSession()
	if s.link, err = dial(ctx, c.config, "reader", s.admit); err != nil {
		return nil, err
	}
	queues := c.options.Queues
	switch err = c.fence.take(ctx, s.link); {
	case err != nil:
	case c.options.Subscriber != nil:
		queues = []string{""}
		queues[0], err = c.declareSubscriber(ctx, s.link)
	default:
		err = c.declareQueues(ctx, s.link)
	}
	if err == nil {
		err = s.subscribe(ctx, queues)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// declareQueues runs on each new connection that is about to read, and is the only
// place that decides what its queues are like.
func (c *Consumer) declareQueues(ctx context.Context, l *link) error {
	if c.config.rejectsToErrorQueue() {
		if err := l.ensureQueue(ctx, c.roster, c.config.ErrorQueue, false); err != nil {
			return err
		}
	}
	c.proven = true
	for _, queue := range c.options.Queues {
		if err := l.ensureQueue(ctx, c.roster, queue, true); err != nil {
			return err
		}
		proven, err := l.provesRoute(ctx, queue)
		if err != nil {
			return err
		}
		c.proven = c.proven && proven
		if c.config.deadLetter("reject") && !proven && !slices.Contains(c.warned, queue) {
			c.warned = append(c.warned, queue)
			c.options.Log.Warn(unprovenWarning(queue))
		}
	}
	return nil
}

// Fate says what Settle does with a faulty message in the present Turn. With
// keep, the caller must first store it as a dead letter.
func (c *Consumer) Fate() (outcome string, keep bool) {
	switch {
	case c.config.deadLetter("reject"):
		return "rejected", !c.proven
	case c.config.deadLetter("republish"):
		return "republished", false
	case c.config.deadLetter("discard"):
		return "discarded", false
	}
	return "kept", true
}

// Backlog counts the messages that wait in the queues or are held here unsettled.
// It declares nothing, and cannot see what another consumer holds.
func (c *Consumer) Backlog(ctx context.Context) (int64, error) {
	n, err := c.ready(ctx)
	if s := c.session.Load(); s != nil {
		n += int64(s.unsettled())
	}
	return n, err
}

func (c *Consumer) ready(ctx context.Context) (n int64, err error) {
	err = c.atDesk(ctx, func(l *link) error {
		for _, queue := range c.options.Queues {
			ready, _, err := l.look(ctx, queue)
			if err != nil {
				return err
			}
			n += int64(ready)
		}
		return nil
	})
	return n, err
}

func (c *Consumer) atDesk(ctx context.Context, f func(*link) error) (err error) {
	select {
	case c.deskTurn <- struct{}{}:
		defer func() { <-c.deskTurn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := context.Cause(c.publisher.life); err != nil {
		return err
	}
	if !c.desk.alive() {
		c.desk.close()
		if c.desk, err = dial(ctx, c.config, "observer", nil); err != nil {
			return err
		}
	}
	if err = f(c.desk); err != nil {
		c.desk.close()
	}
	return err
}

// Close gives what is not settled back to the broker.
func (c *Consumer) Close() {
	c.publisher.close()
	c.session.Swap(nil).close()
	c.deskTurn <- struct{}{}
	c.desk.close()
	<-c.deskTurn
}
