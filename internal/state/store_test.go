package state

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

const sink = "opensearch http://search:9200/products"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t testing.TB, url string) *database.DB {
	t.Helper()
	target, err := database.Parse(url, "")
	must(t, err)
	db, err := database.Open(target, database.Options{Timeout: time.Minute, Create: true})
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func open(t testing.TB, url string) *Store {
	t.Helper()
	s, err := Open(t.Context(), connect(t, url))
	must(t, err)
	return s
}

func eachStore(t *testing.T, test func(t *testing.T, s *Store)) {
	t.Parallel()
	testserver.EachDatabase(t, func(t *testing.T, db *testserver.Database) { test(t, open(t, db.URL)) })
}

// letter's row has one column, which holds event.
func letter(task, reference, event string) Letter {
	row := &document.Rows{Columns: []string{"event"}}
	row.Append(document.TextValue(event))
	return Letter{Task: task, Reference: reference, Row: row, Reason: "refused"}
}

func eventOf(l Letter) string { return string(l.Row.Row(0).Value(0).Data) }

func record(t testing.TB, s *Store, delivered []string, letters ...Letter) {
	t.Helper()
	must(t, s.Record(t.Context(), sink, delivered, letters))
}

func list(t testing.TB, s *Store, f Filter) []Letter {
	t.Helper()
	var letters []Letter
	for l, err := range s.Letters(t.Context(), f) {
		must(t, err)
		letters = append(letters, l)
	}
	return letters
}

// expect compares the letters that match f with "event:status event:status".
func expect(t testing.TB, s *Store, f Filter, want string) {
	t.Helper()
	var got []string
	for _, l := range list(t, s, f) {
		got = append(got, eventOf(l)+":"+string(l.Status))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
	}
}

func TestProcessesStartAndWriteAtOnce(t *testing.T) {
	testserver.EachDatabase(t, func(t *testing.T, db *testserver.Database) {
		var processes errgroup.Group
		for p := range 4 {
			connection := connect(t, db.URL)
			processes.Go(func() error {
				s, err := Open(t.Context(), connection)
				for i := 0; i < 5 && err == nil; i++ {
					err = s.Record(t.Context(), sink, nil, []Letter{letter("T", "", "shared"), letter("T", "", fmt.Sprint(p, i))})
				}
				return err
			})
		}
		must(t, processes.Wait())
		if got := len(list(t, open(t, db.URL), Filter{})); got != 21 {
			t.Errorf("got %d letters, want 20 and the shared one", got)
		}
	})
}

func TestOpeningAndCleanBatchesWriteNothing(t *testing.T) {
	testserver.EachDatabase(t, func(t *testing.T, db *testserver.Database) {
		writer := open(t, db.URL)
		record(t, writer, nil, letter("T", "a", "1"))
		// Any write would wait for this one, which waits for it.
		must(t, writer.write(t.Context(), 1, func(session, int64) error {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			s, err := Open(ctx, connect(t, db.URL))
			if err != nil {
				return err
			}
			return s.Record(ctx, sink, []string{"b", ""}, nil)
		}))
	})
}

func TestMigrationKeepsLettersAndStopsOlderReleases(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		record(t, s, nil, letter("T", "a", "1"))
		next := append(migrations(s.db.Dialect), migration{`CREATE TABLE tablefeed_next (id INTEGER)`})
		must(t, s.migrate(t.Context(), next))
		must(t, s.migrate(t.Context(), next))
		must(t, s.reader().exec(t.Context(), `DELETE FROM tablefeed_next`))
		expect(t, s, Filter{}, "1:open")

		if _, err := Open(t.Context(), s.db); !errors.Is(err, ErrNewer) {
			t.Errorf("Open: %v", err)
		}
		if _, err := s.Drop(t.Context(), Filter{}); !errors.Is(err, ErrNewer) {
			t.Errorf("Drop: %v", err)
		}
	})
}

func TestMySQLFinishesAnInterruptedMigration(t *testing.T) {
	db := testserver.MySQL(t)
	db.Exec(t, append(storeTable.create(database.MySQL), version1(database.MySQL)[0])...)
	s := open(t, db.URL)
	record(t, s, nil, letter("T", "a", "1"))
	expect(t, s, Filter{}, "1:open")
}

func TestPostgresCommitsSynchronously(t *testing.T) {
	db := testserver.Postgres(t)
	db.Exec(t, `DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET synchronous_commit = off', current_database()); END $$`)
	s := open(t, testserver.PgBouncer(t, db))
	const isOn = `SELECT 1 WHERE current_setting('synchronous_commit') = 'on'`
	outside, err := s.reader().exists(t.Context(), isOn)
	must(t, err)
	var inside bool
	must(t, s.write(t.Context(), 0, func(tx session, _ int64) (err error) {
		inside, err = tx.exists(t.Context(), isOn)
		return err
	}))
	if outside || !inside {
		t.Errorf("synchronous outside a write: %t, inside: %t", outside, inside)
	}
	record(t, s, []string{"a"}, letter("T", "a", "1"))
	expect(t, s, Filter{Tasks: []string{"T"}}, "1:open")
}

func TestProgress(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		noon := time.Date(2026, 1, 2, 12, 0, 0, 1, time.UTC)
		want := map[string]Progress{
			"a":  {"a", noon, noon.Add(time.Hour), "down \x00\xff"},
			"a ": {Task: "a ", LastSuccess: noon},
			"A":  {Task: "A"},
		}
		must(t, s.SaveProgress(t.Context(), Progress{"a", noon, noon, ""}, Progress{Task: "a ", LastError: "down"}, want["A"]))
		must(t, s.SaveProgress(t.Context(), Progress{Task: "a", CaughtUp: noon.Add(time.Hour), LastError: "down \x00\xff"}, want["a "]))
		got, err := s.Progress(t.Context())
		must(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestIDsAreNeverReused(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		var ids []int64
		for range 3 {
			record(t, s, nil, letter("T", "a", "1"))
			ids = append(ids, list(t, s, Filter{})[0].ID)
			_, err := s.Drop(t.Context(), Filter{})
			must(t, err)
		}
		if !slices.Equal(ids, []int64{1, 2, 3}) {
			t.Errorf("got IDs %v", ids)
		}
	})
}
