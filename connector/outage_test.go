package connector

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func (r *rig) hundredEvents() index {
	r.exec(keyedEvents)
	r.insert("events", 100, func(i int) string { return fmt.Sprintf("%d,'x'", i) })
	return numbered(100, func(int) string { return "x" })
}

func (r *rig) deadLetters(c *Connector) (list []DeadLetter) {
	for letter, err := range c.DeadLetters(r.Context(), Selection{}) {
		r.must(err)
		list = append(list, letter)
	}
	return list
}

func TestAnOutageOfTheSinkKeepsEveryEvent(t *testing.T) {
	onEach(t, func(r *rig) {
		want, tasks := r.hundredEvents(), addTask("SELECT id, content FROM events", "BatchSize=10")
		var attempts atomic.Int64
		r.sink.before(func(context.Context, int) error { attempts.Add(1); return errors.New("429") })
		r.start(tasks)
		r.await("several attempts", func() bool { return attempts.Load() > 6 })
		if r.count("events") != 100 {
			r.Error("events are gone")
		}
		r.sink.before(nil)
		r.awaitLog("working again")
		r.expect(want, "events")
		if letters := r.deadLetters(r.load(tasks)); len(letters) > 0 {
			r.Errorf("set aside: %v", letters)
		}
	})
}

func TestALongOutageLetsGoOfTheSnapshot(t *testing.T) {
	onEach(t, func(r *rig) {
		r.hundredEvents()
		r.sink.before(func(context.Context, int) error { return errors.New("down") })
		r.start(addTask("SELECT id, content FROM events"))
		r.awaitLog("the sink is failing")
		var now string
		r.must(r.db.DB.QueryRowContext(r.Context(), "SELECT now()::text").Scan(&now))
		older := "pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction' AND backend_xmin IS NOT NULL AND xact_start < '" + now + "'"
		r.await("the snapshot to show", func() bool { return r.count(older) > 0 })
		r.await("the snapshot to go", func() bool { return r.count(older) == 0 })
	}, "postgres")
}

func TestAStopInMidBacklogLosesNothing(t *testing.T) {
	onEach(t, func(r *rig) {
		want, tasks := r.hundredEvents(), addTask("SELECT id, content FROM events", "BatchSize=5")
		ctx, stop := context.WithCancel(r.Context())
		r.sink.before(func(_ context.Context, call int) error {
			if call == 8 {
				stop()
			}
			return nil
		})
		_, err := r.load(tasks).Run(ctx, RunOptions{})
		r.must(err)
		if delivered, left := len(r.sink.contents()), r.count("events"); left == 0 || delivered+left != 100 {
			r.Errorf("%d delivered and %d left", delivered, left)
		}
		r.once(tasks)
		r.expect(want, "events")
	})
}

func TestASilentConnectionTimesOutAndLosesNothing(t *testing.T) {
	for _, text := range []string{"content FROM events", "DELETE ", "COMMIT"} {
		t.Run(text, func(t *testing.T) {
			onEach(t, func(r *rig) {
				proxy := testserver.NewProxy(r, r.db.URL)
				r.url = proxy.URL
				r.exec(keyedEvents, "INSERT INTO events VALUES (0,'x')")
				r.start(addTask("SELECT id, content FROM events", "BatchSize=10", "Timeout=1s"))
				r.awaitLog("run ended")
				if text == "COMMIT" {
					r.sink.meanwhile(func() { proxy.SilenceAfter(text) })
				} else {
					proxy.SilenceAfter(text)
				}
				r.insert("events", 100, func(i int) string { return fmt.Sprintf("%d,'x'", i) })
				r.await("silence", func() bool { return isClosed(proxy.Silenced()) })
				r.awaitLog("failing")
				proxy.Cut()
				proxy.Restore()
				r.await("an empty table", func() bool { return r.count("events") == 0 })
				want := numbered(100, func(int) string { return "x" })
				want["0"] = "x"
				r.expect(want)
			}, "postgres", "mariadb")
		})
	}
}

func TestADatabaseThatIsAwayAtTheStartIsWaitedFor(t *testing.T) {
	onEach(t, func(r *rig) {
		want, proxy := r.hundredEvents(), testserver.NewProxy(r, r.db.URL)
		r.url = proxy.URL
		proxy.Cut()
		r.start(addTask("SELECT id, content FROM events"))
		r.awaitLog("waiting for the database")
		proxy.Restore()
		r.await("an empty table", func() bool { return r.count("events") == 0 })
		r.expect(want)
	}, withServer...)
}

func TestOnlyOneInstanceWritesAndTheStandbyTakesOver(t *testing.T) {
	test := func(first *rig) {
		want, tasks := first.hundredEvents(), addTask("SELECT id, content FROM events", "BatchSize=10")
		first.sink.before(func(context.Context, int) error { return errors.New("down") })
		stopFirst := first.start(tasks)
		first.awaitLog("the sink is failing")

		// Its state is elsewhere, and so its index has another name.
		second := newRig(first.T, first.db)
		second.url = first.url
		second.start(tasks)
		second.awaitLog("standing by")
		second.expect(index{})
		stopFirst()
		second.await("an empty table", func() bool { return second.count("events") == 0 })
		second.expect(want)
	}
	t.Run("behind PgBouncer", func(t *testing.T) {
		onEach(t, func(r *rig) {
			r.url = testserver.PgBouncer(r, r.db)
			test(r)
		}, "postgres")
	})
	onEach(t, test)
}

func TestAWriterThatLostItsLockSendsNothingMore(t *testing.T) {
	onEach(t, func(first *rig) {
		want, tasks := first.hundredEvents(), addTask("SELECT id, content FROM events")
		proxy := testserver.NewProxy(first, first.db.URL)
		first.url = proxy.URL
		second := newRig(first.T, first.db)
		blocked := make(chan struct{})
		first.sink.before(func(_ context.Context, call int) error {
			if call > 1 {
				return nil
			}
			<-blocked
			return errors.New("try again")
		})
		first.start(tasks)
		first.await("the first send", func() bool {
			first.sink.mu.Lock()
			defer first.sink.mu.Unlock()
			return first.sink.calls == 1
		})
		proxy.Cut()
		proxy.Restore()
		second.start(tasks)
		second.await("an empty table", func() bool { return second.count("events") == 0 })
		close(blocked)
		first.awaitLog("standing by")
		first.expect(index{})
		second.expect(want)
		if strings.Contains(second.log.String(), "WARN") {
			second.Errorf("log:\n%s", second.log.String())
		}
	}, withServer...)
}
