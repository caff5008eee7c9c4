package meilisearch

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tablefeed/tablefeed/document"
)

// BenchmarkDelivery compares the sink with enqueuing every ready-made batch at once
// and waiting for the last.
func BenchmarkDelivery(b *testing.B) {
	const batches, each = 96, 500
	changes, bodies := make([][]document.Change, batches), make([][]byte, batches)
	for i := range batches {
		var documents []string
		for n := i * each; n < (i+1)*each; n++ {
			change := add(fmt.Sprint(n), fmt.Sprintf(`{"name":"item %d","text":%q}`, n, strings.Repeat(fmt.Sprint("word", n%997, " and more "), 8)))
			changes[i] = append(changes[i], change)
			documents = append(documents, string(appendDocument(nil, change.Reference, change.Fields)))
		}
		bodies[i] = []byte("[" + strings.Join(documents, ",") + "]")
	}
	run := func(name string, deliver func(*fixture) error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f := newFixture(b)
				f.must(deliver(f))
			}
			b.ReportMetric(float64(b.N*batches*each)/b.Elapsed().Seconds(), "documents/s")
		})
	}
	run("direct", func(f *fixture) error {
		for _, body := range bodies[1:] {
			f.call(http.MethodPost, addPath(f.config.Index), string(body))
		}
		return f.sink.client.perform(f.Context(), http.MethodPost, addPath(f.config.Index), bodies[0])
	})
	run("sink", func(f *fixture) error {
		var calls errgroup.Group
		calls.SetLimit(f.sink.Concurrency())
		for _, batch := range changes {
			calls.Go(func() error {
				_, err := f.sink.Apply(f.Context(), batch)
				return err
			})
		}
		return calls.Wait()
	})
}
