package sink

import (
	"io"
	"sync"
	"time"
)

// A loan lends a buffer to net/http, which may go on reading a request's body
// after it has returned the reply or an error.
type loan struct {
	mu       sync.Mutex
	rest     []byte
	recalled bool
}

func (l *loan) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case len(l.rest) == 0:
		return 0, io.EOF
	case l.recalled:
		return 0, io.ErrClosedPipe
	}
	n := copy(p, l.rest)
	l.rest = l.rest[n:]
	return n, nil
}

// recall ends all reading of the buffer.
func (l *loan) recall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recalled = true
}

// A timedReader limits each wait for the server, and not the time between reads.
type timedReader struct {
	body    io.Reader
	limit   *time.Timer
	timeout time.Duration
}

func (r timedReader) Read(p []byte) (int, error) {
	r.limit.Reset(r.timeout)
	defer r.limit.Stop()
	return r.body.Read(p)
}
