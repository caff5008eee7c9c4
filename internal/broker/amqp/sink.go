package amqp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
)

// A Sink publishes each change as one persistent message.
type Sink struct {
	config    Config
	catalog   *broker.Catalog
	publisher *publisher
}

// Open does not connect, so that the connector can start while the broker is away.
func Open(c Config) (*Sink, error) {
	if _, err := c.uri(); err != nil {
		return nil, fmt.Errorf("URL %w", err)
	}
	catalog, err := broker.NewCatalog("amqp", c.Broker)
	if err != nil {
		return nil, err
	}
	return &Sink{c, catalog, newPublisher(c, slog.Default())}, nil
}

// SendsIDs makes the sink a fetchtask.Messenger: a change's ID is the message id.
func (*Sink) SendsIDs() {}

// Apply returns once the broker has confirmed each message, and returned none.
func (s *Sink) Apply(ctx context.Context, changes []document.Change) (refusals []fetchtask.Refusal, err error) {
	letters, positions := make([]letter, 0, len(changes)), make([]int, 0, len(changes))
	now := time.Now()
	for i, change := range changes {
		m, err := s.catalog.Outgoing(change)
		if _, general := errors.AsType[*fetchtask.TaskError](err); general {
			return nil, err
		} else if err != nil {
			refusals = append(refusals, fetchtask.Refusal{Index: i, Reason: err.Error()})
			continue
		}
		to := s.placeOf(m)
		if len(to.key) > maxName {
			return nil, fmt.Errorf("the name of %s is longer than the %d bytes that AMQP allows", to, maxName)
		}
		m.Body = bytes.Clone(m.Body) // The publisher may outlast this call.
		letters, positions = append(letters, letter{publishing(m, now), to, m.Reference}), append(positions, i)
	}
	refused, err := s.publisher.publish(ctx, letters)
	if err != nil {
		return nil, err
	}
	for _, r := range refused {
		refusals = append(refusals, fetchtask.Refusal{Index: positions[r.Index], Reason: r.Reason})
	}
	slices.SortFunc(refusals, func(a, b fetchtask.Refusal) int { return a.Index - b.Index })
	return refusals, nil
}

func (s *Sink) placeOf(m broker.Message) place {
	switch {
	case m.Topic != "":
		return place{topicExchange, m.Topic}
	case m.Queue != "":
		return place{"", m.Queue}
	}
	return place{s.config.eventExchange(), m.EventType}
}

// Close ends the connection, and any call of Apply.
func (s *Sink) Close() error {
	s.publisher.close()
	return nil
}
