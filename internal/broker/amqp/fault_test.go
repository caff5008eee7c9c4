package amqp

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestSilentNetwork(t *testing.T) {
	url := testserver.RabbitMQ(t)
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, before) })
	proxy := testserver.NewProxy(t, url)
	c := settings(proxy.URL)
	c.Timeout, c.DefaultReadQueue = time.Second, "in"
	s, consumer := open(t, c), consume(t, c, ConsumerOptions{})
	retry(t, func() error { return apply(t.Context(), s, adds(invoices, "a")) })
	drain(t, consumer)
	turn := begin(t, consumer, TurnOptions{})

	proxy.Silence()
	fails(t, apply(t.Context(), s, adds(invoices, "b")), "did not answer within 1s")
	fails(t, Check(t.Context(), c), "did not answer within 1s")
	_, err := turn.Read(t.Context())
	fails(t, err, "timeout")
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	fails(t, apply(ctx, s, adds(invoices, "b")), "deadline exceeded")

	proxy.Cut()
	proxy.Restore()
	retry(t, func() error { return apply(t.Context(), s, adds(invoices, "b")) })
	if got := newPeer(t, url).references("q"); !strings.HasSuffix(got, "a b") {
		t.Fatalf("the queue has %q", got)
	}
}

// While the broker holds a connection that we have given up, what that one sent
// may yet arrive, and what it was given is not back in the queue.
func TestNewConnectionWaitsForTheOld(t *testing.T) {
	t.Parallel()
	url := testserver.RabbitMQ(t)
	proxy, p := testserver.NewProxy(t, url), newPeer(t, url)
	c := settings(proxy.URL)
	c.DefaultReadQueue = "in"
	s, consumer := open(t, c), consume(t, c, ConsumerOptions{})
	ok(t, apply(t.Context(), s, adds(invoices, "a")))
	turn := begin(t, consumer, TurnOptions{})
	p.send("in", "x")
	stale := read(t, turn, 1)[0]

	proxy.Silence()
	s.publisher.link.Load().socket.Close()
	turn.session.link.socket.Close()
	turn.Close()
	s.publisher.config, consumer.config = settings(url), settings(url)
	fails(t, apply(t.Context(), s, adds(invoices, "b")), "still holds the previous connection")
	_, err := consumer.Turn(t.Context(), TurnOptions{})
	fails(t, err, "still holds the previous connection")

	proxy.Cut()
	retry(t, func() error { return apply(t.Context(), s, adds(invoices, "b")) })
	same(t, p.references("q"), "a b")
	p.await("in", 1)
	p.send("in", "y")
	retry(t, func() (err error) {
		turn, err = consumer.Turn(t.Context(), TurnOptions{})
		return err
	})
	same(t, referencesIn(read(t, turn, 2)...), "x y")
	if stale.Settle(t.Context()) == nil {
		t.Fatal("a batch of the old connection was settled")
	}
	consumer.Close()
	p.await("in", 2)
}

func TestCutBeforeTheConfirm(t *testing.T) {
	t.Parallel()
	url := testserver.RabbitMQ(t)
	proxy := testserver.NewProxy(t, url)
	s, batch := open(t, settings(proxy.URL)), adds(invoices, "first last")
	proxy.SilenceAfter("last")
	silenced := proxy.Silenced()
	go func() {
		<-silenced
		proxy.Cut()
	}()
	fails(t, apply(t.Context(), s, batch), `publishing to queue "q"`)
	proxy.Restore()
	retry(t, func() error { return apply(t.Context(), s, batch) })
	if got := newPeer(t, url).references("q"); !strings.HasSuffix(got, "first last") {
		t.Fatalf("the queue has %q", got)
	}
}

func TestOnAServerOfItsOwn(t *testing.T) {
	t.Parallel()
	server := testserver.PrivateServer(t, "rabbitmq")
	url, _, _ := strings.Cut(server.URL, "?")
	afterCrash := keepsEvents(t, url)
	t.Run("alarm and crash", func(t *testing.T) { alarmAndCrash(t, server, url) })
	t.Run("durable subscriber", afterCrash)
	t.Run("no permission to declare", func(t *testing.T) { withoutConfigure(t, server, url) })
}

func withoutConfigure(t *testing.T, server *testserver.Server, url string) {
	newPeer(t, url).declare("given", nil)
	ok(t, manage(t, server, http.MethodPut, "permissions/%2f/tablefeed", `{"configure":"","write":".*","read":".*"}`).Body.Close())

	c := settings(url)
	c.DefaultWriteQueue, c.DefaultReadQueue = "given", "given"
	s := open(t, c)
	ok(t, apply(t.Context(), s, adds(invoices, "a")))
	same(t, drain(t, consume(t, c, ConsumerOptions{})), "a")
	fails(t, apply(t.Context(), s, adds(&document.Origin{Document: "Invoice", Queue: "missing"}, "b")), "create it on the broker")
}

func alarmAndCrash(t *testing.T, server *testserver.Server, url string) {
	c := settings(url)
	s, consumer := open(t, c), consume(t, c, ConsumerOptions{})
	s.publisher.config.Timeout = time.Second
	retry(t, func() error { return apply(t.Context(), s, adds(invoices, "a")) })
	drain(t, consumer)
	ok(t, apply(t.Context(), open(t, c), adds(invoices, "b")))

	// The batch is more than the network's buffers hold, and the alarm outlasts every timeout.
	ok(t, server.MemoryAlarm(t.Context(), true))
	batch := adds(invoices, "c d e f")
	for i := range batch {
		batch[i].Fields = append(bytes.Repeat([]byte(" "), 3<<20), "{}"...)
	}
	for start := time.Now(); time.Since(start) < 3500*time.Millisecond; {
		if err := apply(t.Context(), s, batch); !errors.Is(err, ErrBlocked) {
			t.Fatalf("error %v, want ErrBlocked", err)
		}
	}
	same(t, drain(t, consumer), "b")
	other := open(t, c)
	fails(t, apply(t.Context(), other, adds(&document.Origin{Document: "Invoice", Queue: "other"}, "x")), "low on memory")
	ok(t, other.Close())
	ok(t, server.MemoryAlarm(t.Context(), false))
	retry(t, func() error { return apply(t.Context(), s, batch) })

	turn := begin(t, consumer, TurnOptions{})
	batches := read(t, turn, 4)
	same(t, referencesIn(batches...), "c d e f")
	server.Crash()
	_, err := turn.Read(t.Context())
	fails(t, err, `reading queue "q"`)
	fails(t, batches[0].Settle(t.Context()), `reading queue "q"`)
	turn.Close()
	fails(t, apply(t.Context(), s, adds(invoices, "g")), "connecting to")
	ok(t, server.Start(t.Context()))
	retry(t, func() error { return apply(t.Context(), s, adds(invoices, "g")) })
	// The broker may have forgotten the latest acknowledgements.
	if got := drain(t, consumer); !strings.HasSuffix(got, "c d e f g") {
		t.Fatalf("read %q", got)
	}
}
