package eventid

import (
	"context"
	"flag"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line still wins
	m.Run()
}

type memory map[int64][]byte

func (m memory) Tickets(context.Context, string) (map[int64][]byte, error) { return maps.Clone(m), nil }

func (m memory) SaveTickets(_ context.Context, _ string, bodies map[int64][]byte) error {
	maps.Copy(m, bodies)
	maps.DeleteFunc(m, func(_ int64, body []byte) bool { return len(body) == 0 })
	return nil
}

type failer interface{ Fatal(...any) }

func (m memory) open(t failer, current bool) *Book {
	b, err := Open(context.Background(), m, "G", func(string) bool { return current })
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// issue takes events as "reference=content".
func issue(t failer, b *Book, texts ...string) (ticket int64, ids []document.EventID) {
	task, rows := &fetchtask.Task{Name: "T"}, &document.Rows{Columns: []string{"c"}}
	var events []fetchtask.Event
	var changes []document.Change
	for i, text := range texts {
		rows.Append(document.TextValue(text))
		reference, _, _ := strings.Cut(text, "=")
		events, changes = append(events, fetchtask.Event{Task: task, Row: rows.Row(i)}), append(changes, document.Change{Reference: reference})
	}
	ticket, err := b.Issue(context.Background(), events, changes)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range changes {
		ids = append(ids, c.ID)
	}
	return ticket, ids
}

func TestEachEventHasOneIDHoweverRunsEndAndBatchesFall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := rapid.SliceOfN(rapid.SampledFrom([]string{"1=a", "1=b", "2=a"}), 1, 20).Draw(t, "events")
		store, idOf, eventOf := memory{}, map[int]document.EventID{}, map[document.EventID]int{}
		for settled := 0; settled < len(events); {
			book, settling := store.open(t, false), true
			for at := settled; at < len(events) && (at == settled || rapid.Bool().Draw(t, "goes on")); {
				n := rapid.IntRange(1, len(events)-at).Draw(t, "batch")
				ticket, ids := issue(t, book, events[at:at+n]...)
				for i, id := range ids {
					if was, ok := idOf[at+i]; ok && was != id {
						t.Fatalf("event %d has a second id", at+i)
					}
					if other, ok := eventOf[id]; ok && other != at+i {
						t.Fatalf("events %d and %d share an id", other, at+i)
					}
					idOf[at+i], eventOf[id] = id, at+i
				}
				if at += n; settling && rapid.IntRange(0, 2).Draw(t, "settles") < 2 {
					settled, _ = at, book.Redeem(t.Context(), []int64{ticket})
				} else {
					settling = false
				}
			}
		}
		if len(store) > 0 {
			t.Fatalf("%d tickets are left", len(store))
		}
	})
}

func TestAStateThatComesBackIsANewEvent(t *testing.T) {
	store := memory{}
	_, sent := issue(t, store.open(t, true), "1=x", "1=y", "2=x", "2=y")
	_, again := issue(t, store.open(t, true), "1=x", "2=y")
	if again[0] == sent[0] || again[1] != sent[3] {
		t.Errorf("sent %v, and again %v", sent, again)
	}
}

func TestAnIDThatACrashLeftBehindEndsWithAChangeOrADrain(t *testing.T) {
	for name, between := range map[string]func(*Book){
		"change": func(b *Book) { ticket, _ := issue(t, b, "1=y"); _ = b.Redeem(t.Context(), []int64{ticket}) },
		"drain":  func(b *Book) { _ = b.Drained(t.Context(), []string{"t"}) },
	} {
		store := memory{}
		_, first := issue(t, store.open(t, false), "1=x")
		between(store.open(t, false))
		if _, second := issue(t, store.open(t, false), "1=x"); first[0] == second[0] {
			t.Errorf("the id outlived a %s", name)
		}
	}
}

func TestTheStoredFormIsFrozen(t *testing.T) {
	e := entry{reference: 1, content: 2, task: 3, id: document.EventID{4, 15: 5}}
	want := "\x01\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x03\x00\x00\x00\x04" + strings.Repeat("\x00", 14) + "\x05"
	if got := string(e.appendTo(nil)); got != want || decode([]byte(want)) != e {
		t.Errorf("got %q", got)
	}
}
