package connector

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/documents"
	"github.com/tablefeed/tablefeed/internal/schedule"
	"github.com/tablefeed/tablefeed/template"
)

// A scan gives way to due tasks after shortestTurn, and stores its position at
// least every longestTurn.
const (
	shortestTurn = 50 * time.Millisecond
	longestTurn  = time.Second
)

// An orderJob is the job of carrying out a group's orders.
type orderJob struct {
	job
	writer *writer
	// notBefore keeps each scan to its rate.
	notBefore map[[2]string]time.Time
}

func (w *writer) newOrderJob(poll time.Duration) *job {
	j := &orderJob{writer: w, notBefore: make(map[[2]string]time.Time)}
	j.job = job{log: w.log, schedules: []schedule.Schedule{schedule.Every(poll)}, background: true, step: j.advance}
	return &j.job
}

// advance gives each open order one turn.
func (j *orderJob) advance(ctx context.Context) (done bool, err error) {
	w := j.writer
	if err := w.lead(ctx); err != nil {
		return false, err
	}
	if !w.mayHaveOrders(ctx) {
		return true, nil
	}
	orders, err := w.steerReindex(ctx)
	if err != nil {
		return false, err
	}
	done, j.resume = true, time.Now().Add(longestTurn)
	for _, o := range orders {
		t, id := findTask(w.group.tasks, o.Task), [2]string{o.Task, o.Kind}
		kind, out := w.parseOrder(o)
		generation := ""
		if kind == loadOrder && out != nil {
			generation = out.generation
		}
		if kind == reindexOrder || o.Phase != phaseOpen || !t.isSync() || kind == loadOrder && !strings.HasPrefix(o.Target, generation+" ") {
			continue
		}
		if o.Target != t.target(generation) || out == nil && kind != backfillOrder {
			o.Phase = phaseFailed
			stale := fmt.Errorf("the %s was ordered with another sink, DocumentSQL, sub-table or template than the running writer has; restart tablefeed run if it is the one that is out of date, and give the command again", kind)
			j.log.Warn(stale.Error(), "task", t.Name)
			return false, w.saveOrder(ctx, &o, stale)
		}
		if done = false; !j.notBefore[id].After(time.Now()) {
			// Time that live events took is made up for, as far as one turn can.
			began, before := time.Now(), o.Done
			if late := began.Sub(j.notBefore[id]); !j.notBefore[id].IsZero() {
				began = began.Add(-min(late, longestTurn))
			}
			if err := j.turn(ctx, t, &o, time.Since(began)); err != nil {
				return false, err
			}
			if o.Rate > 0 {
				j.notBefore[id] = began.Add(time.Duration(float64(o.Done-before) / o.Rate * float64(time.Second)))
			}
		}
		if j.notBefore[id].Before(j.resume) {
			j.resume = j.notBefore[id]
		}
	}
	return done, nil
}

// turn works on an order, and stores how far it has come.
func (j *orderJob) turn(ctx context.Context, t *task, o *order, credit time.Duration) error {
	w := j.writer
	var scan *documents.Scan
	var source fetchtask.Source
	loop := fetchtask.Loop{DeadLetters: w.track(w.ledger, outcomeKept), OnDone: func(events []fetchtask.Event) {
		j.progressed, o.Done = time.Now(), o.Done+int64(len(events))
		for _, event := range events {
			if event.Fault != "" {
				if o.Refused++; o.Refused == 1 {
					j.log.Warn("not delivered", "task", t.Name, "reference", event.Reference, "reason", event.Fault)
				}
			}
		}
	}}
	kind, out := w.parseOrder(*o)
	if out != nil {
		loop.Routes = w.routes(out)
	}
	if out != nil && len(t.sinks) > 1 { // mending one sink settles no dead letter of another
		loop.DeadLetters = forgetful{}
	}
	switch kind {
	case refreshOrder:
		source = t.reader.Keys(o.Rows)
	case removeOrder:
		source = removals(t, o.Rows)
	case loadOrder:
		// The live index is not concerned, and verifying will find what is refused.
		loop.Routes, loop.DeadLetters = fetchtask.To(out.shadow), forgetful{}
		fallthrough
	default:
		scan = t.reader.Scan(ctx, o.Rows, j.scanOptions(t, o.Rate, credit))
		defer scan.Close()
		source = scan
	}

	err := w.drain(ctx, &j.job, source, loop)
	finished := err == nil
	if scan != nil {
		o.Rows, finished = scan.Position()
	}
	if finished {
		o.Phase, o.Rows = phaseDone, nil
	}
	if errors.Is(err, errNotLeading) {
		return err
	}
	return errors.Join(err, w.saveOrder(ctx, o, err))
}

// scanOptions ends a turn when a task is due, since live events go first.
func (j *orderJob) scanOptions(t *task, rate float64, credit time.Duration) documents.ScanOptions {
	began, pages, size := time.Now(), 0, t.BatchSize
	allowance := rate * max(credit.Seconds(), 0.1) // ten turns a second keep it smooth
	if rate > 0 {
		size = max(1, min(size, int(allowance)))
	}
	var due []time.Time
	for _, f := range j.writer.feeds {
		if !f.ended {
			due = append(due, f.due)
		}
	}
	end := slices.MinFunc(append(due, began.Add(longestTurn)), time.Time.Compare)
	return documents.ScanOptions{PageSize: size, Stop: func() bool {
		pages++
		return j.writer.stopping.Err() != nil || rate > 0 && float64(pages*size) >= allowance || time.Since(began) > shortestTurn && time.Now().After(end)
	}}
}

func removals(t *task, references *document.Rows) *listSource {
	remover := &fetchtask.Task{Name: t.Name, Op: document.Remove, Origin: t.renderer.Origin, Options: template.Options{ReferenceColumns: references.Columns}}
	s := new(listSource)
	for i := range references.Len() {
		s.events = append(s.events, fetchtask.Event{Task: remover, Row: references.Row(i)})
	}
	return s
}
