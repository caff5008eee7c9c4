package idol

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	syncAction = "/DRESYNC?"
	// syncAfter is when a job is suspected of waiting for a delayed sync.
	syncAfter = 2 * time.Second

	statusFinished      = "-1"
	statusPendingCommit = "-34"
)

// A job is an index action that the server has queued.
type job struct {
	id        string
	documents int  // that it must process, or 0 if that is not known
	overdue   bool // it has outlasted the sink's patience
}

// A status is the server's report on a job. It is zero for an unknown job.
type status struct {
	ID          string `xml:"id"`
	Code        string `xml:"status"`
	Description string `xml:"description"`
	Processed   *int   `xml:"documents_processed"`
}

func (c *client) status(ctx context.Context, id string) (status, error) {
	r, err := c.ask(ctx, "IndexerGetStatus&Index="+id)
	for _, s := range r.Jobs {
		if strings.TrimSpace(s.ID) == id {
			s.Code = strings.TrimSpace(s.Code)
			return s, err
		}
	}
	return status{}, err
}

// waiting is true of a job that is running, queued, retried, behind a backup,
// paused, resumed, or not yet on disk.
func (s status) waiting() bool {
	return slices.Contains([]string{"0", "-7", "-12", "-13", "-16", "-17", statusPendingCommit}, s.Code)
}

// failure judges a job that is not waiting. No status says which document was at
// fault, if any was, so none leads to a refusal.
func (s status) failure(j job) error {
	switch {
	case s.ID == "":
		return fmt.Errorf("the ACI port knows no index job %s; unless IDOL has restarted, URL and ACIURL belong to different servers", j.id)
	case s.Code != statusFinished:
		return fmt.Errorf("index job %s has the status %.20q, %.200q; see IDOL's index log", j.id, s.Code, s.Description)
	case s.Processed != nil && *s.Processed < j.documents:
		return fmt.Errorf("index job %s took %d of %d documents; see IDOL's index log", j.id, *s.Processed, j.documents)
	}
	return nil
}

var errOverdue = errors.New("is not finished")

// await polls a job until it is no longer waiting.
func (s *Sink) await(ctx context.Context, j job) (status, error) {
	s.mu.Lock()
	patience := s.patience
	s.mu.Unlock()
	start, synced := time.Now(), false
	for pause := time.Millisecond; ; pause = min(pause*3/2, 500*time.Millisecond) {
		st, err := s.client.status(ctx, j.id)
		if err != nil || !st.waiting() {
			return st, err
		}
		waited := time.Since(start)
		if waited > patience {
			return st, fmt.Errorf("index job %s %w after %s, with the status %s, %.200q; see IDOL's index queue, or raise JobTimeout",
				j.id, errOverdue, patience, st.Code, st.Description)
		}
		if !synced && (st.Code == statusPendingCommit || waited > syncAfter) {
			if _, err := s.client.submit(ctx, syncAction, nil); err != nil {
				return st, err
			}
			synced = true
		}
		select {
		case <-ctx.Done():
			return st, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// run queues the requests, and returns nil once all of their jobs have succeeded.
func (s *Sink) run(ctx context.Context, requests []*request) error {
	var open []job
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.abandoned = append(s.abandoned, open...)
	}()
	for _, r := range requests {
		id, err := s.client.submit(ctx, r.path, r.body)
		if err != nil {
			return err
		}
		open = append(open, job{id: id, documents: r.documents})
	}
	for len(open) > 0 {
		j := open[0]
		st, err := s.await(ctx, j)
		if err != nil {
			open[0].overdue = errors.Is(err, errOverdue)
			return err
		}
		open = open[1:]
		if err := st.failure(j); err != nil {
			return err
		}
	}
	return nil
}

// outlast waits for the jobs that earlier calls left behind, so that nothing
// overtakes them and a stalled queue does not fill with copies. How they end does
// not matter, because their changes are sent again.
func (s *Sink) outlast(ctx context.Context) error {
	s.mu.Lock()
	jobs := slices.Clone(s.abandoned)
	s.mu.Unlock()
	for _, j := range jobs {
		st, err := s.await(ctx, j)
		if err != nil {
			return err
		}
		s.mu.Lock()
		if i := slices.Index(s.abandoned, j); i >= 0 {
			s.abandoned = slices.Delete(s.abandoned, i, i+1)
			// Otherwise a server that is merely slow would be sent the same batch for ever.
			if j.overdue && st.Code == statusFinished {
				s.patience = min(2*s.patience, max(s.patience, 24*time.Hour))
			}
		}
		s.mu.Unlock()
	}
	return nil
}
