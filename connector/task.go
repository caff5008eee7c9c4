package connector

import (
	"context"
	"errors"
	"hash"
	"path/filepath"
	"slices"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/documents"
	"github.com/tablefeed/tablefeed/internal/eventtable"
	"github.com/tablefeed/tablefeed/internal/subscription"
)

// A task is a fetch task with everything that its settings name.
type task struct {
	config.Task
	db       *database.DB
	sinks    []*destination
	renderer *fetchtask.Task
	table    *eventtable.Table // nil with watch, and for a task of an inbox
	reader   *documents.Reader // nil without DocumentSQL and SubTables
	recipe   hash.Hash         // of all that decides what its documents look like

	origin *destination // the broker from which a task of an inbox has its events

	// For a SQL subscription.
	queue, topic string
	watchName    string // set if it only reads
	watch        *subscription.Watch

	// Known once the task has been checked.
	facts          eventtable.Facts
	prefix, suffix string // of every reference
}

var eventTableTypes = map[string]document.Op{"add": document.Add, "sync": document.Add, "update": document.Update, "remove": document.Remove}

// newTask returns nil if the task cannot run, even where the problem has been
// reported for another section and the error is therefore nil.
func (c *Connector) newTask(settings config.Task) (*task, error) {
	t := &task{Task: settings, sinks: c.sinksOf(settings.Sinks)}
	var connectErr error
	if t.ConnectionString != "" {
		t.db, connectErr = c.connectTask(t)
	}
	if err := errors.Join(connectErr, t.build()); err != nil || t.Broken || t.sinks == nil {
		return nil, err
	}
	return t, nil
}

func (c *Connector) connectTask(t *task) (db *database.DB, err error) {
	target, err := database.Parse(string(t.ConnectionString), filepath.Dir(c.config.Path))
	if err == nil {
		db, err = c.connect(target, database.Options{Timeout: t.Timeout})
	}
	if err != nil {
		return nil, t.wrong("ConnectionString", err)
	}
	return db, t.checkChannel(db.Dialect)
}

// fresh returns a checked copy of the task for another goroutine, with the
// templates as they are on disk now.
func (t *task) fresh(ctx context.Context) (*task, error) {
	other := &task{Task: t.Task, db: t.db, sinks: t.sinks, queue: t.queue, topic: t.topic, watchName: t.watchName}
	if err := other.build(); err != nil {
		return nil, err
	}
	return other, other.check(ctx)
}

// build reads the templates and the statements, and reports all that is wrong with them.
func (t *task) build() error {
	templateErr := t.buildRenderer()
	if templateErr == nil && !t.Broken {
		templateErr = t.requireReference()
	}
	subTables, fragmentErr := readSubTables(t.SubTables, t.recipe)
	if t.db == nil || t.SQL == "" || t.DeleteEventSql == "" && t.watchName == "" || t.isSync() && (t.DocumentSQL == "" || t.ReferenceColumns == nil) {
		return errors.Join(templateErr, fragmentErr) // the configuration reports what is missing
	}
	events, settings := t.renderer, eventtable.Settings{
		SQL: t.SQL, DeleteEventSql: t.DeleteEventSql, PrimaryKeys: t.PrimaryKeys, OrderColumn: t.OrderColumn,
		BatchSize: t.BatchSize, BatchBytes: int(t.BatchBytes),
	}
	var readerErr, tableErr error
	if t.isSync() || len(subTables) > 0 {
		t.reader, readerErr = documents.New(t.db, t.renderer, documents.Settings{
			DocumentSQL: t.DocumentSQL, ReferenceColumns: t.ReferenceColumns, SubTables: subTables,
			BatchSize: t.BatchSize, BatchBytes: 2 * int(t.BatchBytes), // each batch costs several queries
		})
	}
	if t.reader != nil {
		if settings.Fingerprints = t.reader.Fingerprints; t.isSync() {
			events = t.reader.Remover()
		}
	}
	if t.watchName == "" {
		t.table, tableErr = eventtable.New(t.db, events, settings)
	} else {
		t.watch, tableErr = subscription.NewWatch(t.db, events, subscription.WatchSettings{
			Name: t.watchName, SQL: t.SQL, Keys: t.PrimaryKeys, BatchSize: t.BatchSize, BatchBytes: int(t.BatchBytes),
		})
	}
	return errors.Join(templateErr, fragmentErr, readerErr, tableErr)
}

// check tests the task against its database, and notes the facts.
func (t *task) check(ctx context.Context) (err error) {
	if t.facts = (eventtable.Facts{}); t.watch != nil {
		t.facts.Columns, err = t.watch.Check(ctx)
	} else {
		t.facts, err = t.table.Check(ctx)
	}
	if t.facts.Columns == nil {
		return err
	}
	var bindErr error
	if t.reader != nil {
		var warnings []error
		warnings, bindErr = t.reader.Check(ctx, t.facts.Columns)
		t.facts.Warnings = append(t.facts.Warnings, warnings...)
	}
	if bindErr == nil {
		bindErr = t.events().Bind(t.facts.Columns)
	}
	if bindErr == nil {
		t.prefix, t.suffix = t.events().Affixes()
		bindErr = t.checkDocument()
	}
	if bindErr == nil && t.table != nil {
		_, plainReference := t.events().Keys("")
		t.table.Folds = plainReference && !slices.ContainsFunc(t.sinks, func(d *destination) bool { return !d.isIndex })
	}
	return errors.Join(bindErr, err)
}

// events returns what renders the task's events as they are read.
func (t *task) events() *fetchtask.Task {
	if t.table != nil {
		return t.table.Task
	}
	return t.renderer
}

// complete adds to the task's events what DocumentSQL and the sub-tables give.
func (t *task) complete(events fetchtask.Source) fetchtask.Source {
	if t.reader == nil {
		return events
	}
	return t.reader.Complete(events)
}

// completeAll completes the events of several tasks, a batch ahead of the loop.
func completeAll(ctx context.Context, events fetchtask.Source, tasks []*task) (source fetchtask.Source, closeSource func()) {
	source = events
	for _, t := range tasks {
		source = t.complete(source)
	}
	if source == events {
		return source, func() {}
	}
	ahead := documents.ReadAhead(ctx, source)
	return ahead, ahead.Close
}

func (t *task) isSync() bool { return t.EventTableType == "sync" }

// kind places the task in its group's order. Sync and OperationColumn count as add.
func (t *task) kind() document.Op { return t.renderer.Op }

// referenceShape is the task's references with each value as "{}".
func (t *task) referenceShape() string {
	if source := t.renderer.Template; source != nil && source.HasReference() {
		return t.ReferencePrefix + source.ReferenceShape()
	}
	return t.ReferencePrefix + "{}"
}

func (t *task) wrong(setting string, err error) error {
	return &fetchtask.TaskError{Task: t.Name, Setting: setting, Err: err}
}
