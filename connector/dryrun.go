package connector

import (
	"context"
	"fmt"
	"strings"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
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
}

// A Viewer is told what a run would do. Its methods may be called at the same time.
type Viewer interface {
	Change(task string, change document.Change)
	DeadLetter(task, reference, reason string)
	Delete(task, sql string, values []string)
}

// DryRun runs the tasks with the viewer in place of the sink, the dead letters
// and the delete. It reads in read-only transactions and writes nothing.
func (c *Connector) DryRun(ctx context.Context, options DryRunOptions, viewer Viewer) (Totals, error) {
	tasks, err := c.selectTasks(options.Task)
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
		r := &rehearsal{task: t.Name, reference: options.Reference, viewer: viewer}
		err := r.run(ctx, t, options.Limit)
		if totals.add(r.totals); err != nil {
			return totals, err
		}
	}
	return totals, nil
}

// A rehearsal is the ends of one task's loop in a dry run.
type rehearsal struct {
	task, reference string
	viewer          Viewer
	totals          Totals
}

func (r *rehearsal) run(ctx context.Context, t *task, limit int) error {
	loop := fetchtask.Loop{Routes: fetchtask.To(r), DeadLetters: r}
	if t.isSync() && r.reference != "" {
		keys := t.keysMeant(r.reference)
		r.reference = ""
		return loop.Run(ctx, t.reader.Keys(t.keyRows(keys...)))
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
	r.viewer.Delete(r.task, statement.SQL, values)
}

func (r *rehearsal) selects(reference string) bool {
	return r.reference == "" || r.reference == reference
}

func (r *rehearsal) Apply(_ context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	for _, change := range changes {
		if r.selects(change.Reference) {
			r.totals.Delivered++
			r.viewer.Change(r.task, change)
		}
	}
	return nil, nil
}

func (r *rehearsal) Record(_ context.Context, events []fetchtask.Event) error {
	for _, event := range events {
		if event.Fault != "" && r.selects(event.Reference) {
			r.totals.SetAside++
			r.viewer.DeadLetter(r.task, event.Reference, event.Fault)
		}
	}
	return nil
}
