package amqp

import (
	"strconv"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

const benchBatch = 2000

func benchChanges() []document.Change {
	changes := make([]document.Change, benchBatch)
	for i := range changes {
		changes[i] = adds(invoices, strconv.Itoa(i))[0]
		changes[i].Fields = []byte(`{"text":"` + strings.Repeat("x", 600) + `"}`)
	}
	return changes
}

// BenchmarkWrite sets the sink beside a bare loop with the same messages and confirms.
func BenchmarkWrite(b *testing.B) {
	changes := benchChanges()
	b.Run("sink", func(b *testing.B) {
		s := open(b, settings(testserver.RabbitMQ(b)))
		ok(b, apply(b.Context(), s, changes[:1]))
		for b.Loop() {
			ok(b, apply(b.Context(), s, changes))
		}
	})
	b.Run("bare", func(b *testing.B) {
		p := newPeer(b, testserver.RabbitMQ(b))
		p.declare("q", amqp091.Table{"x-max-priority": int32(maxPriority)})
		confirms := make([]*amqp091.DeferredConfirmation, len(changes))
		for b.Loop() {
			for i, change := range changes {
				var err error
				confirms[i], err = p.PublishWithDeferredConfirm("", "q", true, false, amqp091.Publishing{
					Headers:   amqp091.Table{"DocumentName": "Invoice", "Reference": change.Reference, "Operation": "add"},
					MessageId: change.ID.String(), DeliveryMode: amqp091.Persistent, Priority: 4, Body: change.Fields,
				})
				if err != nil {
					b.Fatal(err)
				}
			}
			for _, confirm := range confirms {
				confirm.Wait()
			}
		}
	})
}

// BenchmarkRead does the same for the consumer, from a queue that is filled first.
func BenchmarkRead(b *testing.B) {
	filled := func(b *testing.B) string {
		url := testserver.RabbitMQ(b)
		s, changes := open(b, settings(url)), benchChanges()
		for range b.N {
			ok(b, apply(b.Context(), s, changes))
		}
		b.ResetTimer()
		return url
	}
	b.Run("consumer", func(b *testing.B) {
		turn := begin(b, consume(b, settings(filled(b)), ConsumerOptions{}), TurnOptions{})
		for left := b.N * benchBatch; left > 0; {
			batch := read(b, turn, 1)[0]
			left -= len(batch.Events())
			ok(b, batch.Settle(b.Context()))
		}
		b.StopTimer()
	})
	b.Run("bare", func(b *testing.B) {
		p := newPeer(b, filled(b))
		ok(b, p.Qos(4000, 0, false))
		deliveries, err := p.Consume("q", "", false, false, false, false, nil)
		ok(b, err)
		for i := 1; i <= b.N*benchBatch; i++ {
			if d := <-deliveries; i%1000 == 0 {
				ok(b, d.Ack(true))
			}
		}
		b.StopTimer()
	})
}
