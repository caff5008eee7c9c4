// Package subscription holds the sources behind subscriptions.
//
// A Watch follows a query without writing to its database. Each pass reads the
// result's keys and compares them with those in the state store, so it needs no
// cursor that a late commit could slip behind. Only if keys have entered does it
// read the rows. The store is the one record of what was sent: a process may be
// killed at any point, and another may watch in its place.
package subscription

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/state"
	"github.com/tablefeed/tablefeed/internal/statement"
)

// WatchSettings say what to watch.
type WatchSettings struct {
	// Name is what the keys are remembered under, in any letter case.
	Name, SQL string
	Keys      []string
	// BatchSize and BatchBytes limit a batch. Zero means no limit.
	BatchSize, BatchBytes int
}

// A Watch gives a query's rows when their keys enter its result. It has at most
// one Pass at a time; Check, Preview, Refresh and Backlog may run beside that.
type Watch struct {
	db       *database.DB
	task     *fetchtask.Task
	settings WatchSettings
	query    *statement.Query

	last     atomic.Pointer[sums] // of the result that was compared last
	vanished int                  // passes in a row that found no row for any key that had entered
}

// NewWatch checks the settings as text, without connecting. Its error joins one
// *fetchtask.TaskError for each problem.
func NewWatch(db *database.DB, task *fetchtask.Task, s WatchSettings) (*Watch, error) {
	w := &Watch{db: db, task: task, settings: s}
	var queryErr, keysErr error
	if w.query, queryErr = statement.ParseQuery(db.Dialect, s.SQL); queryErr != nil {
		queryErr = w.wrong("SQL", queryErr)
	} else if statement.Limited(db.Dialect, s.SQL) {
		queryErr = w.wrong("SQL", errors.New("with a LIMIT, rows beyond it would never be sent; remove it, or put the query in a subquery if that is meant"))
	}
	if len(s.Keys) == 0 {
		keysErr = w.wrong("PrimaryKeys", errors.New("name the columns that tell one row of the result from another"))
	}
	for i, key := range s.Keys {
		if slices.Contains(s.Keys[:i], key) {
			keysErr = w.wrong("PrimaryKeys", fmt.Errorf("column %q is named twice; name it once", key))
		}
	}
	if err := errors.Join(queryErr, keysErr); err != nil {
		return nil, err
	}
	return w, nil
}

// Check has the database judge the query, and returns its columns. It reads no rows.
func (w *Watch) Check(ctx context.Context) (columns []string, err error) {
	tx, err := w.db.BeginRead(ctx)
	if err != nil {
		return nil, w.blame(err)
	}
	defer tx.Rollback()
	described, err := w.describe(ctx, tx)
	if err != nil {
		return nil, err
	}
	_, err = w.db.Describe(ctx, tx, w.keysSQL())
	return names(described), w.blame(err)
}

// Backlog counts the rows that a pass would give. It changes nothing.
func (w *Watch) Backlog(ctx context.Context, store *state.Store, spoolDir string) (int64, error) {
	d, err := w.compare(ctx, store, spoolDir)
	if err != nil {
		return 0, err
	}
	d.close()
	return d.rows, nil
}

func (w *Watch) wrong(setting string, err error) error {
	return &fetchtask.TaskError{Task: w.task.Name, Setting: setting, Err: err}
}

func (w *Watch) blame(err error) error { return w.db.Blame(w.task.Name, "SQL", err) }
