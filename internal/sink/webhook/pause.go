package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	longestPause = 5 * time.Minute
	// longestWait is the most of a pause that is sat out within a call. Beyond
	// that the call fails, so that the caller can report the outage or give up.
	longestWait = 2 * time.Second
)

var errPaused = errors.New("sending is paused for")

// A pause keeps all calls from a receiver that wants to be left alone.
type pause struct {
	mu    sync.Mutex
	until time.Time
	cause error
}

func (p *pause) extend(length time.Duration, cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(min(length, longestPause)); until.After(p.until) {
		p.until, p.cause = until, cause
	}
}

// wait returns nil once a request may be sent.
func (p *pause) wait(ctx context.Context) error {
	for ctx.Err() == nil {
		p.mu.Lock()
		left, cause := time.Until(p.until), p.cause
		p.mu.Unlock()
		if left <= 0 {
			return nil
		}
		if left > longestWait {
			// The cause is not wrapped, lest it pass for an answer to this request.
			return fmt.Errorf("%s; %w %s", cause.Error(), errPaused, left.Round(time.Second))
		}
		select {
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// retryAfter returns the pause that a reply asks for. A date is measured against
// the reply's own, since the two clocks may differ.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}
