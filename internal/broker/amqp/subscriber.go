package amqp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/internal/broker"
)

// ErrExpiry is wrapped by the error for a queue whose events expire after another
// time than was asked for. A broker cannot change that of an existing queue.
var ErrExpiry = errors.New("exists with another expiry")

// A Subscriber has a queue of the events of some types.
type Subscriber struct {
	// Queue is "" for a non-durable subscriber, whose queue is gone with its connection.
	Queue string
	Types []string
	// Expiry is how long an event may wait in the queue. Zero is for ever.
	Expiry time.Duration
}

// SubscriberQueue names the queue of a durable subscription.
func SubscriberQueue(id string) string { return "tablefeed.subscriber." + id }

// Subscribe declares the queue of a durable subscriber, which from now on keeps the
// events of its Types, and no new ones of the other types in unbind.
func Subscribe(ctx context.Context, c Config, s Subscriber, unbind []string) error {
	return atQueue(ctx, c, s.Queue, func(l *link) error {
		if err := l.declareDurable(ctx, s); err != nil {
			return err
		}
		return l.bind(ctx, s.Queue, s, unbind)
	})
}

func (s Subscriber) check() error {
	if s.Expiry < 0 {
		return errors.New("the expiry is negative")
	}
	for _, eventType := range s.Types {
		if err := broker.CheckEventType(eventType); err != nil {
			return err
		}
	}
	return nil
}

// arguments ask for no priorities, so that events stay in order.
func (s Subscriber) arguments() amqp091.Table {
	if s.Expiry == 0 {
		return nil
	}
	return amqp091.Table{"x-message-ttl": max(s.Expiry.Milliseconds(), 1)}
}

// declareDurable takes a queue that exists as it is, but for its expiry.
func (l *link) declareDurable(ctx context.Context, s Subscriber) error {
	if err := s.check(); err != nil {
		return err
	}
	err := l.declare(ctx, s.Queue, s.arguments())
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "inequivalent arg 'x-message-ttl'"):
		return fmt.Errorf("queue %q %w: %w", s.Queue, ErrExpiry, err)
	case hasCode(err, amqp091.PreconditionFailed), hasCode(err, amqp091.AccessRefused):
		if _, found, _ := l.look(ctx, s.Queue); found {
			return nil
		}
	}
	return fmt.Errorf("declaring queue %q: %w", s.Queue, err)
}

func (l *link) declareNonDurable(ctx context.Context, s Subscriber) (queue string, err error) {
	if err := s.check(); err != nil {
		return "", err
	}
	queue = "tablefeed.listener." + rand.Text()
	err = l.ask(ctx, func(channel *amqp091.Channel) error {
		_, err := channel.QueueDeclare(queue, false, false, true, false, s.arguments())
		return err
	})
	if err != nil {
		return "", fmt.Errorf("declaring queue %q: %w", queue, err)
	}
	return queue, nil
}

// bind adds before it takes away, and never lets go of a type that is in both lists.
func (l *link) bind(ctx context.Context, queue string, s Subscriber, unbind []string) error {
	exchange := l.config.eventExchange()
	if err := l.ensureExchange(ctx, exchange); err != nil {
		return err
	}
	for _, eventType := range slices.Concat(s.Types, unbind) {
		err := l.ask(ctx, func(channel *amqp091.Channel) error {
			if slices.Contains(s.Types, eventType) {
				return channel.QueueBind(queue, eventType, exchange, false, nil)
			}
			return channel.QueueUnbind(queue, eventType, exchange, nil)
		})
		if err != nil {
			return fmt.Errorf("changing the binding of queue %q to %s: %w", queue, place{exchange, eventType}, err)
		}
	}
	if s.Queue == "" {
		return nil
	}
	return l.persistBindings(ctx, queue)
}

// mourning is how long a Consumer leaves its durable queue deleted. One whose
// subscription was removed with the queue is closed by then. A queue that it had
// declared again would fill up with nobody to read it.
const mourning = 10 * time.Second

// A tenancy is what a Consumer knows of its durable queue.
type tenancy struct {
	had    bool
	missed time.Time // when it was first found to be gone
}

// declareSubscriber returns the queue that a new connection is to read.
func (c *Consumer) declareSubscriber(ctx context.Context, l *link) (queue string, err error) {
	s := *c.options.Subscriber
	if queue = s.Queue; queue == "" {
		queue, err = l.declareNonDurable(ctx, s)
	} else {
		err = c.resume(ctx, l, s)
	}
	if err != nil {
		return "", err
	}
	return queue, l.bind(ctx, queue, s, nil)
}

func (c *Consumer) resume(ctx context.Context, l *link, s Subscriber) error {
	if err := checkQueue(s.Queue); err != nil {
		return err
	}
	_, found, err := l.look(ctx, s.Queue)
	if err != nil {
		return err
	}
	if t := &c.tenancy; t.had && !found {
		if t.missed.IsZero() {
			t.missed = time.Now()
		}
		if time.Since(t.missed) < mourning {
			return fmt.Errorf("queue %q was deleted; it will be declared again in %s, unless its subscription is deleted too", s.Queue, mourning)
		}
		c.options.Log.Warn("declaring a deleted queue again; the events that it held, and those published since, are lost to it", "queue", s.Queue)
	}
	if found && c.tenancy.had {
		c.tenancy.missed = time.Time{}
		return nil
	}
	if err := l.declareDurable(ctx, s); errors.Is(err, ErrExpiry) {
		c.options.Log.Warn("the queue keeps the expiry that it was made with", "error", err)
	} else if err != nil {
		return err
	}
	c.tenancy = tenancy{had: true}
	return nil
}
