package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// The bare loops work as tablefeed does by default.
const (
	queueName    = "articles"
	confirmEvery = 2000 // BatchSize
	prefetch     = 4000
	ackEvery     = prefetch / 4
)

// A queue is the URL of the broker that has queueName. Each method connects anew.
type queue string

func (q queue) with(f func(*amqp091.Channel) error) error {
	connection, err := amqp091.Dial(string(q))
	if err != nil {
		return err
	}
	defer connection.Close()
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	return f(channel)
}

// renew makes the queue anew, as tablefeed would declare it.
func (q queue) renew() error {
	return q.with(func(channel *amqp091.Channel) error {
		_, err := channel.QueueDelete(queueName, false, false, false)
		if err == nil {
			_, err = channel.QueueDeclare(queueName, true, false, false, false, amqp091.Table{"x-max-priority": int32(9)})
		}
		return err
	})
}

// holds is an error unless exactly so many messages are waiting.
func (q queue) holds(want int) error {
	return q.with(func(channel *amqp091.Channel) error {
		state, err := channel.QueueDeclarePassive(queueName, false, false, false, false, nil)
		if err == nil && state.Messages != want {
			return fmt.Errorf("the queue has %d messages, and should have %d", state.Messages, want)
		}
		return err
	})
}

// publish is the bare writer. It awaits the confirms of each batch before it sends the next.
func (q queue) publish(ctx context.Context, messages []amqp091.Publishing) error {
	return q.with(func(channel *amqp091.Channel) error {
		returned := channel.NotifyReturn(make(chan amqp091.Return, confirmEvery))
		if err := channel.Confirm(false); err != nil {
			return err
		}
		var confirms []*amqp091.DeferredConfirmation
		for i, m := range messages {
			confirm, err := channel.PublishWithDeferredConfirm("", queueName, true, false, m)
			if err != nil {
				return err
			}
			if confirms = append(confirms, confirm); len(confirms) < confirmEvery && i < len(messages)-1 {
				continue
			}
			for _, confirm := range confirms {
				if taken, err := confirm.WaitContext(ctx); !taken || len(returned) > 0 {
					return errors.Join(errors.New("the broker did not take a message"), err)
				}
			}
			confirms = confirms[:0]
		}
		return nil
	})
}

// consume is the bare reader. It visits n messages, and acknowledges them in batches.
func (q queue) consume(ctx context.Context, n int, visit func(*amqp091.Delivery) error) error {
	return q.with(func(channel *amqp091.Channel) error {
		if err := channel.Qos(prefetch, 0, false); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, stallLimit+time.Duration(n)*time.Millisecond)
		defer cancel()
		deliveries, err := channel.ConsumeWithContext(ctx, queueName, "", false, false, false, false, nil)
		for i := 1; err == nil && i <= n; i++ {
			d, open := <-deliveries
			if !open {
				return fmt.Errorf("%d messages never arrived", n-i+1)
			}
			if err = visit(&d); err == nil && (i%ackEvery == 0 || i == n) {
				err = d.Ack(true)
			}
		}
		return err
	})
}
