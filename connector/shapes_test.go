package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/eventtable"
)

// Each query gives 30 documents, whose ten events each lie in different batches.
func TestEveryShapeOfQueryDrains(t *testing.T) {
	const plain, ordinary = "SELECT id, content FROM events", "DELETE FROM events WHERE @Clause"
	for name, shape := range map[string]struct {
		setUp       []string
		sql, delete string
		left        string // must be empty
		servers     []string
	}{
		"keys repeat across batches": {sql: plain + " ORDER BY seq"},
		"no index":                   {setUp: []string{}, sql: plain + " ORDER BY seq"},
		"no order":                   {sql: plain},
		"LIMIT":                      {sql: plain + " ORDER BY seq LIMIT 25;"},
		"the clock":                  {sql: "SELECT id, content, CURRENT_TIMESTAMP AS at, $random AS noise FROM events ORDER BY seq"},
		"a join that multiplies rows": {
			setUp: []string{indexOnID, "CREATE TABLE two (n integer)", "INSERT INTO two VALUES (1),(2)"},
			sql:   "SELECT e.id, e.content, t.n FROM events e CROSS JOIN two t ORDER BY e.seq, t.n",
		},
		"only the latest of each key": {sql: "SELECT id, content FROM events e WHERE seq = (SELECT max(seq) FROM events l WHERE l.id = e.id)"},
		"ties in the query's order":   {sql: plain + " ORDER BY done"},
		"a debounce by the clock":     {sql: plain + " WHERE CURRENT_TIMESTAMP > '2001-01-01' ORDER BY seq"},
		"GROUP BY":                    {sql: "SELECT id, max(content) AS content FROM events GROUP BY id"},
		"a view":                      {setUp: []string{indexOnID, "CREATE VIEW waiting AS SELECT seq, id, content FROM events"}, sql: "SELECT id, content FROM waiting ORDER BY seq"},
		"UPDATE that marks rows as done": {
			setUp:  []string{indexOnID, "INSERT INTO events (id, content, done) VALUES (1,'old',1),(2,'old',1)"},
			sql:    plain + " WHERE done = 0 ORDER BY seq",
			delete: "UPDATE events SET done = 1 WHERE @Clause", left: "events WHERE done = 0",
		},
		"UPDATE behind a view": {
			setUp: []string{
				indexOnID, "INSERT INTO events (id, content, done) VALUES (1,'old',1),(2,'old',1)",
				"CREATE VIEW waiting AS SELECT seq, id, content FROM events WHERE done = 0",
			},
			sql:    "SELECT id, content FROM waiting ORDER BY seq",
			delete: "UPDATE events SET done = 1 WHERE @Clause", left: "events WHERE done = 0",
		},
		"a delete that archives": {
			setUp:   []string{indexOnID, "CREATE TABLE archive (LIKE events)"},
			sql:     plain + " ORDER BY seq",
			delete:  "WITH gone AS (DELETE FROM events WHERE @Clause RETURNING *) INSERT INTO archive SELECT * FROM gone",
			servers: []string{"postgres"},
		},
	} {
		if shape.setUp == nil {
			shape.setUp = []string{indexOnID}
		}
		if shape.delete == "" {
			shape.delete = ordinary
		}
		if shape.left == "" {
			shape.left = "events"
		}
		t.Run(name, func(t *testing.T) {
			onEach(t, func(r *rig) {
				r.exec("CREATE TABLE events (seq $counter, id integer, content varchar(20), done integer DEFAULT 0)")
				r.exec(shape.setUp...)
				r.insert("events (id, content)", 300, func(i int) string { return fmt.Sprintf("%d,'v%d'", (i-1)%30+1, (i-1)/30) })
				r.sink.meanwhile(func() { r.exec("INSERT INTO events (id, content) VALUES (5,'w')") })
				random := "random()"
				if strings.HasPrefix(r.db.Server, "m") {
					random = "RAND()"
				}
				sql := strings.ReplaceAll(shape.sql, "$random", random)
				r.once(strings.Replace(addTask(sql, "BatchSize=20"), ordinary, shape.delete, 1))
				want := numbered(30, func(int) string { return "v9" })
				want["5"] = "w"
				r.expect(want, shape.left)
				if n := r.sink.changes(); n > 650 {
					r.Errorf("%d changes were sent for 301 events", n)
				}
			}, shape.servers...)
		})
	}
}

func TestAHiddenLimitIsDrainedToTheEnd(t *testing.T) {
	for name, sql := range map[string]string{
		"in a subquery": "SELECT id, content FROM (SELECT * FROM events ORDER BY id LIMIT 10) AS few",
		"in a view":     "SELECT id, content FROM few",
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(r *rig) {
				r.exec(keyedEvents, "CREATE VIEW few AS SELECT * FROM events ORDER BY id LIMIT 10")
				r.insert("events", 45, func(i int) string { return fmt.Sprintf("%d,'x'", i) })
				r.once(addTask(sql))
				r.expect(numbered(45, func(int) string { return "x" }), "events")
			})
		})
	}
}

func TestATaskThatCannotProgressStopsWithADiagnosis(t *testing.T) {
	for name, test := range map[string]struct{ sql, delete, want string }{
		"the wrong table":                 {"SELECT id, content FROM events", "DELETE FROM others WHERE @Clause", "which SQL does not read"},
		"the wrong table, behind a view":  {"SELECT id, content FROM waiting", "DELETE FROM others WHERE @Clause", "still returns it"},
		"an empty table, behind a view":   {"SELECT id, content FROM waiting", "DELETE FROM nothing_here WHERE @Clause", "deletes nothing"},
		"a condition that never holds":    {"SELECT id, content FROM events", "DELETE FROM events WHERE done = 7 AND @Clause", "deletes nothing"},
		"a mark that the query overlooks": {"SELECT id, content FROM events", "UPDATE events SET done = 1 WHERE @Clause", "still returns it"},
		"a delete that takes unread rows": {"SELECT id, content FROM only_a", "DELETE FROM events WHERE @Clause", "rows that SQL does not return"},
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(r *rig) {
				r.exec("CREATE TABLE events (id integer, content varchar(9), done integer DEFAULT 0)", indexOnID,
					"CREATE TABLE others (id integer)", "CREATE TABLE nothing_here (id integer)",
					"CREATE VIEW waiting AS SELECT * FROM events", "CREATE VIEW only_a AS SELECT * FROM events WHERE content = 'a'",
					"INSERT INTO events (id, content) VALUES (1,'a'),(1,'b'),(2,'b')", "INSERT INTO others VALUES (1),(2)")
				err := r.try(strings.Replace(addTask(test.sql), "DELETE FROM events WHERE @Clause", test.delete, 1))
				if !IsUsage(err) || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), "[Add] DeleteEventSql") {
					r.Errorf("got %v, want %q", err, test.want)
				}
				if r.sink.changes() > 0 && !errors.Is(err, eventtable.ErrNoProgress) {
					r.Errorf("%v does not stop a task that runs on a schedule", err)
				}
				if r.count("events WHERE done = 0") != 3 || r.count("others") != 2 {
					r.Error("rows were changed")
				}
			})
		})
	}
}

func TestATableWithoutTransactionsIsRefused(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec(keyedEvents + " ENGINE=MyISAM")
		if err := r.try(addTask("SELECT id, content FROM events")); !IsUsage(err) || !strings.Contains(err.Error(), "ENGINE=InnoDB") {
			r.Errorf("got %v", err)
		}
	}, "mariadb", "mysql")
}

// The backlog is larger than the spool's memory and the sockets' buffers.
func TestASlowSinkBlocksNeitherAlterNorTheApplication(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec(keyedEvents)
		pad := strings.Repeat("x", 10_000)
		for block := range 4 {
			r.insert("events", 500, func(i int) string { return fmt.Sprintf("%d,'%s'", block*500+i, pad) })
		}
		r.sink.meanwhile(func() {
			r.exec("ALTER TABLE events ADD COLUMN extra integer", "INSERT INTO events (id, content) VALUES (2001,'"+pad+"')")
			if r.db.Server == "postgres" { // a rewrite hides the rows from older snapshots
				r.exec("ALTER TABLE events ALTER COLUMN id TYPE bigint")
			}
		})
		tasks := addTask("SELECT * FROM events")
		r.once(tasks)
		r.once(tasks)
		r.expect(numbered(2001, func(int) string { return pad }), "events")
	})
}

// In each case the table has an event of the same key that the query leaves out.
func TestAnUnreadEventOfTheSameKeyIsNeverTaken(t *testing.T) {
	const mark = "UPDATE events SET done = 1 WHERE @Clause"
	for name, test := range map[string]struct {
		sql, delete string
		refusal     string // "" if the task runs
		servers     []string
	}{
		"a delete that archives": {
			sql: "SELECT id, content FROM events WHERE content = 'a'", servers: []string{"postgres"},
			delete: "WITH gone AS (DELETE FROM events WHERE @Clause RETURNING *) INSERT INTO archive SELECT * FROM gone",
		},
		"a condition in a subquery": {sql: "SELECT id FROM products WHERE id IN (SELECT id FROM events WHERE content = 'a')", refusal: "repeat that condition"},
		"that condition, repeated": {
			sql:    "SELECT id FROM products WHERE id IN (SELECT id FROM events WHERE content = 'a')",
			delete: "DELETE FROM events WHERE content = 'a' AND @Clause",
		},
		"an event that is not yet due": {sql: "SELECT id, content FROM events WHERE due < CURRENT_TIMESTAMP"},
		"DISTINCT, not yet due":        {sql: "SELECT DISTINCT id FROM events WHERE due < CURRENT_TIMESTAMP", refusal: "repeat that condition"},
		"a mark behind a view":         {sql: "SELECT id, content FROM only_a", delete: mark, refusal: "rows that SQL does not return"},
		"a mark behind a LIMIT":        {sql: "SELECT id, content FROM (SELECT * FROM events WHERE done = 0 ORDER BY content LIMIT 1) AS one", delete: mark, refusal: "rows that SQL does not return"},
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(r *rig) {
				r.exec("CREATE TABLE events (id integer, content varchar(9), due timestamp, done integer DEFAULT 0)", indexOnID,
					"CREATE TABLE archive AS SELECT * FROM events", "CREATE TABLE products (id integer)", "INSERT INTO products VALUES (1)",
					"CREATE VIEW only_a AS SELECT * FROM events WHERE content = 'a' AND done = 0",
					"INSERT INTO events (id, content, due) VALUES (1,'a','2001-01-01 00:00:00'),(1,'b','2037-01-01 00:00:00')")
				const ordinary = "DELETE FROM events WHERE @Clause"
				err := r.try(strings.Replace(addTask(test.sql), ordinary, cmp.Or(test.delete, ordinary), 1))
				if test.refusal == "" && (err != nil || r.count("events") != 1) || !strings.Contains(fmt.Sprint(err), test.refusal) {
					r.Errorf("got %v, want %q", err, test.refusal)
				}
				if r.count("events WHERE content = 'b' AND done = 0") != 1 {
					r.Error("the unread event is gone")
				}
			}, test.servers...)
		})
	}
}

func TestAQueryThatHidesOlderEventsIsRefused(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec(appendedEvents, "INSERT INTO events (id, content) VALUES (1,'old'),(1,'new')")
		task := func(sql string) string {
			return strings.Replace(addTask(sql, "ReferenceColumns=id"), "PrimaryKeys=id", "PrimaryKeys=seq", 1)
		}
		err := r.try(task("SELECT seq, id, content FROM events WHERE seq IN (SELECT max(seq) FROM events GROUP BY id)"))
		if !IsUsage(err) || !strings.Contains(err.Error(), "hides others") {
			r.Errorf("got %v", err)
		}
		r.once(task("SELECT e.seq, e.id, max(e.content) AS content FROM events e GROUP BY e.seq, e.id"))
		r.expect(index{"1": "new"}, "events")
	})
}

func TestAJoinMayRenameItsKeyAndReadABusyRow(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec("CREATE TABLE events (id $counter, product integer)", "CREATE TABLE products (id integer, content text, views integer)",
			"INSERT INTO events (product) VALUES (7)", "INSERT INTO products VALUES (7,'a',0)")
		r.sink.before(func(context.Context, int) error { r.exec("UPDATE products SET views = views + 1"); return nil })
		sql := "SELECT e.id AS event_id, p.* FROM events e JOIN products p ON p.id = e.product"
		r.once(strings.Replace(addTask(sql, "ReferenceColumns=id"), "PrimaryKeys=id", "PrimaryKeys=event_id", 1))
		r.expect(index{"7": "a"}, "events")
	})
}
