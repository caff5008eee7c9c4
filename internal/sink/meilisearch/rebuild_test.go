package meilisearch

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/reconcile"
	"github.com/tablefeed/tablefeed/internal/sink"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

var _ reconcile.Rounder = (*Reader)(nil)

func TestSwapIsNotUndoneAfterACrash(t *testing.T) {
	f := newFixture(t)
	sinktest.Apply(t, f.sink, add("old", `{}`))
	f.must(f.sink.Create(t.Context(), "g", nil))
	sinktest.Apply(t, f.sink.Generation("g"), add("new", `{}`))
	dying := f.open(f.through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path == swapPath {
			// This keeps the swap waiting in the queue.
			f.call(http.MethodPost, addPath(f.config.Index), `[{"_id":"slow","text":"`+strings.Repeat("some words ", 50_000)+`"}]`)
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	}))
	_, err := dying.Swap(t.Context(), "g")
	f.wantError(err, "did not answer")
	_, err = f.sink.Swap(t.Context(), "g")
	f.must(err)
	f.want("new:{}")
	if f.call(http.MethodGet, indexPath(f.sink.client.beside("g")), "").Exists() {
		t.Error("the old index is still there")
	}
}

func TestSettingsOfAGeneration(t *testing.T) {
	f := newFixture(t)
	reindex := func(generation string, mapping []byte, want string) {
		f.must(f.sink.Create(t.Context(), generation, mapping))
		_, err := f.sink.Swap(t.Context(), generation)
		f.must(err)
		if got := f.call(http.MethodGet, indexPath(f.config.Index)+"/settings", "").Get("[stopWords,sortableAttributes]").Raw; got != want {
			t.Errorf("generation %s has %s, want %s", generation, got, want)
		}
	}
	reindex("first", nil, `[[],[]]`)
	f.configure(`{"stopWords":["a"]}`)
	reindex("copied", nil, `[["a"],[]]`)
	reindex("given", []byte(`{"sortableAttributes":["b"]}`), `[[],["b"]]`)
	if err := f.sink.Create(t.Context(), "wrong", []byte(`{"mappings":{}}`)); !errors.Is(err, sink.ErrMapping) {
		t.Errorf("error %v", err)
	}
}

// Documents that are removed or rewritten between two pages shift all the others.
func TestScanWhileDocumentsMove(t *testing.T) {
	f := newFixture(t)
	var all []document.Change
	for i := range 400 {
		all = append(all, add(fmt.Sprint(i), `{}`))
	}
	sinktest.Apply(t, f.sink, all...)
	var pages atomic.Int32
	r, err := OpenReader(f.through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Query().Has("offset") && pages.Add(1) == 2 {
			changes := all[:50]
			for i := 50; i < 90; i++ {
				changes = append(changes, remove(fmt.Sprint(i)))
			}
			if _, err := f.sink.Apply(t.Context(), changes); err != nil {
				t.Error(err)
			}
		}
		server.ServeHTTP(w, r)
	}), "")
	f.must(err)
	defer r.Close()
	found, err := sinktest.Read(t, r)
	if f.must(err); len(found) != 400 || pages.Load() < 2 {
		t.Errorf("%d documents in %d pages, want 400 in several", len(found), pages.Load())
	}
}

// Large documents make small pages, and many of them.
func TestScanBesideABusyWriter(t *testing.T) {
	f := newFixture(t)
	f.configure(`{"searchableAttributes":["none"]}`)
	const documents = 600
	fields := `{"text":"` + strings.Repeat("-", 30_000) + `"}`
	var all []document.Change
	for i := range documents {
		all = append(all, add(fmt.Sprint(i), fields))
	}
	sinktest.Apply(t, f.sink, all...)
	var stop atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := 0; !stop.Load(); i += 12 {
			var changes []document.Change
			for n := i; n < i+12; n += 4 {
				changes = append(changes, remove(fmt.Sprint(n%documents)), all[(n+2)%documents])
			}
			if _, err := f.sink.Apply(t.Context(), changes); err != nil {
				t.Error(err)
				return
			}
		}
	})
	defer writer.Wait()
	defer stop.Store(true)
	r, err := OpenReader(f.config, "")
	f.must(err)
	defer r.Close()
	found, err := sinktest.Read(t, r)
	f.must(err)
	for i := 1; i < documents; i += 2 {
		if found[fmt.Sprint(i)] != fields {
			t.Fatalf("document %d, which never changed, was not visited", i)
		}
	}
}
