package connector

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// edit changes the configuration file, and fails if it has no such text.
func (r *rig) edit(old, text string) {
	r.Helper()
	was, err := os.ReadFile(filepath.Join(r.dir, "connector.ini"))
	if r.must(err); !strings.Contains(string(was), old) {
		r.Fatalf("the file has no %q", old)
	}
	r.write("connector.ini", strings.Replace(string(was), old, text, 1))
}

func (r *rig) task(name string) TaskState {
	list := r.service.Tasks(r.Context())
	if at := slices.IndexFunc(list, func(s TaskState) bool { return s.Name == name }); at >= 0 {
		return list[at]
	}
	return TaskState{}
}

func tableTask(name string, more ...string) string {
	return fmt.Sprintf("[%s]\nEventTableType=add\nPrimaryKeys=id\nReferencePrefix=%[1]s\nSQL=SELECT id, content FROM %[1]s\nDeleteEventSql=DELETE FROM %[1]s WHERE @Clause\n%s\n", name, strings.Join(more, "\n"))
}

func (r *rig) tables(names ...string) {
	for _, name := range names {
		r.exec("CREATE TABLE " + name + " (id integer PRIMARY KEY, content text)")
	}
}

func TestAReloadTouchesOnlyWhatHasChanged(t *testing.T) {
	onEach(t, func(r *rig) {
		r.tables("a", "b", "c", "hourly")
		r.exec("INSERT INTO a VALUES (1, 'x')", "INSERT INTO hourly VALUES (1, 'x')")
		r.start(tableTask("a") + tableTask("b", "Group=own") + tableTask("hourly", "Schedule=@every 1h"))
		r.await("the first events", func() bool { return r.sink.changes() == 2 && !r.task("hourly").LastSuccess.IsZero() })

		// The other group is in the middle of a delivery throughout.
		held, release := make(chan struct{}), make(chan struct{})
		r.sink.before(func(ctx context.Context, call int) error {
			if call == 1 {
				close(held)
				<-release
			}
			return ctx.Err()
		})
		r.exec("INSERT INTO b VALUES (1, 'held')", "INSERT INTO hourly VALUES (2, 'later')")
		<-held
		r.edit("SELECT id, content FROM a", "SELECT id, upper(content) AS content FROM a")
		r.edit("2=hourly", "2=hourly\n3=c")
		r.edit("[a]", tableTask("c")+"[a]")
		got, err := r.service.Reload(r.Context())
		r.must(err)
		close(release)
		if diff := cmp.Diff(Reloaded{Added: []string{"c"}, Changed: []string{"a"}, Removed: []string{}}, got); diff != "" {
			r.Error(diff)
		}
		r.exec("INSERT INTO a VALUES (2, 'x')", "INSERT INTO c VALUES (1, 'x')")
		r.await("the rest", func() bool { return r.count("a")+r.count("b")+r.count("c") == 0 })
		r.expect(index{"a1": "x", "hourly1": "x", "b1": "held", "a2": "X", "c1": "x"})
		if r.sink.changes() != 5 || r.task("a").Delivered != 2 {
			r.Errorf("%d changes were sent, and [a] counts %d", r.sink.changes(), r.task("a").Delivered)
		}

		r.must(r.service.RunNow("hourly"))
		r.await("the run that was asked for", func() bool { return r.count("hourly") == 0 })
	}, "postgres", "sqlite")
}

func TestABrokenFileLeavesTheOldConfigurationRunning(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.tables("a")
	r.start(tableTask("a"))
	notOpenSearch := httptest.NewServer(http.NotFoundHandler())
	defer notOpenSearch.Close()
	for i, c := range []struct{ old, text, want string }{
		{"PrimaryKeys", "PrimaryKays", "did you mean PrimaryKeys"},
		{"id, content", "id, nothing_here", "nothing_here"},
		{"[Connector]", "[Connector]\nStateDirectory=other", "restart"},
		{"[a]", "[Far]\nType=opensearch\nURL=" + notOpenSearch.URL + "\nIndex=i\n[a]\nSink=Far", "[Far]"},
	} {
		r.edit(c.old, c.text)
		if _, err := r.service.Reload(r.Context()); err == nil || !strings.Contains(err.Error(), c.want) || r.service.ReloadError() == nil {
			t.Errorf("%s: got %v", c.text, err)
		}
		r.exec(fmt.Sprintf("INSERT INTO a VALUES (%d, 'x')", i))
		r.await("the event", func() bool { return r.sink.changes() == i+1 })
		r.edit(c.text, c.old)
	}
	if _, err := r.service.Reload(r.Context()); err != nil || r.service.ReloadError() != nil {
		t.Error(err)
	}
}

func TestAPauseHoldsLaterKindsAndOutlastsARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.tables("a", "gone", "other")
	tasks := tableTask("a") + strings.NewReplacer("=add", "=remove", "Prefix=gone", "Prefix=a").Replace(tableTask("gone")) + tableTask("other")
	stop := r.start(tasks)
	r.must(r.service.Pause(r.Context(), "A", true))
	stop()
	r.exec("INSERT INTO a VALUES (1, 'x'), (2, 'x')", "INSERT INTO gone VALUES (1, 'x')", "INSERT INTO other VALUES (1, 'x')")
	r.start(tasks)
	r.await("the task that is not paused", func() bool { return r.count("other") == 0 && r.task("a").Backlog == 2 })
	if r.count("gone") != 1 || !r.task("a").Paused || r.service.RunNow("a") == nil {
		t.Errorf("%d removes are left; %+v", r.count("gone"), r.task("a"))
	}
	r.must(r.load(tasks).Pause(r.Context(), "a", false))
	r.await("the rest", func() bool { return r.count("gone") == 0 })
	r.expect(index{"a2": "x", "other1": "x"}, "a")
}

func TestHealthAndBacklogFollowAnOutage(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.tables("a")
	r.sink.before(func(context.Context, int) error { return errors.New("away") })
	r.start(tableTask("a"))
	r.await("a quiet run", func() bool { return !r.task("a").LastSuccess.IsZero() })
	r.must(r.service.Health(0))
	r.exec("INSERT INTO a VALUES (1, 'x'), (2, 'poison')")
	r.await("bad health", func() bool { return r.service.Health(50*time.Millisecond) != nil && r.task("a").Backlog == 2 })
	if s := r.task("a"); s.Lag <= 0 || s.Retries == 0 || !strings.Contains(s.LastError, "away") || !s.Leading {
		t.Errorf("%+v", s)
	}
	r.sink.before(nil)
	r.await("good health", func() bool {
		s := r.task("a")
		return r.service.Health(0) == nil && s.Backlog == 0 && s.DeadLetters == 1
	})
	var events int64
	for _, n := range r.task("a").History {
		events += n
	}
	if s := r.task("a"); s.Delivered != 1 || s.SetAside != 1 || events != 2 || s.Lag != 0 {
		t.Errorf("%+v", s)
	}
}

func TestATaskThatCannotDeleteKeepsFailingThoughItDelivers(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.tables("a")
	r.start(tableTask("a"))
	r.exec("CREATE TRIGGER stay BEFORE DELETE ON a BEGIN SELECT RAISE(ABORT, 'not now'); END", "INSERT INTO a VALUES (1, 'x')")
	var first, later TaskState
	r.await("the failure", func() bool { first = r.task("a"); return first.LastError != "" })
	r.await("another", func() bool { later = r.task("a"); return later.LastError != "" && later.Retries > first.Retries })
	r.awaitLog("failing; its events wait")
	if !later.FailingSince.Equal(first.FailingSince) {
		t.Errorf("failing since %v, and then since %v", first.FailingSince, later.FailingSince)
	}
}

func TestATaskThatIsSwitchedOffLeavesTheBoardButNotTheLast(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.tables("a", "b")
	r.start(tableTask("a") + tableTask("b"))
	r.edit("[b]", "[b]\nEnableScheduledTasks=false")
	_, err := r.service.Reload(r.Context())
	if r.must(err); r.task("b").Name != "" || r.task("a").Name != "a" {
		t.Errorf("%+v", r.service.Tasks(r.Context()))
	}
	r.edit("[a]", "[a]\nEnableScheduledTasks=false")
	if _, err := r.service.Reload(r.Context()); !IsUsage(err) {
		t.Fatalf("a reload that leaves nothing to run: %v", err)
	}
	r.exec("INSERT INTO a VALUES (1, 'x')")
	r.await("the event", func() bool { return r.count("a") == 0 })
}

func TestNoticingASavedFileDoesNotHideARefusedReload(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.tables("a")
	r.start(tableTask("a"))
	save := func(old, text string) error {
		r.edit(old, text)
		for range 2 {
			r.must(r.service.do(r.Context(), r.service.followFile))
		}
		return r.service.ReloadError()
	}
	if broken, mended := save("PrimaryKeys", "Keys"), save("Keys", "PrimaryKeys"); broken == nil || mended != nil {
		t.Errorf("broken: %v; mended: %v", broken, mended)
	}
	r.edit("id, content", "id, nothing_here")
	if _, err := r.service.Reload(r.Context()); err == nil || save("[a]", "\n[a]") == nil {
		t.Errorf("the reload: %v; afterwards: %v", err, r.service.ReloadError())
	}
}

func TestAReloadEndsTheWaitForAWrongAddress(t *testing.T) {
	onEach(t, func(r *rig) {
		r.tables("a")
		proxy := testserver.NewProxy(r, r.db.URL)
		r.url = proxy.URL
		proxy.Cut()
		r.start(tableTask("a"))
		r.awaitLog("waiting for the database")
		r.edit(proxy.URL, r.db.URL)
		_, err := r.service.Reload(r.Context())
		r.must(err)

		// Without its crews, nothing else may keep the service from ending.
		r.must(r.service.do(r.Context(), func(context.Context) { r.service.dismiss(func(*group) bool { return true }) }))
		r.awaitLog("msg=stopped")
	}, "postgres")
}

func TestAMendedTaskFinishesItsRunWithoutWaitingForItsSchedule(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.tables("a")
	r.exec("INSERT INTO a VALUES (1, 'x')")
	r.start(tableTask("a", "Schedule=0 0 29 2 *"))
	r.await("the start", func() bool { return !r.task("a").NextRun.IsZero() })
	r.exec("ALTER TABLE a RENAME COLUMN content TO body")
	r.must(r.service.RunNow("a"))
	r.await("the failure", func() bool { return r.task("a").LastError != "" })
	r.edit("id, content", "id, body AS content")
	_, err := r.service.Reload(r.Context())
	r.must(err)
	r.await("the event", func() bool { return r.count("a") == 0 })
	r.expect(index{"a1": "x"})
}

func TestAStoppedTaskFailsTheRunUnlessAReloadMendsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.tables("a", "b", "idle")
	for _, table := range []string{"a", "b"} {
		r.exec("CREATE TRIGGER keep_"+table+" BEFORE DELETE ON "+table+" BEGIN SELECT RAISE(IGNORE); END", "INSERT INTO "+table+" VALUES (1, 'x')")
	}
	end := r.launch(tableTask("a", "Group=a") + tableTask("b", "Group=b") + tableTask("idle"))
	crews := func() (n int) {
		r.must(r.service.do(r.Context(), func(context.Context) { n = len(r.service.crews) }))
		return n
	}
	r.await("both to stop", func() bool { return crews() == 1 })
	r.exec("DROP TRIGGER keep_a")
	_, err := r.service.Reload(r.Context())
	r.must(err)
	r.await("one to work, and one to stop again", func() bool { return r.count("a") == 0 && crews() == 2 })
	if err := fmt.Sprint(end()); strings.Contains(err, "[a]") || strings.Count(err, "[b]") != 1 {
		t.Errorf("the run ended with %s", err)
	}
}
