package amqp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/rabbitmq/amqp091-go"
)

const (
	// heldBytes stops the reading of the socket, since RabbitMQ limits a prefetch only by count.
	heldBytes   = 64 << 20
	batchBytes  = 4 << 20
	consumerTag = "tablefeed"
)

// A feed is the subscription to one queue. It has a channel to itself, so that its
// tags arrive in order and one acknowledgement can stand for all before it.
type feed struct {
	*amqp091.Channel
	queue string
}

type delivery struct {
	amqp091.Delivery
	feed *feed
	size int
}

// A session holds the unsettled messages of one connection. They end with it, so
// that their tags can never be used on another.
type session struct {
	link    *link
	feeds   []*feed
	workers sync.WaitGroup
	changed chan struct{} // wakes the one reader

	mu      sync.Mutex
	room    *sync.Cond
	held    []*delivery
	read    int // how many of held are in batches
	bytes   int
	bounded bool // heldBytes applies; not while answers are awaited
	flowing int  // feeds that may yet bring something
	leaving bool // we have asked for the feeds to end
	// ended is why nothing more will come, though what is held can still be settled.
	ended  error
	broken error // why that cannot be done either
}

func newSession() *session {
	s := &session{changed: make(chan struct{}, 1)}
	s.room = sync.NewCond(&s.mu)
	return s
}

func (s *session) change(edit func()) {
	s.mu.Lock()
	edit()
	s.mu.Unlock()
	s.room.Broadcast()
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *session) admit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.bounded && s.bytes > heldBytes && s.broken == nil {
		s.room.Wait()
	}
}

// subscribe asks for no message until every channel is ready, and then awaits no
// answer, which might be stuck behind more messages than we have room for.
func (s *session) subscribe(ctx context.Context, queues []string) error {
	return s.link.do(ctx, func() error {
		for _, queue := range queues {
			channel, err := s.link.Channel()
			if err == nil {
				err = channel.Qos(s.link.config.prefetch(), 0, false)
			}
			if err != nil {
				return fmt.Errorf("opening a channel: %w", err)
			}
			s.feeds = append(s.feeds, &feed{channel, queue})
		}
		s.change(func() { s.bounded, s.flowing = true, len(s.feeds) })
		for _, f := range s.feeds {
			closed := f.NotifyClose(make(chan *amqp091.Error, 1))
			deliveries, err := f.Consume(f.queue, consumerTag, false, false, false, true, nil)
			if err != nil {
				return fmt.Errorf("reading queue %q: %w", f.queue, cmp.Or[error](closeCause(f, closed), err))
			}
			s.workers.Go(func() { s.receive(f, deliveries, closed) })
		}
		return nil
	})
}

// closeCause is nil while the channel is open.
func closeCause(f *feed, closed <-chan *amqp091.Error) error {
	if !f.IsClosed() {
		return nil
	}
	return cmp.Or(<-closed, amqp091.ErrClosed)
}

func (s *session) receive(f *feed, deliveries <-chan amqp091.Delivery, closed <-chan *amqp091.Error) {
	for d := range deliveries {
		arrived := &delivery{d, f, len(d.Body) + fieldSize(d.Headers)}
		s.change(func() {
			// After the end, a busy queue must not keep the session going. The broker takes these back.
			if s.ended == nil && s.broken == nil {
				s.held, s.bytes = append(s.held, arrived), s.bytes+arrived.size
			}
		})
	}
	if !f.IsClosed() {
		s.change(func() {
			if s.flowing--; !s.leaving {
				s.ended = fmt.Errorf("the broker cancelled the reading of queue %q, which was deleted or has moved; it will be read anew", f.queue)
			} else if s.flowing == 0 {
				s.ended = cmp.Or(s.ended, io.EOF)
			}
		})
	}
	s.fail(fmt.Errorf("reading queue %q: %w", f.queue, cmp.Or(<-closed, amqp091.ErrClosed)))
}

func (s *session) fail(err error) { s.change(func() { s.broken = cmp.Or(s.broken, err) }) }

// leave ends the session with io.EOF, after the messages that are on their way.
// The broker's answer comes behind those, which is the only sign that there are no more.
func (s *session) leave() {
	s.change(func() {
		if s.leaving = true; len(s.feeds) == 0 {
			s.ended = io.EOF
		}
	})
	for _, f := range s.feeds {
		s.workers.Go(func() { _ = f.Cancel(consumerTag, false) }) // An error closes the channel, which receive reports.
	}
}

// next returns what has arrived and is in no batch yet, which may be nothing.
func (s *session) next(limit int) ([]*delivery, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil {
		return nil, s.broken
	}
	fresh, n := s.held[s.read:], 0
	if len(fresh) == 0 {
		return nil, s.ended
	}
	for size := 0; n < min(len(fresh), limit) && size < batchBytes; n++ {
		size += fresh[n].size
	}
	s.read += n
	return slices.Clone(fresh[:n]), nil
}

// forget drops the oldest n messages.
func (s *session) forget(n int) {
	s.change(func() {
		for _, d := range s.held[:n] {
			s.bytes -= d.size
		}
		clear(s.held[:n])
		s.held, s.read = s.held[n:], s.read-n
	})
}

// mayForget is an error unless the session still stands, and d is its oldest message.
func (s *session) mayForget(d *delivery) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken == nil && (s.read == 0 || s.held[0] != d) {
		return errOutOfTurn
	}
	return s.broken
}

func (s *session) unsettled() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil {
		return 0
	}
	return len(s.held)
}

// spent reports whether the session has nothing more to give.
func (s *session) spent() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.broken != nil || !s.link.alive() || (s.ended != nil || s.leaving) && len(s.held) == 0
}

// close takes a nil session too.
func (s *session) close() {
	if s != nil {
		s.fail(errClosed)
		s.link.close()
		s.workers.Wait()
	}
}
