package state

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"
)

// maxErrorBytes is how much of Progress.LastError is kept.
const maxErrorBytes = 64 << 10

// Progress is how a task has been doing.
type Progress struct {
	Task        string
	LastSuccess time.Time // when a run last ended without an error
	CaughtUp    time.Time // when the task last had no events waiting
	LastError   string    // "" if the last run succeeded
}

// SaveProgress stores the progress of each task. A zero time leaves the stored
// one as it is, so that a process that has only failed erases no last success.
func (s *Store) SaveProgress(ctx context.Context, progress ...Progress) error {
	if len(progress) == 0 {
		return nil
	}
	err := s.write(ctx, 0, func(tx session, _ int64) error {
		for page := range slices.Chunk(progress, maxList) {
			if err := tx.saveProgress(ctx, page); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("save progress: %w", err)
	}
	return nil
}

func (s session) saveProgress(ctx context.Context, progress []Progress) error {
	hashes := make([]any, len(progress))
	for i, p := range progress {
		hashes[i] = hash(p.Task)
	}
	where := ` WHERE task_hash IN ` + placeholders(len(hashes))
	stored, err := s.progress(ctx, where, hashes)
	if err != nil {
		return err
	}
	for _, p := range progress {
		if p.LastSuccess.IsZero() {
			p.LastSuccess = stored[p.Task].LastSuccess
		}
		if p.CaughtUp.IsZero() {
			p.CaughtUp = stored[p.Task].CaughtUp
		}
		stored[p.Task] = p
	}
	var rows [][]any
	for _, p := range stored {
		message := p.LastError[:min(len(p.LastError), maxErrorBytes)]
		rows = append(rows, []any{hash(p.Task), []byte(p.Task), toNanos(p.LastSuccess), toNanos(p.CaughtUp), []byte(message)})
	}
	if err := s.exec(ctx, `DELETE FROM tablefeed_progress`+where, hashes...); err != nil {
		return err
	}
	return s.insert(ctx, `tablefeed_progress (task_hash, task, last_success, caught_up, last_error)`, rows)
}

// Progress returns what was saved, by task.
func (s *Store) Progress(ctx context.Context) (map[string]Progress, error) {
	progress, err := s.reader().progress(ctx, "", nil)
	if err != nil {
		return nil, fmt.Errorf("read progress: %w", err)
	}
	return progress, nil
}

func (s session) progress(ctx context.Context, where string, args []any) (map[string]Progress, error) {
	progress := map[string]Progress{}
	err := s.each(ctx, `SELECT task, last_success, caught_up, last_error FROM tablefeed_progress`+where, args, func(rows *sql.Rows) error {
		var task, lastError []byte
		var lastSuccess, caughtUp int64
		err := rows.Scan(&task, &lastSuccess, &caughtUp, &lastError)
		progress[string(task)] = Progress{string(task), fromNanos(lastSuccess), fromNanos(caughtUp), string(lastError)}
		return err
	})
	return progress, err
}
