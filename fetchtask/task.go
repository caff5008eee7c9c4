package fetchtask

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/template"
)

// A Task turns rows into changes. It serves one goroutine at a time.
type Task struct {
	Name string
	// Op applies to every row, unless OperationColumn is set.
	Op              document.Op
	OperationColumn string
	// Template is nil for the row as JSON.
	Template *template.Template
	// Options' Columns and RemoveOnly are filled in by Bind.
	Options template.Options
	// Origin goes with each of the task's changes.
	Origin *document.Origin
	// Decode, if set, takes the place of all the above but Name and Origin. It is
	// for rows that hold a finished document, and has the contract of Render.
	Decode func(buf []byte, row document.Row) (document.Change, []byte, error)

	renderer  *template.Renderer
	operation int
}

// A TaskError is a fault in a task's settings. It would strike every row, so no
// event is set aside for it.
type TaskError struct {
	Task    string
	Setting string
	Err     error
}

// Error is one line, even where a database quotes a statement of several.
func (e *TaskError) Error() string {
	return strings.ReplaceAll(fmt.Sprintf("[%s] %s: %v", e.Task, e.Setting, e.Err), "\n", " ")
}

func (e *TaskError) Unwrap() error { return e.Err }

// OnlyRemoves reports whether every event of the task is a remove.
func (t *Task) OnlyRemoves() bool { return t.OperationColumn == "" && t.Op == document.Remove }

// ReferenceColumns returns the columns that the references are made from.
func (t *Task) ReferenceColumns() []string {
	if t.Template != nil && t.Template.HasReference() {
		return t.Template.ReferenceColumns()
	}
	return t.Options.ReferenceColumns
}

// SetSubTables says which child rows come with every row. Bind must follow.
func (t *Task) SetSubTables(tables []template.SubTable) {
	t.Options.SubTables, t.renderer = tables, nil
}

// follow binds the task again if the columns of a sub-table have changed.
func (t *Task) follow(rows *document.Rows) error {
	if t.renderer != nil && sameColumns(t.Options.SubTables, rows.SubTables) {
		return nil
	}
	t.SetSubTables(withColumns(t.Options.SubTables, rows.SubTables))
	return t.Bind(rows.Columns)
}

func sameColumns(bound []template.SubTable, found []document.SubTable) bool {
	for i := range min(len(bound), len(found)) {
		if rows := found[i].Rows; !slices.Equal(bound[i].Columns, rows.Columns) || !sameColumns(bound[i].SubTables, rows.SubTables) {
			return false
		}
	}
	return true
}

func withColumns(bound []template.SubTable, found []document.SubTable) []template.SubTable {
	bound = slices.Clone(bound)
	for i := range min(len(bound), len(found)) {
		rows := found[i].Rows
		bound[i].Columns, bound[i].SubTables = slices.Clone(rows.Columns), withColumns(bound[i].SubTables, rows.SubTables)
	}
	return bound
}

// Bind prepares the task for rows with these columns. Its error is a *TaskError.
func (t *Task) Bind(columns []string) error {
	if t.Decode != nil || t.renderer != nil && slices.Equal(columns, t.Options.Columns) {
		return nil
	}
	t.renderer = nil
	t.Options.Columns = slices.Clone(columns)
	t.Options.RemoveOnly = t.OnlyRemoves()
	if t.OperationColumn != "" {
		if err := t.Require("OperationColumn", columns, t.OperationColumn); err != nil {
			return err
		}
		t.operation = slices.Index(columns, t.OperationColumn)
	}
	if t.Template == nil || !t.Template.HasReference() {
		if err := t.Require("ReferenceColumns", columns, t.Options.ReferenceColumns...); err != nil {
			return err
		}
	}
	renderer, err := template.New(t.Template, t.Options)
	if err != nil {
		return &TaskError{t.Name, "Template", err}
	}
	t.renderer = renderer
	return nil
}

// Require returns a *TaskError unless columns has all that a setting names.
func (t *Task) Require(setting string, columns []string, names ...string) error {
	for _, name := range names {
		if !slices.Contains(columns, name) {
			return &TaskError{t.Name, setting, fmt.Errorf("column %q is not in the result of SQL (found %s); %s is case-sensitive",
				name, strings.Join(columns, ", "), setting)}
		}
	}
	return nil
}

// Render appends the change for a row of the bound columns to buf. An error is
// a fault of that row alone; the change then has its reference, if it can be had.
func (t *Task) Render(buf []byte, row document.Row) (document.Change, []byte, error) {
	if t.Decode != nil {
		return t.Decode(buf, row)
	}
	if err := t.follow(row.Rows); err != nil {
		return document.Change{}, buf, err
	}
	if t.OperationColumn == "" {
		return t.renderer.Render(buf, t.Op, row)
	}
	word := row.Value(t.operation).Data
	op, known := operationOf(word)
	if !known {
		change, buf, _ := t.renderer.Render(buf, document.Remove, row)
		return change, buf, fmt.Errorf("column %q holds %.40q, which is none of add, insert, create, i, c, update, u, remove, delete and d",
			t.OperationColumn, word)
	}
	return t.renderer.Render(buf, op, row)
}

// Removes reports whether a row's change is a remove. It needs no Bind.
func (t *Task) Removes(row document.Row) bool {
	column := row.Rows.Column(t.OperationColumn)
	if t.OperationColumn == "" || column < 0 {
		return t.OnlyRemoves()
	}
	op, known := operationOf(row.Value(column).Data)
	return known && op == document.Remove
}

func operationOf(word []byte) (document.Op, bool) {
	op, known := operations[strings.ToLower(strings.TrimSpace(string(word)))]
	return op, known
}

var operations = map[string]document.Op{
	"add": document.Add, "insert": document.Add, "create": document.Add, "i": document.Add, "c": document.Add,
	"update": document.Update, "u": document.Update,
	"remove": document.Remove, "delete": document.Remove, "d": document.Remove,
}
