package testserver_test

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// relayed returns a proxy, and a function that connects through it and gives both ends.
func relayed(t *testing.T) (*testserver.Proxy, func() (client, server net.Conn)) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	proxy := testserver.NewProxy(t, "tcp://"+listener.Addr().String())
	return proxy, func() (client, server net.Conn) {
		client, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(proxy.URL, "tcp://"))
		if err == nil {
			server, err = listener.Accept()
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { client.Close(); server.Close() })
		return client, server
	}
}

func send(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	if _, err := io.WriteString(conn, text); err != nil {
		t.Fatal(err)
	}
}

func receive(conn net.Conn, size int, patience time.Duration) (string, error) {
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	buf := make([]byte, size)
	n, err := io.ReadFull(conn, buf)
	return string(buf[:n]), err
}

func wantText(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	if got, err := receive(conn, len(want), time.Minute); got != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func wantSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	if got, err := receive(conn, 1, 50*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %q, %v; want silence", got, err)
	}
}

func wantClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if got, err := receive(conn, 1, time.Minute); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %q, %v; want a closed connection", got, err)
	}
}

func TestSilenceHidesDataAndClosing(t *testing.T) {
	proxy, connect := relayed(t)
	proxy.Silence()
	client, server := connect()
	send(t, client, "late")
	client.Close()
	wantSilence(t, server)
	proxy.Restore()
	wantText(t, server, "late")
	wantClosed(t, server)
}

func TestSilenceAfterTextInTwoPieces(t *testing.T) {
	proxy, connect := relayed(t)
	client, server := connect()
	proxy.SilenceAfter("COMMIT")
	send(t, client, "COM")
	wantText(t, server, "COM")
	send(t, client, "MIT")
	wantText(t, server, "MIT")
	<-proxy.Silenced()
	send(t, server, "OK")
	wantSilence(t, client)
	proxy.Restore()
	wantText(t, client, "OK")
}

func TestCutLosesWhatWasHeldBack(t *testing.T) {
	proxy, connect := relayed(t)
	client, server := connect()
	proxy.SilenceBefore("COMMIT")
	send(t, client, "COMMIT")
	<-proxy.Silenced()
	proxy.Cut()
	wantClosed(t, client)
	wantClosed(t, server)
	client, _ = connect()
	wantClosed(t, client)

	proxy.Restore()
	client, server = connect()
	send(t, client, "COMMIT")
	wantText(t, server, "COMMIT")
}
