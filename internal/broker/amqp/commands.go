package amqp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/internal/broker"
)

// departure is how long Remove waits for a queue's consumers to go, unless Timeout is less.
const departure = 10 * time.Second

// Waiting counts the messages of a queue that no consumer holds.
func Waiting(ctx context.Context, c Config, queue string) (n int64, found bool, err error) {
	err = atQueue(ctx, c, queue, func(l *link) (err error) {
		var ready int
		ready, found, err = l.look(ctx, queue)
		n = int64(ready)
		return err
	})
	return n, found, err
}

// Remove deletes a queue, if there is one. It waits for the consumers to go, so
// that what they hold is counted too, and deletes nothing if they stay.
func Remove(ctx context.Context, c Config, queue string) (dropped int64, err error) {
	patience := min(departure, c.timeout())
	return drop(ctx, c, queue, "deleting", func(l *link) (n int, err error) {
		for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
			var state amqp091.Queue
			err = l.ask(ctx, func(channel *amqp091.Channel) (err error) {
				// Quorum queues do not take the flag if-unused, which would do this at one stroke.
				if state, err = channel.QueueDeclarePassive(queue, false, false, false, false, nil); err == nil && state.Consumers == 0 {
					n, err = channel.QueueDelete(queue, false, false, false)
				}
				return err
			})
			if err != nil || state.Consumers == 0 {
				return n, err
			}
			if time.Since(start) > patience {
				return 0, fmt.Errorf("it is still being read after %s; stop the instances that have this subscription, and try again", patience)
			}
		}
	})
}

// Purge empties a queue, if there is one, of the messages that no consumer holds.
func Purge(ctx context.Context, c Config, queue string) (dropped int64, err error) {
	return drop(ctx, c, queue, "purging", func(l *link) (n int, err error) {
		err = l.ask(ctx, func(channel *amqp091.Channel) (err error) {
			n, err = channel.QueuePurge(queue, false)
			return err
		})
		return n, err
	})
}

func drop(ctx context.Context, c Config, queue, doing string, f func(*link) (int, error)) (dropped int64, err error) {
	err = atQueue(ctx, c, queue, func(l *link) error {
		n, err := f(l)
		if dropped = int64(n); err != nil && !hasCode(err, amqp091.NotFound) {
			return fmt.Errorf("%s queue %q: %w", doing, queue, err)
		}
		return nil
	})
	return dropped, err
}

// atQueue lends f a connection for work on one queue.
func atQueue(ctx context.Context, c Config, queue string, f func(*link) error) error {
	if err := checkQueue(queue); err != nil {
		return err
	}
	l, err := dial(ctx, c, "command", nil)
	if err != nil {
		return err
	}
	defer l.close()
	return f(l)
}

func checkQueue(name string) error {
	if name == "" || len(name) > maxName {
		return fmt.Errorf("the queue name %.60q has %d bytes, and AMQP allows 1 to %d", name, len(name), maxName)
	}
	return nil
}

// Publish sends each body as an event, and none unless all are JSON objects. Heard
// is false if no queue is bound for the type, so that the broker dropped them.
func Publish(ctx context.Context, c Config, eventType string, bodies [][]byte) (heard bool, err error) {
	if err := broker.CheckEventType(eventType); err != nil {
		return false, err
	}
	letters, now := make([]letter, len(bodies)), time.Now()
	for i, body := range bodies {
		m, err := broker.NewEvent(eventType, body)
		if err != nil {
			return false, fmt.Errorf("event %d: %w", i+1, err)
		}
		letters[i] = letter{Publishing: publishing(m, now), to: place{c.eventExchange(), eventType}}
	}
	c.DropUnheard = false // or the broker would not tell
	p := newPublisher(c, slog.Default())
	defer p.close()
	refusals, err := p.publish(ctx, letters)
	switch {
	case errors.Is(err, ErrUnheard):
		return false, nil
	case err != nil:
		return false, err
	}
	for _, r := range refusals {
		err = errors.Join(err, fmt.Errorf("event %d alone was not published: %s", r.Index+1, r.Reason))
	}
	return len(refusals) < len(letters), err
}
