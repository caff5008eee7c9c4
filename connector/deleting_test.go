package connector

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// These tests are of the promise that only what was read is deleted.

func TestARowRewrittenAfterTheReadIsDelivered(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec(keyedEvents, "INSERT INTO events VALUES (1,'a'),(2,'old'),(3,'c')")
		r.sink.meanwhile(func() { r.exec("UPDATE events SET content='new' WHERE id=2") })
		r.once(addTask("SELECT id, content FROM events"))
		r.expect(index{"1": "a", "2": "new", "3": "c"}, "events")
		if n := r.sink.changes(); n != 4 {
			r.Errorf("%d changes were sent; the neighbours should go once", n)
		}
	})
}

func TestARowAppendedUnderTheSameKeyIsDelivered(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec(appendedEvents, indexOnID, "INSERT INTO events (id, content) VALUES (1,'a'),(2,'old')")
		r.sink.meanwhile(func() { r.exec("INSERT INTO events (id, content) VALUES (2,'new')") })
		r.once(addTask("SELECT id, content FROM events ORDER BY seq"))
		r.expect(index{"1": "a", "2": "new"}, "events")
	})
}

func TestARowInsertedInAGapBetweenKeysIsDelivered(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec(keyedEvents)
		r.insert("events", 40, func(i int) string { return fmt.Sprintf("%d,'x'", i) })
		r.exec("DELETE FROM events WHERE id=20")
		r.sink.meanwhile(func() { r.exec("INSERT INTO events VALUES (20,'x')") })
		r.once(addTask("SELECT id, content FROM events"))
		r.expect(numbered(40, func(int) string { return "x" }), "events")
	})
}

func TestARewriteOfAColumnThatIsNotSelectedCounts(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec("CREATE TABLE events (id integer PRIMARY KEY, version integer)", "INSERT INTO events VALUES (1,1)")
		r.sink.meanwhile(func() { r.exec("UPDATE events SET version=2") })
		r.once(addTask("SELECT id FROM events"))
		if n := r.sink.changes(); n != 2 {
			r.Errorf("%d changes were sent for two events", n)
		}
	})
}

func TestAnEventReplacedByAnIdenticalOneIsDelivered(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec("CREATE TABLE events (id integer PRIMARY KEY)", "CREATE TABLE products (id integer PRIMARY KEY, content text)",
			"INSERT INTO events VALUES (1)", "INSERT INTO products VALUES (1,'old')")
		r.sink.meanwhile(func() {
			r.exec("UPDATE products SET content='new'", "DELETE FROM events", "INSERT INTO events VALUES (1)")
		})
		r.once(addTask("SELECT e.id, p.content FROM events e JOIN products p ON p.id = e.id"))
		r.expect(index{"1": "new"}, "events")
	})
}

func TestAnEventThatIsCommittedLateIsDelivered(t *testing.T) {
	for name, schema := range map[string][]string{"with an index": {appendedEvents, indexOnID}, "without": {appendedEvents}} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(r *rig) {
				r.exec(schema...)
				commit := r.begin("INSERT INTO events (id, content) VALUES (1,'late')")
				r.exec("INSERT INTO events (id, content) VALUES (2,'b')")
				r.start(addTask("SELECT id, content FROM events ORDER BY seq"))
				r.await("the first delivery", func() bool { return len(r.sink.contents()) == 1 })
				commit()
				r.await("an empty table", func() bool { return r.count("events") == 0 })
				r.expect(index{"1": "late", "2": "b"})
			}, withServer...)
		})
	}
}

func TestALateCommitUnderAKeyThatWasReadIsDelivered(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec(appendedEvents, indexOnID, "INSERT INTO events (id, content) VALUES (1,'old')")
		r.sink.meanwhile(r.begin("INSERT INTO events (id, content) VALUES (1,'late')"))
		r.once(addTask("SELECT id, content FROM events ORDER BY seq"))
		r.expect(index{"1": "late"}, "events")
	}, withServer...)
}

func TestALockedRowHoldsUpNeitherItsNeighboursNorTheApplication(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec(keyedEvents)
		r.insert("events", 300, func(i int) string { return fmt.Sprintf("%d,'x'", i) })
		commit := r.begin("UPDATE events SET content='new' WHERE id=150")
		r.start(addTask("SELECT id, content FROM events"))
		r.await("the neighbours to go", func() bool { return r.count("events") == 1 })
		commit()
		r.await("an empty table", func() bool { return r.count("events") == 0 })
		want := numbered(300, func(int) string { return "x" })
		want["150"] = "new"
		r.expect(want)
	}, withServer...)
}

func TestAKeyRewrittenWithoutPauseDoesNotHoldUpItsNeighbours(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec(keyedEvents)
		r.insert("events", 200, func(i int) string { return fmt.Sprintf("%d,'x'", i) })
		var mu sync.Mutex
		var version atomic.Int64
		r.sink.before(func(context.Context, int) error {
			mu.Lock()
			defer mu.Unlock()
			r.exec(fmt.Sprintf("UPDATE events SET content='v%d' WHERE id=7", version.Add(1)))
			return nil
		})
		tasks := addTask("SELECT id, content FROM events", "BatchSize=50")
		r.once(tasks)
		if left := r.count("events"); left != 1 {
			r.Fatalf("%d rows are left", left)
		}
		r.awaitLog("it changed after it was read")

		r.sink.before(nil)
		r.once(tasks)
		want := numbered(200, func(int) string { return "x" })
		want["7"] = fmt.Sprint("v", version.Load())
		r.expect(want, "events")
	})
}

func TestATaskLeavesAnotherTasksRowsOfTheSameKey(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec("CREATE TABLE events (op varchar(9), id integer, content text)", "INSERT INTO events VALUES ('add',1,'a'),('other',1,'b')")
		r.once(addTask("SELECT e.id, e.content FROM events e WHERE e.op = 'add'"))
		r.expect(index{"1": "a"}, "events WHERE op='add'")
		if r.count("events WHERE op='other'") != 1 {
			r.Error("a row that was never read is gone")
		}
	})
}

func TestAKeyAliasIsNotMistakenForAnotherColumn(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec("CREATE TABLE events (id integer PRIMARY KEY, product integer, content text)", "INSERT INTO events VALUES (1,2,'a')")
		r.sink.meanwhile(func() { r.exec("INSERT INTO events VALUES (2,3,'b')") })
		r.once(addTask("SELECT product AS id, content FROM events"))
		r.expect(index{"2": "a", "3": "b"}, "events")
	})
}

func TestKeysThatOnlyTheCollationConfuses(t *testing.T) {
	onEach(t, func(r *rig) {
		collation := map[string]string{"sqlite": " COLLATE NOCASE"}[r.db.Server]
		r.exec("CREATE TABLE events (id varchar(9)"+collation+", content text)", indexOnID, "INSERT INTO events VALUES ('abc','a'),('ABC','b')")
		r.sink.meanwhile(func() { r.exec("INSERT INTO events VALUES ('abc ','c')") })
		r.once(addTask("SELECT id, content FROM events", "BatchSize=1"))
		r.once(addTask("SELECT id, content FROM events"))
		r.expect(index{"abc": "a", "ABC": "b", "abc ": "c"}, "events")
	})
}

func TestFortyThousandCompositeKeysInOneBatch(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec("CREATE TABLE events (shop varchar(20) NOT NULL, id integer NOT NULL, PRIMARY KEY (shop, id))")
		r.insert("events", 40_000, func(i int) string { return fmt.Sprintf("'O''Brien %d',%d", i%50, i) })
		r.once(strings.Replace(addTask("SELECT shop, id FROM events", "BatchSize=40000", "BatchBytes=16MiB"), "PrimaryKeys=id", "PrimaryKeys=shop,id", 1))
		if documents, left := len(r.sink.contents()), r.count("events"); documents != 40_000 || left != 0 || r.sink.calls != 1 {
			r.Errorf("%d documents in %d calls, and %d rows left", documents, r.sink.calls, left)
		}
	})
}

func TestIDsThatAreUsedAgainAreDelivered(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec(keyedEvents, "INSERT INTO events VALUES (1,'first'),(500,'x')")
		r.start(addTask("SELECT id, content FROM events"))
		r.await("an empty table", func() bool { return r.count("events") == 0 })
		r.exec("INSERT INTO events VALUES (1,'again')")
		r.await("an empty table", func() bool { return r.count("events") == 0 })
		r.expect(index{"1": "again", "500": "x"})
	})
}

func TestTheDeleteOfARunOfKeysLeavesTheNextRecordAlone(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec(keyedEvents)
		r.insert("events", 3000, func(i int) string { return fmt.Sprintf("%d,'x'", i) })
		commit := r.begin("INSERT INTO events VALUES (3001, 'late')")
		defer commit()
		r.once(addTask("SELECT * FROM events", "BatchSize=100"))
		r.expect(numbered(3000, func(int) string { return "x" }), "events")
		if n := r.sink.changes(); n != 3000 {
			r.Errorf("%d changes were sent", n)
		}
	}, withServer...)
}
