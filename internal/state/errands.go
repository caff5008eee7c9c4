package state

import (
	"context"
	"database/sql"
	"fmt"
)

// Errands is a summary of what commands have left for the writers, so that one
// look serves any number of tasks.
type Errands struct {
	// Retries is true if a dead letter of any task is Requested.
	Retries bool
	jobs    map[string]bool // by the folded hash of a task
}

// HasJobs reports whether Jobs would have returned any for the task.
func (e Errands) HasJobs(task string) bool {
	return len(e.jobs) > 0 && e.jobs[string(foldedHash(task))]
}

// Errands takes no lock, and costs two queries on an index.
func (s *Store) Errands(ctx context.Context) (e Errands, err error) {
	e.jobs = make(map[string]bool)
	if e.Retries, err = s.reader().exists(ctx, `SELECT 1 FROM tablefeed_letters WHERE status = ?`, string(Requested)); err == nil {
		err = s.reader().each(ctx, `SELECT DISTINCT folded_task_hash FROM tablefeed_jobs`, nil, func(rows *sql.Rows) error {
			var task []byte
			err := rows.Scan(&task)
			e.jobs[string(task)] = true
			return err
		})
	}
	if err != nil {
		return Errands{}, fmt.Errorf("look for retries and jobs: %w", err)
	}
	return e, nil
}
