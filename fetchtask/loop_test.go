package fetchtask_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/template"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A world is a source, an index and a store of dead letters in memory. The index
// refuses any document that holds the word "poison".
type world struct {
	task    *fetchtask.Task
	batches [][]string // each event as "op id value"
	// before runs at the start of each Apply, which fails with its error.
	before func(call int) error

	mu        sync.Mutex
	read      int
	calls     int
	sent      int
	documents map[string]string
	letters   []string
	settled   []int
	recordErr error
}

func newWorld(batches ...[]string) *world {
	return &world{
		task:    &fetchtask.Task{Name: "T", OperationColumn: "op", Options: template.Options{ReferenceColumns: []string{"id"}, MaxDocumentSize: 16 << 20}},
		batches: batches, documents: make(map[string]string), before: func(int) error { return nil },
	}
}

func (w *world) run(ctx context.Context, patience time.Duration) error {
	loop := fetchtask.Loop{Routes: fetchtask.To(w), DeadLetters: w, Patience: patience}
	return loop.Run(ctx, w)
}

type batch struct {
	world  *world
	number int
	events []fetchtask.Event
}

func (w *world) Read(context.Context) (fetchtask.Batch, error) {
	if w.read == len(w.batches) {
		return nil, io.EOF
	}
	b := &batch{world: w, number: w.read}
	rows := &document.Rows{Columns: []string{"op", "id", "value"}}
	for i, event := range w.batches[w.read] {
		for cell := range strings.SplitSeq(event, " ") {
			rows.Append(document.TextValue(cell))
		}
		b.events = append(b.events, fetchtask.Event{Task: w.task, Row: rows.Row(i)})
	}
	w.read++
	return b, nil
}

func (b *batch) Events() []fetchtask.Event { return b.events }

func (b *batch) Settle(context.Context) error {
	b.world.settled = append(b.world.settled, b.number)
	return nil
}

func (w *world) Concurrency() int { return 3 }

func (w *world) Apply(_ context.Context, changes []document.Change) (refusals []fetchtask.Refusal, err error) {
	w.mu.Lock()
	call := w.calls
	w.calls++
	w.mu.Unlock()
	if err := w.before(call); err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent += len(changes)
	for i, change := range changes {
		switch {
		case strings.Contains(string(change.Fields), "poison"):
			refusals = append(refusals, fetchtask.Refusal{Index: i, Reason: "poison"})
		case change.Op == document.Remove:
			delete(w.documents, change.Reference)
		default:
			_, value, _ := strings.Cut(string(change.Fields), `"value":"`)
			w.documents[change.Reference], _, _ = strings.Cut(value, `"`)
		}
	}
	return refusals, nil
}

func (w *world) Record(_ context.Context, events []fetchtask.Event) error {
	for _, event := range events {
		if event.Fault != "" {
			if w.recordErr != nil {
				return w.recordErr
			}
			w.letters = append(w.letters, event.Reference+": "+event.Fault)
		}
	}
	return nil
}

func equal[T any](t interface{ Errorf(string, ...any) }, what string, got, want T) {
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestTheLastEventWinsHoweverSlowEachRequestIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		event := rapid.Custom(func(t *rapid.T) string {
			return fmt.Sprintf("%s %d %s", rapid.SampledFrom([]string{"add", "U", "delete"}).Draw(t, "op"),
				rapid.IntRange(1, 12).Draw(t, "id"), rapid.SampledFrom([]string{"a", "b", "c", "d", "poison"}).Draw(t, "value"))
		})
		batches := rapid.SliceOfN(rapid.SliceOfN(event, 0, 5), 1, 12).Draw(t, "batches")
		delays := rapid.SliceOfN(rapid.IntRange(0, 9), 40, 40).Draw(t, "delays")
		want := make(map[string]string)
		for _, event := range slices.Concat(batches...) {
			if cells := strings.Fields(event); cells[0] == "delete" {
				delete(want, cells[1])
			} else if cells[2] != "poison" {
				want[cells[1]] = cells[2]
			}
		}
		rapid.SyncTest(t, func(t *rapid.T) {
			w := newWorld(batches...)
			w.before = func(call int) error {
				if call >= len(delays) {
					return nil
				}
				if time.Sleep(time.Duration(delays[call]) * time.Second); delays[call] == 9 {
					return errors.New("outage")
				}
				return nil
			}
			if err := w.run(context.Background(), time.Hour); err != nil {
				t.Fatal(err)
			}
			equal(t, "documents", w.documents, want)
			if len(w.settled) != len(batches) || !slices.IsSorted(w.settled) {
				t.Errorf("settled %v of %d batches", w.settled, len(batches))
			}
		})
	})
}

func TestRepeatedReferencesAreFolded(t *testing.T) {
	w := newWorld([]string{"add 1 a", "update 1 b", "add 2 a", "remove 2 -", "u 1 c"})
	if err := w.run(t.Context(), 0); err != nil {
		t.Fatal(err)
	}
	equal(t, "changes sent", w.sent, 2)
	equal(t, "documents", w.documents, map[string]string{"1": "c"})
}

func TestASinkThatIsNoIndexGetsEveryEvent(t *testing.T) {
	w := newWorld([]string{"add 1 a", "add 1 b"}, []string{"remove 1 -"})
	loop := fetchtask.Loop{Routes: fetchtask.To(struct{ fetchtask.Sink }{w}), DeadLetters: w}
	if err := loop.Run(t.Context(), w); err != nil {
		t.Fatal(err)
	}
	equal(t, "changes sent", w.sent, 3)
}

func TestOnlyTheFaultyEventOfAFoldedChangeIsSetAside(t *testing.T) {
	w := newWorld([]string{"add 1 good", "add 1 poison", "upsert 2 a", "add 3 c"})
	if err := w.run(t.Context(), 0); err != nil {
		t.Fatal(err)
	}
	equal(t, "documents", w.documents, map[string]string{"1": "good", "3": "c"})
	equal(t, "dead letters", w.letters, []string{
		"1: refused by the sink: poison",
		`2: column "op" holds "upsert", which is none of add, insert, create, i, c, update, u, remove, delete and d`,
	})
}

func TestNothingIsSettledAfterABatchThatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld([]string{"add 1 a"}, []string{"add 1 b"}, []string{"add 1 c"})
		outage := errors.New("outage")
		w.before = func(call int) error {
			if call > 0 {
				return outage
			}
			return nil
		}
		if err := w.run(t.Context(), time.Minute); !errors.Is(err, outage) {
			t.Fatalf("got %v", err)
		}
		equal(t, "settled", w.settled, []int{0})
		equal(t, "dead letters", w.letters, nil)
		if w.calls < 10 || w.calls > 100 {
			t.Errorf("%d attempts in a minute", w.calls)
		}
	})
}

func TestAnEventStaysIfItsDeadLetterCannotBeStored(t *testing.T) {
	w := newWorld([]string{"add 1 a"}, []string{"add 2 poison"}, []string{"add 3 a"})
	w.recordErr = errors.New("disk full")
	if err := w.run(t.Context(), 0); !errors.Is(err, w.recordErr) {
		t.Fatalf("got %v", err)
	}
	equal(t, "settled", w.settled, []int{0})
}

func TestNothingIsSentWithoutLeave(t *testing.T) {
	w := newWorld([]string{"add 1 a"})
	lost := errors.New("lock lost")
	loop := fetchtask.Loop{Routes: fetchtask.To(w), DeadLetters: w, Patience: time.Hour, BeforeSend: func(context.Context) error { return lost }}
	if err := loop.Run(t.Context(), w); !errors.Is(err, lost) {
		t.Fatalf("got %v", err)
	}
	equal(t, "calls", w.calls, 0)
}

func TestInflatedBatchesAreSentInPartsAndSettledOnce(t *testing.T) {
	w := newWorld([]string{"add 1 a", "add 2 b", "add 3 c", "add 4 d", "add 5 e"})
	var err error
	if w.task.Template, err = template.Parse("t", `{"value":"{{.value}}","pad":"{{repeat 5000000 "x"}}"}`); err != nil {
		t.Fatal(err)
	}
	if err := w.run(t.Context(), 0); err != nil {
		t.Fatal(err)
	}
	equal(t, "calls", w.calls, 3)
	equal(t, "documents", len(w.documents), 5)
	equal(t, "settled", w.settled, []int{0})
}

func TestAMisspeltColumnSetsNothingAside(t *testing.T) {
	w := newWorld([]string{"add 1 a"})
	w.task.OperationColumn = "Op"
	if _, ok := errors.AsType[*fetchtask.TaskError](w.run(t.Context(), 0)); !ok {
		t.Error("want a TaskError")
	}
	equal(t, "calls, letters and settled batches", w.calls+len(w.letters)+len(w.settled), 0)
}

// A secondSweep gives a world's events as ones that are only to be settled.
type secondSweep struct{ *world }

func (s secondSweep) Read(ctx context.Context) (fetchtask.Batch, error) {
	b, err := s.world.Read(ctx)
	if err != nil {
		return nil, err
	}
	for i := range b.Events() {
		b.Events()[i].Covered, b.Events()[i].Again = true, true
	}
	return b, nil
}

func TestAVetoStopsSettlingWhereNothingIsSent(t *testing.T) {
	w, lost := newWorld([]string{"add 1 a"}, []string{"add 1 b"}, []string{"add 1 c"}), errors.New("lock lost")
	loop := fetchtask.Loop{Routes: fetchtask.To(w), DeadLetters: w, BeforeSend: func(context.Context) error {
		if len(w.settled) > 0 {
			return lost
		}
		return nil
	}}
	if err := loop.Run(t.Context(), secondSweep{w}); !errors.Is(err, lost) {
		t.Errorf("got %v", err)
	}
	equal(t, "settled", w.settled, []int{0})
}

// A wideWorld is an index that takes eight calls at once.
type wideWorld struct{ *world }

func (wideWorld) Concurrency() int { return 8 }

func TestOnlyASlowSinkGetsAllTheCallsThatItTakes(t *testing.T) {
	for delay, want := range map[time.Duration]int{time.Millisecond: 5, 20 * time.Millisecond: 8} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld()
			for i := range 60 {
				w.batches = append(w.batches, []string{fmt.Sprintf("add %d v", i)})
			}
			aloft, most := 0, 0
			count := func(change int) {
				w.mu.Lock()
				defer w.mu.Unlock()
				aloft += change
				most = max(most, aloft)
			}
			w.before = func(int) error { count(1); time.Sleep(delay); count(-1); return nil }
			loop := fetchtask.Loop{Routes: fetchtask.To(wideWorld{w}), DeadLetters: w}
			if err := loop.Run(t.Context(), w); err != nil || most != want || len(w.settled) != 60 {
				t.Errorf("at %s: %d calls at once, %d batches settled, %v", delay, most, len(w.settled), err)
			}
		})
	}
}

// An aloofWorld takes a second to settle each batch, and fails at the one named.
type aloofWorld struct {
	*world
	fails       int
	aloft, most int
}

type aloofBatch struct {
	*batch
	world *aloofWorld
}

func (w *aloofWorld) Read(ctx context.Context) (fetchtask.Batch, error) {
	b, err := w.world.Read(ctx)
	if err != nil {
		return nil, err
	}
	return aloofBatch{b.(*batch), w}, nil
}

func (aloofBatch) Aloof() bool { return true }

func (b aloofBatch) Settle(ctx context.Context) error {
	w := b.world
	w.mu.Lock()
	_, delivered := w.documents[fmt.Sprint(b.number)]
	w.aloft++
	w.most = max(w.most, w.aloft)
	w.mu.Unlock()
	time.Sleep(time.Second + time.Duration(b.number))
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.aloft--; !delivered || b.number == w.fails {
		return fmt.Errorf("batch %d, delivered: %t", b.number, delivered)
	}
	return b.batch.Settle(ctx)
}

func TestAloofBatchesAreSettledTwoAtATime(t *testing.T) {
	for fails, want := range map[int][]int{-1: {0, 1, 2, 3, 4, 5, 6, 7}, 2: {0, 1, 3}, 7: {0, 1, 2, 3, 4, 5, 6}} {
		synctest.Test(t, func(t *testing.T) {
			w := &aloofWorld{world: newWorld(), fails: fails}
			for i := range 8 {
				w.batches = append(w.batches, []string{fmt.Sprintf("add %d v", i)})
			}
			loop := fetchtask.Loop{Routes: fetchtask.To(w), DeadLetters: w}
			wantErr := map[bool]string{true: "<nil>", false: fmt.Sprintf("batch %d, delivered: true", fails)}[fails < 0]
			equal(t, "error", fmt.Sprint(loop.Run(t.Context(), w)), wantErr)
			equal(t, "settled", w.settled, want)
			equal(t, "at once", w.most, 2)
		})
	}
}
