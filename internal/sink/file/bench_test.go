package file

import (
	"slices"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

func BenchmarkApply(b *testing.B) {
	change := sinktest.Add("1234567", `{"id":1234567,"name":"Green tea","price":2.50,"text":"`+strings.Repeat("some words ", 54)+`"}`)
	changes := slices.Repeat([]document.Change{change}, 1000)
	for _, name := range []string{"out.jsonl", "out.idx"} {
		b.Run(name, func(b *testing.B) {
			s, err := Open(at(b.TempDir(), name))
			if err != nil {
				b.Fatal(err)
			}
			defer func() { _ = s.Close() }()
			b.ReportAllocs()
			for b.Loop() {
				sinktest.Apply(b, s, changes...)
			}
			b.ReportMetric(float64(b.N*len(changes))/b.Elapsed().Seconds(), "events/s")
		})
	}
}
