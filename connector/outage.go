package connector

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"
)

const (
	// giveUpAfter is how long a command that is meant to end bears with an outage.
	giveUpAfter = 30 * time.Second
	// repeatWarning is the least time between two log lines about one lasting trouble.
	repeatWarning = 30 * time.Second
)

// An outage paces the attempts at something that keeps failing.
type outage struct {
	since time.Time // zero while all is well
	pace  *backoff.ExponentialBackOff

	reports  rate.Sometimes // safe for concurrent use
	reported bool
}

func newOutage() *outage {
	pace := backoff.NewExponentialBackOff()
	pace.InitialInterval, pace.Multiplier, pace.MaxInterval = 100*time.Millisecond, 2, 3*time.Second
	return &outage{pace: pace, reports: rate.Sometimes{Interval: repeatWarning}}
}

// fail notes a failure of an attempt that began at a time, and returns how long
// to wait. The pause has jitter, and grows again once the outage is a long one.
func (o *outage) fail(began time.Time) time.Duration {
	if o.since.IsZero() {
		o.since = began
	}
	if o.lasted(2 * giveUpAfter) {
		o.pace.MaxInterval = 20 * time.Second
	}
	return o.pace.NextBackOff()
}

func (o *outage) active() bool { return !o.since.IsZero() }

func (o *outage) lasted(d time.Duration) bool { return o.active() && time.Since(o.since) >= d }

func (o *outage) report(log *slog.Logger, message string, err error) {
	o.reports.Do(func() {
		o.reported = true
		log.Warn(message, "error", err)
	})
}

func sleep(ctx context.Context, pause time.Duration) {
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}
