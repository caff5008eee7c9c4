package amqp

import (
	"context"
	"errors"
	"slices"
)

// Check signs in and looks at the documents' queues. It changes nothing, and a
// queue that is yet to be declared is no error.
func Check(ctx context.Context, c Config) error {
	l, err := dial(ctx, c, "check", nil)
	if err != nil {
		return err
	}
	defer l.close()
	queues := append(c.ReadQueues(), c.ErrorQueue)
	for _, d := range c.Documents {
		if d.Write {
			queues = append(queues, c.WriteQueueOf(d))
		}
	}
	slices.Sort(queues)
	for _, queue := range slices.Compact(queues) {
		if queue != "" && l.alive() {
			_, _, problem := l.look(ctx, queue)
			err = errors.Join(err, problem)
		}
	}
	return err
}

// Warnings names each queue from which the broker might drop a rejected message.
// It changes nothing, and connects only with DeadLetter=reject.
func Warnings(ctx context.Context, c Config) (warnings []string, err error) {
	if !c.deadLetter("reject") {
		return nil, nil
	}
	l, err := dial(ctx, c, "check", nil)
	if err != nil {
		return nil, err
	}
	defer l.close()
	for _, queue := range c.ReadQueues() {
		proven := c.rejectsToErrorQueue() // as it will be, if we are to declare it
		_, found, err := l.look(ctx, queue)
		if found {
			proven, err = l.provesRoute(ctx, queue)
		}
		if err != nil {
			return nil, err
		}
		if !proven {
			warnings = append(warnings, unprovenWarning(queue))
		}
	}
	return warnings, nil
}
