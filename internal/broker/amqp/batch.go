package amqp

import (
	"context"
	"errors"
	"fmt"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
)

var errOutOfTurn = errors.New("a batch was settled out of order, or after its turn")

type batch struct {
	consumer   *Consumer
	session    *session
	deliveries []*delivery
	events     []fetchtask.Event // one for each
}

func newBatch(c *Consumer, s *session, deliveries []*delivery) *batch {
	rows := &document.Rows{Columns: broker.Columns}
	for _, d := range deliveries {
		m := message(d.feed.queue, &d.Delivery)
		if m.EventType == "" && d.Exchange == c.config.eventExchange() {
			m.EventType = d.RoutingKey
		}
		m.AppendTo(rows)
	}
	b := &batch{c, s, deliveries, make([]fetchtask.Event, len(deliveries))}
	for i := range b.events {
		b.events[i] = c.options.Event(rows.Row(i))
	}
	return b
}

func (b *batch) Events() []fetchtask.Event { return b.events }

// Settle applies the DeadLetter strategy to the faulty messages, and acknowledges the rest.
func (b *batch) Settle(ctx context.Context) error {
	if err := b.session.mayForget(b.deliveries[0]); err != nil {
		return err
	}
	if err := b.setAside(ctx); err != nil {
		return err
	}
	if err := b.session.link.do(ctx, b.acknowledge); err != nil {
		err = fmt.Errorf("acknowledging: %w", err)
		b.session.fail(err)
		return err
	}
	b.session.forget(len(b.deliveries))
	return nil
}

// setAside does what must come before a faulty message may leave its queue.
func (b *batch) setAside(ctx context.Context) error {
	c := b.consumer
	var faulty []int
	for i := range b.events {
		if b.events[i].Fault != "" {
			faulty = append(faulty, i)
		}
	}
	switch {
	case len(faulty) == 0:
	case c.config.deadLetter("republish"):
		if err := b.republish(ctx, faulty); err != nil {
			return fmt.Errorf("republishing to ErrorQueue: %w", err)
		}
	case c.config.rejectsToErrorQueue():
		// The broker would drop them without a word if it had been deleted since.
		return c.atDesk(ctx, func(l *link) error {
			if err := l.ensureQueue(ctx, c.roster, c.config.ErrorQueue, false); err != nil {
				return err
			}
			return l.persist(ctx)
		})
	case c.config.deadLetter("discard"):
		first := b.deliveries[faulty[0]]
		c.options.Log.Warn("discarding messages", "count", len(faulty), "queue", first.feed.queue, "id", first.MessageId, "reason", b.events[faulty[0]].Fault)
	}
	return nil
}

func (b *batch) republish(ctx context.Context, faulty []int) error {
	c := b.consumer
	letters := make([]letter, len(faulty))
	for n, i := range faulty {
		d := b.deliveries[i]
		letters[n] = letter{Publishing: errorCopy(d.feed.queue, &d.Delivery, b.events[i].Fault), to: place{"", c.config.ErrorQueue}}
	}
	refusals, err := c.publisher.publish(ctx, letters)
	if len(refusals) == 0 {
		return err
	}
	slimmed := make([]letter, len(refusals))
	for n, refusal := range refusals {
		slimmed[n] = letters[refusal.Index]
		slimmed[n].Headers = slim(slimmed[n].Headers)
	}
	if refusals, err = c.publisher.publish(ctx, slimmed); len(refusals) > 0 {
		return errors.New(refusals[0].Reason)
	}
	return err
}

func (b *batch) acknowledge() error {
	reject := b.consumer.config.deadLetter("reject")
	last := make(map[*feed]uint64, 1)
	for i, d := range b.deliveries {
		if !reject || b.events[i].Fault == "" {
			last[d.feed] = d.DeliveryTag
		} else if err := d.feed.Reject(d.DeliveryTag, false); err != nil {
			return err
		}
	}
	for f, tag := range last {
		if err := f.Ack(tag, true); err != nil {
			return err
		}
	}
	return nil
}
