package subscription

import (
	"errors"
	"flag"
	"io"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/state"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line still wins
	_ = flag.Set("rapid.checks", "40")
	testserver.Main(m)
}

type fataler interface {
	Helper()
	Fatal(...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is one database, as both the source and the state store.
type rig struct {
	*testing.T
	app   *testserver.Database
	db    *database.DB
	store *state.Store
	dir   string
}

func newRig(t *testing.T, app *testserver.Database) rig {
	target, err := database.Parse(app.URL, "")
	must(t, err)
	db, err := database.Open(target, database.Options{})
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	store, err := state.Open(t.Context(), db)
	must(t, err)
	app.Exec(t, `CREATE TABLE items (id INTEGER, label VARCHAR(40))`)
	return rig{t, app, db, store, t.TempDir()}
}

func eachRig(t *testing.T, test func(r rig)) {
	t.Parallel()
	testserver.EachDatabase(t, func(t *testing.T, app *testserver.Database) { test(newRig(t, app)) })
}

func (r rig) exec(statements ...string) { r.app.Exec(r, statements...) }

func (r rig) watch(name, sql string, batchSize int, keys ...string) *Watch {
	r.Helper()
	w, err := NewWatch(r.db, &fetchtask.Task{Name: name}, WatchSettings{Name: name, SQL: sql, Keys: keys, BatchSize: batchSize})
	must(r, err)
	return w
}

// items is a new process's watch of the table.
func (r rig) items(batchSize int) *Watch {
	return r.watch("items", `SELECT label, id FROM items ORDER BY label`, batchSize, "id")
}

func (r rig) open(w *Watch) *Pass {
	r.Helper()
	p, err := w.Open(r.Context(), r.store, r.dir, nil)
	must(r, err)
	return p
}

func (r rig) read(source fetchtask.Source) fetchtask.Batch {
	r.Helper()
	b, err := source.Read(r.Context())
	if errors.Is(err, io.EOF) {
		return nil
	}
	must(r, err)
	return b
}

// labels returns the first column of each row.
func labels(b fetchtask.Batch) (labels []string) {
	for _, event := range b.Events() {
		labels = append(labels, event.Row.Value(0).String())
	}
	return labels
}

// drain settles all batches, and shows them as "a b…|c", with dots after a partial one.
func (r rig) drain(source fetchtask.Source) string {
	r.Helper()
	var shown []string
	for b := r.read(source); b != nil; b = r.read(source) {
		if shown = append(shown, strings.Join(labels(b), " ")); fetchtask.IsPartial(b) {
			shown[len(shown)-1] += "…"
		}
		must(r, b.Settle(r.Context()))
	}
	return strings.Join(shown, "|")
}

func (r rig) expect(w *Watch, want string) {
	r.Helper()
	backlog, err := w.Backlog(r.Context(), r.store, r.dir)
	must(r, err)
	p := r.open(w)
	got := r.drain(p)
	if drained := p.Close(); got != want || !drained || int(backlog) != len(strings.Fields(strings.ReplaceAll(want, "|", " "))) {
		r.Fatalf("%s: got %q, drained %t, of a backlog of %d; want %q", w.task.Name, got, drained, backlog, want)
	}
}
