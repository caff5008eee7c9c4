package amqp

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestUnsettledComeAgainInOrder(t *testing.T) {
	t.Parallel()
	url := testserver.RabbitMQ(t)
	p, c := newPeer(t, url), settings(url)
	c.Prefetch = 4 // and so batches of one
	p.declare("q", nil)
	p.send("q", "a b c d e f")
	consumer := consume(t, c, ConsumerOptions{})
	turn := begin(t, consumer, TurnOptions{})
	batches := read(t, turn, 4)
	backlog, err := consumer.Backlog(t.Context())
	ok(t, err)
	same(t, backlog, 6)
	p.await("q", 2)
	fails(t, batches[1].Settle(t.Context()), "out of order")
	ok(t, batches[0].Settle(t.Context()))
	same(t, turn.Close(), false)
	fails(t, batches[1].Settle(t.Context()), "after its turn")

	batches = read(t, begin(t, consumer, TurnOptions{}), 3)
	same(t, referencesIn(batches...), "b c d")
	ok(t, batches[0].Settle(t.Context()))
	consumer.Close()
	p.await("q", 4)
	same(t, p.references("q"), "c d e f")
}

func TestEndsOfATurn(t *testing.T) {
	t.Parallel()
	url := testserver.RabbitMQ(t)
	consumer := consume(t, settings(url), ConsumerOptions{Queues: []string{"q", "r"}})
	stopped := make(chan struct{})
	close(stopped)
	for o, empty := range map[TurnOptions]bool{{For: 200 * time.Millisecond}: true, {Stop: stopped}: false, {UntilEmpty: true}: true} {
		turn := begin(t, consumer, o)
		if _, err := turn.Read(t.Context()); !errors.Is(err, io.EOF) {
			t.Fatalf("%+v: error %v, want io.EOF", o, err)
		}
		if got := turn.Close(); o.For == 0 && got != empty {
			t.Fatalf("%+v: empty is %t", o, got)
		}
	}
	p := newPeer(t, url)
	p.send("q", "a b")
	p.send("r", "c d")
	same(t, slices.Sorted(strings.FieldsSeq(drain(t, consumer))), []string{"a", "b", "c", "d"})
	consumer.Close()
	same(t, p.references("q")+p.references("r"), "")
}

func TestDeletedQueueIsNoticed(t *testing.T) {
	t.Parallel()
	url := testserver.RabbitMQ(t)
	p, consumer := newPeer(t, url), consume(t, settings(url), ConsumerOptions{})
	turn := begin(t, consumer, TurnOptions{})
	p.send("q", "a")
	read(t, turn, 1)
	p.remove("q")
	_, err := turn.Read(t.Context())
	fails(t, err, `cancelled the reading of queue "q"`)
	turn.Close()

	// Ours is now the only copy.
	turn = begin(t, consumer, TurnOptions{})
	b := read(t, turn, 1)[0]
	same(t, referencesIn(b), "a")
	ok(t, b.Settle(t.Context()))
	turn.Close()

	turn = begin(t, consumer, TurnOptions{})
	p.send("q", "b")
	same(t, referencesIn(read(t, turn, 1)...), "b")
}

func TestLargeMessagesAreNotAllHeld(t *testing.T) {
	t.Parallel()
	const size, count = 4 << 20, 30
	url := testserver.RabbitMQ(t)
	p := newPeer(t, url)
	p.declare("q", nil)
	for range count {
		p.put("q", amqp091.Publishing{Body: make([]byte, size)})
	}
	consumer := consume(t, settings(url), ConsumerOptions{})
	turn := begin(t, consumer, TurnOptions{})
	batches := read(t, turn, heldBytes/size)
	p.await("q", 0)
	for i := range count {
		if held := turn.session.unsettled(); held > heldBytes/size+4 {
			t.Fatalf("%d messages are held", held)
		}
		ok(t, batches[0].Settle(t.Context()))
		if batches = batches[1:]; i+len(batches)+1 < count {
			batches = append(batches, read(t, turn, 1)...)
		}
	}
}

func TestHeadersOfAnyType(t *testing.T) {
	m := message("q", &amqp091.Delivery{Headers: amqp091.Table{
		"BODType": []byte("Sync.Order"), "Reference": int64(9007199254740993), "Operation": nil, "Clear": []any{[]byte("a"), "b"},
	}})
	same(t, append(m.Clear, m.BODType, m.Reference, m.Operation), []string{"a", "b", "Sync.Order", "9007199254740993", ""})
}

func TestStrategies(t *testing.T) {
	t.Parallel()
	url := testserver.RabbitMQ(t)
	route := func(key string) amqp091.Table {
		return amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": key}
	}
	quorum := route("reject quorum errors")
	quorum["x-queue-type"] = "quorum"
	for name, test := range map[string]struct {
		existing      amqp091.Table
		outcome       string
		keep          bool
		moved, warned int
	}{
		"keep":             {nil, "kept", true, 0, 0},
		"discard":          {nil, "discarded", false, 0, 1},
		"republish":        {nil, "republished", false, 2, 0},
		"reject":           {nil, "rejected", false, 2, 0},
		"reject prepared":  {route("reject prepared errors"), "rejected", false, 2, 0},
		"reject quorum":    {quorum, "rejected", false, 2, 0},
		"reject plain":     {amqp091.Table{}, "rejected", true, 0, 1},
		"reject elsewhere": {route("nowhere"), "rejected", true, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			p, c := newPeer(t, url), settings(url)
			c.DeadLetter, c.DefaultReadQueue, c.ErrorQueue = strings.Fields(name)[0], name, name+" errors"
			if test.existing != nil {
				p.declare(name, test.existing)
			}
			warnings, err := Warnings(t.Context(), c)
			ok(t, err)
			same(t, len(warnings) > 0, test.keep && name != "keep")

			var log bytes.Buffer
			consumer := consume(t, c, ConsumerOptions{Log: slog.New(slog.NewTextHandler(&log, nil))})
			begin(t, consumer, TurnOptions{}).Close()
			outcome, keep := consumer.Fate()
			same(t, []any{outcome, keep}, []any{test.outcome, test.keep})
			p.remove(c.ErrorQueue)
			p.send(name, "a bad1 b bad2")
			same(t, drain(t, consumer), "a bad1 b bad2")
			consumer.Close()
			same(t, p.references(name), "")
			redeclared := strings.Count(log.String(), "declaring a queue again") // ErrorQueue
			same(t, min(1, strings.Count(log.String(), "WARN")-redeclared), test.warned)
			if test.moved > 0 {
				p.await(c.ErrorQueue, test.moved)
				same(t, p.references(c.ErrorQueue), "bad1 bad2")
			}
		})
	}
}

func TestRepublishedCopy(t *testing.T) {
	t.Parallel()
	url := testserver.RabbitMQ(t)
	p, c := newPeer(t, url), settings(url)
	c.DeadLetter, c.ErrorQueue = "republish", "errors"
	uri, err := c.uri()
	ok(t, err)
	p.declare("q", nil)
	p.declare("other", nil)
	p.put("q", amqp091.Publishing{
		Headers: amqp091.Table{"CC": []any{"other"}, "n": int64(7)}, UserId: uri.Username, Expiration: "600000",
		MessageId: "id", CorrelationId: "call", Priority: 7, Body: []byte("\xff"),
	})
	p.put("q", amqp091.Publishing{Headers: amqp091.Table{"wide": strings.Repeat("w", 130_800), "n": int64(8)}})

	// The original stays until its copy is confirmed.
	p.declare("errors", amqp091.Table{"x-max-length": int32(0), "x-overflow": "reject-publish"})
	consumer := consume(t, c, ConsumerOptions{})
	turn := begin(t, consumer, TurnOptions{})
	fails(t, read(t, turn, 1)[0].Settle(t.Context()), "length limit")
	consumer.Close()
	p.await("q", 2)
	p.remove("errors")

	drain(t, consume(t, c, ConsumerOptions{}))
	copies := p.take("errors")
	same(t, len(copies), 2)
	d := copies[0]
	fails(t, errors.New(text(d.Headers["ErrorReason"])), "no header BODType")
	delete(d.Headers, "ErrorReason")
	same(t, d.Headers, amqp091.Table{
		"n": int64(7), "OriginalCC": []any{"other"}, "OriginalUserId": uri.Username, "OriginalExpiration": "600000", "OriginalQueue": "q",
	})
	same(t, []any{d.MessageId, d.CorrelationId, d.Priority, d.DeliveryMode, d.Body, d.UserId + d.Expiration},
		[]any{"id", "call", uint8(7), amqp091.Persistent, []byte("\xff"), ""})
	same(t, []any{copies[1].Headers["n"], copies[1].Headers["DroppedHeaders"]}, []any{int64(8), int32(1)})
	same(t, len(p.take("other")), 1)

	_, err = consume(t, c, ConsumerOptions{Queues: []string{"errors"}}).Turn(t.Context(), TurnOptions{})
	fails(t, err, "go round for ever")
}
