package connector

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/eventid"
)

// An outlet is one of a writer's sinks, open.
type outlet struct {
	*destination
	sink  fetchtask.Sink
	tasks []string // that write to it

	// Set while a reindex is building a generation of the sink.
	generation string
	shadow     fetchtask.Index
}

func (w *writer) openOutlets() error {
	w.outlets = nil
	for _, d := range destinations(w.group.tasks) {
		sink, err := d.open()
		if err != nil {
			return err
		}
		if sink, ok := sink.(fetchtask.Fencer); ok {
			sink.Fence()
		}
		w.outlets = append(w.outlets, &outlet{destination: d, sink: sink, tasks: taskNames(writingTo(d, w.group.tasks))})
	}
	return nil
}

// routes leads to some outlets, and to the generations that are being built of them.
func (w *writer) routes(outlets ...*outlet) (routes []fetchtask.Route) {
	for _, o := range outlets {
		route := fetchtask.Route{Sink: o.sink, Tasks: o.tasks}
		if o.shadow != nil {
			route.Sink = tee{o.sink.(fetchtask.Index), o.shadow}
		}
		if in := w.group.inbox; in != nil && in.wrap != nil {
			route.Sink = in.wrap(route.Sink)
		}
		if w.group.subscription != nil {
			route.Sink = cuttable{route.Sink, w.sending}
		}
		if len(w.outlets) > 1 {
			route.Name = o.title()
		}
		routes = append(routes, route)
	}
	return routes
}

// drain runs the loop over a source, by default into the group's sinks, and with
// the lock proved before every send.
func (w *writer) drain(ctx context.Context, j *job, source fetchtask.Source, loop fetchtask.Loop) (err error) {
	if loop.Routes == nil {
		loop.Routes = w.routes(w.outlets...)
	}
	if loop.IDs == nil && w.sendsIDs() {
		if loop.IDs, err = w.openBook(ctx); err != nil {
			return err
		}
	}
	if loop.Patience = cmp.Or(loop.Patience, patience); w.options.Once && j.outage.active() {
		loop.Patience = min(loop.Patience, giveUpAfter-time.Since(j.outage.since))
	}
	loop.BeforeSend, loop.Stopping = w.proveLock, w.stopping
	loop.OnRetry = func(err error) { j.outage.report(j.log, "the sink is failing; trying again", err) }
	if err = loop.Run(ctx, source); err != nil {
		clear(w.tidy)
	}
	if failure, ok := errors.AsType[*fetchtask.DeliveryError](err); ok {
		w.putFirst(failure.Route)
	}
	if errors.Is(err, errNotLeading) {
		w.resign()
	}
	return err
}

// putFirst has a failing sink asked before the others, which then get no repeats
// for as long as it is away.
func (w *writer) putFirst(title string) {
	if at := slices.IndexFunc(w.outlets, func(o *outlet) bool { return o.title() == title }); at > 0 {
		w.outlets[0], w.outlets[at] = w.outlets[at], w.outlets[0]
	}
}

func (w *writer) sendsIDs() bool {
	return slices.ContainsFunc(w.outlets, func(o *outlet) bool { return o.sendsIDs })
}

func (w *writer) openBook(ctx context.Context) (*eventid.Book, error) {
	return eventid.Open(ctx, w.store, w.group.name(), func(name string) bool {
		t := findTask(w.group.tasks, name)
		return t.isSync() || t.watch != nil
	})
}

// forgetIDs is called when a unit is drained. It has work only after a failure.
func (w *writer) forgetIDs(ctx context.Context, u unit) error {
	if w.tidy[u[0]] || w.group.inbox != nil || !w.sendsIDs() {
		return nil
	}
	book, err := w.openBook(ctx)
	if err == nil {
		err = book.Drained(ctx, taskNames(u))
	}
	w.tidy[u[0]] = err == nil
	return err
}
