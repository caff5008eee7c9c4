package stomp_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker/stomp"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v; want one with %q", err, text)
	}
}

func settings(brokerURL, queue string) stomp.Config {
	return stomp.Config{URL: config.Secret(brokerURL), Broker: config.Broker{
		DefaultWriteQueue: queue, UseDefaultQueue: true,
		Documents: []config.Document{
			{Name: "Item", Format: config.FormatJSON, Write: true, Priority: 4},
			{Name: "Invoice", Format: config.FormatJSON, Write: true, Priority: 0, Required: []string{"total"}},
			{Name: "Sync.Order", Format: config.FormatBOD, Write: true, Priority: 7},
		},
	}}
}

// items sends the changes that have no origin as the document Item.
type items struct{ *stomp.Sink }

func (s items) Apply(ctx context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	changes = slices.Clone(changes)
	for i := range changes {
		changes[i].Origin = cmp.Or(changes[i].Origin, &document.Origin{Task: "Items", Document: "Item"})
	}
	return s.Sink.Apply(ctx, changes)
}

func open(t testing.TB, c stomp.Config) items {
	t.Helper()
	s, err := stomp.Open(c)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return items{s}
}

func from(origin document.Origin, change document.Change) document.Change {
	change.Origin = &origin
	return change
}

// numbered returns n changes, whose references count up from first.
func numbered(first, n int) (changes []document.Change) {
	for i := range n {
		changes = append(changes, sinktest.Add(strconv.Itoa(first+i), `{}`))
	}
	return changes
}

// wantNumbered checks that the messages are those of numbered(0, n), once each and in order.
func wantNumbered(t *testing.T, messages []message, n int) {
	t.Helper()
	for i, m := range messages {
		if m["Reference"] != strconv.Itoa(i) {
			t.Fatalf("message %d has the reference %q", i, m["Reference"])
		}
	}
	if len(messages) != n {
		t.Fatalf("got %d messages, want %d", len(messages), n)
	}
}

// A message is a frame's headers, with its "command" and "body".
type message map[string]string

// A peer is the other end of a connection. It shares no code with the sink.
type peer struct {
	net.Conn
	in *bufio.Reader
}

func (p peer) read() (message, error) {
	head := ""
	for !strings.HasSuffix(head, "\n\n") {
		line, err := p.in.ReadString('\n')
		if err != nil {
			return nil, err
		}
		head = strings.TrimLeft(head+line, "\n")
	}
	lines := strings.Split(strings.TrimSuffix(head, "\n\n"), "\n")
	m := message{"command": lines[0]}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ":")
		m[name] = unescape.Replace(value)
	}
	n, _ := strconv.Atoi(m["content-length"])
	body := make([]byte, n)
	if _, err := io.ReadFull(p.in, body); err != nil {
		return nil, err
	}
	rest, err := p.in.ReadString(0)
	m["body"] = string(body) + strings.TrimSuffix(rest, "\x00")
	return m, err
}

var unescape = strings.NewReplacer(`\c`, ":", `\n`, "\n", `\r`, "\r", `\\`, `\`)

// A consumer takes the messages of one queue.
type consumer struct {
	peer
	t     *testing.T
	queue string
}

func consume(t *testing.T, brokerURL, queue string) consumer {
	t.Helper()
	u, err := url.Parse(brokerURL)
	must(t, err)
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", u.Host)
	must(t, err)
	t.Cleanup(func() { socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(time.Minute)))
	c := consumer{peer{socket, bufio.NewReader(socket)}, t, queue}
	password, _ := u.User.Password()
	fmt.Fprintf(c, "CONNECT\naccept-version:1.2\nlogin:%s\npasscode:%s\n\n\x00", u.User.Username(), password)
	c.next("CONNECTED")
	fmt.Fprintf(c, "SUBSCRIBE\nid:1\ndestination:/queue/%s\n\n\x00", queue)
	return c
}

func (c consumer) next(command string) message {
	c.t.Helper()
	m, err := c.read()
	if err != nil || m["command"] != command {
		c.t.Fatalf("got %v, %v; want %s", m, err, command)
	}
	return m
}

// rest returns all that is in the queue, which is what comes before a mark put there now.
func (c consumer) rest() (messages []message) {
	c.t.Helper()
	fmt.Fprintf(c, "SEND\ndestination:/queue/%s\npersistent:true\nmark:end\n\n\x00", c.queue)
	for m := c.next("MESSAGE"); m["mark"] == ""; m = c.next("MESSAGE") {
		messages = append(messages, m)
	}
	return messages
}

// serve runs handle for each connection to the address that it returns.
func serve(t *testing.T, secure *tls.Config, handle func(peer)) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer socket.Close()
				handle(peer{socket, bufio.NewReader(socket)})
			}()
		}
	}()
	return listener.Addr().String()
}
