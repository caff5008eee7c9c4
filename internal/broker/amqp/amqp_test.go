package amqp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

var invoices = &document.Origin{Task: "Invoices", Document: "Invoice"}

func settings(url string) Config {
	return Config{URL: config.Secret(url), Broker: config.Broker{
		DefaultWriteQueue: "q", DefaultReadQueue: "q", UseDefaultQueue: true,
		Documents: []config.Document{{Name: "Invoice", Format: "json", Write: true, Read: true, Priority: 4}},
	}}
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func fails(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("error %v, want one with %q", err, text)
	}
}

// retry calls f until it succeeds, as the loop would.
func retry(t testing.TB, f func() error) {
	t.Helper()
	pace := time.NewTicker(10 * time.Millisecond)
	defer pace.Stop()
	for start := time.Now(); ; <-pace.C {
		if err := f(); err == nil {
			return
		} else if time.Since(start) > 30*time.Second {
			t.Fatal(err)
		}
	}
}

func open(t testing.TB, c Config) *Sink {
	t.Helper()
	s, err := Open(c)
	ok(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func apply(ctx context.Context, s *Sink, changes []document.Change) error {
	refusals, err := s.Apply(ctx, changes)
	if len(refusals) > 0 {
		return fmt.Errorf("refused: %v", refusals)
	}
	return err
}

// adds returns a change for each of the references, which are separated by spaces.
func adds(origin *document.Origin, references string) (changes []document.Change) {
	for reference := range strings.FieldsSeq(references) {
		change := document.Change{Origin: origin, Reference: reference, Fields: []byte(`{"a":1}`)}
		copy(change.ID[:], reference)
		changes = append(changes, change)
	}
	return changes
}

// A peer is another client of the broker.
type peer struct {
	*amqp091.Channel
	t testing.TB
}

func newPeer(t testing.TB, url string) peer {
	t.Helper()
	conn, err := amqp091.Dial(url)
	ok(t, err)
	t.Cleanup(func() { conn.Close() })
	channel, err := conn.Channel()
	ok(t, err)
	ok(t, channel.Confirm(false))
	return peer{channel, t}
}

func (p peer) declare(queue string, arguments amqp091.Table) {
	p.t.Helper()
	_, err := p.QueueDeclare(queue, true, false, false, false, arguments)
	ok(p.t, err)
}

func (p peer) remove(queue string) {
	p.t.Helper()
	_, err := p.QueueDelete(queue, false, false, false)
	ok(p.t, err)
}

func (p peer) put(queue string, m amqp091.Publishing) {
	p.t.Helper()
	confirm, err := p.PublishWithDeferredConfirm("", queue, false, false, m)
	ok(p.t, err)
	same(p.t, confirm.Wait(), true)
}

// send puts an invoice on the queue for each reference, but a stray message for one that starts with "bad".
func (p peer) send(queue, references string) {
	p.t.Helper()
	for reference := range strings.FieldsSeq(references) {
		headers := amqp091.Table{"Reference": reference}
		if !strings.HasPrefix(reference, "bad") {
			headers["DocumentName"] = "Invoice"
		}
		p.put(queue, amqp091.Publishing{Headers: headers, Body: []byte(`{}`), DeliveryMode: amqp091.Persistent})
	}
}

func (p peer) take(queue string) (all []amqp091.Delivery) {
	p.t.Helper()
	for {
		d, found, err := p.Get(queue, true)
		if ok(p.t, err); !found {
			return all
		}
		all = append(all, d)
	}
}

func (p peer) references(queue string) string {
	p.t.Helper()
	var all []string
	for _, d := range p.take(queue) {
		all = append(all, text(d.Headers["Reference"]))
	}
	return strings.Join(all, " ")
}

func (p peer) await(queue string, ready int) {
	p.t.Helper()
	retry(p.t, func() error {
		state, err := p.QueueDeclarePassive(queue, false, false, false, false, nil)
		if ok(p.t, err); state.Messages != ready {
			return fmt.Errorf("%s has %d messages, want %d", queue, state.Messages, ready)
		}
		return nil
	})
}

func consume(t testing.TB, c Config, o ConsumerOptions) *Consumer {
	t.Helper()
	catalog, err := broker.NewCatalog("Broker", c.Broker)
	ok(t, err)
	if o.Event = catalog.Event; o.Queues == nil {
		o.Queues = catalog.ReadQueues()
	}
	consumer := NewConsumer(c, o)
	t.Cleanup(consumer.Close)
	return consumer
}

func begin(t testing.TB, c *Consumer, o TurnOptions) *Turn {
	t.Helper()
	turn, err := c.Turn(t.Context(), o)
	ok(t, err)
	return turn
}

// read returns the batches of the next n messages, unsettled.
func read(t testing.TB, turn *Turn, n int) (batches []fetchtask.Batch) {
	t.Helper()
	for n > 0 {
		b, err := turn.Read(t.Context())
		ok(t, err)
		batches, n = append(batches, b), n-len(b.Events())
	}
	return batches
}

func referencesIn(batches ...fetchtask.Batch) string {
	var all []string
	for _, b := range batches {
		for _, event := range b.Events() {
			all = append(all, broker.FromRow(event.Row).Reference)
		}
	}
	return strings.Join(all, " ")
}

// drain settles everything, and returns the references.
func drain(t testing.TB, c *Consumer) string {
	t.Helper()
	var turn *Turn
	retry(t, func() (err error) {
		turn, err = c.Turn(t.Context(), TurnOptions{UntilEmpty: true})
		return err
	})
	var all []string
	for {
		b, err := turn.Read(t.Context())
		if errors.Is(err, io.EOF) {
			same(t, turn.Close(), true)
			return strings.Join(all, " ")
		}
		ok(t, err)
		all = append(all, referencesIn(b))
		ok(t, b.Settle(t.Context()))
	}
}
