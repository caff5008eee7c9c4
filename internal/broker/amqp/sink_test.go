package amqp

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

var _ fetchtask.Messenger = (*Sink)(nil)

// asInvoices gives the suite's changes an origin, and a sign for the NUL that no message's reference may hold.
type asInvoices struct{ *Sink }

func (s asInvoices) Apply(ctx context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	changes = slices.Clone(changes)
	for i := range changes {
		changes[i].Origin, changes[i].Reference = invoices, strings.ReplaceAll(changes[i].Reference, "\x00", "␀")
	}
	return s.Sink.Apply(ctx, changes)
}

func TestConformance(t *testing.T) {
	url := testserver.RabbitMQ(t)
	ops := map[string]document.Op{"add": document.Add, "update": document.Update, "remove": document.Remove}
	sinktest.Run(t, func(t *testing.T) sinktest.Destination {
		c, p, documents := settings(url), newPeer(t, url), map[string]string{}
		c.DefaultWriteQueue = t.Name()
		p.declare(t.Name(), nil)
		return sinktest.Destination{
			Open: func() (sinktest.Sink, error) {
				s, err := Open(c)
				return asInvoices{s}, err
			},
			Documents: func() map[string]string {
				for _, d := range p.take(t.Name()) {
					m := message("", &d)
					m.Reference = strings.ReplaceAll(m.Reference, "␀", "\x00")
					sinktest.Replay(documents, document.Change{Op: ops[m.Operation], Reference: m.Reference, Fields: m.Body, Clear: m.Clear})
				}
				return documents
			},
		}
	})
}

func TestMessageOnTheWire(t *testing.T) {
	t.Parallel()
	url := testserver.RabbitMQ(t)
	change := sinktest.Update("r", `{"a":1}`, "b", "c,d")
	change.Origin, change.ID = invoices, document.EventID{1}
	sinktest.Apply(t, open(t, settings(url)), change)
	p := newPeer(t, url)
	p.declare("q", amqp091.Table{"x-max-priority": int32(9)}) // which fails unless ours is the same
	d := p.take("q")[0]
	same(t, d.Headers, amqp091.Table{"DocumentName": "Invoice", "Reference": "r", "Operation": "update", "Clear": []any{"b", "c,d"}})
	same(t, []any{d.MessageId, d.DeliveryMode, d.Priority, d.ContentType, string(d.Body)},
		[]any{change.ID.String(), amqp091.Persistent, uint8(4), "application/json", `{"a":1}`})
}

func TestQuorumQueue(t *testing.T) {
	t.Parallel()
	url := testserver.RabbitMQ(t)
	newPeer(t, url).declare("q", amqp091.Table{"x-queue-type": "quorum"})
	ok(t, apply(t.Context(), open(t, settings(url)), adds(invoices, "a b c")))
	same(t, drain(t, consume(t, settings(url), ConsumerOptions{})), "a b c")
}

func TestDeletedQueueLosesNothing(t *testing.T) {
	t.Parallel()
	url := testserver.RabbitMQ(t)
	s, p := open(t, settings(url)), newPeer(t, url)
	ok(t, apply(t.Context(), s, adds(invoices, "a")))
	p.remove("q")
	fails(t, apply(t.Context(), s, adds(invoices, "b c")), `queue "q" is gone`)
	ok(t, apply(t.Context(), s, adds(invoices, "b c")))
	same(t, p.references("q"), "b c")
}

func TestFullQueue(t *testing.T) {
	t.Parallel()
	url := testserver.RabbitMQ(t)
	s, p := open(t, settings(url)), newPeer(t, url)
	p.declare("q", amqp091.Table{"x-max-length": int32(2), "x-overflow": "reject-publish"})
	batch := adds(invoices, "a b c d e")
	for _, want := range []string{"a b", "c d"} {
		fails(t, apply(t.Context(), s, batch), "length limit")
		fails(t, apply(t.Context(), s, batch), "length limit")
		same(t, p.references("q"), want)
	}
	ok(t, apply(t.Context(), s, batch))
	same(t, p.references("q"), "e")

	// Once an earlier change of a reference has been sent again, its later one must follow again.
	earlier := adds(invoices, "a")
	earlier[0].Fields = []byte(`{"a":0}`)
	fails(t, apply(t.Context(), s, batch[:3]), "length limit")
	same(t, p.references("q"), "a b")
	ok(t, apply(t.Context(), s, earlier))
	p.take("q")
	fails(t, apply(t.Context(), s, batch[:3]), "length limit")
	same(t, p.references("q"), "a b")
}

func TestEventsAndTopics(t *testing.T) {
	t.Parallel()
	url := testserver.RabbitMQ(t)
	s, p := open(t, settings(url)), newPeer(t, url)
	unheard := func(changes []document.Change) {
		t.Helper()
		if err := apply(t.Context(), s, changes); !errors.Is(err, ErrUnheard) {
			t.Fatalf("error %v, want ErrUnheard", err)
		}
	}
	event, topic := &document.Origin{EventType: "{a.b}Low"}, &document.Origin{Document: "Invoice", Topic: "a.b"}
	unheard(adds(event, "a"))
	p.declare("all", nil)
	ok(t, p.QueueBind("all", "#", "tablefeed.events", false, nil))
	unheard(adds(event, "a"))
	ok(t, p.QueueBind("all", event.EventType, "tablefeed.events", false, nil))
	ok(t, apply(t.Context(), s, adds(event, "a")))
	same(t, p.take("all")[0].Headers["EventType"], any(event.EventType))

	// Retries add no copies of the messages that are heard.
	mixed := slices.Concat(adds(event, "b"), adds(topic, "c"), adds(event, "d"))
	for range 3 {
		unheard(mixed)
	}
	same(t, p.references("all"), "b d")
	ok(t, p.QueueBind("all", "a.*", "amq.topic", false, nil))
	ok(t, apply(t.Context(), s, mixed))
	same(t, p.references("all"), "c d")

	c := settings(url)
	c.DropUnheard = true
	ok(t, apply(t.Context(), open(t, c), adds(&document.Origin{EventType: "other"}, "e")))
	fails(t, apply(t.Context(), s, adds(&document.Origin{EventType: strings.Repeat("x", 256)}, "e")), "255 bytes")
	fails(t, apply(t.Context(), s, adds(&document.Origin{Document: "Unknown"}, "e")), "not among the Documents")
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	url := testserver.RabbitMQ(t)
	batch := adds(invoices, "a long b huge c headers d")
	batch[1].Reference = strings.Repeat("r", 200_000)
	batch[3].Fields = bytes.Repeat([]byte(" "), 128<<20+2) // RabbitMQ 3 takes 128 MiB
	batch[3].Fields[0], batch[3].Fields[128<<20+1] = '{', '}'
	batch[5].Op, batch[5].Clear = document.Update, []string{strings.Repeat("f", 200_000)}
	s, p := open(t, settings(url)), newPeer(t, url)
	refusals, err := s.Apply(t.Context(), batch)
	ok(t, err)
	same(t, len(refusals), 3)
	for i, reason := range []string{"reference", "max_message_size", "frame_max"} {
		same(t, refusals[i].Index, 2*i+1)
		fails(t, errors.New(refusals[i].Reason), reason)
	}
	same(t, p.references("q"), "a b c d")

	// Under a limit lower than the sink expects, the message goes out among others first.
	s.publisher.large = 1 << 30
	refusals, err = s.Apply(t.Context(), batch[2:5])
	ok(t, err)
	same(t, []int{len(refusals), refusals[0].Index}, []int{1, 1})
	same(t, slices.Compact(strings.Fields(p.references("q"))), []string{"b", "c"})
}
