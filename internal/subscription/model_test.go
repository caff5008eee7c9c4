package subscription

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// Two processes take turns, and are killed after any number of batches.
func TestPassesAgreeWithAModel(t *testing.T) {
	r := newRig(t, testserver.SQLite(t))
	rapid.Check(t, func(t *rapid.T) {
		must(t, r.store.ForgetSeen(r.Context(), "items"))
		watches := []*Watch{r.items(1), r.items(3)}
		watches[1].settings.BatchBytes = rapid.IntRange(0, 8).Draw(t, "bytes")
		sent := map[int]bool{}
		for range 4 {
			ids := rapid.SliceOfN(rapid.IntRange(1, 5), 0, 9).Draw(t, "ids")
			maps.DeleteFunc(sent, func(id int, _ bool) bool { return !slices.Contains(ids, id) })
			fill := `DELETE FROM items`
			var want []string
			for at, id := range ids {
				if fill += fmt.Sprintf(`; INSERT INTO items VALUES (%d, '%d')`, id, at); !sent[id] {
					want = append(want, strconv.Itoa(at))
				}
			}
			r.exec("BEGIN; " + fill + "; COMMIT")
			p := r.open(watches[rapid.IntRange(0, 1).Draw(t, "process")])
			var got []string
			for range rapid.IntRange(0, 9).Draw(t, "batches") {
				if b := r.read(p); b != nil {
					got = append(got, labels(b)...)
					must(t, b.Settle(r.Context()))
				}
			}
			more := r.read(p) != nil
			if drained := p.Close(); len(got) > len(want) || !slices.Equal(got, want[:len(got)]) || more != (len(got) < len(want)) || drained == more {
				t.Fatalf("got %v of %v, more %t, drained %t", got, want, more, drained)
			}
			for i, label := range want {
				sent[ids[label[0]-'0']] = i < len(got)
			}
		}
	})
}

// The result outgrows the memory of the sorters and of the spool, and the sieve lets
// thousands of old rows through.
func TestALargeResult(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.Postgres(t))
	expect := func(from, to, first, last int) {
		t.Helper()
		w := r.watch("large", fmt.Sprintf(`SELECT id, repeat('x', 40) AS filler FROM generate_series(%d, %d) AS id ORDER BY id DESC`, from, to), 10_000, "id")
		p := r.open(w)
		defer p.Close()
		var ids []string
		for id := first; id >= last; id-- {
			ids = append(ids, strconv.Itoa(id))
		}
		if got := strings.Fields(strings.ReplaceAll(r.drain(p), "|", " ")); !slices.Equal(got, ids) {
			t.Fatalf("got %d rows, want those from %d to %d", len(got), first, last)
		}
	}
	expect(1, 70_000, 70_000, 1)
	expect(30_001, 140_000, 140_000, 70_001)
	expect(29_001, 31_000, 30_000, 29_001)
}
