package tracker

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/state"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t testing.TB, db *testserver.Database) *state.Store {
	t.Helper()
	target, err := database.Parse(db.URL, "")
	must(t, err)
	pool, err := database.Open(target, database.Options{Create: true})
	must(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	store, err := state.Open(t.Context(), pool)
	must(t, err)
	return store
}

func start(t testing.TB, store *state.Store, limits Limits) *Tracker {
	tracker := New(store, limits, slog.New(slog.DiscardHandler))
	t.Cleanup(tracker.Close)
	return tracker
}

func list(t *testing.T, store *state.Store, f Filter) (entries []Entry) {
	t.Helper()
	for e, err := range List(t.Context(), store, f) {
		must(t, err)
		entries = append(entries, e)
	}
	return entries
}

func expect(t *testing.T, store *state.Store, f Filter, want string) {
	t.Helper()
	var ids []string
	for _, e := range list(t, store, f) {
		ids = append(ids, e.ID)
	}
	if got := strings.Join(ids, " "); got != want {
		t.Errorf("%+v gives %q, want %q", f, got, want)
	}
}

func sent(from, count int) []Entry {
	entries := make([]Entry, count)
	for i := range entries {
		id := strconv.Itoa(from + i)
		entries[i] = Entry{Outcome: "sent", Task: "Orders", Type: "Sync.SalesOrder", Place: "orders.out", ID: id, Reference: id}
	}
	return entries
}

// pass moves a bubble's clock.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestProcessesShareAStoreAndAreListedNewestFirst(t *testing.T) {
	testserver.EachDatabase(t, func(t *testing.T, db *testserver.Database) {
		all, base := sent(0, 300), time.Now()
		for i := range all {
			if all[i].Time = base.Add(-time.Duration(i)); i%4 == 0 {
				all[i].Outcome, all[i].Task, all[i].Type, all[i].Reason = "kept", "Broker", "Invoice", "bad \x00\xff"
			}
		}
		var processes errgroup.Group
		for p := range 3 {
			tracker := start(t, openStore(t, db), Limits{Entries: 1000, Age: time.Hour})
			processes.Go(func() (err error) {
				defer tracker.Close()
				for i := p; i < len(all) && err == nil; i += 3 {
					err = tracker.Note(t.Context(), all[i:i+1])
				}
				return err
			})
		}
		must(t, processes.Wait())
		store := openStore(t, db)
		if diff := cmp.Diff(all, list(t, store, Filter{})); diff != "" {
			t.Error(diff)
		}
		expect(t, store, Filter{Outcome: "KEPT", Limit: 3}, "0 4 8")
		expect(t, store, Filter{Task: "orders", Limit: 4}, "1 2 3 5")
		expect(t, store, Filter{Type: "invoice", Limit: 2}, "0 4")
		expect(t, store, Filter{ID: "299"}, "299")
		expect(t, store, Filter{Reference: "7"}, "7")
		expect(t, store, Filter{Reference: "7", Outcome: "kept"}, "")
	})
}

func TestAFloodKeepsTheLatestAndSparesTheTroubled(t *testing.T) {
	testserver.EachDatabase(t, func(t *testing.T, db *testserver.Database) {
		store := openStore(t, db)
		for round := range 3 {
			tracker := start(t, store, Limits{Entries: 100})
			must(t, tracker.Note(t.Context(), []Entry{{Outcome: "kept", ID: fmt.Sprint("k", round), Reason: "why"}}))
			expect(t, store, Filter{Outcome: "kept", Limit: 1}, fmt.Sprint("k", round))
			must(t, tracker.Note(t.Context(), sent(round*1000, 1000)))
			tracker.Close()
		}
		expect(t, store, Filter{Outcome: "kept"}, "k2 k1 k0")
		if got := list(t, store, Filter{Outcome: "sent"}); len(got) != 100 || got[0].ID != "2999" || got[99].ID != "2900" {
			t.Errorf("got %v", got)
		}

		tracker := start(t, store, Limits{Entries: 2, Age: time.Hour})
		must(t, tracker.Note(t.Context(), []Entry{{ID: "old", Outcome: "kept", Reason: "why", Time: time.Now().Add(-2 * time.Hour)}}))
		expect(t, store, Filter{Outcome: "kept"}, "k2")
	})
}

func TestLongTextsAreClippedAndStillFound(t *testing.T) {
	store, long := openStore(t, testserver.SQLite(t)), strings.Repeat("😀", 1<<18)
	must(t, start(t, store, Limits{Entries: 10}).Note(t.Context(), []Entry{{ID: long, Place: long, Reason: long}}))
	e := list(t, store, Filter{ID: long})[0]
	if len(e.Place) != 511 || len(e.Reason) != 2047 || !utf8.ValidString(e.Place) || !strings.HasSuffix(e.Reason, "…") {
		t.Errorf("got %+v", e)
	}
}

func TestAnIdleTrackerWritesAndPrunes(t *testing.T) {
	db := testserver.SQLite(t)
	synctest.Test(t, func(t *testing.T) {
		store := openStore(t, db)
		tracker := start(t, store, Limits{Entries: 10_000, Age: time.Minute})
		must(t, tracker.Note(t.Context(), sent(1, 2)))
		pass(500 * time.Millisecond)
		expect(t, store, Filter{}, "2 1")
		for range 450 {
			must(t, tracker.Note(t.Context(), []Entry{{Reason: "why"}}))
		}
		pass(59 * time.Second)
		if got := len(list(t, store, Filter{})); got != 452 {
			t.Errorf("%d entries are left before their time", got)
		}
		pass(8 * time.Second)
		if got := len(list(t, store, Filter{})); got != 0 {
			t.Errorf("%d entries are left after their time", got)
		}
	})
}

func TestAFailingStoreCostsBoundedMemory(t *testing.T) {
	db := testserver.SQLite(t)
	store := openStore(t, db)
	db.Exec(t, `ALTER TABLE tablefeed_messages RENAME TO away`)
	var log strings.Builder
	// Without run, so that the test decides when to write.
	tracker := &Tracker{store: store, limits: Limits{Entries: 1 << 30}, log: slog.New(slog.NewTextHandler(&log, nil))}
	tracker.waiting = tracker.newPacker()
	if err := tracker.Note(t.Context(), []Entry{{Reason: "why"}}); err == nil {
		t.Error("a troubled entry was lost in silence")
	}
	const rounds, each = 12, 2500
	for round := range rounds {
		entries := sent(round*each, each)
		for i := range entries {
			entries[i].Reference += strings.Repeat("x", 500)
		}
		must(t, tracker.Note(t.Context(), entries))
		tracker.flush(t.Context())
	}
	size := 0
	for _, b := range tracker.waiting.blocks {
		size += cap(b.Data)
	}
	if size > maxWaiting || size < maxWaiting/2 {
		t.Errorf("%d bytes are waiting", size)
	}

	db.Exec(t, `ALTER TABLE away RENAME TO tablefeed_messages`)
	tracker.flush(t.Context())
	got := list(t, store, Filter{})
	for i, e := range got {
		if e.ID != strconv.Itoa(rounds*each-1-i) || e.Task != "Orders" || time.Since(e.Time).Abs() > time.Hour {
			t.Fatalf("entry %d is %+v", i, e)
		}
	}
	if strings.Count(log.String(), "cannot write") != 1 || !strings.Contains(log.String(), fmt.Sprintf("entries=%d\n", rounds*each-len(got))) {
		t.Errorf("%d entries were kept, and the log says:\n%s", len(got), &log)
	}
}

func TestNoteAllocatesByTheBlock(t *testing.T) {
	tracker := &Tracker{limits: Limits{Entries: 100_000}}
	tracker.waiting = tracker.newPacker()
	entries := sent(1000, 1000)
	if allocations := testing.AllocsPerRun(200, func() { _ = tracker.Note(t.Context(), entries) }); allocations > 2 {
		t.Errorf("got %v allocations for 1,000 entries", allocations)
	}
}

// BenchmarkTrack includes the writes, of as many entries at once as 50,000 a second give.
func BenchmarkTrack(b *testing.B) {
	tracker := &Tracker{store: openStore(b, testserver.SQLite(b)), limits: Limits{Entries: 100_000, Age: time.Hour}, log: slog.Default()}
	tracker.waiting = tracker.newPacker()
	entries := sent(1_000_000, 15_000)
	for i := range entries {
		entries[i].ID = fmt.Sprintf("%032x", i)
	}
	for b.Loop() {
		for batch := range slices.Chunk(entries, 1000) {
			must(b, tracker.Note(b.Context(), batch))
		}
		tracker.flush(b.Context())
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(entries)), "ns/entry")
}
