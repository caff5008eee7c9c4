package amqp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/fetchtask"
)

var (
	// ErrUnheard is wrapped by the error for an event or topic message that no queue is bound for.
	ErrUnheard = errors.New("nobody is subscribed")
	// ErrBlocked is wrapped by the error for a broker that takes no messages because of an alarm.
	ErrBlocked = errors.New("the broker is blocking publishers")

	errClosed = errors.New("the connection to the broker has been closed for good")
)

// A letter is a message with its address.
type letter struct {
	amqp091.Publishing
	to        place
	reference string
}

// A publisher sends batches one at a time on one channel, so that a batch that is
// sent again follows what is left of its last attempt.
type publisher struct {
	config Config
	fence  fence
	life   context.Context
	end    context.CancelCauseFunc
	link   atomic.Pointer[link]

	turn     chan struct{} // is held for the rest
	outlet   *outlet
	ensured  map[place]bool
	roster   roster
	large    int // a body above this size may be over the broker's limit
	progress progress
}

func newPublisher(c Config, log *slog.Logger) *publisher {
	p := &publisher{config: c, fence: newFence(), roster: newRoster(log), turn: make(chan struct{}, 1), large: 4 << 20}
	p.life, p.end = context.WithCancelCause(context.Background())
	return p
}

// publish returns once each letter is confirmed or refused. It keeps the letters:
// if ctx ends or the broker blocks, those that are under way stay so, and the next
// call learns what became of them.
func (p *publisher) publish(ctx context.Context, letters []letter) ([]fetchtask.Refusal, error) {
	if err := context.Cause(ctx); err != nil || len(letters) == 0 {
		return nil, err
	}
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	ticks := time.NewTicker(250 * time.Millisecond)
	defer ticks.Stop()
	outcome := make(chan *attempt)
	for turn := p.turn; ; {
		select {
		case turn <- struct{}{}:
			turn = nil
			go p.work(ctx, letters, outcome)
		case a := <-outcome:
			if a.err != nil {
				return nil, a.err
			}
			return a.refusals, nil
		case <-ticks.C:
			if l := p.link.Load(); l != nil {
				if reason := l.blocked.Load(); reason != nil {
					return nil, fmt.Errorf("%w (%s); sending goes on when its alarm clears", ErrBlocked, *reason)
				}
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-p.life.Done():
			return nil, errClosed
		}
	}
}

// work holds the turn. The caller's context only says whether it is still waiting.
func (p *publisher) work(caller context.Context, letters []letter, outcome chan<- *attempt) {
	defer func() { <-p.turn }()
	a := p.progress.resume(letters)
	for a.err == nil && a.done < len(letters) {
		if a.err = p.connect(); a.err == nil {
			a.err = p.advance(caller, a)
		}
	}
	select {
	case outcome <- a:
		if a.err == nil {
			return
		}
	case <-caller.Done():
	}
	p.progress.remember(a)
}

func (p *publisher) connect() (err error) {
	l := p.link.Load()
	if !l.alive() {
		l.close()
		if l, err = dial(p.life, p.config, "writer", nil); err != nil {
			return err
		}
		if err := p.fence.take(p.life, l); err != nil {
			l.close()
			return err
		}
		p.link.Store(l)
		p.outlet = nil
	}
	if p.outlet == nil || p.outlet.IsClosed() {
		p.ensured = map[place]bool{}
		p.outlet, err = openOutlet(p.life, l)
	}
	return err
}

// advance sends the next round of letters, or refuses the next letter.
func (p *publisher) advance(caller context.Context, a *attempt) error {
	round := a.letters[a.done:]
	if reason := p.outlet.unfit(&round[0]); reason != "" {
		a.refuse(reason)
		return nil
	}
	round = round[:p.roundLength(round, a.wary)]
	if err := p.prepare(round); err != nil {
		clear(p.ensured) // None of the new places is known to be on disk.
		return err
	}
	if err := caller.Err(); err != nil {
		return err
	}
	confirmed, err := p.outlet.send(p.life, round)
	a.done, a.wary = a.done+confirmed, false
	switch limit, exceeded := sizeLimit(err); {
	case exceeded && len(round) == 1:
		p.large = min(p.large, limit)
		a.refuse(fmt.Sprintf("the message has %d bytes, and the broker takes at most %d (max_message_size)", len(round[0].Body), limit))
	case exceeded && limit < p.large:
		p.large = limit
	case err != nil:
		clear(p.ensured) // A queue may have been deleted.
		return err
	}
	return nil
}

// prepare sees to it that the letters' places exist, and would outlast a crash of the broker.
func (p *publisher) prepare(letters []letter) error {
	known := len(p.ensured)
	for i := range letters {
		if to := letters[i].to; !p.ensured[to] {
			if err := p.outlet.link.ensure(p.life, p.roster, to); err != nil {
				return err
			}
			p.ensured[to] = true
		}
	}
	if len(p.ensured) == known {
		return nil
	}
	return p.outlet.link.persist(p.life)
}

// roundLength says how many letters to send before waiting for confirms. One that
// is likely to fail goes alone, so that its neighbours need not be sent twice.
func (p *publisher) roundLength(letters []letter, wary bool) int {
	if wary {
		return 1
	}
	letters = letters[:min(len(letters), maxRound)]
	for i := range letters {
		if len(letters[i].Body) > p.large || p.outlet.unfit(&letters[i]) != "" {
			return max(i, 1)
		}
	}
	return len(letters)
}

func (p *publisher) close() {
	p.end(errClosed)
	p.turn <- struct{}{}
	p.link.Swap(nil).close()
	<-p.turn
}
