package connector

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func syncTask(more ...string) string {
	return "[Sync]\nEventTableType=sync\nSQL=SELECT seq, id FROM events\nDeleteEventSql=DELETE FROM events WHERE @Clause\n" +
		"PrimaryKeys=seq\nReferenceColumns=id\nDocumentSQL=SELECT id, content FROM products\n" + strings.Join(more, "\n")
}

func (r *rig) products(n int) index {
	r.exec("CREATE TABLE products (id integer PRIMARY KEY, content text)")
	r.insert("products", n, func(i int) string { return fmt.Sprintf("%d,'x'", i) })
	return numbered(n, func(int) string { return "x" })
}

func (r *rig) backfill(ctx context.Context, tasks string, options LoadOptions) (loaded Loaded, err error) {
	err = r.load(tasks).Backfill(ctx, options, func(l Loaded) { loaded = l })
	return loaded, err
}

func TestASyncEventReplacedByAnIdenticalOneIsDelivered(t *testing.T) {
	onEach(t, func(r *rig) {
		r.products(1)
		r.exec("CREATE TABLE events (id integer PRIMARY KEY)", "INSERT INTO events VALUES (1)")
		r.sink.meanwhile(func() {
			r.exec("UPDATE products SET content='new'", "DELETE FROM events", "INSERT INTO events VALUES (1)")
		})
		r.once(strings.NewReplacer("seq, ", "", "=seq", "=id").Replace(syncTask()))
		r.expect(index{"1": "new"}, "events")
		if n := r.sink.changes(); n != 2 {
			r.Errorf("%d changes were sent for two events", n)
		}
	})
}

func TestASyncDeadLetterIsReadAfresh(t *testing.T) {
	onEach(t, func(r *rig) {
		r.products(3)
		r.exec(appendedEvents, "UPDATE products SET content='poison'", "INSERT INTO events (id) VALUES (1),(2),(3)")
		r.once(syncTask())
		r.exec("UPDATE products SET content='cured' WHERE id=1", "DELETE FROM products WHERE id=2")
		got, err := r.load(syncTask()).RetryDeadLetters(r.Context(), Selection{})
		if r.must(err); got != (Retried{Delivered: 2, Refused: 1}) {
			r.Errorf("got %+v", got)
		}
		r.expect(index{"1": "cured"}, "events")
	})
}

func TestBackfillNeverOverwritesOrResurrects(t *testing.T) {
	onEach(t, func(r *rig) {
		want := r.products(50)
		r.exec(appendedEvents)
		// The first page has been read, and is held up while its rows change.
		r.sink.meanwhile(func() {
			r.exec("UPDATE products SET content='new' WHERE id IN (1,50)", "DELETE FROM products WHERE id IN (2,49)",
				"INSERT INTO events (id) VALUES (1),(2),(49),(50)")
		})
		r.start(syncTask("BatchSize=10"))
		r.awaitLog("scheduled")
		_, err := r.backfill(r.Context(), syncTask("BatchSize=10"), LoadOptions{})
		r.must(err)
		r.await("an empty table", func() bool { return r.count("events") == 0 })
		want["1"], want["50"] = "new", "new"
		delete(want, "2")
		delete(want, "49")
		r.expect(want)
	})
}

func TestBackfillGoesOnWhereItWasStopped(t *testing.T) {
	onEach(t, func(r *rig) {
		want := r.products(300)
		r.exec(appendedEvents)
		ctx, stop := context.WithCancel(r.Context())
		r.sink.before(func(_ context.Context, call int) error {
			if call == 10 {
				stop()
			}
			return nil
		})
		if _, err := r.backfill(ctx, syncTask("BatchSize=10"), LoadOptions{}); err == nil || r.sink.changes() >= 300 {
			r.Fatalf("error %v after %d documents", err, r.sink.changes())
		}
		loaded, err := r.backfill(r.Context(), syncTask("BatchSize=10"), LoadOptions{})
		if r.must(err); !loaded.Resumed || loaded.Documents != 300 || r.sink.changes() != 300 {
			r.Errorf("%+v, and %d documents sent", loaded, r.sink.changes())
		}
		r.expect(want)
	})
}

func TestLiveEventsGoAheadOfABackfillThatKeepsToItsRate(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.products(1000)
	r.exec(appendedEvents)
	ctx, stop := context.WithCancel(r.Context())
	began := time.Now()
	var running sync.WaitGroup
	c := r.load(syncTask())
	running.Go(func() { _ = c.Backfill(ctx, LoadOptions{Rate: 10}, func(Loaded) {}) })
	r.await("the backfill to begin", func() bool { return r.sink.changes() > 2 })
	r.exec("INSERT INTO events (id) VALUES (1000)")
	r.await("the live event", func() bool { return r.sink.contents()["1000"] == "x" })
	stop()
	running.Wait()
	if sent, allowed := r.sink.changes(), 3+10*time.Since(began).Seconds(); float64(sent) > allowed {
		t.Errorf("%d documents were sent where the rate allows %.0f", sent, allowed)
	}
	if loaded, err := r.backfill(r.Context(), syncTask(), LoadOptions{Cancel: true}); err != nil || !loaded.Cancelled {
		t.Errorf("%+v, %v", loaded, err)
	}
}

func TestEachReferenceOfASharedIndexHasOneOwner(t *testing.T) {
	index := new(destination)
	c := &Connector{}
	for _, prefix := range []string{"", "order/", "order/line/"} {
		other := &task{sinks: []*destination{index}, prefix: prefix}
		other.Name, other.EventTableType = prefix, "sync"
		if err := other.buildRenderer(); err != nil {
			t.Fatal(err)
		}
		c.tasks, c.groups = append(c.tasks, other), append(c.groups, &group{tasks: []*task{other}})
	}
	for reference, want := range map[string]int{"7": 0, "order/7": 1, "order/line/7": 2} {
		for i, other := range c.tasks {
			if got := c.owner(other, index)(reference); got != (i == want) {
				t.Errorf("task %q owns %q: %v", other.Name, reference, got)
			}
		}
	}
}

func TestAReindexSwapsInOnlyTheGenerationThatItVerified(t *testing.T) {
	for name, second := range map[string]LoadOptions{"cancelled": {Cancel: true}, "restarted": {Restart: true, Rate: 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, testserver.SQLite(t))
			r.products(30)
			r.exec(appendedEvents)
			r.realSink = true
			r.start(syncTask())
			r.awaitLog("scheduled")
			_, err := r.backfill(r.Context(), syncTask(), LoadOptions{})
			r.must(err)

			other, store := r.load(syncTask()), r.load(syncTask())
			ctx, stop := context.WithCancel(r.Context())
			var running sync.WaitGroup
			err = r.load(syncTask()).Reindex(r.Context(), ReindexOptions{Say: func(text string) {
				if !strings.Contains(text, "verified") {
					return
				}
				running.Go(func() { _ = other.Reindex(ctx, ReindexOptions{LoadOptions: second, Say: func(string) {}}) })
				r.await("the other command", func() bool {
					state, err := store.state(ctx)
					r.must(err)
					orders, err := state.Jobs(ctx, []string{"Sync"})
					return err == nil && (len(orders) == 0 || slices.ContainsFunc(orders, func(o order) bool { return o.Rate == 1 }))
				})
			}})
			stop()
			running.Wait()
			if err == nil || !strings.Contains(err.Error(), "another command") {
				t.Errorf("got %v", err)
			}
			r.must(store.Verify(r.Context(), VerifyOptions{
				OnDifference: func(_, _ string, d Difference) error { return fmt.Errorf("%s is %s", d.Reference, d.Kind) },
				OnComparison: func(Comparison) {},
			}))
		})
	}
}
