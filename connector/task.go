package connector

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/eventtable"
	"github.com/tablefeed/tablefeed/template"
)

// maxTemplateFile leaves room for UTF-16; the template package has the real limit.
const maxTemplateFile = 4 << 20

// A task is a fetch task with everything that its settings name.
type task struct {
	config.Task
	db    *database.DB
	table *eventtable.Table
	sink  *destination
	facts eventtable.Facts // known once the task has been inspected
}

var eventTableTypes = map[string]document.Op{"add": document.Add, "update": document.Update, "remove": document.Remove}

// newTask returns nil if the task cannot run, even where the problem has been
// reported for another section and the error is therefore nil.
func (c *Connector) newTask(settings config.Task) (*task, error) {
	t := &task{Task: settings, sink: c.destination(settings.Sink)}
	renderer, templateErr := t.newRenderer()
	tableErr := c.openTable(t, renderer)
	if err := errors.Join(templateErr, tableErr); err != nil || t.Broken || t.sink == nil {
		return nil, err
	}
	return t, nil
}

func (c *Connector) openTable(t *task, renderer *fetchtask.Task) error {
	if t.ConnectionString == "" || t.SQL == "" || t.DeleteEventSql == "" {
		return nil // the configuration reports what is missing
	}
	target, err := database.Parse(string(t.ConnectionString), filepath.Dir(c.config.Path))
	if err == nil {
		t.db, err = c.connect(target, database.Options{Timeout: t.Timeout})
	}
	if err != nil {
		return t.wrong("ConnectionString", err)
	}
	t.table, err = eventtable.New(t.db, renderer, eventtable.Settings{
		SQL: t.SQL, DeleteEventSql: t.DeleteEventSql, PrimaryKeys: t.PrimaryKeys, OrderColumn: t.OrderColumn,
		BatchSize: t.BatchSize, BatchBytes: int(t.BatchBytes),
	})
	return err
}

// newRenderer reads the template as it is on disk now. Even with an error it
// returns the rest, so that the task's other settings can be checked.
func (t *task) newRenderer() (*fetchtask.Task, error) {
	renderer := &fetchtask.Task{
		Name: t.Name, Op: eventTableTypes[t.EventTableType], OperationColumn: t.OperationColumn,
		Options: template.Options{
			ReferenceColumns: t.ReferenceColumns, ReferencePrefix: t.ReferencePrefix, MaxDocumentSize: int(t.MaxDocumentSize),
		},
	}
	var err error
	if t.Template != "" {
		renderer.Template, err = t.readTemplate()
	}
	// Beside a template's own reference, the key may be an event's and name no document.
	if len(t.ReferenceColumns) == 0 && (renderer.Template == nil || !renderer.Template.HasReference()) {
		renderer.Options.ReferenceColumns = t.PrimaryKeys
	}
	return renderer, err
}

func (t *task) readTemplate() (parsed *template.Template, err error) {
	source, err := config.ReadText(t.Template, maxTemplateFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; paths start from the folder of the configuration file", err)
	}
	if err == nil {
		parsed, err = template.Parse(filepath.Base(string(t.Template)), source)
	}
	if err != nil {
		return nil, t.wrong("Template", err)
	}
	return parsed, nil
}

// kind places the task in its group's order. One with OperationColumn counts as add.
func (t *task) kind() document.Op { return t.table.Task.Op }

// referenceShape is the task's references with each value as "{}".
func (t *task) referenceShape() string {
	if source := t.table.Task.Template; source != nil && source.HasReference() {
		return t.ReferencePrefix + source.ReferenceShape()
	}
	return t.ReferencePrefix + "{}"
}

func (t *task) wrong(setting string, err error) error {
	return &fetchtask.TaskError{Task: t.Name, Setting: setting, Err: err}
}

func findTask(tasks []*task, name string) *task {
	if at := slices.IndexFunc(tasks, func(t *task) bool { return strings.EqualFold(t.Name, name) }); at >= 0 {
		return tasks[at]
	}
	return nil
}

func taskNames(tasks []*task) []string {
	names := make([]string, len(tasks))
	for i, t := range tasks {
		names[i] = t.Name
	}
	return names
}
