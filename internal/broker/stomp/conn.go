package stomp

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tablefeed/tablefeed/internal/sink"
)

// A dialer connects to the broker and signs in.
type dialer struct {
	target
	trust   *tls.Config
	timeout time.Duration
}

// A conn is signed in. One goroutine at a time may use it.
type conn struct {
	dialer
	socket net.Conn
	// silence is how long the broker may send nothing, or zero if it sends no heart-beats.
	silence time.Duration
	// receipts has room for all those of a transaction, so that reading never waits.
	receipts    chan string
	lastReceipt int // the last one that was asked for

	// alive ends with the connection, and its cause says why.
	alive   context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup
}

func (d dialer) dial(ctx context.Context) (*conn, error) {
	limited, cancel := context.WithTimeoutCause(ctx, d.timeout, os.ErrDeadlineExceeded)
	defer cancel()
	connect := new(net.Dialer).DialContext
	if d.secure {
		connect = (&tls.Dialer{Config: d.trust}).DialContext
	}
	socket, err := connect(limited, "tcp", d.address)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, fmt.Errorf("%w; check the host in URL, or name the broker's authority in CAFile", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w; check URL, and that the broker runs with a STOMP connector there", err)
	}

	c := &conn{dialer: d, socket: socket, receipts: make(chan string, maxWindow+1)}
	c.alive, c.end = context.WithCancelCause(context.Background())
	c.workers.Go(func() {
		<-c.alive.Done()
		socket.Close()
	})
	in := bufio.NewReader(c)
	stop := context.AfterFunc(limited, func() { c.end(c.explain(context.Cause(limited))) })
	err = c.signIn(in)
	stop()
	if err != nil {
		err = c.fail(err)
		c.workers.Wait()
		return nil, err
	}
	c.workers.Go(func() { c.end(c.explain(c.listen(in))) })
	c.workers.Go(c.beat)
	return c, nil
}

func (c *conn) signIn(in *bufio.Reader) error {
	// The headers of CONNECT are not escaped; Validate keeps line breaks out of them.
	// We promise a heart-beat in each timeout, and both sides send three.
	request := fmt.Appendf(nil, "CONNECT\naccept-version:1.2\nhost:%s\nheart-beat:%d,%d\n",
		c.virtualHost, c.timeout.Milliseconds(), c.beatEvery().Milliseconds())
	if c.user != "" {
		request = fmt.Appendf(request, "login:%s\npasscode:%s\n", c.user, string(c.password))
	}
	if err := c.write(append(request, "\n\x00"...)); err != nil {
		return err
	}
	switch f, err := readFrame(in); {
	case err != nil:
		return err
	case f.command == "ERROR":
		return fmt.Errorf("%w; check Username, Password and VirtualHost", c.complaint(f))
	case f.command != "CONNECTED" || f.headers["version"] != "1.2":
		return errors.New("it does not speak STOMP 1.2; ActiveMQ does from version 5.8")
	default:
		offered, _, _ := strings.Cut(f.headers["heart-beat"], ",")
		if ms, err := strconv.ParseInt(offered, 10, 32); err == nil && ms > 0 {
			c.silence = max(c.timeout, 3*time.Duration(ms)*time.Millisecond)
		}
		return nil
	}
}

func (c *conn) beatEvery() time.Duration { return max(c.timeout/3, time.Millisecond) }

// beat sends heart-beats. They fall between frames, since each write holds whole ones.
func (c *conn) beat() {
	ticks := time.NewTicker(c.beatEvery())
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
			_ = c.write([]byte("\n")) // An error ends alive.
		case <-c.alive.Done():
			return
		}
	}
}

// listen passes on receipts until anything else comes.
func (c *conn) listen(in *bufio.Reader) error {
	for {
		f, err := readFrame(in)
		if err != nil {
			return err
		}
		if strings.Contains(f.headers["message"], parked) {
			return errHeld
		}
		if f.command != "RECEIPT" {
			return c.complaint(f)
		}
		select {
		case c.receipts <- f.headers["receipt-id"]:
		default:
			return errors.New("it sends receipts that were not asked for")
		}
	}
}

// Read gives up on a broker whose heart-beats have stopped, which also ends a blocked write.
func (c *conn) Read(p []byte) (int, error) {
	if c.silence > 0 {
		if err := c.socket.SetReadDeadline(time.Now().Add(c.silence)); err != nil {
			return 0, err
		}
	}
	return c.socket.Read(p)
}

func (c *conn) write(frames []byte) error {
	if _, err := c.socket.Write(frames); err != nil {
		return c.fail(err)
	}
	return nil
}

func (c *conn) complaint(f frame) error {
	firstLine, _, _ := strings.Cut(string(f.body), "\n")
	return fmt.Errorf("it answered %.500q", sink.Mask(cmp.Or(f.headers["message"], firstLine, f.command), c.password))
}

// fail ends the connection, and returns the first reason that was given for that.
func (c *conn) fail(err error) error {
	c.end(c.explain(err))
	return context.Cause(c.alive)
}

func (c *conn) explain(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("it %w within %s; check the broker and the network, or raise Timeout", sink.ErrNoAnswer, c.timeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("it closed the connection; see its log, and check that URL names its STOMP port")
	}
	return err
}

// close says goodbye if it still can. The broker rolls back what is not committed.
func (c *conn) close() {
	if c.socket.SetWriteDeadline(time.Now().Add(min(c.timeout, time.Second))) == nil && c.alive.Err() == nil {
		_ = c.write([]byte("DISCONNECT\n\n\x00")) // Nothing depends on it.
	}
	c.end(net.ErrClosed)
	c.workers.Wait()
}
