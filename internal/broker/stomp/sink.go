// Package stomp writes documents to the JMS queues and topics of ActiveMQ, over STOMP 1.2.
package stomp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// A Sink sends each change as one persistent message.
type Sink struct {
	dialer  dialer
	catalog *broker.Catalog

	mu sync.Mutex
	// Each call of Apply has a session to itself, so that a full queue holds up no other.
	idle []*session
}

// A session is a connection, if there is one, and the size of transaction that suits it.
type session struct {
	conn   *conn
	window int
	hold   int // how many more transactions must succeed before window grows
}

// holdFor spares a queue that stays full from a failed transaction for each message.
const holdFor = 100

// Open does not connect.
func Open(c Config) (*Sink, error) {
	if problems := c.Validate(); len(problems) > 0 {
		return nil, problems
	}
	to, err := c.target()
	if err != nil {
		return nil, fmt.Errorf("URL %w", err)
	}
	trust, err := sink.Trust(c.CAFile)
	if err != nil {
		return nil, err
	}
	catalog, err := broker.NewCatalog("stomp", c.Broker)
	if err != nil {
		return nil, err
	}
	return &Sink{dialer: dialer{to, trust, cmp.Or(c.Timeout, 30*time.Second)}, catalog: catalog}, nil
}

// Check signs in to the broker, and sends no message.
func Check(ctx context.Context, c Config) error {
	s, err := Open(c)
	if err != nil {
		return err
	}
	conn, err := s.dialer.dial(ctx)
	if err != nil {
		return s.failure(ctx, err)
	}
	conn.close()
	return nil
}

// SendsIDs makes s a fetchtask.Messenger.
func (*Sink) SendsIDs() {}

// Apply returns once the broker has committed every message. While a queue is full it
// waits, for as long as the broker shows that it is alive.
//
// An ERROR frame is never a refusal: nothing in it tells a bad message from a missing
// permission or a full disk.
func (s *Sink) Apply(ctx context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	messages, refusals, err := s.encode(changes)
	if err != nil {
		return nil, err
	}
	session := s.take()
	defer s.put(session)
	if err := session.send(ctx, s.dialer, messages); err != nil {
		return nil, s.failure(ctx, err)
	}
	return refusals, nil
}

func (s *Sink) encode(changes []document.Change) (messages []encoded, refusals []fetchtask.Refusal, err error) {
	for i, change := range changes {
		if origin := change.Origin; origin != nil && origin.EventType != "" {
			return nil, nil, &fetchtask.TaskError{Task: origin.Task, Setting: "EventType", Err: errors.New("events need a broker with Type=amqp; name one, or send a Document")}
		}
		m, err := s.catalog.Outgoing(change)
		if _, ofTask := errors.AsType[*fetchtask.TaskError](err); ofTask {
			return nil, nil, err
		}
		var message encoded
		if err == nil {
			setting, kind, name := "Queue", "/queue/", m.Queue
			if m.Topic != "" {
				setting, kind, name = "Topic", "/topic/", m.Topic
			}
			if err := CheckDestination(name); err != nil {
				return nil, nil, &fetchtask.TaskError{Task: change.Origin.Task, Setting: setting, Err: err}
			}
			message, err = encode(m, kind+name)
		}
		if err != nil {
			refusals = append(refusals, fetchtask.Refusal{Index: i, Reason: err.Error()})
		} else {
			messages = append(messages, message)
		}
	}
	return messages, refusals, nil
}

// send shrinks its transactions until they fit the queue, and lets them grow again. A
// single message always fits in the end.
func (s *session) send(ctx context.Context, d dialer, messages []encoded) (err error) {
	for len(messages) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		if s.conn == nil || s.conn.alive.Err() != nil {
			s.close()
			if s.conn, err = d.dial(ctx); err != nil {
				return err
			}
		}
		switch taken, err := s.conn.store(ctx, messages[:min(s.window, len(messages))]); {
		case errors.Is(err, errHeld):
			s.window, s.hold = max(1, taken/2), holdFor
		case err != nil:
			return err
		default:
			messages = messages[taken:]
			if s.hold = max(0, s.hold-1); s.hold == 0 {
				s.window = min(s.window+1, maxWindow)
			}
		}
	}
	return nil
}

func (s *session) close() {
	if s.conn != nil {
		s.conn.close()
		s.conn = nil
	}
}

func (s *Sink) take() *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == 0 {
		return &session{window: maxWindow}
	}
	last := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	return last
}

func (s *Sink) put(session *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, session)
}

func (s *Sink) failure(ctx context.Context, err error) error {
	return cmp.Or(ctx.Err(), fmt.Errorf("broker %s: %w", s.dialer.address, err))
}

// Close ends the connections. No call of Apply may be under way.
func (s *Sink) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.idle {
		session.close()
	}
	s.idle = nil
	return nil
}
