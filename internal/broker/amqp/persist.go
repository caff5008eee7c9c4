package amqp

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// RabbitMQ's Mnesia logs a new queue or binding in two records: the change, and then
// its commit. Another process writes the second, and may miss the sync that comes before
// the broker's answer. It then stays in memory until the next sync, or for two seconds.
// A crash in that time undoes the change, and drops the queue's confirmed messages.
// So we make one more change that is synced, and whose own loss does no harm.

// cacheTime is those two seconds, and one to spare.
const cacheTime = 3 * time.Second

// cachedUntil is when the last queue that this process declared is on disk by itself.
// It is shared, because a writer may find a queue that a reader has just declared.
var cachedUntil atomic.Pointer[time.Time]

func noteDeclaration() {
	until := time.Now().Add(cacheTime)
	cachedUntil.Store(&until)
}

// persist makes the broker write to disk what anyone has declared so far. It does so
// when it deletes a queue, even an exclusive one, which no crash can leave behind.
func (l *link) persist(ctx context.Context) error {
	queue := string(newFence())
	err := l.ask(ctx, func(channel *amqp091.Channel) error {
		if _, err := channel.QueueDeclare(queue, false, false, true, false, nil); err != nil {
			return err
		}
		_, err := channel.QueueDelete(queue, false, false, false)
		return err
	})
	if deniesFence(err) {
		return outwaitCache(ctx)
	}
	if err != nil {
		return fmt.Errorf("making the broker store its queues: %w", err)
	}
	return nil
}

func outwaitCache(ctx context.Context) error {
	until := cachedUntil.Load()
	if until == nil {
		return nil
	}
	select {
	case <-time.After(time.Until(*until)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// persistBindings does the same for a durable subscriber, with no right but that to
// bind. Its key is no event type, so a binding that a crash leaves behind gets nothing.
func (l *link) persistBindings(ctx context.Context, queue string) error {
	const key = " "
	err := l.ask(ctx, func(channel *amqp091.Channel) error {
		if err := channel.QueueBind(queue, key, l.config.eventExchange(), false, nil); err != nil {
			return err
		}
		return channel.QueueUnbind(queue, key, l.config.eventExchange(), nil)
	})
	if err != nil {
		return fmt.Errorf("making the broker store the bindings of queue %q: %w", queue, err)
	}
	return nil
}
