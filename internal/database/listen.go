package database

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/lib/pq"
)

// MaxChannelBytes is the longest name that PostgreSQL gives a channel.
const MaxChannelBytes = 63

// pingChannel is opened and closed in turn, as a sign of life. lib/pq's own Ping
// panics if the server answers with an error.
const pingChannel = "tablefeed ping"

// Listen calls heard for each PostgreSQL notification, on a connection of its own,
// until that is lost or ctx ends. It calls ready once none can be missed. Neither may block.
func (db *DB) Listen(ctx context.Context, channels []string, ready func(), heard func(channel string)) error {
	cfg, err := postgresConfig(db.Target.dsn)
	if err != nil {
		return err
	}
	dsn := fmt.Sprintf("%s sslmode=%s application_name='%s'", db.Target.dsn, cfg.SSLMode, keywordEscaper.Replace(cfg.ApplicationName))

	// The end of ctx closes the socket, and keeps lib/pq from dialling again.
	ctx, end := context.WithCancelCause(ctx)
	dialer := &postgresDialer{timeout: max(db.timeout/4, lockPatience), signIn: ctx, stop: func() {}}
	listener := pq.NewDialListener(listenDialer{dialer}, dsn, time.Millisecond, time.Millisecond, func(_ pq.ListenerEventType, err error) {
		if err != nil {
			end(err)
		}
	})
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() {
		for n := range listener.Notify {
			if n != nil {
				heard(n.Channel)
			}
		}
	})

	end(keepListening(ctx, listener, channels, ready))
	return explainSilence(context.Cause(ctx))
}

func keepListening(ctx context.Context, listener *pq.Listener, channels []string, ready func()) error {
	for _, channel := range channels {
		if err := listener.Listen(channel); err != nil {
			return err
		}
	}
	if ctx.Err() == nil {
		ready()
	}
	for ping, next := listener.Listen, listener.Unlisten; ; ping, next = next, ping {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(answerLimit):
		}
		if err := ping(pingChannel); err != nil {
			return err
		}
	}
}

// A listenDialer dials under the listener's context, where lib/pq would use none.
type listenDialer struct{ *postgresDialer }

func (d listenDialer) DialContext(_ context.Context, network, address string) (net.Conn, error) {
	return d.postgresDialer.DialContext(d.signIn, network, address)
}
