package torture

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// A broker is a RabbitMQ of the trial's own.
type broker struct {
	server  *testserver.Server
	network *testserver.Proxy // tablefeed's way to it

	witnessed, watched []message // all that collect has found
}

// A message is one of a queue, with its id.
type message struct {
	id string
	line
}

// collect empties the queues that only the test reads.
func (b *broker) collect(t *testing.T) {
	b.witnessed = append(b.witnessed, b.take(t, witnessQueue)...)
	b.watched = append(b.watched, b.take(t, watchQueue)...)
}

// connect goes to the server directly, through the plain client.
func (b *broker) connect(t *testing.T) (*amqp091.Connection, *amqp091.Channel) {
	connection, err := amqp091.Dial(b.server.URL)
	check(t, err)
	channel, err := connection.Channel()
	check(t, err)
	return connection, channel
}

// take empties a queue.
func (b *broker) take(t *testing.T, queue string) (messages []message) {
	connection, channel := b.connect(t)
	defer connection.Close()
	state, err := channel.QueueDeclarePassive(queue, false, false, false, false, nil)
	check(t, err)
	deliveries, err := channel.Consume(queue, "", true, false, false, false, nil)
	check(t, err)
	for range state.Messages {
		d := <-deliveries
		m := message{d.MessageId, line{Op: fmt.Sprint(d.Headers["Operation"]), Reference: fmt.Sprint(d.Headers["Reference"])}}
		if err := json.Unmarshal(d.Body, &m.Fields); err != nil {
			t.Fatalf("message %d of queue %s is damaged: %v: %.300s", len(messages)+1, queue, err, d.Body)
		}
		messages = append(messages, m)
	}
	return messages
}

// compareMessages sees the queue as a receiver does that drops each id it has had
// before. That must leave exactly each product's history.
func (v *verdict) compareMessages(history map[string][]change, messages []message) {
	var lines []line
	first, count := make(map[string]line), make(map[string]int)
	for _, m := range messages {
		switch l, repeat := first[m.id]; {
		case !repeat:
			first[m.id], lines = m.line, append(lines, m.line)
			count[m.Reference]++
		case l.Op != m.Op || l.Reference != m.Reference || !l.Fields.equal(m.Fields):
			v.wrong = append(v.wrong, fmt.Sprintf("product %s got %v under the id %q of %v", m.Reference, m.line, m.id, l))
		}
	}
	v.compareEvents(history, lines, true)
	for _, id := range slices.Sorted(maps.Keys(count)) {
		if count[id] > len(history[id]) {
			v.extra = append(v.extra, fmt.Sprintf("product %s got %d message ids for %d changes", id, count[id], len(history[id])))
		}
	}
}

// compareWatched wants a message for each row of history, and for no other. Rows has
// each one's product, by key.
func (v *verdict) compareWatched(rows map[string]string, messages []message) {
	sent := make(map[string]bool)
	for _, m := range messages {
		if sent[m.Reference] = true; rows[m.Reference] == "" {
			v.extra = append(v.extra, fmt.Sprintf("product unknown had the row %s sent, which was never committed", m.Reference))
		}
	}
	for _, seq := range slices.Sorted(maps.Keys(rows)) {
		if !sent[seq] {
			v.lost = append(v.lost, fmt.Sprintf("product %s has the row %s, which the subscription never sent", rows[seq], seq))
		}
	}
}

func TestAuditOfMessagesFindsPlantedDamage(t *testing.T) {
	history := map[string][]change{"1": {{"add", 1}, {"remove", 0}, {"add", 2}, {"remove", 0}}}
	add := func(id, stamp int64) message {
		return message{strconv.FormatInt(id, 10), line{"add", "1", product{Stamp: stamp}}}
	}
	remove := func(id string) message { return message{id, line{"remove", "1", product{}}} }
	messages := map[rune]message{
		'a': add(1, 1), 'b': remove("2"), 'c': add(3, 2), 'd': remove("4"),
		'A': add(5, 1), // sent again under another id
		'C': add(1, 2), // under the id of a
		'x': add(6, 9), // never committed
	}
	one := []string{"1"}
	for order, want := range map[string]struct{ lost, wrong, extra []string }{
		"abcd":     {},
		"ababcdcd": {},
		"abc":      {lost: one},
		"abcb":     {lost: one}, // two removes share an id
		"abdabcd":  {lost: one}, // in order only the second time
		"abCd":     {lost: one, wrong: one},
		"aAbcd":    {extra: one},
		"abxd":     {lost: one, extra: one},
	} {
		t.Run(order, func(t *testing.T) {
			var arrived []message
			for _, letter := range order {
				arrived = append(arrived, messages[letter])
			}
			var v verdict
			v.compareMessages(history, arrived)
			expect(t, v, want.lost, want.wrong, want.extra)
		})
	}

	var v verdict
	v.compareWatched(map[string]string{"1": "7", "2": "8"}, []message{add(1, 0), add(1, 0), {line: line{Reference: "3"}}})
	expect(t, v, []string{"8"}, nil, []string{"unknown"})
}
