package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// A syncBench is what the trials share.
type syncBench struct {
	shop
	backfiller contender
	// The index that read and verify use is loaded once, by a backfill.
	archive    *archive // nil unless they use the stand-in
	indexURL   string
	indexBytes float64 // the size of a document; 0 until the index is loaded
}

func runSync(ctx context.Context, o options) error {
	if o.server != "postgres" || o.backlog {
		return errors.New("-sync runs on postgres, and without -backlog")
	}
	b := &syncBench{shop: shop{rows: cmp.Or(o.rows, 400_000)}}
	trials, err := b.plan(o)
	if err != nil {
		return err
	}
	// The products with their children, the articles, the index, and verify's scratch files.
	table, stop, err := startTable(ctx, o.server, b.rows, 900+900+800+200)
	if err != nil {
		return err
	}
	defer stop()
	b.table = table
	b.products = products(b.articles)
	start := time.Now()
	if err := b.create(ctx); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "filled %d products in %.0f s\n", b.rows, time.Since(start).Seconds())

	index := "the stand-in"
	switch {
	case !slices.ContainsFunc(trials, func(t *trial) bool { return t.name == "read" || t.name == "verify" }):
	case o.opensearch:
		search, err := testserver.Start(ctx, "opensearch", testserver.Options{Durable: true})
		if err != nil {
			return err
		}
		defer search.Stop()
		index, b.indexURL = "OpenSearch", search.URL
		if err := b.loadOpenSearch(ctx); err != nil {
			return fmt.Errorf("load OpenSearch: %w", err)
		}
	default:
		if b.archive, err = newArchive(b.rows); err != nil {
			return err
		}
		defer b.archive.remove()
		search := httptest.NewServer(b.archive)
		defer search.Close()
		b.indexURL = search.URL
	}

	if err := runTrials(ctx, trials, o.rounds); err != nil {
		return err
	}
	fmt.Printf("\npostgres %s, %d cores; read and verify on %s; rounds: %d; median rate and CPU, highest peak of memory\n\n",
		b.version, runtime.NumCPU(), index, o.rounds)
	return reportTrials(os.Stdout, trials, targetSyncMiB)
}

// plan lists the chosen trials, in the order in which they run.
func (b *syncBench) plan(o options) ([]*trial, error) {
	program, err := locate(o.bin, "tablefeed")
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := func(title, settings, says string, args ...string) entry {
		return entry{rows: b.rows, contender: contender{
			title: title, program: program, args: append(args, "-c", settings), settings: settings, says: says,
		}}
	}
	backfill := command("backfill", "sync.ini", "", "backfill")
	b.backfiller = backfill.contender
	clean := fmt.Sprintf(" %d in the index: 0 missing, 0 stale, 0 extra, 0 changing", b.rows)
	return choose(o.only, []*trial{
		{name: "plain", run: b.plain, entry: command("plain drain", "connector.ini", "", "run", "--once")},
		{name: "sync", yardstick: "plain", share: targetShare, run: b.sync, entry: command("sync task", "sync.ini", "", "run", "--once")},
		{name: "backfill", yardstick: "plain", share: targetShare, run: b.backfill, entry: backfill},
		{name: "read", run: b.read, entry: entry{rows: b.rows, contender: contender{title: "read, bare client", program: self}}},
		{name: "verify", yardstick: "read", share: targetShare, run: b.onIndex, entry: command("verify", "sync.ini", clean, "verify")},
	})
}

// plain, like sync, clears its dead rows away, or autovacuum would during the next trial.
func (b *syncBench) plain(ctx context.Context, t *trial) (result, error) {
	if err := b.fill(ctx, b.rows); err != nil {
		return result{}, err
	}
	sink := newStandIn(b.rows, b.articles)
	r, err := deliver(ctx, t.contender, b.url, sink, b.empty)
	if t.documentBytes = sink.meanBytes(); err != nil {
		return r, err
	}
	return r, b.exec(ctx, "DROP TABLE event_adds", "CHECKPOINT")
}

func (b *syncBench) sync(ctx context.Context, t *trial) (result, error) {
	if err := b.fillEvents(ctx); err != nil {
		return result{}, err
	}
	sink := newStandIn(b.rows, b.products)
	r, err := deliver(ctx, t.contender, b.url, sink, b.noEvents)
	if t.documentBytes = sink.meanBytes(); err != nil {
		return r, err
	}
	return r, b.exec(ctx, "TRUNCATE products_events", "CHECKPOINT")
}

// backfill also loads the archive if that is still empty, which slows this one run a little.
func (b *syncBench) backfill(ctx context.Context, t *trial) (result, error) {
	sink := newStandIn(b.rows, b.products)
	if b.indexBytes == 0 && b.archive != nil {
		sink.keep = b.archive.add
	}
	r, err := deliver(ctx, b.backfiller, b.url, sink, b.noEvents)
	if t.documentBytes = sink.meanBytes(); sink.keep != nil {
		b.indexBytes = t.documentBytes
	}
	return r, err
}

// read runs this program as the bare client, so that its CPU time and memory are its own.
func (b *syncBench) read(ctx context.Context, t *trial) (result, error) {
	t.args = []string{"-read-out", b.indexURL, "-rows", strconv.Itoa(b.rows)}
	return b.onIndex(ctx, t)
}

func (b *syncBench) onIndex(ctx context.Context, t *trial) (result, error) {
	if b.indexBytes == 0 {
		if _, err := b.backfill(ctx, new(trial)); err != nil {
			return result{}, fmt.Errorf("load the stand-in: %w", err)
		}
		flushDisks()
	}
	t.documentBytes = b.indexBytes
	return measure(ctx, t.contender, b.url, b.indexURL, awaitExit)
}

// loadOpenSearch leaves an index that is at rest, on a server whose compiler has warmed up.
// Its fields are not indexed: that shortens the load, and a scroll reads only _source.
func (b *syncBench) loadOpenSearch(ctx context.Context) error {
	const settings = `{"mappings":{"dynamic":false},
		"settings":{"number_of_replicas":0,"refresh_interval":-1,"translog.durability":"async"}}`
	c, reply := client{b.indexURL}, new(bytes.Buffer)
	if err := c.call(ctx, reply, http.MethodPut, "/"+indexName, settings); err != nil {
		return err
	}
	r, err := measure(ctx, b.backfiller, b.url, b.indexURL, awaitExit)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "loaded OpenSearch in %.0f s\n", r.seconds)
	for _, step := range []string{"_refresh", "_forcemerge", "_refresh"} {
		if err := c.call(ctx, reply, http.MethodPost, "/"+indexName+"/"+step, ""); err != nil {
			return err
		}
	}
	if err := readOut(ctx, b.indexURL, b.rows, min(b.rows, 400_000)); err != nil {
		return err
	}
	var sample page
	if err := c.search(ctx, &sample, "/"+indexName+"/_search", fmt.Sprintf(`{"size":%d,"sort":["_doc"]}`, maxHits)); err != nil {
		return err
	}
	hits := sample.hits.Array()
	for _, hit := range hits {
		b.indexBytes += float64(len(hit.Get("_source").Raw)) / float64(len(hits))
	}
	return nil
}
