package embedded

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

var _ fetchtask.Patcher = (*Sink)(nil)

func patchOne(t testing.TB, s *Sink, key, value string, set ...string) {
	t.Helper()
	sinktest.Patch(t, s, []document.Patch{sinktest.ByKey(key, value, set...)})
}

func TestPatchOfVersion1File(t *testing.T) {
	script, err := os.ReadFile("testdata/version1.sql")
	must(t, err)
	c := fresh(t)
	execute(t, c, string(script))
	s := open(t, c)
	sinktest.Apply(t, s, sinktest.Typed("c", `"k":1,"name":"oolong"`))
	var objects int
	must(t, s.db.QueryRowContext(t.Context(), `SELECT count(*) FROM sqlite_schema WHERE name LIKE 'key%'`).Scan(&objects))
	if objects != 0 {
		t.Errorf("%d key tables and triggers before any patch", objects)
	}
	patchOne(t, s, "k", "1", "name", `"sencha"`)
	wantFound(t, c, "sencha", "c")
	wantFound(t, c, "oolong")
	wantFound(t, c, "creme", "a")

	// As a version that knows no keys writes.
	execute(t, c, `UPDATE documents SET fields = '{"DocumentType":"T","k":2}' WHERE reference = 'a'`)
	patchOne(t, s, "k", "2", "name", `"matcha"`)
	wantFound(t, c, "matcha", "a")
}

// Files hold these numbers, so a change to them would lose documents' keys.
func TestKeysKeepTheirValue(t *testing.T) {
	got := sink.Shape{"DocumentType", "k"}.AppendKeys(nil, []byte(`{"DocumentType":"T","k":1}`))
	if want := []sink.Key{2135176431431061612}; !slices.Equal(got, want) {
		t.Errorf("keys %v, want %v", got, want)
	}
}

func TestPatchWaitsForEveryPageOfKeys(t *testing.T) {
	defer func(usual int) { keyPage = usual }(keyPage)
	keyPage = 2
	c := fresh(t)
	s := open(t, c)
	for i := range 2 * keyPage {
		sinktest.Apply(t, s, sinktest.Add(strconv.Itoa(i), `{}`))
	}
	sinktest.Apply(t, s, sinktest.Typed("last", `"k":1`))
	patchOne(t, s, "k", "1", "name", `"sencha"`)
	wantFound(t, c, "sencha", "last")
}

// The second patch sets no key of its own search, but one of the first's.
func TestPatchMovesTheKeyOfAnotherShape(t *testing.T) {
	for _, refresh := range []bool{false, true} {
		c := fresh(t)
		s := open(t, c)
		sinktest.Apply(t, s, sinktest.Typed("a", `"k":1,"other":1`))
		patchOne(t, s, "other", "1", "name", `"oolong"`)
		move := sinktest.ByKey("k", "1", "other", "2")
		if refresh {
			move.Set, move.Refresh = nil, move.Set
		}
		sinktest.Patch(t, s, []document.Patch{move})
		patchOne(t, s, "other", "2", "name", `"sencha"`)
		wantFound(t, c, "sencha", "a")
	}
}

var largeIndex = flag.Int("patch.documents", 1_000_000, "size of the large index in BenchmarkPatch")

// BenchmarkPatch compares a small and a large index, after the keys are made. Every patch
// changes one document, chosen at random. The two do not alternate, or the checkpoints
// of one would run in the time of the other.
func BenchmarkPatch(b *testing.B) {
	sizes := []int{10_000, *largeIndex}
	var sinks []*Sink
	for _, size := range sizes {
		s := open(b, fresh(b))
		var changes []document.Change
		for i := range size {
			changes = append(changes, sinktest.Typed(strconv.Itoa(i), fmt.Sprintf(`"company":1,"item":%d,"name":"Part %d of the spring range","amount":0`, i, i)))
			if len(changes) == 10_000 || i == size-1 {
				sinktest.Apply(b, s, changes...)
				changes = nil
			}
		}
		start := time.Now()
		sinktest.Patch(b, s, []document.Patch{byItem(0, 0)})
		b.Logf("keys of %d documents made in %s", size, time.Since(start))
		sinks = append(sinks, s)
	}
	random, amount := rand.New(rand.NewPCG(1, 1)), 0
	for _, batch := range []int{1, 100, 1000} {
		var costs [2]float64
		for n, s := range sinks {
			b.Run(fmt.Sprintf("batch=%d/documents=%d", batch, sizes[n]), func(b *testing.B) {
				patches := make([]document.Patch, batch)
				for b.Loop() {
					b.StopTimer()
					for i := range patches {
						amount++
						patches[i] = byItem(random.IntN(sizes[n]), amount)
					}
					b.StartTimer()
					sinktest.Patch(b, s, patches)
				}
				costs[n] = float64(b.Elapsed().Microseconds()) / float64(b.N*batch)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(costs[n], "µs/update")
				if n == 1 && costs[0] > 0 {
					b.ReportMetric(costs[1]/costs[0], "large/small")
				}
			})
		}
	}
}

func byItem(item, amount int) document.Patch {
	return document.Patch{
		Match: sinktest.Fields("DocumentType", `"T"`, "company", "1", "item", strconv.Itoa(item)),
		Set:   sinktest.Fields("amount", strconv.Itoa(amount)),
	}
}
