package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker/stomp"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/schedule"
)

// sampleRows is how many of a new subscription's rows are tried as messages.
const sampleRows = 100

// watchName is under what the keys are remembered. A later subscription of the same name starts afresh.
func watchName(s Subscription) string { return fmt.Sprint(s.Name, " ", s.Created.UnixMilli()) }

// queryGroup makes a SQL subscription a fetch task, alone in its group.
func (c *Connector) queryGroup(s Subscription, broker *destination) (*group, error) {
	if s.Durable || s.Expiry != 0 || s.RunAs+s.SubscriberID != "" {
		return nil, usagef("--run-as, --durable, --subscriber-id and --expiry are for a subscription with --event-type")
	}
	if s.SQL == "" || len(s.Keys) == 0 || s.Document == "" || (s.Queue == "") == (s.Topic == "") {
		return nil, usagef("a SQL subscription needs --sql, --keys, --document, and either --queue or --topic; an event subscription needs --event-type and --service")
	}
	written, ok := broker.routing.Document(s.Document)
	if !ok || !written.Write {
		return nil, usagef("%s has no document %q with Write=true; add it to Documents, with a section of its own", broker.label, s.Document)
	}
	if _, jms := broker.settings.(stomp.Config); jms {
		if err := stomp.CheckDestination(s.Queue + s.Topic); err != nil {
			return nil, &UsageError{err}
		}
	} else if name := s.Queue + s.Topic; len(name) > 255 {
		return nil, usagef("the name of a queue or topic has at most 255 bytes, not %d", len(name))
	}
	from, err := c.connectionOf(s)
	if err != nil {
		return nil, err
	}
	when, err := schedule.Parse(cmp.Or(s.Schedule, "@every 1s"))
	if err != nil {
		return nil, usagef("--schedule: %w", err)
	}
	t := &task{sinks: []*destination{broker}, Task: config.Task{
		Name: s.Name, Group: "subscription " + s.Name, EventTableType: "add", Schedule: when,
		SQL: s.SQL, PrimaryKeys: s.Keys, DeleteEventSql: s.DeleteSQL,
		Document: written.Name, Template: written.Template, SubTables: written.SubTables,
		ConnectionString: from.ConnectionString, Timeout: from.Timeout,
		BatchSize: from.BatchSize, BatchBytes: from.BatchBytes, MaxDocumentSize: from.MaxDocumentSize,
	}}
	if t.queue, t.topic = s.Queue, s.Topic; s.DeleteSQL == "" {
		t.watchName = watchName(s)
	}
	if t.db, err = c.connectTask(t); err == nil {
		err = t.build()
	}
	return &group{tasks: []*task{t}, units: []unit{{t}}}, err
}

// connectionOf returns the settings of the named task, else those of [FetchTasks],
// else those of the first task if all have one connection.
func (c *Connector) connectionOf(s Subscription) (config.Task, error) {
	elsewhere := func(t *task) bool { return t.ConnectionString != c.tasks[0].ConnectionString }
	switch {
	case s.Connection != "":
		named, err := selectTasks(c.tasks, s.Connection)
		if err != nil {
			return config.Task{}, err
		}
		return named[0].Task, nil
	case c.config.Defaults.ConnectionString != "":
		return c.config.Defaults, nil
	case len(c.tasks) > 0 && !slices.ContainsFunc(c.tasks, elsewhere):
		return c.tasks[0].Task, nil
	}
	return config.Task{}, usagef("no database is chosen; set ConnectionString in [FetchTasks], or name the task whose connection to use with --connection")
}

// vetQuery checks a new subscription against its database, the other tasks, and some of its rows.
func (c *Connector) vetQuery(ctx context.Context, t *task, others []Subscription) error {
	if err := inspect(ctx, []*task{t}).err(); err != nil {
		return err
	}
	if err := c.checkRivals(ctx, t, others); err != nil {
		return err
	}
	for _, warning := range t.facts.Warnings {
		c.log.Warn(warning.Error())
	}
	var sample sampler
	r := &rehearsal{task: t, viewer: &sample}
	switch err := r.run(ctx, sampleRows); {
	case err != nil:
		return err
	case r.totals.SetAside > 0 && r.totals.Delivered == 0:
		return usagef("none of the first rows makes a valid %s: %s", t.Document, sample.fault)
	case r.totals.SetAside > 0:
		c.log.Warn("some rows will become dead letters", "reason", sample.fault)
	}
	return nil
}

// checkRivals refuses a checked subscription that would delete the events of a
// task, or of an earlier subscription.
func (c *Connector) checkRivals(ctx context.Context, t *task, others []Subscription) error {
	if t.table == nil {
		return nil
	}
	rivals := slices.Clone(c.tasks)
	for _, s := range others {
		if s.Deleted || s.DeleteSQL == "" {
			continue
		}
		if g, err := c.subscriptionGroup(s); err == nil {
			rivals = append(rivals, g.tasks[0])
		}
	}
	for _, rival := range rivals {
		if rival.db.Target.Identity() != t.db.Target.Identity() {
			continue
		}
		// A copy, since its writer may be using it. One that is broken deletes nothing.
		rival, err := rival.fresh(ctx)
		if err != nil && !IsUsage(err) {
			return err
		}
		if err == nil {
			if err := errors.Join(sharedRowClashes(ctx, []*task{rival, t})...); err != nil {
				return err
			}
		}
	}
	return nil
}

// A sampler is a Viewer that keeps only the first fault.
type sampler struct{ fault string }

func (s *sampler) Change(string, document.Change)  {}
func (s *sampler) Message(string, Outgoing)        {}
func (s *sampler) Delete(string, string, []string) {}
func (s *sampler) DeadLetter(_, _, reason string)  { s.fault = cmp.Or(s.fault, reason) }

// watchQuery is the pass of a feed whose task only reads.
func (f *feed) watchQuery(ctx context.Context) (done bool, err error) {
	w, t := f.writer, f.unit[0]
	pass, err := t.watch.Open(ctx, w.store, w.connector.stateDirectory(), f.halted)
	if err != nil {
		return false, err
	}
	source, closeSource := completeAll(ctx, pass, f.unit)
	err = f.deliver(ctx, source, fetchtask.Loop{DeadLetters: w.track(w.ledger, outcomeKept)}, nil)
	closeSource()
	return pass.Close() && err == nil, err
}
