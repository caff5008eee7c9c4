// Package documents reads the current rows that documents are made of: those of
// DocumentSQL for a sync task, and those of SubTables for any task.
//
// Each batch is read in one short snapshot, which begins after its events were
// read and ends before it is delivered. So a change that the snapshot lacks has
// an event that comes later.
package documents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/spill"
	"github.com/tablefeed/tablefeed/internal/statement"
	"github.com/tablefeed/tablefeed/template"
)

// Settings are those of a fetch task that concern its documents' rows.
type Settings struct {
	// DocumentSQL is "" for a task that is not sync.
	DocumentSQL      string
	ReferenceColumns []string
	SubTables        []SubTable
	BatchSize        int
	// BatchBytes bounds a batch's rows, unless it has a single document.
	BatchBytes int
}

// A SubTable is a query whose rows belong to those of its parent.
type SubTable struct {
	Name, SQL string
	JoinOn    []Join
	Template  *template.Fragment
	SubTables []SubTable
}

// A Join names a column of a sub-table and the column of its parent that it equals.
type Join struct{ Child, Parent string }

// A Reader reads for one task. Its sources may be used at the same time, but the
// events of all of them have the same Tasks, which serve one goroutine at a time.
type Reader struct {
	db            *database.DB
	task, remover *fetchtask.Task
	// pattern is the task as it was given, for copies that bind and render
	// without disturbing the loop.
	pattern  fetchtask.Task
	settings Settings
	root     *query

	shape, stableShape atomic.Pointer[shape] // nil until described
	fitting            atomic.Int64          // so many keys are expected to fit in a batch
	pages              spill.Spares[page]
	loaders            spill.Spares[loader]
}

// A query is DocumentSQL or a sub-table's SQL. The root of a task that is not
// sync stands for its events, and has no Query.
type query struct {
	*statement.Query
	section, setting string
	// keys are ReferenceColumns, or this side of JoinOn; parents are the other side.
	keys, parents []string
	keySetting    string
	fragment      *template.Fragment
	children      []*query
}

// New checks the queries as text, without connecting. Its error joins one
// *fetchtask.TaskError for each problem.
func New(db *database.DB, task *fetchtask.Task, s Settings) (*Reader, error) {
	s.BatchSize, s.BatchBytes = cmp.Or(s.BatchSize, 2000), cmp.Or(s.BatchBytes, 2<<20)
	r := &Reader{db: db, task: task, settings: s, pages: spill.NewSpares[page](), loaders: spill.NewSpares[loader]()}
	r.pattern = fetchtask.Task{Name: task.Name, Op: task.Op, OperationColumn: task.OperationColumn, Template: task.Template, Options: task.Options, Origin: task.Origin}
	r.root = &query{section: task.Name, setting: "SQL"}
	r.fitting.Store(math.MaxInt32)
	var problems []error
	if r.syncs() {
		r.root.setting, r.root.keySetting = "DocumentSQL", "ReferenceColumns"
		r.root.keys, r.root.parents = s.ReferenceColumns, s.ReferenceColumns
		r.pattern.Options.ReferenceColumns, task.Options.ReferenceColumns = s.ReferenceColumns, s.ReferenceColumns
		r.remover = r.newRemover()
		problems = r.root.parse(db.Dialect, s.DocumentSQL)
	}
	problems = append(problems, r.root.adopt(db.Dialect, s.SubTables)...)
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	if task.OnlyRemoves() {
		r.root.children = nil
	}
	return r, nil
}

func (q *query) parse(d *database.Dialect, sql string) (problems []error) {
	var err error
	if statement.Limited(d, sql) {
		err = errors.New("a LIMIT would count the rows of a whole batch, not those of one document; remove it, or filter on ROW_NUMBER() OVER (PARTITION BY …) in a subquery")
	} else {
		q.Query, err = statement.ParseQuery(d, sql)
	}
	if err != nil {
		problems = append(problems, q.wrong(q.setting, err))
	}
	if len(q.keys) == 0 {
		problems = append(problems, q.wrong(q.keySetting, fmt.Errorf("is required; name the columns by which the rows of %s are found", q.setting)))
	}
	return problems
}

func (q *query) adopt(d *database.Dialect, tables []SubTable) (problems []error) {
	for _, t := range tables {
		child := &query{section: t.Name, setting: "SQL", keySetting: "JoinOn", fragment: t.Template}
		for _, join := range t.JoinOn {
			child.keys, child.parents = append(child.keys, join.Child), append(child.parents, join.Parent)
		}
		problems = append(append(problems, child.parse(d, t.SQL)...), child.adopt(d, t.SubTables)...)
		q.children = append(q.children, child)
	}
	return problems
}

func (r *Reader) syncs() bool { return r.settings.DocumentSQL != "" }

// Remover returns the task that a sync task's events and removes belong to. It
// renders references from rows that have ReferenceColumns. It is nil unless the
// task is sync.
func (r *Reader) Remover() *fetchtask.Task { return r.remover }

func (r *Reader) newRemover() *fetchtask.Task {
	remover := r.pattern
	remover.Op, remover.OperationColumn = document.Remove, ""
	return &remover
}

// Estimate counts the rows of DocumentSQL.
func (r *Reader) Estimate(ctx context.Context) (n int64, err error) {
	tx, err := r.db.BeginRead(ctx)
	if err == nil {
		defer tx.Rollback()
		err = tx.QueryRowContext(ctx, "SELECT count(*) FROM ("+r.root.Unordered+") AS q").Scan(&n)
	}
	return n, r.blame(r.root, err)
}

func (q *query) wrong(setting string, err error) error {
	return &fetchtask.TaskError{Task: q.section, Setting: setting, Err: err}
}

// blame attributes an error from running a query: to its setting, to the
// connection string, or to an outage. It passes nil through.
func (r *Reader) blame(q *query, err error) error {
	switch {
	case err == nil, errors.Is(err, errFull):
		return err
	case errors.Is(err, database.ErrColumnsChanged):
		return q.wrong(q.setting, fmt.Errorf("%w; unless a table is being altered, give each computed column a name with AS", err))
	}
	if database.Classify(err) == database.Denied {
		q = r.root // a sub-table has no connection of its own
	}
	return r.db.Blame(q.section, q.setting, err)
}
