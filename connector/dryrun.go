package connector

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/database"
)

// DryRunOptions choose what DryRun shows.
type DryRunOptions struct {
	Task string
	// Limit is the most events of each task; zero means all.
	Limit int
	// Reference, if set, selects the events of one document, however many. A sync
	// task shows that document whether or not it has an event.
	Reference string
	// EventType and Event, if set, are an event whose updates by [EventHub] are shown, and nothing else.
	EventType string
	Event     []byte
}

// Outgoing is a message as it would be sent.
type Outgoing = broker.Message

// A Viewer is told what a run would do. Its methods may be called at the same time.
type Viewer interface {
	Change(task string, change document.Change)
	// Message takes the place of Change for a task that writes to a broker.
	Message(task string, message Outgoing)
	DeadLetter(task, reference, reason string)
	Delete(task, sql string, values []string)
}

// DryRun runs the tasks with the viewer in place of the sink, the dead letters
// and the delete. It reads in read-only transactions and writes nothing.
func (c *Connector) DryRun(ctx context.Context, options DryRunOptions, viewer Viewer) (Totals, error) {
	hub, _ := c.hub()
	if options.EventType != "" || hub != nil && strings.EqualFold(options.Task, hub.name()) {
		return c.rehearseHub(ctx, options, viewer)
	}
	tasks, err := c.rehearsable(ctx, options.Task)
	if err != nil {
		return Totals{}, err
	}
	if err := inspect(ctx, tasks).err(); err != nil {
		return Totals{}, err
	}
	if options.Reference != "" {
		options.Limit = 0
	}
	var totals Totals
	for _, t := range tasks {
		r := &rehearsal{task: t, reference: options.Reference, viewer: viewer}
		err := r.run(ctx, options.Limit)
		if totals.add(r.totals); err != nil {
			return totals, err
		}
	}
	if hub != nil && options.Task == "" && options.Reference == "" {
		shown, err := c.rehearseHub(ctx, options, viewer)
		totals.add(shown)
		return totals, err
	}
	return totals, nil
}

// rehearsable returns the named task, or all that read a database. A queue cannot be read unnoticed.
func (c *Connector) rehearsable(ctx context.Context, name string) ([]*task, error) {
	tasks := c.tasks
	if len(c.config.Brokers) > 0 {
		groups, _, err := c.roster(ctx)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(groups, func(g *group) bool { return g.inbox != nil && findTask(g.tasks, name) != nil }) {
			return nil, usagef("%s reads a queue, which a dry run cannot do without taking its messages; see tablefeed messages for what has come", name)
		}
		tasks = slices.Concat(tasks, allTasks(slices.DeleteFunc(groups, func(g *group) bool { return g.subscription == nil || g.inbox != nil })))
	}
	return selectTasks(tasks, name)
}

// A rehearsal is the ends of one task's loop in a dry run.
type rehearsal struct {
	task      *task
	catalog   *broker.Catalog // of its first broker, if any
	reference string
	viewer    Viewer
	totals    Totals
}

func (r *rehearsal) run(ctx context.Context, limit int) (err error) {
	t := r.task
	if brokers := t.brokers(); len(brokers) > 0 {
		if r.catalog, err = brokers[0].catalog(); err != nil {
			return err
		}
	}
	loop := fetchtask.Loop{Routes: fetchtask.To(r), DeadLetters: r}
	if t.isSync() && r.reference != "" {
		keys := t.keysMeant(r.reference)
		r.reference = ""
		return loop.Run(ctx, t.reader.Keys(t.keyRows(keys...)))
	}
	if t.watch != nil {
		rows, closeRows, err := t.watch.Preview(ctx, limit)
		if err != nil {
			return err
		}
		defer closeRows()
		return loop.Run(ctx, t.complete(rows))
	}
	preview, err := t.table.Preview(ctx, limit)
	if err != nil {
		return err
	}
	defer preview.Close()
	preview.Selects = func(event fetchtask.Event) bool { return r.selects(event.Reference) }
	preview.OnDelete = r.delete
	return loop.Run(ctx, t.complete(preview))
}

// keysMeant reads what a user typed as a reference, or else as a bare key.
func (t *task) keysMeant(text string) [][]string {
	for _, reference := range []string{text, t.prefix + text + t.suffix} {
		if keys, _ := t.table.Task.Keys(reference); len(keys) > 0 {
			return keys
		}
	}
	if key := strings.SplitN(text, "/", len(t.ReferenceColumns)); len(key) == len(t.ReferenceColumns) {
		return [][]string{key}
	}
	return nil
}

func (r *rehearsal) delete(statement database.Statement) {
	values := make([]string, len(statement.Args))
	for i, arg := range statement.Args {
		if binary, ok := arg.([]byte); ok {
			arg = fmt.Sprintf("%#x", binary)
		}
		values[i] = fmt.Sprint(arg)
	}
	r.viewer.Delete(r.task.Name, statement.SQL, values)
}

func (r *rehearsal) selects(reference string) bool {
	return r.reference == "" || r.reference == reference
}

func (r *rehearsal) Apply(_ context.Context, changes []document.Change) (refusals []fetchtask.Refusal, err error) {
	for i, change := range changes {
		switch {
		case !r.selects(change.Reference):
			continue
		case r.catalog == nil:
			r.viewer.Change(r.task.Name, change)
		default:
			message, err := r.catalog.Outgoing(change)
			if err != nil {
				refusals = append(refusals, fetchtask.Refusal{Index: i, Reason: err.Error()})
				continue
			}
			r.viewer.Message(r.task.Name, message)
		}
		r.totals.Delivered++
	}
	return refusals, nil
}

func (r *rehearsal) Record(_ context.Context, events []fetchtask.Event) error {
	for _, event := range events {
		if event.Fault != "" && r.selects(event.Reference) {
			r.totals.SetAside++
			r.viewer.DeadLetter(r.task.Name, event.Reference, event.Fault)
		}
	}
	return nil
}
