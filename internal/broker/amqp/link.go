package amqp

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// farewell is how long a broker has to agree that a connection is over.
const farewell = 2 * time.Second

// A link is one connection. The library's calls heed no context, so each is made
// within do, which ends it by closing the socket.
type link struct {
	*amqp091.Connection
	config Config
	socket *socket

	blocked   atomic.Pointer[string] // the broker's reason for not reading, or nil
	unblocked atomic.Int64           // counts the ends of that
	watcher   sync.WaitGroup
}

// dial connects and signs in. Admit is for the socket, and may be nil.
func dial(ctx context.Context, c Config, purpose string, admit func()) (*link, error) {
	uri, err := c.uri()
	if err != nil {
		return nil, fmt.Errorf("URL %w", err)
	}
	l := &link{config: c}
	if err := l.open(ctx, uri, purpose, admit); err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, fmt.Errorf("connecting to %s: %s", address(uri), sink.Mask(explain(err), config.Secret(uri.Password)))
	}
	notices := l.NotifyBlocked(make(chan amqp091.Blocking, 1))
	l.watcher.Go(func() {
		defer l.blocked.Store(nil)
		for notice := range notices {
			if notice.Active {
				l.blocked.Store(&notice.Reason)
			} else {
				l.unblocked.Add(1)
				l.blocked.Store(nil)
			}
		}
	})
	return l, nil
}

func (l *link) open(ctx context.Context, uri amqp091.URI, purpose string, admit func()) error {
	c := l.config
	tcp, err := (&net.Dialer{Timeout: c.timeout()}).DialContext(ctx, "tcp", address(uri))
	if err != nil {
		return err
	}
	heartbeat := max(time.Second, min(c.timeout()/3, time.Minute))
	l.socket = &socket{Conn: tcp, silence: max(c.timeout(), 3*heartbeat), admit: admit, out: bufio.NewWriterSize(tcp, 64<<10)}
	err = l.do(ctx, func() (err error) {
		var conn net.Conn = l.socket
		if uri.Scheme == "amqps" {
			settings, err := c.tls(uri.Host)
			if err != nil {
				return err
			}
			secure := tls.Client(conn, settings)
			if err := secure.HandshakeContext(ctx); err != nil {
				return err
			}
			conn = secure
		}
		l.Connection, err = amqp091.Open(conn, amqp091.Config{
			SASL: []amqp091.Authentication{c.authentication(uri)}, Vhost: uri.Vhost, Heartbeat: heartbeat, Locale: "en_US",
			Properties: amqp091.Table{"product": "tablefeed", "connection_name": "tablefeed " + purpose},
		})
		return err
	})
	if err != nil {
		tcp.Close()
	}
	return err
}

// explain adds the remedy to an error of connecting.
func explain(err error) string {
	var untrusted *tls.CertificateVerificationError
	switch {
	case errors.As(err, &untrusted):
		return err.Error() + "; check CAFile and the host in URL"
	case errors.Is(err, amqp091.ErrSASL):
		return "the broker does not offer this way to sign in; give a user and a password, or enable EXTERNAL for a certificate alone"
	case errors.Is(err, amqp091.ErrVhost), hasCode(err, amqp091.NotAllowed):
		return err.Error() + "; check the virtual host in URL, and the user's permissions on it"
	case hasCode(err, amqp091.AccessRefused):
		return err.Error() + "; check the user and the password"
	case hasCode(err, amqp091.FrameError):
		return err.Error() + "; check the port, whether it takes amqp:// or amqps://, and whether it wants a CertFile"
	}
	return err.Error()
}

func hasCode(err error, code int) bool {
	var refusal *amqp091.Error
	return errors.As(err, &refusal) && refusal.Code == code
}

// do calls f, and ends the link if ctx or Timeout ends first. Time does not run
// out while the broker says that it is blocked.
func (l *link) do(ctx context.Context, f func() error) error {
	done, cause := make(chan struct{}), make(chan error, 1)
	go func() { cause <- l.guard(ctx, done) }()
	err := f()
	close(done)
	if ended := <-cause; ended != nil {
		return ended
	}
	return err
}

func (l *link) guard(ctx context.Context, done <-chan struct{}) error {
	ticks := time.NewTicker(l.config.timeout())
	defer ticks.Stop()
	for {
		unblocked := l.unblocked.Load()
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			l.socket.Close()
			return context.Cause(ctx)
		case <-ticks.C:
		}
		if l.blocked.Load() == nil && l.unblocked.Load() == unblocked {
			l.socket.Close()
			return fmt.Errorf("the broker did not answer within %s (Timeout)", l.config.timeout())
		}
	}
}

// ask lends f a channel of its own, since the broker closes one with each refusal.
func (l *link) ask(ctx context.Context, f func(*amqp091.Channel) error) error {
	return l.do(ctx, func() error {
		channel, err := l.Channel()
		if err != nil {
			return err
		}
		defer channel.Close()
		return f(channel)
	})
}

// alive reports whether the link is worth trying. It may be nil.
func (l *link) alive() bool { return l != nil && !l.socket.closed.Load() && !l.IsClosed() }

// close takes leave, so that the last acknowledgements count. The link may be nil.
func (l *link) close() {
	if l == nil {
		return
	}
	defer time.AfterFunc(farewell, func() { l.socket.Close() }).Stop()
	if l.blocked.Load() == nil {
		l.Close()
	}
	l.socket.Close()
	l.watcher.Wait()
}
