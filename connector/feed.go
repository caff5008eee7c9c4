package connector

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/eventtable"
)

// heldPasses is how many more passes a run makes for events that stayed behind.
const heldPasses = 4

var errAfterStopped = errors.New("a task that must go first has stopped")

// A feed is the job of draining one unit.
type feed struct {
	job
	writer *writer
	unit   unit
	before []unit // of an earlier kind, and so drained first

	lines    []*line         // on the service's board
	halted   <-chan struct{} // ends the pass under way
	fate     string          // of faulty events, if they are messages
	run      *run            // nil between runs
	warnHeld rate.Sometimes
}

// A run is the passes that drain a unit once.
type run struct {
	began    time.Time
	totals   Totals
	previous int64 // events of the latest complete pass
	held     int   // passes that left events behind
	cut      bool  // the latest pass left events unread
	warned   bool  // of a dead letter
}

func newFeed(w *writer, u unit, earlier []unit) *feed {
	f := &feed{writer: w, unit: u, warnHeld: rate.Sometimes{Interval: repeatWarning}}
	f.before = slices.DeleteFunc(slices.Clone(earlier), func(other unit) bool { return other.kind() == u.kind() })
	f.job = job{log: w.connector.log.With("task", f.name()), step: f.advance, watch: f.report}
	for _, t := range u {
		f.schedules = append(f.schedules, t.Schedule)
	}
	return f
}

func (f *feed) name() string {
	if f.writer.group.inbox != nil {
		return f.writer.group.name()
	}
	return f.unit.name()
}

// failure names the task, unless the error already does.
func (f *feed) failure() error {
	if IsUsage(f.err) {
		return f.err
	}
	return fmt.Errorf("[%s] %w", f.name(), f.err)
}

// advance makes one pass, and reports whether that ends the run.
func (f *feed) advance(ctx context.Context) (done bool, err error) {
	w := f.writer
	var release func()
	f.halted, release = f.unlessPaused()
	defer release()
	if f.resume = (time.Time{}); isClosed(f.halted) {
		f.resume, f.run = time.Now().Add(pausePoll), nil
		if in := w.group.inbox; in != nil && !in.fleeting() {
			w.closeConsumer()
		}
		return false, nil
	}
	if err := w.join(ctx); err != nil {
		return false, err
	}
	if f.run == nil {
		f.run = &run{began: time.Now()}
	}
	if done, err = f.passIfWaiting(ctx); done {
		err = w.forgetIDs(ctx, f.unit)
	}
	w.progress.note(f.unit, f.run.began, done, err)
	if done {
		w.doubts.drained(f.unit)
		f.show(func(l *line) { l.LastSuccess, l.caughtUp = time.Now(), later(l.caughtUp, f.run.began) })
	}
	if done || err != nil || isClosed(f.halted) {
		if totals := f.run.totals; totals != (Totals{}) {
			f.log.Info("run ended", "delivered", totals.Delivered, "dead_letters", totals.SetAside, "took", time.Since(f.run.began).Round(time.Millisecond))
		}
		f.run = nil
	}
	return done, err
}

func (f *feed) passIfWaiting(ctx context.Context) (done bool, err error) {
	switch {
	case f.writer.group.inbox != nil:
		return f.consume(ctx)
	case f.unit[0].watch != nil:
		return f.watchQuery(ctx)
	case f.run.cut: // asking would scan all that has been deleted, once more
		return f.pass(ctx)
	}
	for _, t := range f.unit {
		waiting, err := f.writer.waiting(ctx, t)
		if err != nil {
			return false, err
		}
		if waiting {
			return f.pass(ctx)
		}
	}
	return true, nil
}

// blocked returns an error while a feed that must go first is failing.
func (f *feed) blocked() error {
	for _, other := range f.writer.feeds {
		switch {
		case other.unit.kind() >= f.unit.kind() || other.err == nil:
		case other.ended:
			return fmt.Errorf("%w: [%s]", errAfterStopped, other.unit.name())
		default:
			return fmt.Errorf("waiting for [%s], which must go first and is failing", other.unit.name())
		}
	}
	return nil
}

// pass reads the unit in one snapshot with those before it, so that no event
// overtakes one of an earlier kind that was committed before it.
func (f *feed) pass(ctx context.Context) (done bool, err error) {
	if err := f.blocked(); err != nil {
		return false, err
	}
	w, began := f.writer, time.Now()
	var stages []eventtable.Stage
	for _, u := range f.before {
		stages = append(stages, u.stage())
	}
	pass, err := eventtable.Open(ctx, append(stages, f.unit.stage()), w.connector.stateDirectory(), f.halted)
	if err != nil {
		return false, err
	}
	tasks := slices.Concat(slices.Concat(f.before...), f.unit)
	source, closeSource := completeAll(ctx, pass, tasks)
	gauge := startGauge(ctx, w.options.Meter, f.unit.name(), tasks, f.run.totals)
	before, progressed := f.run.totals, f.progressed
	var failingSince time.Time
	f.show(func(l *line) { failingSince = l.FailingSince })
	err = f.deliver(ctx, source, fetchtask.Loop{DeadLetters: w.track(w.ledger, outcomeKept)}, gauge.add)
	closeSource()
	result, err := pass.Close(err)
	gauge.stop()
	if !result.Drained {
		runtime.GC() // or the next pass's buffers would come on top of this one's
	}
	if f.run.cut = !result.Drained; result.Settled == 0 {
		f.progressed = progressed // what stays in the table is no progress
		if err != nil && !failingSince.IsZero() {
			f.show(func(l *line) { l.FailingSince = failingSince })
		}
	}
	if err != nil {
		return false, err
	}
	if result.Drained {
		f.show(func(l *line) { l.caughtUp = later(l.caughtUp, began) })
	}
	return f.judge(result, f.run.totals.events()-before.events())
}

// deliver runs the loop, and counts its events. So does counted, if it is set.
func (f *feed) deliver(ctx context.Context, source fetchtask.Source, loop fetchtask.Loop, counted func(Totals)) error {
	loop.OnDone = func(events []fetchtask.Event) {
		count := f.observe(events)
		f.tally(events)
		f.run.totals.add(count)
		f.writer.totals.add(count)
		if f.progressed = time.Now(); counted != nil {
			counted(count)
		}
	}
	loop.OnAttempt = f.attempted
	return f.writer.drain(ctx, &f.job, source, loop)
}

// judge decides whether a run goes on after a pass over so many events.
func (f *feed) judge(result eventtable.Result, events int64) (done bool, err error) {
	switch {
	case result.Held == 0 && !result.Drained:
		return false, nil
	case result.Held == 0:
		// A view with a LIMIT gives as many again. Under live writes the passes soon shrink.
		done, f.run.previous = events < f.run.previous || events == 0, events
		return done, nil
	case !result.Drained && result.Settled > 0:
		return false, nil
	}
	if f.run.held++; f.run.held <= heldPasses {
		return false, nil
	}
	held := fmt.Errorf("%d delivered events stay in the table and will be sent again; the first, because %s", result.Held, result.Why)
	if !result.Drained {
		return false, held
	}
	f.warnHeld.Do(func() { f.log.Warn(held.Error()) })
	return true, nil
}

// observe counts events, and logs what an operator should know of them.
func (f *feed) observe(events []fetchtask.Event) (count Totals) {
	for _, event := range events {
		if event.Fault == "" {
			count.Delivered++
			continue
		}
		if count.SetAside++; !f.run.warned {
			f.run.warned = true
			what := "set aside; see tablefeed dead-letters list"
			if f.fate != "" && f.fate != outcomeKept {
				what = "a message is " + f.fate + "; see tablefeed messages"
			}
			f.log.Warn(what, "reference", event.Reference, "reason", event.Fault)
		}
	}
	if doubtful := f.writer.doubts.observe(f.writer.group, events); len(doubtful) > 0 {
		f.log.Warn("these documents were both written and removed, and separate tables do not say which came last, so the remove wins; set OrderColumn, or use one table with OperationColumn",
			"count", len(doubtful), "references", doubtful[:min(len(doubtful), 20)])
	}
	return count
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
