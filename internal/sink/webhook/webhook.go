// Package webhook sends every change, in order, to an HTTP receiver.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// A Sink is a fetchtask.Messenger. One call has one request under way at a time.
type Sink struct {
	receiver      *receiver
	method        string
	encode        encoding
	single        bool
	maxEvents     int
	probe         string
	trustRefusals bool

	bookmarks bookmarks
	// credit is how many more refusals are believed on the strength of the last success.
	credit atomic.Int64
}

// Open sends nothing, so it succeeds while the receiver is away.
func Open(c Config) (*Sink, error) {
	r, err := newReceiver(c)
	if err != nil {
		return nil, err
	}
	s := &Sink{
		receiver: r, method: c.method(), encode: c.encoding(),
		single: c.isSingle(), maxEvents: cmp.Or(c.MaxEvents, 2000), probe: c.probe(), trustRefusals: c.TrustRefusals,
	}
	if s.single {
		s.maxEvents = 1
	}
	return s, nil
}

// SendsIDs marks the sink as a fetchtask.Messenger.
func (*Sink) SendsIDs() {}

// Close drops the idle connections.
func (s *Sink) Close() error {
	s.receiver.client.Close()
	return nil
}

// Apply sends the changes. Called again after an error, it goes on where it stopped.
func (s *Sink) Apply(ctx context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	p, found := s.bookmarks.take(changes)
	if !found {
		p = newProgress(s.maxEvents)
	}
	believed, err := s.deliver(ctx, &p, changes)
	if err != nil {
		p.interrupt(err)
		s.bookmarks.put(changes, p)
		return nil, err
	}
	if !believed {
		err := fmt.Errorf("%s; it has accepted nothing lately, so the events are kept: check URL, the credentials, Format and Mode, "+
			"or set TrustRefusals=true if the events are at fault", p.refusals[len(p.refusals)-1].Reason)
		// The next attempt is again a request for each event.
		s.receiver.pause.extend(time.Duration(p.doubtful)*10*time.Millisecond, err)
		return nil, err
	}
	return p.refusals, nil
}

func (s *Sink) deliver(ctx context.Context, p *progress, changes []document.Change) (believed bool, err error) {
	for p.done < len(changes) {
		if err := s.advance(ctx, p, changes); err != nil {
			return false, err
		}
	}
	return s.believe(ctx, *p, callerOf(changes[len(changes)-1]))
}

var messages = sync.Pool{New: func() any { return &message{} }}

// advance makes one request. An error is an outage.
func (s *Sink) advance(ctx context.Context, p *progress, changes []document.Change) error {
	request, weight := p.next(changes)
	c := callerOf(request[0])
	m := messages.Get().(*message)
	m.header, m.body = http.Header{}, m.body[:0]
	defer func() {
		if cap(m.body) <= sink.KeptBuffer {
			messages.Put(m)
		}
	}()
	fault, certain := s.encode(m, request), true
	if fault == nil {
		if key := idempotencyKey(request, s.single); key != "" {
			m.header.Set("Idempotency-Key", key)
		}
		fault = s.receiver.send(ctx, s.method, c, m)
		answer, answered := errors.AsType[*statusError](fault)
		switch {
		case fault == nil:
			p.done, p.events = p.done+len(request), min(2*p.events, s.maxEvents)
			p.accepted, p.recent, p.doubtful = true, 0, 0
			if !c.callsService() { // a user's success does not show that the sink's own key is right
				s.credit.Store(creditOfSuccess)
			}
			return nil
		case !answered || !answer.ofContent():
			return fault
		case answer.status == http.StatusRequestEntityTooLarge && len(request) > 1:
			p.weight = weight / 2
			return nil
		}
		// Too many headers may be the fault of Headers, so only the body's size is beyond doubt.
		// A service has the last word on an event, which may be its only one for days.
		certain = answer.status == http.StatusRequestEntityTooLarge || c.callsService() && answer.status != http.StatusRequestHeaderFieldsTooLarge
	}
	if len(request) > 1 {
		p.events = len(request) / 2
		return nil
	}
	p.refusals = append(p.refusals, fetchtask.Refusal{Index: p.done, Reason: fault.Error()})
	p.done++
	p.recent++
	if !certain {
		p.doubtful++
	}
	return nil
}

const creditOfSuccess = 10

// believe decides whether refusals are the events' fault. Some receivers answer
// 400 to a wrong key or path, so it takes a sign that this one accepts anything.
func (s *Sink) believe(ctx context.Context, p progress, c caller) (bool, error) {
	if p.doubtful == 0 || s.trustRefusals {
		return true, nil
	}
	if onCredit := s.credit.Add(-int64(p.doubtful)) >= 0; onCredit || p.accepted {
		return true, nil
	}
	if s.probe != probeEmpty {
		return false, nil
	}
	err := s.sendEmpty(ctx, c)
	if answer, ok := errors.AsType[*statusError](err); ok && answer.ofContent() {
		return false, nil
	}
	return err == nil, err
}
