package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http/httptest"
	"runtime"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// A brokerBench is what the trials of -brokers share.
type brokerBench struct {
	*sinkBench
	queue    queue
	messages []amqp091.Publishing // ready-made
}

func runBrokers(ctx context.Context, o options) error {
	b := &brokerBench{sinkBench: new(sinkBench)}
	var err error
	if b.program, err = locate(o.bin, "tablefeed"); err != nil {
		return err
	}
	line := func(title, settings string) entry {
		c := tablefeed("", "")
		c.title, c.program, c.settings, c.args = title, b.program, settings, []string{"run", "--once", "-c", settings}
		return entry{contender: c, rows: cmp.Or(o.rows, 200_000)}
	}
	trials, err := choose(o.only, []*trial{
		{name: "publish", run: b.publish, entry: line("bare publisher", "")},
		{name: "write", yardstick: "publish", share: targetBare, run: b.write, entry: line("table to queue", "write.ini")},
		{name: "consume", run: b.consume, entry: line("bare consumer", "")},
		{name: "read", yardstick: "consume", share: targetBare, run: b.read, entry: line("queue to _bulk stand-in", "read.ini")},
	})
	if err != nil {
		return err
	}
	var stop func()
	if b.queue, stop, err = startQueue(ctx); err != nil {
		return err
	}
	defer stop()
	return b.runAll(ctx, o, trials, func() error {
		// Recording a drain makes the bare loops' messages tablefeed's own.
		if _, err := b.writeAndVisit(ctx, &trial{entry: line("", "write.ini")}, b.record); err != nil {
			return fmt.Errorf("make the messages: %w", err)
		}
		return nil
	})
}

// startQueue starts a RabbitMQ of its own, which stop ends.
func startQueue(ctx context.Context) (q queue, stop func(), err error) {
	server, err := testserver.Start(ctx, "rabbitmq", testserver.Options{Durable: true})
	if err != nil {
		return "", nil, err
	}
	uri, err := amqp091.ParseURI(server.URL)
	if err != nil {
		server.Stop()
		return "", nil, err
	}
	return queue(uri.String()), server.Stop, nil
}

func (b *brokerBench) record(d *amqp091.Delivery) {
	b.messages = append(b.messages, amqp091.Publishing{
		Headers: d.Headers, MessageId: d.MessageId, Priority: d.Priority, ContentType: d.ContentType,
		DeliveryMode: d.DeliveryMode, Timestamp: d.Timestamp, Body: d.Body,
	})
}

func (b *brokerBench) publish(ctx context.Context, t *trial) (result, error) {
	if err := b.queue.renew(); err != nil {
		return result{}, err
	}
	r, err := timed(func() error { return b.queue.publish(ctx, b.messages) })
	if err != nil {
		return r, err
	}
	return r, b.auditQueue(ctx, t, func(*amqp091.Delivery) {})
}

func (b *brokerBench) write(ctx context.Context, t *trial) (result, error) {
	return b.writeAndVisit(ctx, t, func(*amqp091.Delivery) {})
}

func (b *brokerBench) writeAndVisit(ctx context.Context, t *trial, also func(*amqp091.Delivery)) (result, error) {
	if err := b.queue.renew(); err != nil {
		return result{}, err
	}
	r, err := b.drain(ctx, t, "URL="+string(b.queue), awaitExit)
	if err != nil {
		return r, err
	}
	return r, b.auditQueue(ctx, t, also)
}

// auditQueue empties the queue, and wants one persistent message for each row.
func (b *brokerBench) auditQueue(ctx context.Context, t *trial, also func(*amqp091.Delivery)) error {
	if err := b.queue.holds(t.rows); err != nil {
		return err
	}
	return b.audit(ctx, t, func(ctx context.Context, visit func(string, []byte) error) error {
		return b.queue.consume(ctx, t.rows, func(d *amqp091.Delivery) error {
			if also(d); d.DeliveryMode != amqp091.Persistent {
				return fmt.Errorf("message %s is not persistent", d.MessageId)
			}
			return visit(fmt.Sprint(d.Headers["Reference"]), d.Body)
		})
	})
}

// fromFullQueue gives each reader the same queue, and wants it empty afterwards.
func (b *brokerBench) fromFullQueue(ctx context.Context, read func() (result, error)) (result, error) {
	if err := b.queue.renew(); err != nil {
		return result{}, err
	}
	if err := b.queue.publish(ctx, b.messages); err != nil {
		return result{}, err
	}
	flushDisks()
	r, err := read()
	if err != nil {
		return r, err
	}
	return r, b.queue.holds(0)
}

func (b *brokerBench) consume(ctx context.Context, t *trial) (result, error) {
	return b.fromFullQueue(ctx, func() (result, error) {
		t.documentBytes = 0
		return timed(func() error {
			return b.queue.consume(ctx, t.rows, func(d *amqp091.Delivery) error {
				t.documentBytes += float64(len(d.Body)) / float64(t.rows)
				return nil
			})
		})
	})
}

func (b *brokerBench) read(ctx context.Context, t *trial) (result, error) {
	tally := newStandIn(t.rows, b.articles)
	server := httptest.NewServer(tally)
	defer server.Close()
	return b.fromFullQueue(ctx, func() (result, error) {
		c := t.contender
		c.sink = "URL=" + string(b.queue)
		r, err := measure(ctx, c, "", server.URL, awaitExit)
		t.documentBytes = tally.meanBytes()
		return r, cmp.Or(err, tally.complete())
	})
}

// timed measures what runs inside this program, which first clears away its garbage.
func timed(f func() error) (result, error) {
	runtime.GC()
	start := time.Now()
	err := f()
	return result{seconds: time.Since(start).Seconds()}, err
}
