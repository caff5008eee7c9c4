package amqp

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/rabbitmq/amqp091-go"
)

const (
	topicExchange = "amq.topic"
	maxPriority   = 9
)

// A place is where a message is published: a queue's name is the key at the
// exchange without a name.
type place struct{ exchange, key string }

func (p place) String() string {
	if p.exchange == "" {
		return fmt.Sprintf("queue %q", p.key)
	}
	return fmt.Sprintf("%q at exchange %q", p.key, p.exchange)
}

// look returns how many messages wait in a queue, and changes nothing.
func (l *link) look(ctx context.Context, queue string) (ready int, found bool, err error) {
	err = l.ask(ctx, func(channel *amqp091.Channel) error {
		state, err := channel.QueueDeclarePassive(queue, false, false, false, false, nil)
		ready = state.Messages
		return err
	})
	switch {
	case hasCode(err, amqp091.NotFound):
		return 0, false, nil
	case err != nil:
		return 0, false, fmt.Errorf("looking at queue %q: %w", queue, err)
	}
	return ready, true, nil
}

func (l *link) declare(ctx context.Context, queue string, arguments amqp091.Table) error {
	return l.ask(ctx, func(channel *amqp091.Channel) error {
		_, err := channel.QueueDeclare(queue, true, false, false, false, arguments)
		return err
	})
}

// A roster remembers, from one connection to the next, which queues were there.
type roster struct {
	log *slog.Logger
	had map[string]bool
}

func newRoster(log *slog.Logger) roster { return roster{log, map[string]bool{}} }

// ensureQueue declares a queue that is missing, and takes one that exists as it is.
func (l *link) ensureQueue(ctx context.Context, r roster, queue string, read bool) error {
	_, found, err := l.look(ctx, queue)
	if err != nil {
		return err
	}
	if !found {
		if r.had[queue] {
			r.log.Warn("declaring a queue again that was deleted, or that the broker lost; any messages that it held are gone", "queue", queue)
		}
		err = l.createQueue(ctx, queue, read)
	}
	r.had[queue] = err == nil
	return err
}

func (l *link) createQueue(ctx context.Context, queue string, read bool) error {
	noteDeclaration() // Another connection may see the queue before this one has its answer.
	defer noteDeclaration()
	arguments := amqp091.Table{}
	if read && l.config.rejectsToErrorQueue() {
		arguments = l.config.deadLetterArguments()
	}
	arguments["x-max-priority"] = int32(maxPriority)
	err := l.declare(ctx, queue, arguments)
	if hasCode(err, amqp091.PreconditionFailed) {
		// Someone else was quicker, or this virtual host makes quorum queues, which take no such argument.
		delete(arguments, "x-max-priority")
		if _, found, _ := l.look(ctx, queue); found || l.declare(ctx, queue, arguments) == nil {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("declaring queue %q: %w; create it on the broker, or let the user configure it", queue, err)
	}
	return nil
}

func (l *link) ensureExchange(ctx context.Context, exchange string) error {
	err := l.ask(ctx, func(channel *amqp091.Channel) error {
		return channel.ExchangeDeclarePassive(exchange, amqp091.ExchangeDirect, true, false, false, false, nil)
	})
	if hasCode(err, amqp091.NotFound) {
		err = l.ask(ctx, func(channel *amqp091.Channel) error {
			return channel.ExchangeDeclare(exchange, amqp091.ExchangeDirect, true, false, false, false, nil)
		})
	}
	if err != nil {
		return fmt.Errorf("declaring exchange %q: %w", exchange, err)
	}
	return nil
}

func (l *link) ensure(ctx context.Context, r roster, p place) error {
	switch p.exchange {
	case "":
		return l.ensureQueue(ctx, r, p.key, slices.Contains(l.config.ReadQueues(), p.key))
	case topicExchange:
		return nil // Every virtual host has it.
	}
	return l.ensureExchange(ctx, p.exchange)
}

func (c Config) rejectsToErrorQueue() bool { return c.deadLetter("reject") && c.ErrorQueue != "" }

func (c Config) deadLetterArguments() amqp091.Table {
	return amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": c.ErrorQueue}
}

// provesRoute reports whether what is rejected from an existing queue is sure to
// go to ErrorQueue. AMQP shows neither a queue's arguments nor its policies, but
// it accepts a second declaration only with the same arguments.
func (l *link) provesRoute(ctx context.Context, queue string) (bool, error) {
	if !l.config.rejectsToErrorQueue() {
		return false, nil
	}
	for _, kind := range []amqp091.Table{{"x-max-priority": int32(maxPriority)}, {}, {"x-queue-type": "quorum"}} {
		for name, value := range l.config.deadLetterArguments() {
			kind[name] = value
		}
		if err := l.declare(ctx, queue, kind); !hasCode(err, amqp091.PreconditionFailed) && !hasCode(err, amqp091.AccessRefused) {
			return err == nil, err
		}
	}
	return false, nil
}

func unprovenWarning(queue string) string {
	return fmt.Sprintf("queue %q is not proven to have a dead-letter queue, so a rejected message may be dropped by the broker, and is also kept as a dead letter here; "+
		`set ErrorQueue and give the queue x-dead-letter-exchange="" and x-dead-letter-routing-key=ErrorQueue, or use DeadLetter=republish`, queue)
}
