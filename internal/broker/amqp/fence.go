package amqp

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// A fence keeps order across a reconnection. A connection that we have given up
// may live on at the broker, with old messages still to be published or to be
// put back in their queue. So each connection holds an exclusive queue of the
// fence's name, which its successor cannot have until the broker has let go.
type fence string

func newFence() fence { return fence("tablefeed.fence." + rand.Text()) }

func (f fence) take(ctx context.Context, l *link) error {
	for range 20 {
		err := l.ask(ctx, func(channel *amqp091.Channel) error {
			_, err := channel.QueueDeclare(string(f), false, false, true, false, nil)
			return err
		})
		if deniesFence(err) {
			return nil // A user who may declare no queue goes without.
		}
		if !hasCode(err, amqp091.ResourceLocked) {
			return err
		}
		time.Sleep(25 * time.Millisecond)
	}
	return errors.New("the broker still holds the previous connection; waiting for it to notice, so that order is kept")
}

// deniesFence reports whether a permission or a limit on queues forbids a fence.
func deniesFence(err error) bool {
	return hasCode(err, amqp091.AccessRefused) || hasCode(err, amqp091.PreconditionFailed)
}
