package reconcile

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var anyOrder = cmpopts.SortSlices(func(a, b Difference) bool { return fmt.Sprint(a) < fmt.Sprint(b) })

// plant builds a world of documents with random fates, and what Verify must say of it.
func plant(r *rand.Rand, count int) (w *world, want []Difference, s Summary) {
	w = &world{index: map[string]string{}, noInverse: r.IntN(2) == 0, indexFirst: r.IntN(2) == 0}
	for i := range count {
		reference, fields := fmt.Sprintf("é\x00/%d", i), fmt.Sprintf(`{"n":%d,"s":"é"}`, i)
		d := row(reference, fields)
		rows, indexed := []Document{d}, fields
		var wrong *Difference
		switch r.IntN(12) {
		case 0:
			indexed, wrong = "", &Difference{Kind: Missing, Key: d.Key}
		case 1:
			indexed, wrong = `{"n":-1,"s":"é"}`, &Difference{Kind: Stale, Key: d.Key}
		case 2:
			rows, wrong = nil, &Difference{Kind: Extra}
		case 3:
			rows[0].Fault, wrong = "bad", &Difference{Kind: Stale, Key: d.Key, Fault: "bad"}
		case 4:
			rows[0].Fault, indexed, wrong = "bad", "", &Difference{Kind: Missing, Key: d.Key, Fault: "bad"}
		case 5:
			w.rows = append(w.rows, Document{Key: d.Key, Fault: "nameless"})
			want = append(want, Difference{Kind: Missing, Key: d.Key, Fault: "nameless"})
			s.Documents, s.Missing = s.Documents+1, s.Missing+1
			continue
		case 6:
			indexed = fmt.Sprintf(`{ "s": "\u00e9", "n": %d }`, i)
		case 7:
			reference, rows = "other/"+reference, nil
		case 8: // two rows with one reference, of which the index holds either
			rows = append(rows, Document{Reference: reference, Key: []string{"twin"}, Fields: []byte(`{}`)})
			indexed = string(rows[r.IntN(2)].Fields)
		case 9:
			reference = "other/" + reference
			rows[0].Reference, indexed, wrong = reference, `{}`, &Difference{Kind: Stale, Key: d.Key}
		}
		if w.rows = append(w.rows, rows...); r.IntN(5) == 0 {
			w.rows, w.repeats = append(w.rows, rows...), append(w.repeats, reference)
		}
		w.deliver(reference, indexed)
		s.Documents += int64(min(1, len(rows)))
		if indexed != "" && owned(reference) {
			s.Indexed++
		}
		switch {
		case wrong == nil:
		case r.IntN(4) == 0:
			w.events = append(w.events, reference, "", reference)
			s.InFlight++
		default:
			wrong.Reference = reference
			want = append(want, *wrong)
			*[]*int64{&s.Missing, &s.Stale, &s.Extra}[wrong.Kind]++
		}
	}
	r.Shuffle(len(w.rows), func(i, j int) { w.rows[i], w.rows[j] = w.rows[j], w.rows[i] })
	return w, want, s
}

func TestPlantedDamageIsFoundExactly(t *testing.T) {
	for seed := range uint64(180) {
		w, want, wantSummary := plant(rand.New(rand.NewPCG(seed, 0)), int(seed%60))
		got, summary := w.mustVerify(t)
		if diff := cmp.Diff(want, got, anyOrder) + cmp.Diff(wantSummary, summary); diff != "" {
			t.Fatalf("seed %d:\n%s", seed, diff)
		}
	}
}

// eachInterleaving runs test once for every way in which its choices can fall.
// choose returns a number from 0 to most.
func eachInterleaving(test func(choose func(most int) int)) {
	type choice struct{ taken, most int }
	var path []choice
	for first := true; first || len(path) > 0; first = false {
		depth := 0
		test(func(most int) int {
			if depth++; depth > len(path) {
				path = append(path, choice{0, most})
			}
			return path[depth-1].taken
		})
		for len(path) > 0 && path[len(path)-1].taken == path[len(path)-1].most {
			path = path[:len(path)-1]
		}
		if len(path) > 0 {
			path[len(path)-1].taken++
		}
	}
}

// A document goes through these states, where "" is none. Each change is written,
// delivered and settled, and those steps fall anywhere between Verify's reads.
func TestNoInterleavingGivesAFalseAlarm(t *testing.T) {
	const a, b = `{"v":1}`, `{"v":2}`
	for _, states := range [][]string{
		{"", a},
		{a, b},
		{a, ""},
		{"", a, ""},
		{a, b, a},
		{a, "", a},
		{"", a, b},
		{a, b, ""},
	} {
		var inFlight, dropped int
		eachInterleaving(func(choose func(int) int) {
			w := &world{index: map[string]string{}, noInverse: choose(1) == 1, indexFirst: choose(1) == 1}
			w.write("r", states[0])
			w.deliver("r", states[0])
			w.events = nil
			var steps []func()
			for _, state := range states[1:] {
				steps = append(steps, func() { w.write("r", state) }, func() { w.deliver("r", state) }, func() { w.events = nil })
			}
			var history []string
			w.before = func(call string) error {
				n := choose(len(steps))
				for _, step := range steps[:n] {
					step()
				}
				steps, history = steps[n:], append(history, fmt.Sprint(n, " steps, then ", call))
				return nil
			}
			found, s := w.mustVerify(t)
			if len(found) > 0 {
				t.Fatalf("%q gave %+v after\n%s", states, found, strings.Join(history, "\n"))
			}
			if inFlight += int(s.InFlight); s.InFlight == 0 && len(history) > 2 {
				dropped++
			}
		})
		if inFlight == 0 || dropped == 0 {
			t.Errorf("%q: %d runs had it in flight and %d saw it come to match; want some of both", states, inFlight, dropped)
		}
	}
}

func TestAChangeUndoneInBothChecksIsInFlight(t *testing.T) {
	const a, b = `{"v":1}`, `{"v":2}`
	w := &world{rows: []Document{row("r", a)}, index: map[string]string{"r": b}}
	gets := 0
	w.before = func(call string) error {
		switch {
		case call == "Get": // b was delivered, and the event that brings a back is waiting
			gets++
			w.deliver("r", b)
			w.events = []string{"r"}
		case call == "Pending" && gets < 2:
			w.deliver("r", a)
			w.events = nil
		}
		return nil
	}
	if found, s := w.mustVerify(t); len(found) > 0 || s.InFlight != 1 || gets != 2 {
		t.Errorf("got %+v and %+v after %d checks", found, s, gets)
	}
}

func TestADocumentThatKeepsChangingIsInFlight(t *testing.T) {
	for _, side := range []string{"Refresh", "Get"} {
		w := &world{rows: []Document{row("r", "0")}, index: map[string]string{"r": "-1"}}
		version := 0
		w.before = func(call string) error {
			if version++; call == side && side == "Get" {
				w.deliver("r", fmt.Sprint(version))
			} else if call == side {
				w.rows[0] = row("r", fmt.Sprint(version))
			}
			return nil
		}
		if found, s := w.mustVerify(t); len(found) > 0 || s.InFlight != 1 {
			t.Errorf("changing at each %s gave %+v and %+v", side, found, s)
		}
	}
}

func TestDamageDuringTheScansIsJudgedAsItEnds(t *testing.T) {
	moved := Document{Reference: "moved", Key: []string{"new key"}, Fields: []byte("1")}
	w := &world{
		rows:  []Document{row("gone", "1"), row("moved", "1"), row("other/gone", "1")},
		index: map[string]string{"gone": "2", "moved": "2", "new": "2", "other/gone": "2"},
	}
	w.before = func(call string) error {
		if call == "index.Scan" {
			w.rows = []Document{moved, row("new", "1")}
		}
		return nil
	}
	got, _ := w.mustVerify(t)
	want := []Difference{{Extra, "gone", nil, ""}, {Stale, "moved", moved.Key, ""}, {Stale, "new", row("new", "").Key, ""}}
	if diff := cmp.Diff(want, got, anyOrder); diff != "" {
		t.Error(diff)
	}
}

func TestAFailureOrCancelAtAnyCallIsAnError(t *testing.T) {
	outage := errors.New("outage")
	var failed []string
	eachInterleaving(func(choose func(int) int) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		w := &world{rows: []Document{row("missing", "1")}, index: map[string]string{"extra": "1"}, noInverse: choose(1) == 1}
		var want error
		w.before = func(call string) error {
			outcome := 0
			if want == nil {
				outcome = choose(2)
			}
			switch outcome {
			case 1:
				want, failed = outage, append(failed, call)
				return outage
			case 2:
				want = context.Canceled
				cancel()
			}
			return nil
		}
		if _, _, err := w.verify(ctx, ""); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	})
	slices.Sort(failed)
	if got := fmt.Sprint(slices.Compact(failed)); got != "[Get Lookup Pending Refresh Scan index.Scan report]" {
		t.Errorf("only %s failed", got)
	}
}

func TestSameJSON(t *testing.T) {
	for _, test := range []struct {
		a, b string
		same bool
	}{
		{`{"a":[1,{"x":null,"y":true}],"b":"/é"}`, "{\"b\": \"\\/\\u00e9\", \"a\": [1, {\"y\":true,\"x\":null}]}\n", true},
		{`{"a":9007199254740993}`, `{"a":9007199254740992}`, false},
		{`{"a":1.50}`, `{"a":1.5}`, false},
		{`{"a":1}`, `{"a":"1"}`, false},
		{`{"a":null}`, `{}`, false},
		{`{"a":[]}`, `{"a":null}`, false},
		{`[1,2]`, `[2,1]`, false},
		{`{}`, `{}}`, false},
		{`null`, ``, false},
		{`{`, `[`, false},
	} {
		if sameJSON([]byte(test.a), []byte(test.b)) != test.same || sameJSON([]byte(test.b), []byte(test.a)) != test.same {
			t.Errorf("%s and %s: want %v", test.a, test.b, test.same)
		}
	}
}
