package connector

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tablefeed/tablefeed/internal/eventtable"
	"github.com/tablefeed/tablefeed/internal/schedule"
)

const (
	// nudgeGap is the least rest between a step and one that a nudge brings on.
	nudgeGap = 50 * time.Millisecond
	// slightlyLate is the delay up to which a run counts as having begun on time.
	slightlyLate = 250 * time.Millisecond
)

var errInterrupted = errors.New("interrupted; the remaining events wait for the next run")

// A job is work that comes due again and again.
type job struct {
	log       *slog.Logger
	schedules []schedule.Schedule
	// step does some of the work. Until it is done, the job stays due.
	step func(context.Context) (done bool, err error)
	// background jobs alone do not keep an agenda running.
	background bool
	// progressed is when a step last got something done, even if it then failed.
	progressed time.Time

	// resume is when a job that is not done goes on; zero means at once.
	resume time.Time

	// kicked makes it due at once.
	kicked atomic.Bool
	// nudged makes it due soon, unless it is failing or waits to resume.
	nudged atomic.Bool
	// watch, if set, is called once the job has a due time, and before and after each step.
	watch func(running bool)

	due    time.Time
	rested time.Time // when a nudge may next take effect
	runs   int
	outage *outage
	ended  bool
	err    error // of the latest step
}

// An agenda runs jobs one at a time, in their order, so that none overlap.
type agenda struct {
	jobs []*job
	// once makes every job due now, and ends it when it is done or gives up.
	once bool
	// stepped is called after each round of due jobs.
	stepped func(context.Context)
	// wake is signalled when a job has been kicked or nudged.
	wake <-chan struct{}
}

// run returns when stop is done or every job has ended. Steps get the context work.
func (a *agenda) run(stop, work context.Context) {
	now := time.Now()
	for _, j := range a.jobs {
		if j.outage = newOutage(); a.once {
			j.due = now
		} else if j.due.IsZero() {
			j.due = j.earliest(schedule.Schedule.First, now)
		}
		j.tell(false)
	}
	for stop.Err() == nil {
		for _, j := range a.jobs {
			if !j.ended && (j.kicked.Swap(false) || !j.next().After(time.Now())) && stop.Err() == nil {
				j.tell(true)
				j.nudged.Store(false)
				a.step(stop, work, j)
				j.rested = time.Now().Add(nudgeGap)
				j.tell(false)
			}
		}
		a.stepped(work)
		open := slices.DeleteFunc(slices.Clone(a.jobs), func(j *job) bool { return j.ended })
		if !slices.ContainsFunc(open, func(j *job) bool { return a.once || !j.background }) {
			return
		}
		next := slices.MinFunc(open, func(a, b *job) int { return a.next().Compare(b.next()) })
		// A cron time is on the wall clock, which may be set while we sleep.
		select {
		case <-time.After(min(time.Until(next.next()), time.Minute)):
		case <-a.wake:
		case <-stop.Done():
		}
	}
}

// next returns when the job's next step is.
func (j *job) next() time.Time {
	if j.nudged.Load() && j.err == nil && j.resume.IsZero() && j.rested.Before(j.due) {
		return j.rested
	}
	return j.due
}

func (j *job) tell(running bool) {
	if j.watch != nil {
		j.watch(running)
	}
}

func (j *job) earliest(when func(schedule.Schedule, time.Time) time.Time, now time.Time) time.Time {
	times := make([]time.Time, len(j.schedules))
	for i, s := range j.schedules {
		times[i] = when(s, now)
	}
	return slices.MinFunc(times, time.Time.Compare)
}

func (a *agenda) step(stop, work context.Context, j *job) {
	began := time.Now()
	done, err := j.step(work)
	if stop.Err() != nil {
		if a.once && !done {
			j.err = errInterrupted
		}
		return
	}
	if j.err = err; err != nil {
		a.failed(j, began)
		return
	}
	if j.outage.reported {
		j.log.Info("working again")
	}
	if j.outage.reported || j.outage.active() {
		j.outage = newOutage()
	}
	wasDue := j.due
	if j.due = j.resume; done {
		j.runs++
		goesOn := slices.ContainsFunc(j.schedules, func(s schedule.Schedule) bool { return s.Cycles() == 0 || j.runs < s.Cycles() })
		j.due, j.ended = j.following(wasDue, began), a.once || !goesOn
	}
}

// following returns when the next run is due. One that was a little late keeps its
// beat, so that jobs do not drift apart and each wake the process for itself.
func (j *job) following(wasDue, began time.Time) time.Time {
	if late := began.Sub(wasDue); late >= 0 && late < slightlyLate {
		if next := j.earliest(schedule.Schedule.Next, wasDue); next.After(began) {
			return next
		}
	}
	return j.earliest(schedule.Schedule.Next, began)
}

func (a *agenda) failed(j *job, began time.Time) {
	if j.progressed.After(began) {
		j.outage, began = newOutage(), j.progressed
	}
	j.due = time.Now().Add(j.outage.fail(began))
	hopeless := errors.Is(j.err, eventtable.ErrNoProgress) || errors.Is(j.err, errAfterStopped)
	switch {
	case a.once && (hopeless || IsUsage(j.err) || j.outage.lasted(giveUpAfter)):
		j.ended = true
	case hopeless:
		j.ended = true
		j.log.Error("stopped until the next start or reload; its events wait", "error", j.err)
	case errors.Is(j.err, errStandby):
		j.due = time.Now().Add(standbyPoll)
	case j.background && errors.Is(j.err, errNotLeading): // the tasks report it
	default:
		j.outage.report(j.log, "failing; its events wait, and it will try again", j.err)
	}
}

// stopGrace is how long deliveries under way may take to finish at a stop.
const stopGrace = 5 * time.Second

// withGrace returns a context that ends stopGrace after its parent.
func withGrace(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	go func() {
		select {
		case <-parent.Done():
			sleep(ctx, stopGrace)
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
