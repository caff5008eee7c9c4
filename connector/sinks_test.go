package connector

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/state"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

// A memoryLog is a fetchtask.Messenger that notes every change.
type memoryLog struct {
	mu    sync.Mutex
	lines []string
	ids   []document.EventID
	after func() error // runs once the changes are noted
}

func (m *memoryLog) Apply(_ context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range changes {
		m.lines = append(m.lines, strings.TrimSpace(fmt.Sprint(c.Op, " ", c.Reference, " ", gjson.GetBytes(c.Fields, "content").Str)))
		m.ids = append(m.ids, c.ID)
	}
	if m.after != nil {
		return nil, m.after()
	}
	return nil, nil
}

func (m *memoryLog) SendsIDs()    {}
func (m *memoryLog) Close() error { return nil }

func (m *memoryLog) expect(t *testing.T, want ...string) {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if diff := cmp.Diff(want, m.lines); diff != "" {
		t.Errorf("log (-want +got):\n%s", diff)
	}
}

const catalogAndAudit = "\n[Catalog]\nType=embedded\nPath=catalog.db\n[Audit]\nType=file\nPath=audit.jsonl\n"

// withAudit has the rig's index as [Catalog], and the returned log as [Audit].
func (r *rig) withAudit() *memoryLog {
	audit := new(memoryLog)
	r.sections, r.sinks = catalogAndAudit, map[string]openSink{"Audit": audit}
	return audit
}

func (r *rig) letters(c *Connector) (list []string) {
	for letter, err := range c.DeadLetters(r.Context(), Selection{}) {
		r.must(err)
		list = append(list, fmt.Sprint(letter.Reference, " ", letter.Status, ": ", letter.Reason))
	}
	return list
}

const appendedTask = "[Add]\nEventTableType=add\nPrimaryKeys=seq\nReferenceColumns=id\nSQL=SELECT * FROM events ORDER BY seq\nDeleteEventSql=DELETE FROM events WHERE @Clause\n"

func TestAnIndexFoldsWhatALogGetsWhole(t *testing.T) {
	onEach(t, func(r *rig) {
		audit := r.withAudit()
		r.exec(appendedEvents, "CREATE TABLE gone (id integer PRIMARY KEY)",
			"INSERT INTO events (id, content) VALUES (1, 'a'), (1, 'b'), (2, 'c')", "INSERT INTO gone VALUES (2)")
		r.once(appendedTask + "Sink=Catalog,Audit\n[Remove]\nEventTableType=remove\nPrimaryKeys=id\nSQL=SELECT id FROM gone\nDeleteEventSql=DELETE FROM gone WHERE @Clause\nSink=Catalog")
		r.expect(index{"1": "b"}, "events", "gone")
		audit.expect(r.T, "add 1 a", "add 1 b", "add 2 c")
		if got := r.sink.changes(); got != 3 {
			r.Errorf("the index got %d changes, not two adds and a remove", got)
		}
	})
}

func TestEventsStayUntilEverySinkHasConfirmed(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	audit := r.withAudit()
	r.exec(appendedEvents, "INSERT INTO events (id, content) VALUES (1, 'a')")
	r.sink.before(func(_ context.Context, call int) error {
		if n := r.count("events"); n != 1 {
			t.Errorf("%d events before the second sink has confirmed", n)
		}
		if call < 4 {
			return errors.New("away")
		}
		return nil
	})
	r.once(appendedTask + "Sink=Audit,Catalog")
	r.expect(index{"1": "a"}, "events")
	audit.expect(t, "add 1 a")
	if log := r.log.String(); !strings.Contains(log, "delivering to [Catalog]: away") {
		t.Errorf("the log does not name the sink:\n%s", log)
	}
}

func TestAFailingSinkIsAskedFirstNextTime(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	audit := r.withAudit()
	r.exec(appendedEvents, "INSERT INTO events (id, content) VALUES (1, 'a')")
	r.sink.before(func(context.Context, int) error { return backoff.Permanent(errors.New("away")) })
	stop := r.start(appendedTask + "Sink=Audit,Catalog")
	r.await("four passes", func() bool { r.sink.mu.Lock(); defer r.sink.mu.Unlock(); return r.sink.calls >= 4 })
	stop()
	audit.expect(t, "add 1 a")
}

func TestWhatOneSinkRefusesReachesTheOthersAndCannotRegressThem(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	audit := r.withAudit()
	r.exec(appendedEvents, "INSERT INTO events (id, content) VALUES (1, 'poison 1'), (1, 'poison 2'), (2, 'fine')")
	tasks := appendedTask + "Sink=Catalog,Audit"
	r.once(tasks)
	r.expect(index{"2": "fine"}, "events")
	audit.expect(t, "add 1 poison 1", "add 1 poison 2", "add 2 fine")
	want := []string{"1 " + string(state.Superseded) + ": refused by [Catalog]: poison", "1 open: refused by [Catalog]: poison"}
	if diff := cmp.Diff(want, r.letters(r.load(tasks))); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyATaskThatSharesASinkSupersedesALetter(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.withAudit()
	tasks := ""
	for name, sink := range map[string]string{"two": "Catalog,Audit", "catalog": "Catalog", "audit": "Audit"} {
		r.exec("CREATE TABLE " + name + " (id integer PRIMARY KEY, content text)")
		tasks += fmt.Sprintf("[To%s]\nEventTableType=update\nPrimaryKeys=id\nSQL=SELECT * FROM %[1]s\nDeleteEventSql=DELETE FROM %[1]s WHERE @Clause\nSink=%s\n", name, sink)
	}
	for _, step := range []struct{ insert, want string }{
		{"catalog VALUES (1, 'poison')", "1 open"}, {"audit VALUES (1, 'x')", "1 open"}, {"two VALUES (1, 'y')", "1 superseded"},
	} {
		r.exec("INSERT INTO " + step.insert)
		r.once(tasks)
		if got := r.letters(r.load(tasks)); len(got) != 1 || !strings.HasPrefix(got[0], step.want) {
			t.Fatalf("after %s: %q", step.insert, got)
		}
	}
}

func TestAnEventKeepsItsIDAndAReusedKeyGetsAnother(t *testing.T) {
	onEach(t, func(r *rig) {
		audit := r.withAudit()
		const insert = "INSERT INTO events VALUES (1, 'same')"
		tasks := addTask("SELECT * FROM events", "Sink=Audit")
		r.exec(keyedEvents, insert)

		ctx, stop := context.WithCancel(r.Context())
		audit.after = func() error { stop(); return backoff.Permanent(errors.New("the confirmation is lost")) }
		_, _ = r.load(tasks).Run(ctx, RunOptions{Once: true})
		audit.after = nil
		r.once(tasks)
		r.exec(insert)
		r.once(tasks)

		audit.expect(r.T, "add 1 same", "add 1 same", "add 1 same")
		if ids := audit.ids; slices.Contains(ids, document.EventID{}) || ids[0] != ids[1] || ids[1] == ids[2] {
			r.Errorf("got the ids %v", ids)
		}
	})
}

func TestEachIndexOfATaskIsVerifiedRepairedAndRebuilt(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.products(5)
	r.exec(appendedEvents)
	r.realSink, r.sections = true, catalogAndAudit+"[Second]\nType=embedded\nPath=second.db\n"
	do := func(sinks string, work func(*Connector) error) {
		c := r.load(syncTask() + "\nSink=" + sinks)
		defer c.Close()
		r.must(work(c))
	}
	verify := func(repair bool) (found []string) {
		do("Catalog,Audit,Second", func(c *Connector) error {
			return c.Verify(r.Context(), VerifyOptions{
				Repair: repair, OnDifference: func(_, _ string, _ Difference) error { return nil },
				OnComparison: func(c Comparison) { found = append(found, fmt.Sprint(c.Sink, " ", c.Missing)) },
			})
		})
		return found
	}
	do("Catalog", func(c *Connector) error { return c.Backfill(r.Context(), LoadOptions{}, func(Loaded) {}) })
	if diff := cmp.Diff([]string{"Catalog 0", "Second 5", "Second 0"}, verify(true)); diff != "" {
		t.Error(diff)
	}
	r.exec("INSERT INTO products (id, content) VALUES (6, 'new')")
	do("Catalog,Audit,Second", func(c *Connector) error { return c.Reindex(r.Context(), ReindexOptions{Say: func(string) {}}) })
	if diff := cmp.Diff([]string{"Catalog 0", "Second 0"}, verify(false)); diff != "" {
		t.Error(diff)
	}
	if audit, _ := os.ReadFile(filepath.Join(r.dir, "audit.jsonl")); len(audit) > 0 {
		t.Errorf("mending the indexes wrote to the file:\n%s", audit)
	}
}
