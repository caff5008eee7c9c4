package state

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestVersion1MigratesWhole(t *testing.T) {
	testserver.EachDatabase(t, func(t *testing.T, db *testserver.Database) {
		ctx := t.Context()
		old := &Store{connect(t, db.URL)}
		must(t, old.migrate(ctx, migrations(old.db.Dialect)[:1]))
		in := old.reader()
		must(t, in.insert(ctx, `tablefeed_letters (id, ordinal, status, attempts, created, task, task_hash, folded_task_hash,
			destination_hash, reference_hash, event_hash, body_size)`,
			[][]any{{5, 5, "open", 2, 1, []byte("T"), hash("T"), foldedHash("T"), hash("sink"), hash("sink", "ref"), hash("e"), len(frozenBody)}}))
		must(t, in.insert(ctx, `tablefeed_letter_parts (letter_id, body_offset, data)`, [][]any{{5, 0, []byte(frozenBody)}}))
		must(t, in.insert(ctx, `tablefeed_jobs (folded_task_hash, kind_hash, body_offset, revision, data)`,
			[][]any{{foldedHash("T"), hash("repair"), 0, 6, []byte(frozenJob)}}))
		must(t, in.insert(ctx, `tablefeed_progress (task_hash, task, last_success, caught_up, last_error)`,
			[][]any{{hash("T"), []byte("T"), 1, 2, []byte("down")}}))
		must(t, in.exec(ctx, `UPDATE tablefeed_store SET counter = 6`))
		contents := func(s *Store) []any {
			jobs, err := s.Jobs(ctx, []string{"T"})
			must(t, err)
			progress, err := s.Progress(ctx)
			must(t, err)
			letters := list(t, s, Filter{})
			if len(letters) != 1 || len(jobs) != 1 || len(progress) != 1 {
				t.Fatalf("got letters %v, jobs %v and progress %v", letters, jobs, progress)
			}
			return []any{letters, jobs, progress}
		}
		before := contents(old)

		s := open(t, db.URL)
		if diff := cmp.Diff(before, contents(s), compareRows); diff != "" {
			t.Error(diff)
		}
		sub := Subscription{Name: "new"}
		if must(t, s.SaveSubscription(ctx, &sub)); sub.Revision != 7 {
			t.Errorf("the counter went on at %d", sub.Revision)
		}
		must(t, s.SaveTickets(ctx, "T", map[int64][]byte{1: {1}}))
		must(t, s.ForgetSeen(ctx, "new"))
		must(t, s.SaveJob(ctx, &Job{Task: "T", Kind: "repair", Revision: 6}))
	})
}
