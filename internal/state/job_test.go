package state

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/tablefeed/tablefeed/document"
)

func expectJobs(t *testing.T, s *Store, tasks []string, want ...Job) {
	t.Helper()
	got, err := s.Jobs(t.Context(), tasks)
	must(t, err)
	if diff := cmp.Diff(want, got, compareRows); diff != "" {
		t.Error(diff)
	}
}

func TestJobsComeBackAsSaved(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		expectJobs(t, s, []string{"Été"})
		jobs := []Job{
			{Task: "Été", Kind: "backfill", Phase: "load", Target: "g-1", Error: "\x00\xff", Rate: 0.1, Done: math.MaxInt64, Refused: 2, Rows: everyKind()},
			{Task: "Été", Kind: "repair", Rows: &document.Rows{Columns: []string{"id"}}},
			{Task: "Other", Kind: "backfill"},
		}
		for i := range jobs {
			must(t, s.SaveJob(t.Context(), &jobs[i]))
		}
		expectJobs(t, s, []string{"éTÉ"}, jobs[:2]...)
		expectJobs(t, s, []string{"other", "Été", "été"}, jobs...)
		expectJobs(t, s, nil)
		must(t, s.DropJob(t.Context(), jobs[0]))
		expectJobs(t, s, []string{"Été", "Other"}, jobs[1:]...)
	})
}

func TestAmendJobKeepsWhatCameBetween(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		must(t, s.AmendJob(t.Context(), "T", "k", func(j *Job) error {
			if j.Rate = 2; j.Revision == 0 {
				return s.SaveJob(t.Context(), &Job{Task: "T", Kind: "k", Done: 7})
			}
			return nil
		}))
		if j, err := s.TakeJob(t.Context(), "t", "k"); err != nil || j.Rate != 2 || j.Done != 7 {
			t.Errorf("took %+v, %v", j, err)
		}
		if j, err := s.TakeJob(t.Context(), "t", "k"); err != nil || j.Revision != 0 {
			t.Errorf("then took %+v, %v", j, err)
		}
	})
}

func TestAnOldRevisionChangesNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		refused := func(j Job) {
			t.Helper()
			tried := j
			for _, err := range []error{s.SaveJob(t.Context(), &tried), s.DropJob(t.Context(), j)} {
				if !errors.Is(err, ErrJobChanged) || tried != j {
					t.Errorf("revision %d gave %v and %+v", j.Revision, err, tried)
				}
			}
		}
		j := Job{Task: "T", Kind: "backfill"}
		must(t, s.SaveJob(t.Context(), &j))
		first := j
		refused(Job{Task: "t", Kind: "backfill"})
		must(t, s.SaveJob(t.Context(), &j))
		refused(first)
		must(t, s.DropJob(t.Context(), j))
		refused(j)

		again := Job{Task: "T", Kind: "backfill"}
		must(t, s.SaveJob(t.Context(), &again))
		refused(first)
		refused(j)
		expectJobs(t, s, []string{"T"}, again)
	})
}

func TestRacingSavesLoseNoUpdateAndTearNoRead(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		must(t, s.SaveJob(t.Context(), &Job{Task: "T", Target: string(make([]byte, 2*partSize))}))
		var processes errgroup.Group
		for range 3 {
			processes.Go(func() error {
				for saved := 0; saved < 4; {
					jobs, err := s.Jobs(t.Context(), []string{"T"})
					if err != nil || len(jobs) != 1 {
						return errors.Join(fmt.Errorf("read %d jobs", len(jobs)), err)
					}
					jobs[0].Done++
					if err := s.SaveJob(t.Context(), &jobs[0]); err == nil {
						saved++
					} else if !errors.Is(err, ErrJobChanged) {
						return err
					}
				}
				return nil
			})
		}
		must(t, processes.Wait())
		jobs, err := s.Jobs(t.Context(), []string{"T"})
		if must(t, err); jobs[0].Done != 12 {
			t.Errorf("12 saves counted to %d", jobs[0].Done)
		}
	})
}

func TestJobLargerThanAPacket(t *testing.T) {
	keys := &document.Rows{Columns: []string{"key"}}
	for i := range 50_000 { // 17 MiB, where MariaDB's max_allowed_packet is 16
		keys.Append(document.TextValue(fmt.Sprintf("%0360d", i)))
	}
	eachStore(t, func(t *testing.T, s *Store) {
		j := Job{Task: "T", Kind: "repair", Rows: keys}
		must(t, s.SaveJob(t.Context(), &j))
		jobs, err := s.Jobs(t.Context(), []string{"T"})
		if must(t, err); string(jobs[0].Rows.Encode(nil)) != string(keys.Encode(nil)) {
			t.Error("the keys came back changed")
		}
		j.Rows = nil
		must(t, s.SaveJob(t.Context(), &j))
		expectJobs(t, s, []string{"T"}, j)
	})
}
