package stomp_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/sink"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

// fails returns the error of Apply, which must refuse nothing.
func fails(ctx context.Context, t *testing.T, s items, changes []document.Change) error {
	t.Helper()
	refusals, err := s.Apply(ctx, changes)
	if err == nil || refusals != nil {
		t.Fatalf("error %v, refusals %v; want an error alone", err, refusals)
	}
	return err
}

func TestConfirmedMessagesSurviveACrash(t *testing.T) {
	t.Parallel()
	server := testserver.PrivateServer(t, "activemq")
	url, _, err := testserver.ActiveMQURLs(server.URL)
	must(t, err)
	s := open(t, settings(url, "q"))
	sinktest.Apply(t, s, numbered(0, 1200)...)
	server.Crash()
	wantError(t, fails(t.Context(), t, s, numbered(1200, 10)), "broker 127.0.0.1:")
	must(t, server.Start(t.Context()))
	sinktest.Apply(t, s, numbered(1200, 10)...)
	wantNumbered(t, consume(t, url, "q").rest(), 1210)
}

func TestSilenceKeepsTheEvents(t *testing.T) {
	t.Parallel()
	url, _, prefix := testserver.ActiveMQ(t)
	proxy := testserver.NewProxy(t, url)
	c := settings(proxy.URL, prefix+"q")
	c.Timeout = 2 * time.Second
	s := open(t, c)
	proxy.SilenceBefore("COMMIT")
	if err := fails(t.Context(), t, s, numbered(0, 3)); !errors.Is(err, sink.ErrNoAnswer) {
		t.Fatal(err)
	}
	proxy.Cut()
	proxy.Restore()
	sinktest.Apply(t, s, numbered(0, 3)...)
	wantNumbered(t, consume(t, url, prefix+"q").rest(), 3)
}

func TestForbiddenQueueKeepsTheEvents(t *testing.T) {
	url, _, prefix := testserver.ActiveMQ(t)
	s := open(t, settings(strings.Replace(url, "tablefeed:", "reader:", 1), prefix+"q"))
	wantError(t, fails(t.Context(), t, s, numbered(0, 3)), "not authorized")
}

// The queue holds some 60 messages, so the first transaction can never fit.
func TestFullQueueIsWaitedFor(t *testing.T) {
	t.Parallel()
	url, _, prefix := testserver.ActiveMQ(t)
	c := settings(url, prefix+"small")
	c.Timeout = 2 * time.Second
	s := open(t, c)
	done := make(chan error, 1)
	go func() {
		_, err := s.Apply(t.Context(), numbered(0, 120))
		done <- err
	}()
	select {
	case err := <-done:
		t.Fatalf("with a full queue, Apply returned %v", err)
	case <-time.After(3 * c.Timeout): // Heart-beats must outlast the timeout.
	}
	sinktest.Apply(t, s, from(document.Origin{Document: "Item", Queue: prefix + "other"}, sinktest.Add("1", `{}`)))

	queue := consume(t, url, prefix+"small")
	var messages []message
	for range 120 {
		messages = append(messages, queue.next("MESSAGE"))
	}
	must(t, <-done)
	wantNumbered(t, append(messages, queue.rest()...), 120)
}

// standIn plays a broker that sends no heart-beats, and answers the other frames as told.
func standIn(t *testing.T, answer func(message) string) items {
	t.Helper()
	address := serve(t, nil, func(p peer) {
		for m, err := p.read(); err == nil; m, err = p.read() {
			if m["command"] == "CONNECT" {
				fmt.Fprint(p, "CONNECTED\nversion:1.2\n\n\x00")
			} else {
				fmt.Fprint(p, answer(m))
			}
		}
	})
	c := settings("stomp://"+address, "q")
	c.Timeout = 2 * time.Second
	return open(t, c)
}

func receipt(m message) string {
	if m["receipt"] == "" {
		return ""
	}
	return "RECEIPT\nreceipt-id:" + m["receipt"] + "\n\n\x00"
}

func TestOneUnconfirmedFrameKeepsTheEvents(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ command, answer, want string }{
		"refused send":    {"SEND", "ERROR\nmessage:disk full\n\n\x00", "disk full"},
		"refused commit":  {"COMMIT", "ERROR\n\nrolled back\nat line 1\x00", `"rolled back"`},
		"foreign receipt": {"COMMIT", "RECEIPT\nreceipt-id:1\n\n\x00", "another frame"},
		"no receipt":      {"COMMIT", "", "did not answer"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := standIn(t, func(m message) string {
				if m["command"] == c.command && m["Reference"] != "0" && m["Reference"] != "2" {
					return c.answer
				}
				if m["command"] == "COMMIT" {
					t.Error("the rest of the transaction was committed")
				}
				return receipt(m)
			})
			wantError(t, fails(t.Context(), t, s, numbered(0, 3)), c.want)
		})
	}
}

func TestOvertakenMessageIsNotCommitted(t *testing.T) {
	t.Parallel()
	committed := make(chan string, 10)
	var mu sync.Mutex
	var sent []string
	parked := false
	s := standIn(t, func(m message) string {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case m["command"] == "BEGIN":
			sent = nil
		case m["command"] == "COMMIT":
			committed <- strings.Join(sent, "")
		case !parked:
			parked = true
			return ""
		case m["transaction"] == "":
			committed <- m["Reference"]
		default:
			sent = append(sent, m["Reference"])
		}
		return receipt(m)
	})
	sinktest.Apply(t, s, numbered(0, 2)...)
	if got := []string{<-committed, <-committed}; !slices.Equal(got, []string{"0", "1"}) {
		t.Errorf("committed %q", got)
	}
}

func TestCancellingEndsTheWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := standIn(t, func(message) string { cancel(); return "" })
	if err := fails(ctx, t, s, numbered(0, 1)); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}
