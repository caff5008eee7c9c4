package connector

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// withBroker has every Note that is written come back through a queue into the rig's index.
func (r *rig) withBroker(note ...string) {
	r.sections = fmt.Sprintf("[Broker]\nType=amqp\nURL=%s\nDefaultWriteQueue=notes\nDefaultReadQueue=notes\nDocuments=Note\n[Note]\nWrite=true\nRead=true\n%s\n",
		testserver.RabbitMQ(r.T), strings.Join(note, "\n"))
}

func (r *rig) outcomes(tasks string) map[string]int {
	counts := make(map[string]int)
	for m, err := range r.load(tasks).Messages(r.Context(), MessageFilter{}) {
		r.must(err)
		counts[m.Outcome]++
	}
	return counts
}

func TestChangesPassThroughAQueueInOrder(t *testing.T) {
	onEach(t, func(r *rig) {
		r.withBroker()
		r.exec("CREATE TABLE events (seq $counter, op text, id integer, content text)",
			"INSERT INTO events (op, id, content) VALUES ('i', 1, 'a'), ('i', 2, 'b'), ('u', 1, 'c'), ('d', 2, NULL), ('i', 3, 'poison')")
		tasks := strings.Replace(appendedTask, "EventTableType=add", "OperationColumn=op", 1) + "Sink=Broker\nDocument=Note"
		c := r.load(tasks)
		_, err := c.Run(r.Context(), RunOptions{Once: true})
		r.must(err)
		c.Close()
		r.expect(index{"1": "c"}, "events")
		if diff := cmp.Diff(map[string]int{"sent": 5, "received": 4, "kept": 1}, r.outcomes(tasks)); diff != "" {
			r.Error(diff)
		}
	}, "postgres", "sqlite")
}

func TestASubscriptionFollowsItsRowInTheState(t *testing.T) {
	onEach(t, func(r *rig) {
		r.withBroker()
		r.exec("CREATE TABLE parts (id integer PRIMARY KEY, content text, stock integer)", "INSERT INTO parts VALUES (1, 'low', 1), (2, 'full', 9)")
		stop := r.start("")
		c := r.load("")
		r.must(c.Subscribe(r.Context(), Subscription{Name: "Low", SQL: "SELECT id, content FROM parts WHERE stock < 5", Keys: []string{"id"}, Queue: "notes", Document: "note"}))
		r.await("the first row", func() bool { return r.sink.changes() == 1 })

		r.must(c.Unsubscribe(r.Context(), "low"))
		r.awaitLog("subscription ended")
		r.exec("UPDATE parts SET stock = 0")
		r.must(c.Reinstate(r.Context(), "Low"))
		r.await("the second row", func() bool { return r.sink.changes() == 2 })

		stop()
		r.once("")
		r.expect(index{"1": "low", "2": "full"})
		if n := r.sink.changes(); n != 2 || r.count("parts") != 2 {
			r.Errorf("%d messages for two rows, of which %d are left", n, r.count("parts"))
		}
	})
}

func TestARetrySendsASubscriptionsMendedRow(t *testing.T) {
	onEach(t, func(r *rig) {
		r.withBroker("Required=content")
		r.exec(keyedEvents, "INSERT INTO events VALUES (1, 'fine'), (2, NULL), (3, NULL)")
		c := r.load("")
		r.must(c.Subscribe(r.Context(), Subscription{Name: "S", SQL: "SELECT * FROM events", Keys: []string{"id"}, Queue: "notes", Document: "Note"}))
		r.once("")
		r.exec("UPDATE events SET content = 'mended' WHERE id = 2")
		if got, err := c.RetryDeadLetters(r.Context(), Selection{}); err != nil || got != (Retried{Delivered: 1, Refused: 1}) {
			r.Fatalf("%+v, %v", got, err)
		}
		r.once("")
		r.expect(index{"1": "fine", "2": "mended"})
	}, "postgres", "sqlite")
}

func TestASubscriptionIsCheckedFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.withBroker("Required=content")
	r.exec(keyedEvents, "INSERT INTO events VALUES (1, NULL)")
	c := r.load(addTask("SELECT * FROM events"))
	for want, change := range map[string]func(*Subscription){
		`cannot name`:         func(s *Subscription) { s.Name = "a b" },
		`is named add too`:    func(s *Subscription) { s.Name = "add" },
		`either --queue`:      func(s *Subscription) { s.Topic = "t" },
		`no document "Other"`: func(s *Subscription) { s.Document = "Other" },
		`--sql: `:             func(s *Subscription) { s.SQL = "SELECT id FROM nowhere" },
		`--keys: column "k"`:  func(s *Subscription) { s.Keys = []string{"k"} },
		`content`:             func(s *Subscription) { s.SQL = "SELECT id FROM events" },
		`none of the first`:   func(*Subscription) {},
		`the same rows`:       func(s *Subscription) { s.DeleteSQL = "DELETE FROM events WHERE @Clause" },
	} {
		s := Subscription{Name: "S", SQL: "SELECT * FROM events", Keys: []string{"id"}, Queue: "q", Document: "Note"}
		change(&s)
		if err := c.Subscribe(r.Context(), s); !IsUsage(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if all, err := c.Subscriptions(r.Context()); err != nil || len(all) > 0 {
		t.Errorf("registered: %v, %v", all, err)
	}
}

func TestOnlyTheSameDocumentSupersedesALetter(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.sections = fmt.Sprintf("[Broker]\nType=amqp\nURL=%s\nDefaultWriteQueue=out\nDocuments=Order,Invoice\n"+
		"[Order]\nWrite=true\nRequired=content\n[Invoice]\nWrite=true\n", testserver.RabbitMQ(t))
	var tasks string
	for _, name := range []string{"Order", "Invoice"} {
		r.exec("CREATE TABLE " + name + "s (id integer PRIMARY KEY, content text)")
		tasks += fmt.Sprintf("[%ss]\nSQL=SELECT * FROM %[1]ss\nDeleteEventSql=DELETE FROM %[1]ss WHERE @Clause\nPrimaryKeys=id\nSink=Broker\nDocument=%[1]s\n", name)
	}
	c, ctx := r.load(tasks), t.Context()
	r.exec("CREATE TABLE parts (id integer PRIMARY KEY, content text)")
	subscribe := func(name, query string) {
		r.must(c.Subscribe(ctx, Subscription{Name: name, SQL: query, Keys: []string{"id"}, Queue: name, Document: "Order"}))
	}
	open := func(want int) {
		t.Helper()
		r.once(tasks)
		if found, err := c.survey(ctx, Selection{}); err != nil || found.retriable != want {
			t.Fatalf("%d letters can be retried, want %d; %v", found.retriable, want, err)
		}
	}
	subscribe("Parts", "SELECT * FROM parts")
	r.exec("INSERT INTO Orders VALUES (7, NULL)", "INSERT INTO parts VALUES (7, NULL)")
	open(2)
	subscribe("Other", "SELECT id, 'other' AS content FROM parts")
	r.exec("INSERT INTO Invoices VALUES (7, 'paid')")
	open(2)
	r.exec("INSERT INTO Orders VALUES (7, 'mended')")
	open(1)
}
