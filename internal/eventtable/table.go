// Package eventtable is the SQL source: it reads a task's query, and deletes
// exactly the events that it read once they are delivered.
//
// A Pass reads some tables in one snapshot, as fast as the database gives them,
// into a spool, so that no lock is held while the sink works. Each key is then
// claimed at its last row, and a guarded delete settles the claims that are
// still true. docs/guarantees.md gives the reasoning.
package eventtable

import (
	"context"
	"errors"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/statement"
)

// Settings are those of a fetch task that concern its table.
type Settings struct {
	SQL, DeleteEventSql string
	PrimaryKeys         []string
	OrderColumn         string
	BatchSize           int
	BatchBytes          int
	// Fingerprints, if set, hashes for each row what its document is completed with.
	Fingerprints func(context.Context, database.Querier, []document.Row) ([]uint64, error)
}

// A Table is one task's events. It is in at most one Pass at a time.
type Table struct {
	Task *fetchtask.Task

	// Folds may be set where all sinks are indexes, and equal ReferenceColumns give equal references.
	Folds bool

	db       *database.DB
	settings Settings
	query    *statement.Query
	delete   *statement.Delete

	spoolLimit int64
	suspects   suspects
	wary       bool // the latest fold did not get to settle, so the next pass does without
}

// New checks the statements as text, without connecting. Its error joins one
// *fetchtask.TaskError for each problem.
func New(db *database.DB, task *fetchtask.Task, settings Settings) (*Table, error) {
	t := &Table{Task: task, db: db, settings: settings, spoolLimit: firstSpoolLimit(db.Dialect)}
	var queryErr, deleteErr error
	if t.query, queryErr = statement.ParseQuery(db.Dialect, settings.SQL); queryErr != nil {
		queryErr = t.wrong("SQL", queryErr)
	}
	if t.delete, deleteErr = statement.ParseDelete(db.Dialect, settings.DeleteEventSql); deleteErr != nil {
		deleteErr = t.wrong("DeleteEventSql", deleteErr)
	}
	if err := errors.Join(queryErr, deleteErr); err != nil {
		return nil, err
	}
	return t, nil
}

// Waiting reports whether the query returns anything.
func (t *Table) Waiting(ctx context.Context) (bool, error) {
	found, err := t.db.HasRow(ctx, t.anyRow())
	return found, t.blame("SQL", err)
}

func (t *Table) anyRow() string { return "SELECT 1 FROM (" + t.query.Unordered + ") AS q LIMIT 1" }

func (t *Table) waiting(ctx context.Context, q database.Querier) (bool, error) {
	n, err := t.count(ctx, q, t.anyRow())
	return n > 0, err
}

// Backlog counts the rows that the query returns.
func (t *Table) Backlog(ctx context.Context) (int64, error) {
	return alone(ctx, t, func(ctx context.Context, q database.Querier) (int64, error) {
		return t.count(ctx, q, "SELECT count(*) FROM ("+t.query.Unordered+") AS q")
	})
}

// count returns the number in a query's only row, or zero if it has none.
func (t *Table) count(ctx context.Context, q database.Querier, query string) (n int64, err error) {
	rows, err := q.QueryContext(ctx, query)
	if err != nil {
		return 0, t.blame("SQL", err)
	}
	defer rows.Close()
	if rows.Next() {
		err = rows.Scan(&n)
	}
	return n, t.blame("SQL", errors.Join(err, rows.Err()))
}

// alone runs read in a read-only transaction of its own.
func alone[T any](ctx context.Context, t *Table, read func(context.Context, database.Querier) (T, error)) (result T, err error) {
	tx, err := t.db.BeginRead(ctx)
	if err != nil {
		return result, t.blame("SQL", err)
	}
	defer tx.Rollback()
	return read(ctx, tx)
}

// wrong returns a fault in one of the task's settings.
func (t *Table) wrong(setting string, err error) error {
	return &fetchtask.TaskError{Task: t.Task.Name, Setting: setting, Err: err}
}

func (t *Table) blame(setting string, err error) error { return t.db.Blame(t.Task.Name, setting, err) }
