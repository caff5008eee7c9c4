package connector

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// changedOften fills events with five rounds of changes to 100 documents, and has
// the sink wait until the reader has run ahead and let go of its connection.
func (r *rig) changedOften(meanwhile func(call int) error) index {
	r.exec(appendedEvents, indexOnID)
	r.insert("events (id, content)", 500, func(i int) string { return fmt.Sprintf("%d,'v%d'", (i-1)%100+1, (i-1)/100) })
	kept := 1 // for the lock
	if r.db.Server == "postgres" {
		kept++ // for the snapshot
	}
	r.sink.before(func(ctx context.Context, call int) error {
		for call <= 3 && r.loaded.tasks[0].db.Stats().InUse > kept && ctx.Err() == nil {
			sleep(ctx, 10*time.Millisecond)
		}
		return meanwhile(call)
	})
	return numbered(100, func(int) string { return "v4" })
}

var foldingTasks = map[string]string{
	"event key":    appendedTask + "BatchSize=10",
	"repeated key": addTask("SELECT id, content FROM events ORDER BY seq", "BatchSize=10"),
}

func eachFoldingTask(t *testing.T, test func(r *rig, tasks string)) {
	t.Parallel()
	for name, tasks := range foldingTasks {
		t.Run(name, func(t *testing.T) { onEach(t, func(r *rig) { test(r, tasks) }) })
	}
}

func TestASlowIndexIsSparedTheEventsThatLaterOnesReplace(t *testing.T) {
	eachFoldingTask(t, func(r *rig, tasks string) {
		want := r.changedOften(func(int) error {
			// A document's events may go only once its last has arrived, or they themselves have.
			if left, sent := r.count("events"), r.sink.changes(); 500-left > sent && r.sink.contents()["100"] != "v4" {
				r.Errorf("%d events are deleted after %d changes", 500-left, sent)
			}
			return nil
		})
		totals, err := r.load(tasks).Run(r.Context(), RunOptions{Once: true})
		r.must(err)
		r.expect(want, "events")
		if n := r.sink.changes(); n > 200 || totals != (Totals{Delivered: 500}) {
			r.Errorf("%d changes were sent; %+v", n, totals)
		}
	})
}

func TestAFoldThatMeetsAFaultDeliversWhatItHadSkipped(t *testing.T) {
	eachFoldingTask(t, func(r *rig, tasks string) {
		want := r.changedOften(func(int) error { return nil })
		r.exec("UPDATE events SET content = 'poison' WHERE seq = 495")
		r.once(tasks)
		want["95"] = "v3"
		r.expect(want, "events")
		if letters := r.letters(r.load(tasks)); len(letters) != 1 || !strings.HasPrefix(letters[0], "95 open") {
			r.Errorf("dead letters: %q", letters)
		}
	})
}

func TestAFoldSurvivesAnOutageAndRewrittenEvents(t *testing.T) {
	eachFoldingTask(t, func(r *rig, tasks string) {
		want := r.changedOften(func(call int) error {
			if call == 12 {
				return backoff.Permanent(errors.New("away"))
			}
			return nil
		})
		r.once(tasks)
		r.expect(want, "events")

		r.exec("DROP TABLE events")
		r.changedOften(func(call int) error {
			if call == 10 {
				r.exec("UPDATE events SET content = 'stale' WHERE seq = 290", "UPDATE events SET content = 'new' WHERE seq = 491")
			}
			return nil
		})
		r.once(tasks)
		want["91"] = "new"
		r.expect(want, "events")
	})
}

func TestASyncTaskReadsEachDocumentOfAFoldOnce(t *testing.T) {
	onEach(t, func(r *rig) {
		want := r.products(100)
		r.changedOften(func(int) error { return nil })
		r.once(syncTask("BatchSize=10"))
		r.expect(want, "events")
		if n := r.sink.changes(); n > 200 {
			r.Errorf("%d changes were sent", n)
		}
	})
}
