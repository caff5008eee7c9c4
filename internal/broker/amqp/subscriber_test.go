package amqp

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

const partLow = "{http://example.com/stock/1.0}PartLow"

func durable(id string) Subscriber {
	return Subscriber{Queue: SubscriberQueue(id), Types: []string{partLow}}
}

func listener(t *testing.T, c Config, s Subscriber) *Consumer {
	t.Helper()
	return consume(t, c, ConsumerOptions{Subscriber: &s})
}

// announce publishes an event for each reference, as a fetch task would.
func announce(t *testing.T, c Config, eventType, references string) {
	t.Helper()
	c.DropUnheard = true
	ok(t, apply(t.Context(), open(t, c), adds(&document.Origin{EventType: eventType}, references)))
}

func waiting(t *testing.T, c Config, queue string) string {
	t.Helper()
	n, found, err := Waiting(t.Context(), c, queue)
	ok(t, err)
	return fmt.Sprint(n, found)
}

func TestTypesAreOnlyText(t *testing.T) {
	t.Parallel()
	c := settings(testserver.RabbitMQ(t))
	types := []string{"a.b", "a.*", "a.#", "#", "*", "A.B", partLow, "{http://example.com/stock/1.*}PartLow", strings.Repeat("é", 127) + "x"}
	for i, eventType := range types {
		ok(t, Subscribe(t.Context(), c, Subscriber{Queue: fmt.Sprint(i), Types: []string{eventType}}, nil))
	}
	for i, eventType := range types {
		announce(t, c, eventType, fmt.Sprint(i))
	}
	p := newPeer(t, string(c.URL))
	for i := range types {
		same(t, p.references(fmt.Sprint(i)), fmt.Sprint(i))
	}

	long := Subscriber{Queue: "long", Types: []string{strings.Repeat("x", 256)}}
	fails(t, Subscribe(t.Context(), c, long, nil), "at most 255")
	same(t, waiting(t, c, "long"), "0 false")
	_, err := listener(t, c, Subscriber{Types: long.Types}).Turn(t.Context(), TurnOptions{})
	fails(t, err, "at most 255")
	_, err = Publish(t.Context(), c, long.Types[0], [][]byte{[]byte("{}")})
	fails(t, err, "at most 255")
	fails(t, Subscribe(t.Context(), c, durable(strings.Repeat("x", 235)), nil), "256 bytes")
}

func TestNonDurableHearsOnlyWhileConnected(t *testing.T) {
	t.Parallel()
	c := settings(testserver.RabbitMQ(t))
	c.DeadLetter = "discard"
	s := Subscriber{Types: []string{partLow}}
	announce(t, c, partLow, "before")
	one, other := listener(t, c, s), listener(t, c, s)
	begin(t, one, TurnOptions{}).Close()
	announce(t, c, partLow, "a")
	begin(t, other, TurnOptions{}).Close()
	announce(t, c, partLow, "b")

	turn := begin(t, one, TurnOptions{})
	same(t, referencesIn(read(t, turn, 2)...), "a b")
	for consumer, want := range map[*Consumer]int64{one: 2, listener(t, c, s): 0} {
		n, err := consumer.Backlog(t.Context())
		ok(t, err)
		same(t, n, want)
	}
	same(t, fmt.Sprint(one.Fate()), "kepttrue")
	same(t, drain(t, other), "b")
	other.Close()

	one.session.Load().link.socket.Close()
	announce(t, c, partLow, "away")
	retry(t, func() (err error) {
		turn, err = one.Turn(t.Context(), TurnOptions{})
		return err
	})
	announce(t, c, partLow, "c")
	same(t, referencesIn(read(t, turn, 1)...), "c")
	one.Close()
	retry(t, func() error {
		if heard, err := Publish(t.Context(), c, partLow, [][]byte{[]byte("{}")}); heard || err != nil {
			return errors.Join(err, errors.New("a queue has outlived its connection"))
		}
		return nil
	})
}

func TestDurableResumes(t *testing.T) {
	t.Parallel()
	c, s := settings(testserver.RabbitMQ(t)), durable("one")
	c.DeadLetter, c.ErrorQueue = "reject", "errors"
	announce(t, c, partLow, "before")
	ok(t, Subscribe(t.Context(), c, s, nil))
	announce(t, c, partLow, "a")
	first := listener(t, c, s)
	same(t, drain(t, first), "a")
	announce(t, c, partLow, "b")
	same(t, referencesIn(read(t, begin(t, first, TurnOptions{}), 1)...), "b")
	first.Close() // with b unsettled
	announce(t, c, partLow, "c")

	s.Types = []string{"Other"}
	ok(t, Subscribe(t.Context(), c, s, []string{partLow, "Other", "never bound"}))
	announce(t, c, partLow, "unbound")
	announce(t, c, "Other", "d")
	newPeer(t, string(c.URL)).await(s.Queue, 3)
	same(t, drain(t, listener(t, c, s)), "b c d")
	same(t, waiting(t, c, "errors"), "0 false")
}

// keepsEvents returns what is to be checked after the broker has been killed.
func keepsEvents(t *testing.T, url string) func(*testing.T) {
	c, s := settings(url), durable("crash")
	s.Expiry = time.Hour
	ok(t, Subscribe(t.Context(), c, s, nil))
	_, err := Publish(t.Context(), c, partLow, [][]byte{[]byte("{}")})
	ok(t, err)
	announce(t, c, partLow, "a")
	return func(t *testing.T) {
		announce(t, c, partLow, "b") // by the binding that the broker has kept
		same(t, waiting(t, c, s.Queue), "3 true")
		same(t, drain(t, listener(t, c, s)), " a b")
	}
}

func TestExpiry(t *testing.T) {
	t.Parallel()
	c, brief, long := settings(testserver.RabbitMQ(t)), durable("brief"), durable("long")
	brief.Expiry, long.Expiry = 50*time.Millisecond, 365*24*time.Hour
	for _, s := range []Subscriber{brief, long, long, durable("endless")} {
		ok(t, Subscribe(t.Context(), c, s, nil))
	}
	announce(t, c, partLow, "a")
	newPeer(t, string(c.URL)).await(brief.Queue, 0)
	for id, expiry := range map[string]time.Duration{"brief": time.Hour, "long": 0, "endless": time.Hour} {
		s := durable(id)
		s.Expiry = expiry
		same(t, errors.Is(Subscribe(t.Context(), c, s, nil), ErrExpiry), true)
	}
	var log bytes.Buffer
	edited := durable("long")
	same(t, drain(t, consume(t, c, ConsumerOptions{Subscriber: &edited, Log: slog.New(slog.NewTextHandler(&log, nil))})), "a")
	same(t, strings.Contains(log.String(), "keeps the expiry"), true)
}

func TestRemoveCountsWhatWasHeld(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"classic", "quorum"} {
		c, s := settings(testserver.RabbitMQ(t)), durable(kind)
		c.Prefetch = 2
		newPeer(t, string(c.URL)).declare(s.Queue, amqp091.Table{"x-queue-type": kind})
		ok(t, Subscribe(t.Context(), c, s, nil))
		announce(t, c, partLow, "a b c d e")
		consumer := listener(t, c, s)
		read(t, begin(t, consumer, TurnOptions{}), 2)

		if kind == "classic" {
			hasty := c
			hasty.Timeout = 2 * time.Second
			_, err := Remove(t.Context(), hasty, s.Queue)
			fails(t, err, "still being read")
		}
		time.AfterFunc(100*time.Millisecond, consumer.Close)
		for _, want := range []int64{5, 0} {
			dropped, err := Remove(t.Context(), c, s.Queue)
			ok(t, err)
			same(t, dropped, want)
		}
		same(t, waiting(t, c, s.Queue), "0 false")
	}
}

func TestPurgeLeavesWhatIsHeld(t *testing.T) {
	t.Parallel()
	c, s := settings(testserver.RabbitMQ(t)), durable("hub")
	c.Prefetch = 2
	consumer := listener(t, c, s)
	turn := begin(t, consumer, TurnOptions{})
	announce(t, c, partLow, "a b c d e")
	read(t, turn, 2)
	turn.Close()
	for queue, want := range map[string]int64{s.Queue: 3, "missing": 0} {
		dropped, err := Purge(t.Context(), c, queue)
		ok(t, err)
		same(t, dropped, want)
	}
	announce(t, c, partLow, "f")
	same(t, drain(t, consumer), "a b f")
}

func TestRemovedQueueIsNotDeclaredByALeavingConsumer(t *testing.T) {
	t.Parallel()
	c, s := settings(testserver.RabbitMQ(t)), durable("leaving")
	var log bytes.Buffer
	consumer := consume(t, c, ConsumerOptions{Subscriber: &s, Log: slog.New(slog.NewTextHandler(&log, nil))})
	drain(t, consumer) // It now reads nothing, so Remove cannot wait for it.
	_, err := Remove(t.Context(), c, s.Queue)
	ok(t, err)
	for range 2 {
		_, err = consumer.Turn(t.Context(), TurnOptions{})
		fails(t, err, "was deleted")
	}
	same(t, waiting(t, c, s.Queue), "0 false")

	// One that stays gets its queue back, and says so.
	consumer.tenancy.missed = time.Now().Add(-mourning)
	begin(t, consumer, TurnOptions{}).Close()
	announce(t, c, partLow, "a")
	same(t, drain(t, consumer), "a")
	same(t, strings.Contains(log.String(), "declaring a deleted queue again"), true)
}

func TestForeignEventNeedsOnlyARoutingKey(t *testing.T) {
	t.Parallel()
	c := settings(testserver.RabbitMQ(t))
	task := broker.EventTask(&document.Origin{Task: "Low", EventType: partLow})
	consumer := NewConsumer(c, ConsumerOptions{
		Subscriber: &Subscriber{Types: []string{partLow}},
		Event:      func(row document.Row) fetchtask.Event { return fetchtask.Event{Task: task, Row: row} },
	})
	defer consumer.Close()
	turn := begin(t, consumer, TurnOptions{})
	ok(t, newPeer(t, string(c.URL)).Publish("tablefeed.events", partLow, false, false, amqp091.Publishing{Body: []byte(`{"part":1}`)}))
	change, _, err := task.Render(nil, read(t, turn, 1)[0].Events()[0].Row)
	ok(t, err)
	same(t, fmt.Sprintf("%s %s %d", change.Op, change.Fields, len(change.Reference)), `add {"part":1} 32`)
}

func TestPublish(t *testing.T) {
	t.Parallel()
	c, s := settings(testserver.RabbitMQ(t)), durable("reader")
	c.DropUnheard = true
	bodies := slices.Repeat([][]byte{[]byte(`{"_id":1}`)}, 2)
	heard, err := Publish(t.Context(), c, partLow, bodies)
	ok(t, err)
	same(t, heard, false)

	ok(t, Subscribe(t.Context(), c, s, nil))
	_, err = Publish(t.Context(), c, partLow, append(bodies, []byte("[]")))
	fails(t, err, "event 3: the body is JSON, but not an object")
	heard, err = Publish(t.Context(), c, partLow, bodies)
	ok(t, err)
	got := newPeer(t, string(c.URL)).take(s.Queue)
	same(t, fmt.Sprint(heard, len(got)), "true 2")
	same(t, got[0].MessageId != got[1].MessageId, true)
	same(t, []string{got[0].RoutingKey, text(got[0].Headers["EventType"]), got[0].ContentType, string(got[0].Body)}, []string{partLow, partLow, "application/json", `{"_id":1}`})
	same(t, got[0].DeliveryMode, amqp091.Persistent)
}
