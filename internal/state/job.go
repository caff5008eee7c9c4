package state

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tablefeed/tablefeed/document"
)

// ErrJobChanged means that the stored job is not the revision that the caller has.
var ErrJobChanged = errors.New("another process has created, changed or dropped it")

// A Job is work that a command leaves for a group's writer, or that must survive
// a kill. The store gives no meaning to the fields after Revision.
type Job struct {
	Task, Kind string // together its identity; Task ignores letter case
	// Revision is set by SaveJob, and is 0 for a job that is not stored. None is
	// used twice, so a job that was dropped and made again is not taken for the old.
	Revision int64

	Phase, Target, Error string
	Rate                 float64
	Done, Refused        int64
	Rows                 *document.Rows // any number of rows without sub-tables, or nil
}

// Jobs returns the jobs of these tasks, the least recently saved first. It takes
// no lock, and costs one query on an index.
func (s *Store) Jobs(ctx context.Context, tasks []string) ([]Job, error) {
	// One statement reads all parts of a job, so that they are of one revision.
	// They are put in order here, since MySQL would sort the data too.
	type part struct {
		offset int64
		data   []byte
	}
	bodies := map[int64][]byte{}
	for chunk := range slices.Chunk(tasks, maxList) {
		hashes := make([]any, len(chunk))
		for i, task := range chunk {
			hashes[i] = foldedHash(task)
		}
		parts := map[int64][]part{}
		err := s.reader().each(ctx, `SELECT revision, body_offset, data FROM tablefeed_jobs WHERE folded_task_hash IN `+placeholders(len(hashes)), hashes, func(rows *sql.Rows) error {
			var revision int64
			var p part
			err := rows.Scan(&revision, &p.offset, &p.data)
			parts[revision] = append(parts[revision], p)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("read jobs: %w", err)
		}
		for revision, list := range parts {
			slices.SortFunc(list, func(a, b part) int { return cmp.Compare(a.offset, b.offset) })
			var body []byte
			for _, p := range list {
				body = append(body, p.data...)
			}
			bodies[revision] = body
		}
	}
	var jobs []Job
	for _, revision := range slices.Sorted(maps.Keys(bodies)) {
		j, err := decodeJob(bodies[revision])
		if err != nil {
			return nil, fmt.Errorf("read the job with revision %d in tablefeed_jobs: %w", revision, err)
		}
		j.Revision = revision
		jobs = append(jobs, j)
	}
	return jobs, nil
}

// SaveJob stores j in place of its Revision, and gives it a new one. If that
// revision is not the stored one, or is 0 while the job exists, the error is
// ErrJobChanged. After any error j is as it was; if the error was an outage the
// job may have been saved all the same, which Jobs will tell.
func (s *Store) SaveJob(ctx context.Context, j *Job) error {
	var saved int64
	body, err := encodeJob(j)
	if err == nil {
		err = s.write(ctx, 1, func(tx session, revision int64) error {
			if err := tx.removeJob(ctx, j); err != nil {
				return err
			}
			var parts [][]any
			for data := range slices.Chunk(body, partSize) {
				parts = append(parts, []any{foldedHash(j.Task), hash(j.Kind), len(parts) * partSize, revision, data})
			}
			saved = revision
			return tx.insert(ctx, `tablefeed_jobs (folded_task_hash, kind_hash, body_offset, revision, data)`, parts)
		})
	}
	if err != nil {
		return fmt.Errorf("save the %s job of %s: %w", j.Kind, j.Task, err)
	}
	j.Revision = saved
	return nil
}

// DropJob deletes j. If its Revision is not the stored one, or is 0 while the job
// exists, the error is ErrJobChanged.
func (s *Store) DropJob(ctx context.Context, j Job) error {
	if err := s.write(ctx, 0, func(tx session, _ int64) error { return tx.removeJob(ctx, &j) }); err != nil {
		return fmt.Errorf("drop the %s job of %s: %w", j.Kind, j.Task, err)
	}
	return nil
}

// Job returns a task's job of one kind, or a new one if none is stored.
func (s *Store) Job(ctx context.Context, task, kind string) (Job, error) {
	jobs, err := s.Jobs(ctx, []string{task})
	if at := slices.IndexFunc(jobs, func(j Job) bool { return j.Kind == kind }); at >= 0 {
		return jobs[at], nil
	}
	return Job{Task: task, Kind: kind}, err
}

// AmendJob changes or makes a job. It calls change again if another process comes between.
func (s *Store) AmendJob(ctx context.Context, task, kind string, change func(*Job) error) error {
	for {
		j, err := s.Job(ctx, task, kind)
		if err == nil {
			err = change(&j)
		}
		if err != nil {
			return err
		}
		if err := s.SaveJob(ctx, &j); !errors.Is(err, ErrJobChanged) {
			return err
		}
	}
}

// TakeJob deletes a job whatever its revision, and returns it. Its Revision is 0 if there was none.
func (s *Store) TakeJob(ctx context.Context, task, kind string) (Job, error) {
	for {
		j, err := s.Job(ctx, task, kind)
		if err != nil || j.Revision == 0 {
			return j, err
		}
		if err := s.DropJob(ctx, j); !errors.Is(err, ErrJobChanged) {
			return j, err
		}
	}
}

func (s session) removeJob(ctx context.Context, j *Job) error {
	const where = ` FROM tablefeed_jobs WHERE folded_task_hash = ? AND kind_hash = ?`
	identity := []any{foldedHash(j.Task), hash(j.Kind)}
	var stored int64
	err := s.each(ctx, `SELECT revision`+where+` LIMIT 1`, identity, func(rows *sql.Rows) error { return rows.Scan(&stored) })
	if err != nil {
		return err
	}
	if stored != j.Revision {
		return ErrJobChanged
	}
	return s.exec(ctx, `DELETE`+where, identity...)
}
