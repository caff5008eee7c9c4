package connector

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

// A rig runs a configuration on a real database. Its sink is a stand-in, so that
// a test can act between the read and the delete.
type rig struct {
	*testing.T
	db      *testserver.Database
	url     string // what the connector connects to
	dir     string
	log     lockedBuffer
	sink    *memoryIndex
	loaded  *Connector // the last
	service *Service   // the one that was started last
	// realSink keeps the configured sink.
	realSink bool
	sinks    map[string]openSink // other stand-ins, by section
	sections string              // that are no tasks
}

func newRig(t *testing.T, db *testserver.Database) *rig {
	return &rig{T: t, db: db, url: db.URL, dir: t.TempDir(), sink: &memoryIndex{documents: make(map[string][]byte)}}
}

// onEach runs a test on each of the named servers, or with none on all four.
func onEach(t *testing.T, test func(*rig), servers ...string) {
	if len(servers) == 0 {
		servers = []string{"postgres", "mariadb", "mysql", "sqlite"}
	}
	t.Parallel()
	for _, server := range servers {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, testserver.New(t, server)))
		})
	}
}

var withServer = []string{"postgres", "mariadb", "mysql"}

// dialect fills in $counter, the type of a column that counts its rows.
func (r *rig) dialect(sql string) string {
	counter := map[string]string{"postgres": "bigserial PRIMARY KEY", "sqlite": "INTEGER PRIMARY KEY AUTOINCREMENT"}[r.db.Server]
	if counter == "" {
		counter = "bigint AUTO_INCREMENT PRIMARY KEY"
	}
	return strings.ReplaceAll(sql, "$counter", counter)
}

// exec acts as the application. It may be called from the sink.
func (r *rig) exec(statements ...string) {
	for _, statement := range statements {
		if _, err := r.db.DB.ExecContext(r.Context(), r.dialect(statement)); err != nil {
			r.Errorf("the application's %.200q: %v", statement, err)
		}
	}
}

// insert adds rows numbered from 1 to n.
func (r *rig) insert(into string, n int, row func(i int) string) {
	values := make([]string, n)
	for i := range values {
		values[i] = "(" + row(i+1) + ")"
	}
	r.exec("INSERT INTO " + into + " VALUES " + strings.Join(values, ","))
}

// begin opens a transaction of the application, and returns its commit.
func (r *rig) begin(statement string) (commit func()) {
	tx, err := r.db.DB.BeginTx(r.Context(), nil)
	if err == nil {
		_, err = tx.ExecContext(r.Context(), statement)
	}
	r.must(err)
	return func() {
		if err := tx.Commit(); err != nil {
			r.Errorf("the application's commit: %v", err)
		}
	}
}

func (r *rig) count(from string) (n int) {
	r.Helper()
	r.must(r.db.DB.QueryRowContext(r.Context(), "SELECT count(*) FROM "+from).Scan(&n))
	return n
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatalf("%v\nlog:\n%s", err, r.log.String())
	}
}

func (r *rig) write(name, content string) {
	r.must(os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

// load takes the sections of the tasks; lines before the first are defaults.
func (r *rig) load(tasks string) *Connector {
	r.Helper()
	list := ""
	for line := range strings.Lines(tasks) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), "["); ok {
			list += fmt.Sprintf("%d=%s\n", strings.Count(list, "\n"), strings.TrimSuffix(name, "]"))
		}
	}
	r.write("connector.ini", "[Connector]\nSchedule=@every 10ms\n[FetchTasks]\n"+list+"ConnectionString="+r.url+"\n"+tasks+"\n"+r.sections)
	c, err := Load(filepath.Join(r.dir, "connector.ini"), slog.New(slog.NewTextHandler(&r.log, nil)))
	r.must(err)
	r.Cleanup(c.Close)
	r.loaded = c
	for _, d := range c.sinks {
		if other, ok := r.sinks[d.name]; ok {
			d.connect = func() (openSink, error) { return other, nil }
			_, d.sendsIDs = other.(fetchtask.Messenger)
		} else if !r.realSink && d.routing == nil {
			d.connect = func() (openSink, error) { return r.sink, nil }
		}
	}
	return c
}

func (r *rig) try(tasks string) error {
	r.Helper()
	_, err := r.load(tasks).Run(r.Context(), RunOptions{Once: true})
	return err
}

func (r *rig) once(tasks string) {
	r.Helper()
	r.must(r.try(tasks))
}

// start runs the schedule until stop is called or the test ends.
func (r *rig) start(tasks string) (stop func()) {
	end := r.launch(tasks)
	stop = sync.OnceFunc(func() {
		if err := end(); err != nil {
			r.Errorf("run: %v", err)
		}
	})
	r.Cleanup(stop)
	return stop
}

// launch is start for a run that may end with an error.
func (r *rig) launch(tasks string) (end func() error) {
	c := r.load(tasks)
	ctx, cancel := context.WithCancel(r.Context())
	var running errgroup.Group
	started := make(chan *Service, 1)
	running.Go(func() error {
		defer close(started)
		_, err := c.Run(ctx, RunOptions{Serve: func(s *Service) (func(), error) { started <- s; return func() {}, nil }})
		return err
	})
	end = func() error { cancel(); return running.Wait() }
	r.Cleanup(func() { _ = end() })
	r.service = <-started
	return end
}

// await polls for something that another goroutine or the server brings about.
func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	deadline, tick := time.After(probeLimit+30*time.Second), time.Tick(10*time.Millisecond)
	for !holds() {
		select {
		case <-tick:
		case <-deadline:
			r.Fatalf("waited in vain for %s; the index has %.300v\nlog:\n%s", what, r.sink.contents(), r.log.String())
		}
	}
}

func (r *rig) awaitLog(text string) {
	r.Helper()
	r.await(fmt.Sprintf("%q in the log", text), func() bool { return strings.Contains(r.log.String(), text) })
}

type index = map[string]string

// expect compares each document's field "content", and finds the tables empty.
func (r *rig) expect(want index, emptyTables ...string) {
	r.Helper()
	if diff := cmp.Diff(want, r.sink.contents()); diff != "" {
		r.Errorf("index (-want +got):\n%s\nlog:\n%s", diff, r.log.String())
	}
	for _, table := range emptyTables {
		if n := r.count(table); n != 0 {
			r.Errorf("%d rows are left in %s\nlog:\n%s", n, table, r.log.String())
		}
	}
}

// A memoryIndex refuses any document that holds the word "poison".
type memoryIndex struct {
	mu        sync.Mutex
	documents map[string][]byte
	calls     int
	received  int
	hook      func(ctx context.Context, call int) error
}

// before sets what runs at the start of each call, counted from 1 and from now.
func (m *memoryIndex) before(hook func(ctx context.Context, call int) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook, m.calls = hook, 0
}

// meanwhile runs act after the first read and before the first delete.
func (m *memoryIndex) meanwhile(act func()) {
	act = sync.OnceFunc(act)
	m.before(func(context.Context, int) error { act(); return nil })
}

func (m *memoryIndex) Apply(ctx context.Context, changes []document.Change) (refusals []fetchtask.Refusal, err error) {
	m.mu.Lock()
	m.calls++
	hook, call := m.hook, m.calls
	m.mu.Unlock()
	if hook != nil {
		if err := hook(ctx, call); err != nil {
			return nil, err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.received += len(changes)
	for i, change := range changes {
		switch {
		case bytes.Contains(change.Fields, []byte("poison")):
			refusals = append(refusals, fetchtask.Refusal{Index: i, Reason: "poison"})
		case change.Op == document.Remove:
			delete(m.documents, change.Reference)
		case change.Op == document.Update:
			m.documents[change.Reference] = bytes.Clone(document.Merge(m.documents[change.Reference], change))
		default:
			m.documents[change.Reference] = bytes.Clone(change.Fields)
		}
	}
	return refusals, nil
}

func (m *memoryIndex) Concurrency() int { return 3 }
func (m *memoryIndex) Close() error     { return nil }

func (m *memoryIndex) contents() index {
	m.mu.Lock()
	defer m.mu.Unlock()
	contents := make(index)
	for reference, fields := range maps.All(m.documents) {
		contents[reference] = gjson.GetBytes(fields, "content").String()
	}
	return contents
}

func (m *memoryIndex) changes() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.received
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// addTask is the usual task: the key is also the document's id.
func addTask(sql string, more ...string) string {
	return "[Add]\nEventTableType=add\nPrimaryKeys=id\nSQL=" + sql + "\nDeleteEventSql=DELETE FROM events WHERE @Clause\n" + strings.Join(more, "\n")
}

// numbered returns documents 1 to n.
func numbered(n int, content func(i int) string) index {
	want := make(index)
	for i := 1; i <= n; i++ {
		want[fmt.Sprint(i)] = content(i)
	}
	return want
}

// The usual event tables: one row for each document, and one for each change.
const (
	keyedEvents    = "CREATE TABLE events (id integer PRIMARY KEY, content text)"
	appendedEvents = "CREATE TABLE events (seq $counter, id integer, content text)"
	indexOnID      = "CREATE INDEX by_id ON events (id)"
)
