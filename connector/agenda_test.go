package connector

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/internal/eventtable"
	"github.com/tablefeed/tablefeed/internal/schedule"
)

// A timedJob notes when each of its steps begins, in seconds from the start.
type timedJob struct {
	job
	starts []float64
}

func newTimedJob(t *testing.T, when string, step func(call int) (bool, error)) *timedJob {
	parsed, err := schedule.Parse(when)
	if err != nil {
		t.Fatal(err)
	}
	j, zero := new(timedJob), time.Now()
	j.job = job{log: slog.New(slog.DiscardHandler), schedules: []schedule.Schedule{parsed}, step: func(context.Context) (bool, error) {
		j.starts = append(j.starts, time.Since(zero).Seconds())
		return step(len(j.starts))
	}}
	return j
}

func follow(t *testing.T, limit time.Duration, once bool, j *timedJob) {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	a := agenda{jobs: []*job{&j.job}, once: once, stepped: func(context.Context) {}}
	a.run(ctx, ctx)
}

func TestWhenRunsStart(t *testing.T) {
	for name, test := range map[string]struct {
		schedule string
		takes    time.Duration
		steps    int
		limit    time.Duration
		want     []float64
	}{
		"every":                           {"@every 2s", 500 * time.Millisecond, 1, 7 * time.Second, []float64{0, 2, 4, 6}},
		"below a second":                  {"@every 250ms", 0, 1, 900 * time.Millisecond, []float64{0, 0.25, 0.5, 0.75}},
		"a slow run is not overlapped":    {"@every 1s", 5 * time.Second, 1, 12 * time.Second, []float64{0, 5, 10}},
		"cron waits for its time":         {"*/5 * * * *", 0, 1, 11 * time.Minute, []float64{300, 600}},
		"an unfinished run goes on":       {"*/5 * * * *", time.Second, 3, 6 * time.Minute, []float64{300, 301, 302}},
		"missed firings are made up once": {"* * * * *", 150 * time.Second, 1, 5 * time.Minute, []float64{60, 210}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				j := newTimedJob(t, test.schedule, func(call int) (bool, error) {
					time.Sleep(test.takes)
					return call%test.steps == 0, nil
				})
				follow(t, test.limit, false, j)
				if diff := cmp.Diff(test.want, j.starts); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

func TestAFailedRunIsRetriedWithBackOffBeforeItsNextTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newTimedJob(t, "TZ=UTC 0 * * * *", func(call int) (bool, error) {
			if call <= 10 {
				return false, errors.New("outage")
			}
			return true, nil
		})
		follow(t, 119*time.Minute, false, j)
		if len(j.starts) != 11 || j.err != nil {
			t.Fatalf("steps at %v, error %v", j.starts, j.err)
		}
		if first, last := j.starts[1]-j.starts[0], j.starts[10]-j.starts[9]; first > 0.2 || last < 1 {
			t.Errorf("pauses of %vs and then %vs", first, last)
		}
	})
}

func TestOnceGivesUpThirtySecondsAfterItsLastProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j *timedJob
		j = newTimedJob(t, "@daily", func(call int) (bool, error) {
			if call == 1 {
				time.Sleep(100 * time.Second)
				j.progressed = time.Now()
			}
			return false, errors.New("outage")
		})
		follow(t, time.Hour, true, j)
		if last := j.starts[len(j.starts)-1]; last < 130 || last > 135 || j.err == nil {
			t.Errorf("last attempt at %vs, error %v", last, j.err)
		}
	})
}

func TestADiagnosisStopsTheTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newTimedJob(t, "@every 1s", func(int) (bool, error) { return false, fmt.Errorf("%w: why", eventtable.ErrNoProgress) })
		follow(t, time.Hour, false, j)
		if len(j.starts) != 1 || !j.ended {
			t.Errorf("steps at %v", j.starts)
		}
	})
}
