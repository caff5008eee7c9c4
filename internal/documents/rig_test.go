package documents

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// A rig is a database, as the application and as tablefeed see it.
type rig struct {
	*testing.T
	app *testserver.Database
	db  *database.DB
}

func open(t testing.TB, url string) *database.DB {
	db := must(database.Open(must(database.Parse(url, ""))(t), database.Options{}))(t)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func eachDatabase(t *testing.T, test func(r rig)) {
	t.Parallel()
	testserver.EachDatabase(t, func(t *testing.T, app *testserver.Database) {
		t.Parallel()
		test(rig{t, app, open(t, app.URL)})
	})
}

func (r rig) exec(statements ...string) {
	r.Helper()
	r.app.Exec(r, statements...)
}

// caseless returns a text type in which 'a' equals 'A'.
func (r rig) caseless() string {
	switch r.app.Server {
	case "postgres":
		r.exec(`CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)`)
		return "text COLLATE caseless"
	case "sqlite":
		return "text COLLATE NOCASE"
	}
	return "varchar(20) COLLATE utf8mb4_unicode_ci"
}

func newTask() *fetchtask.Task { return &fetchtask.Task{Name: "Docs", Op: document.Add} }

// reader returns a checked Reader.
func (r rig) reader(task *fetchtask.Task, s Settings) *Reader {
	r.Helper()
	reader := must(New(r.db, task, s))(r)
	must(reader.Check(r.Context(), nil))(r)
	return reader
}

func syncing(sql, keys string, tables ...SubTable) Settings {
	return Settings{DocumentSQL: sql, ReferenceColumns: strings.Split(keys, ","), SubTables: tables}
}

func sub(name, sql, child, parent string, tables ...SubTable) SubTable {
	return SubTable{Name: name, SQL: sql, JoinOn: []Join{{child, parent}}, SubTables: tables}
}

// texts makes rows of Text cells, and of NULL for "NULL".
func texts(columns string, cells ...string) *document.Rows {
	rows := &document.Rows{Columns: strings.Split(columns, ",")}
	for _, cell := range cells {
		if cell == "NULL" {
			rows.Append(document.Value{})
		} else {
			rows.Append(document.TextValue(cell))
		}
	}
	return rows
}

// render returns a line for each event: +reference fields, -reference or !reference fault.
func render(t testing.TB, events []fetchtask.Event) (lines []string) {
	t.Helper()
	for i := range events {
		event := &events[i]
		if err := event.Task.Bind(event.Row.Rows.Columns); err != nil {
			t.Fatal(err)
		}
		change, _, err := event.Task.Render(nil, event.Row)
		if event.Reference = change.Reference; err != nil {
			event.Fault = err.Error()
		}
		switch {
		case event.Fault != "":
			lines = append(lines, fmt.Sprintf("!%s %s", change.Reference, strings.Join(strings.Fields(event.Fault)[:4], " ")))
		case change.Op == document.Remove:
			lines = append(lines, "-"+change.Reference)
		default:
			lines = append(lines, fmt.Sprintf("+%s %s", change.Reference, strings.ReplaceAll(string(change.Fields), `"`, "")))
		}
	}
	return lines
}

func (r rig) drain(source fetchtask.Source) (lines []string) {
	r.Helper()
	for {
		batch, err := source.Read(r.Context())
		if errors.Is(err, io.EOF) {
			return lines
		}
		lines = append(lines, render(r, must(batch, err)(r).Events())...)
		if err := batch.Settle(r.Context()); err != nil {
			r.Fatal(err)
		}
	}
}

func (r rig) scan(reader *Reader, pageSize int) []string {
	r.Helper()
	scan := reader.Scan(r.Context(), nil, ScanOptions{PageSize: pageSize})
	defer scan.Close()
	return r.drain(scan)
}

// want compares lines in any order.
func (r rig) want(got []string, want ...string) {
	r.Helper()
	if got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		r.Errorf("got\n%.3000s\nwant\n%.3000s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// oneBatch is a source of one batch, which counts how often it is settled.
type oneBatch struct {
	events  []fetchtask.Event
	read    bool
	settled int
}

func eventsOf(task *fetchtask.Task, rows *document.Rows) *oneBatch {
	b := new(oneBatch)
	for i := range rows.Len() {
		b.events = append(b.events, fetchtask.Event{Task: task, Row: rows.Row(i)})
	}
	return b
}

func (b *oneBatch) Read(context.Context) (fetchtask.Batch, error) {
	if b.read {
		return nil, io.EOF
	}
	b.read = true
	return b, nil
}

func (b *oneBatch) Events() []fetchtask.Event { return b.events }

func (b *oneBatch) Settle(context.Context) error {
	b.settled++
	return nil
}

// series returns "(row), (row), …" for 1 to n, where # stands for the number.
func series(n int, row string) string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = "(" + strings.ReplaceAll(row, "#", fmt.Sprint(i+1)) + ")"
	}
	return strings.Join(rows, ", ")
}
