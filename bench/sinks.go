package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/embedded"
	"github.com/tablefeed/tablefeed/internal/sink/idol/idoltest"
)

// A sinkBench is what the trials of -sinks share.
type sinkBench struct {
	*table
	program string
	batches [][]byte // ready-made for Meilisearch, on first use
}

// plan lists the chosen trials, in the order in which they run. Another sink needs
// a line here, and a method that sets it up and calls watch or readBack.
func (b *sinkBench) plan(o options) ([]*trial, error) {
	rows, fewer := cmp.Or(o.rows, 400_000), cmp.Or(o.rows, 200_000)
	into := func(title, template string, rows int) entry {
		c := tablefeed("", template)
		c.title, c.program = title, b.program
		return entry{contender: c, rows: rows}
	}
	return choose(o.only, []*trial{
		{name: "bulk", run: b.bulk, entry: into("_bulk stand-in", "", rows)},
		{name: "webhook", yardstick: "bulk", share: targetPlain, run: b.webhook, entry: into("webhook", "", rows)},
		{name: "file", yardstick: "bulk", share: targetPlain, run: b.file, entry: into("file, JSON Lines", "", rows)},
		{name: "idol", yardstick: "bulk", run: b.idol, entry: into("IDOL stand-in, IDX template", "idx.tmpl", rows)},
		{name: "embedded", yardstick: "bulk", run: b.embedded, entry: into("embedded index", "", rows)},
		{name: "direct", run: b.direct, entry: into("Meilisearch, posted directly", "", fewer)},
		{name: "meilisearch", yardstick: "direct", share: targetDirect, run: b.meilisearch, entry: into("Meilisearch", "", fewer)},
	})
}

func runSinks(ctx context.Context, o options) error {
	program, err := locate(o.bin, "tablefeed")
	if err != nil {
		return err
	}
	b := &sinkBench{program: program}
	trials, err := b.plan(o)
	if err != nil {
		return err
	}
	return b.runAll(ctx, o, trials, func() error { return nil })
}

// runAll starts the database, calls prepare, runs the trials and reports them.
func (b *sinkBench) runAll(ctx context.Context, o options, trials []*trial, prepare func() error) error {
	const indexBytes = 6000 // for each row, in the largest of the sinks
	table, stop, err := startTable(ctx, o.server, trials[0].rows, tableBytes(o.server)+indexBytes)
	if err != nil {
		return err
	}
	defer stop()
	b.table = table
	if err := prepare(); err != nil {
		return err
	}
	if err := runTrials(ctx, trials, o.rounds); err != nil {
		return err
	}
	fmt.Printf("\n%s %s, %d cores; rounds: %d; median rate and CPU, highest peak of memory\n\n",
		o.server, b.version, runtime.NumCPU(), o.rounds)
	return reportTrials(os.Stdout, trials, targetMiB)
}

// drain fills the table, and times tablefeed with these settings for its sink.
func (b *sinkBench) drain(ctx context.Context, t *trial, settings string, await func(<-chan struct{}) (time.Time, error)) (result, error) {
	if err := b.fill(ctx, t.rows); err != nil {
		return result{}, err
	}
	c := t.contender
	c.sink = settings
	r, err := measure(ctx, c, b.url, "", await)
	if err != nil {
		return r, err
	}
	if empty, err := b.empty(ctx); !empty {
		return r, cmp.Or(err, errors.New("events remain in the table"))
	}
	// Otherwise its dead rows would be vacuumed during a trial that has no table.
	return r, b.exec(ctx, "DROP TABLE event_adds")
}

// watch measures a sink whose receiver tells the tally of each document as it arrives.
func (b *sinkBench) watch(ctx context.Context, t *trial, settings string, tally *standIn) (result, error) {
	r, err := b.drain(ctx, t, settings, func(exited <-chan struct{}) (time.Time, error) {
		return awaitEmpty(ctx, b.empty, tally, exited)
	})
	t.documentBytes = tally.meanBytes()
	return r, err
}

// A scan visits every document in a sink.
type scan func(ctx context.Context, visit func(reference string, fields []byte) error) error

// readBack measures a sink until tablefeed exits, and then looks for the documents in it.
func (b *sinkBench) readBack(ctx context.Context, t *trial, settings string, documents scan) (result, error) {
	r, err := b.drain(ctx, t, settings, awaitExit)
	if err != nil {
		return r, err
	}
	return r, b.audit(ctx, t, documents)
}

// audit wants every row's document, and reads one in a hundred in full.
func (b *sinkBench) audit(ctx context.Context, t *trial, documents scan) error {
	tally := newStandIn(t.rows, b.articles)
	err := tally.audit(ctx, documents)
	t.documentBytes = tally.meanBytes()
	return err
}

func (s *standIn) audit(ctx context.Context, documents scan) error {
	seen := 0
	err := documents(ctx, func(reference string, fields []byte) error {
		a, err := s.inspect([]byte(reference), fields, seen%100 == 0)
		seen++
		s.note(err, a)
		return err
	})
	return cmp.Or(err, s.complete())
}

func (b *sinkBench) bulk(ctx context.Context, t *trial) (result, error) {
	return b.intoBulk(ctx, t, newStandIn(t.rows, b.articles))
}

func (b *sinkBench) intoBulk(ctx context.Context, t *trial, tally *standIn) (result, error) {
	server := httptest.NewServer(tally)
	defer server.Close()
	return b.watch(ctx, t, "Type=opensearch\nIndex=events\nURL="+server.URL, tally)
}

func (b *sinkBench) webhook(ctx context.Context, t *trial) (result, error) {
	tally := newStandIn(t.rows, b.articles)
	server := httptest.NewServer(hook{tally})
	defer server.Close()
	return b.watch(ctx, t, "Type=webhook\nURL="+server.URL, tally)
}

func (b *sinkBench) idol(ctx context.Context, t *trial) (result, error) {
	tally := newStandIn(t.rows, b.articles)
	server, err := idoltest.Start(idoltest.Options{Databases: []string{"Events"}, Receive: tally.receiveIDX})
	if err != nil {
		return result{}, err
	}
	defer server.Close()
	return b.watch(ctx, t, "Type=idol\nDatabase=Events\nURL="+server.URL, tally)
}

func (b *sinkBench) file(ctx context.Context, t *trial) (result, error) {
	return b.onDisk(ctx, t, "file", func(path string) scan {
		return func(_ context.Context, visit func(string, []byte) error) error {
			f, err := os.Open(path)
			if err != nil {
				return err
			}
			defer f.Close()
			lines := bufio.NewScanner(f)
			for err == nil && lines.Scan() {
				reference, fields := splitRecord(lines.Bytes())
				err = visit(string(reference), fields)
			}
			return cmp.Or(err, lines.Err())
		}
	})
}

func (b *sinkBench) embedded(ctx context.Context, t *trial) (result, error) {
	return b.onDisk(ctx, t, "embedded", func(path string) scan {
		return scanOf(embedded.OpenReader, embedded.Config{Path: config.Path(path)})
	})
}

func (b *sinkBench) onDisk(ctx context.Context, t *trial, kind string, documents func(path string) scan) (r result, err error) {
	err = inFolder(func(dir string) (err error) {
		path := filepath.Join(dir, "events")
		r, err = b.readBack(ctx, t, "Type="+kind+"\nPath="+path, documents(path))
		return err
	})
	return r, err
}
