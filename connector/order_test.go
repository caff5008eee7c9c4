package connector

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// threeTasks reads the tables that threeTables makes.
func threeTasks(defaults ...string) string {
	tasks := "PrimaryKeys=id\n" + strings.Join(defaults, "\n")
	for _, kind := range []string{"remove", "update", "add"} {
		tasks += fmt.Sprintf("\n[%[1]s]\nEventTableType=%[1]s\nSQL=SELECT seq, id, content FROM %[1]ss ORDER BY seq\nDeleteEventSql=DELETE FROM %[1]ss WHERE @Clause", kind)
	}
	return tasks
}

func (r *rig) threeTables() []string {
	tables := []string{"adds", "updates", "removes"}
	for _, table := range tables {
		r.exec("CREATE TABLE "+table+" (seq integer, id integer, content text)", fmt.Sprintf("CREATE INDEX %[1]s_id ON %[1]s (id)", table))
	}
	return tables
}

func TestARemoveDrainsItsPredecessorsWhateverTheirSchedules(t *testing.T) {
	onEach(t, func(r *rig) {
		tables := r.threeTables()
		r.exec("INSERT INTO adds VALUES (1,1,'a'),(2,2,'b')", "INSERT INTO updates VALUES (3,2,'c')", "INSERT INTO removes VALUES (4,1,NULL)")
		r.start(strings.Replace(threeTasks("Schedule=0 0 29 2 *"), "[remove]", "[remove]\nSchedule=@every 10ms", 1))
		r.await("the remove", func() bool { return r.count("removes") == 0 })
		r.expect(index{"2": "c"}, tables...)
		r.awaitLog("the remove wins; set OrderColumn")
		r.awaitLog("references=[1]")
	})
}

func TestARemoveDoesNotOvertakeAnAddCommittedDuringTheAddsRun(t *testing.T) {
	onEach(t, func(r *rig) {
		tables := r.threeTables()
		r.exec("INSERT INTO adds VALUES (1,1,'a')")
		r.sink.meanwhile(func() { r.exec("INSERT INTO adds VALUES (2,2,'b')", "INSERT INTO removes VALUES (3,2,NULL)") })
		r.once(threeTasks())
		r.expect(index{"1": "a"}, tables...)
	})
}

func TestARemoveWaitsForAnAddBehindALimit(t *testing.T) {
	for _, from := range []string{"(SELECT * FROM adds ORDER BY seq LIMIT 1) AS one", "one"} {
		t.Run(from, func(t *testing.T) {
			onEach(t, func(r *rig) {
				tables := r.threeTables()
				r.exec("CREATE VIEW one AS SELECT * FROM adds ORDER BY seq LIMIT 1",
					"INSERT INTO adds VALUES (1,1,'a'),(2,2,'b'),(3,3,'c')", "INSERT INTO removes VALUES (4,3,NULL)")
				tasks := strings.Replace(threeTasks(), "FROM adds ORDER BY seq", "FROM "+from, 1)
				_, err := r.load(tasks).Run(r.Context(), RunOptions{Once: true, Task: "remove"})
				r.must(err)
				r.expect(index{"1": "a", "2": "b"}, tables...)
			})
		})
	}
}

func TestAKeyThatStraddlesAnotherTablesEventIsNotReplayedWithoutIt(t *testing.T) {
	onEach(t, func(r *rig) {
		tables := r.threeTables()
		r.exec("INSERT INTO updates VALUES (1,1,'old'),(3,1,NULL)", "INSERT INTO adds VALUES (2,1,'new')")
		r.write("t.tmpl", `{"_id": "{{.id}}", "DRECONTENT": {{.content}}}`)
		tasks := threeTasks("OrderColumn=seq", "Template=t.tmpl")
		r.sink.meanwhile(func() { r.exec("INSERT INTO updates VALUES (4,1,NULL)") })
		r.once(tasks)
		r.expect(index{"1": ""}, tables...)
		if got := string(r.sink.documents["1"]); got != `{"DRECONTENT":"new"}` {
			r.Errorf("got %s", got)
		}
	})
}

func TestOrderColumnOnOnlySomeTasksIsRefused(t *testing.T) {
	r := newRig(t, testserver.SQLite(t))
	r.write("connector.ini", "[FetchTasks]\n0=add\n1=update\n2=remove\nConnectionString="+r.url+"\n"+
		strings.Replace(threeTasks("OrderColumn=seq"), "[update]", "[update]\nOrderColumn=", 1))
	if _, err := Load(filepath.Join(r.dir, "connector.ini"), nil); !IsUsage(err) || !strings.Contains(err.Error(), "[update] OrderColumn") {
		t.Errorf("got %v", err)
	}
}

func TestARemoveWaitsWhileTheAddIsFailing(t *testing.T) {
	onEach(t, func(r *rig) {
		tables := r.threeTables()
		r.exec("INSERT INTO adds VALUES (1,9,'x')")
		r.start(threeTasks())
		r.await("the start", func() bool { return r.count("adds") == 0 })
		r.exec("ALTER TABLE adds RENAME TO away", "INSERT INTO away VALUES (2,1,'a')", "INSERT INTO removes VALUES (3,1,NULL)")
		r.await("the remove to be held up", func() bool { return r.task("remove").LastError != "" })
		if r.count("removes") != 1 {
			r.Error("the remove went ahead")
		}
		r.exec("ALTER TABLE away RENAME TO adds")
		r.await("the remove", func() bool { return r.count("removes") == 0 })
		r.expect(index{"9": "x"}, tables...)
	})
}

func TestARemoveStaysAsLongAsTheLockedAddBeforeIt(t *testing.T) {
	onEach(t, func(r *rig) {
		tables := r.threeTables()
		r.exec("INSERT INTO adds VALUES (1,1,'a')", "INSERT INTO removes VALUES (2,1,NULL)")
		commit := r.begin("SELECT * FROM adds FOR UPDATE")
		r.once(threeTasks())
		if r.count("removes") != 1 {
			r.Error("the remove is gone, so the add will bring the document back")
		}
		commit()
		r.once(threeTasks())
		r.expect(index{}, tables...)
	}, withServer...)
}

func TestOrderColumnMergesTheTablesAcrossFailures(t *testing.T) {
	onEach(t, func(r *rig) {
		tables := r.threeTables()
		random := rand.New(rand.NewPCG(1, 2))
		want, rows := make(index), make(map[string][]string)
		for seq := 1; seq <= 400; seq++ {
			table, id := tables[random.IntN(3)], fmt.Sprint(random.IntN(40))
			rows[table] = append(rows[table], fmt.Sprintf("%d,%s,'v%[1]d'", seq, id))
			if want[id] = fmt.Sprint("v", seq); table == "removes" {
				delete(want, id)
			}
		}
		for _, table := range tables {
			r.insert(table, len(rows[table]), func(i int) string { return rows[table][len(rows[table])-i] })
		}
		tasks := strings.ReplaceAll(threeTasks("OrderColumn=seq", "BatchSize=7"), " ORDER BY seq", "")
		// Each run but the last is stopped part of the way through.
		for _, calls := range []int{30, 20, 10} {
			ctx, stop := context.WithCancel(r.Context())
			r.sink.before(func(_ context.Context, call int) error {
				if call == calls {
					stop()
				}
				return nil
			})
			if _, err := r.load(tasks).Run(ctx, RunOptions{Once: true}); err != nil && !errors.Is(err, errInterrupted) {
				r.Fatal(err)
			}
			stop()
		}
		r.sink.before(nil)
		r.once(tasks)
		r.expect(want, tables...)
	})
}

func TestANullInOrderColumnIsRefused(t *testing.T) {
	onEach(t, func(r *rig) {
		r.threeTables()
		r.exec("INSERT INTO adds VALUES (NULL,1,'a')", "INSERT INTO removes VALUES (1,1,NULL)")
		if err := r.try(threeTasks("OrderColumn=seq")); !IsUsage(err) || !strings.Contains(err.Error(), "NOT NULL") {
			r.Errorf("got %v", err)
		}
		if r.count("adds")+r.count("removes") != 2 {
			r.Error("events are gone")
		}
	})
}

func TestEventsWithoutAnOrderFollowTheirCounter(t *testing.T) {
	onEach(t, func(r *rig) {
		// The update moves the first event behind the second in PostgreSQL's heap.
		r.exec(appendedEvents, "INSERT INTO events (id, content) VALUES (1,'-'),(1,'new')", "UPDATE events SET content='old' WHERE content='-'")
		r.once(strings.Replace(addTask("SELECT seq, id, content FROM events", "ReferenceColumns=id"), "PrimaryKeys=id", "PrimaryKeys=seq", 1))
		r.expect(index{"1": "new"}, "events")
	})
}
