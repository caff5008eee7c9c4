// Command bench drains one event table with tablefeed and with Bento, in turn, into a
// stand-in for OpenSearch's _bulk, and prints rate, CPU time and memory.
// With -sync it measures sync tasks, backfill and verify instead, with -sinks each sink,
// and with -brokers the way into and out of a queue on RabbitMQ.
// Run it with `make bench`, or another of the bench targets in `make help`. It needs Linux.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

type options struct {
	bin, server, only string
	rows, rounds      int
	backlog, sinks    bool
	brokers           bool
	sync, opensearch  bool
	readOut           string
}

// An entry is one line of the report: a contender on a table of one size.
type entry struct {
	contender
	rows    int
	results []result
}

func main() {
	var o options
	flag.StringVar(&o.bin, "bin", "../bin", "`folder` that holds tablefeed and bento")
	flag.StringVar(&o.server, "server", "postgres", "postgres, mariadb or mysql")
	flag.StringVar(&o.only, "only", "", "comma-separated `contenders` out of bento, plain, idx and json (default all; plain with -backlog);\nwith -sync, out of plain, sync, backfill, read and verify;\nwith -sinks, out of bulk, webhook, file, idol, embedded, direct and meilisearch;\nwith -brokers, out of publish, write, consume and read")
	flag.IntVar(&o.rows, "rows", 0, "events in the table, or products (default 400000; 1000000 with -backlog; 200000 into Meilisearch or a queue)")
	flag.IntVar(&o.rounds, "rounds", 3, "drains for each line of the report, which gives medians")
	flag.BoolVar(&o.backlog, "backlog", false, "compare tablefeed with itself on ten times the rows")
	flag.BoolVar(&o.sync, "sync", false, "measure a sync task, backfill and verify, on products with two child tables")
	flag.BoolVar(&o.sinks, "sinks", false, "drain the table into each kind of sink")
	flag.BoolVar(&o.brokers, "brokers", false, "drain the table into a queue, and a queue into the stand-in, each beside a bare loop")
	flag.BoolVar(&o.opensearch, "opensearch", false, "with -sync, run read and verify on a real OpenSearch, which is started and loaded first")
	flag.StringVar(&o.readOut, "read-out", "", "only scroll through -rows products on the server at `URL`; -sync runs this as its bare client")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	switch {
	case o.rows < 0 || o.rounds < 1:
		return errors.New("-rows and -rounds must be positive")
	case o.readOut != "":
		return readOut(ctx, o.readOut, o.rows, o.rows)
	case o.sinks && (o.sync || o.backlog):
		return errors.New("-sinks goes with neither -sync nor -backlog")
	case o.brokers && (o.sinks || o.sync || o.backlog):
		return errors.New("-brokers goes with none of -sinks, -sync and -backlog")
	case o.sync:
		return runSync(ctx, o)
	case o.opensearch:
		return errors.New("-opensearch needs -sync; use `make bench-sync`")
	case !slices.Contains([]string{"postgres", "mariadb", "mysql"}, o.server):
		return fmt.Errorf("-server is %q; choose postgres, mariadb or mysql", o.server)
	case o.sinks:
		return runSinks(ctx, o)
	case o.brokers:
		return runBrokers(ctx, o)
	}
	entries, err := plan(o)
	if err != nil {
		return err
	}
	if err := checkSpace(entries[len(entries)-1].rows, tableBytes(o.server)); err != nil {
		return err
	}
	server, err := testserver.Start(ctx, o.server, testserver.Options{Durable: true})
	if err != nil {
		return err
	}
	defer server.Stop()
	table, err := newTable(ctx, server)
	if err != nil {
		return err
	}
	defer table.db.Close()

	// Taking turns spreads the machine's changes of mood over all contenders.
	for round := 1; round <= o.rounds; round++ {
		for _, e := range entries {
			r, err := drain(ctx, e.contender, table, e.rows)
			if err != nil {
				return fmt.Errorf("%s: %w", e.title, err)
			}
			e.results = append(e.results, r)
			fmt.Fprintf(os.Stderr, "round %d: %s: %d events in %.2f s, %.2f s of CPU, %.0f MiB\n",
				round, e.title, e.rows, r.seconds, r.cpuSeconds, r.peakMiB)
		}
	}

	fmt.Printf("\n%s %s, %d cores; rounds: %d; median rate and CPU, highest peak of memory\n\n",
		o.server, table.version, runtime.NumCPU(), o.rounds)
	if o.backlog {
		return reportBacklog(os.Stdout, entries)
	}
	return reportRace(os.Stdout, entries, o.server)
}

// plan lists the entries; the last has the largest table.
func plan(o options) ([]*entry, error) {
	names, sizes := cmp.Or(o.only, "bento,plain,idx,json"), []int{cmp.Or(o.rows, 400_000)}
	if o.backlog {
		small := cmp.Or(o.rows, 1_000_000)
		names, sizes = cmp.Or(o.only, "plain"), []int{small, 10 * small}
	}
	var entries []*entry
	for name := range strings.SplitSeq(names, ",") {
		c, ok := contenders[name]
		if !ok {
			return nil, fmt.Errorf("-only has %q; choose from bento, plain, idx and json", name)
		}
		var err error
		if c.program, err = locate(o.bin, c.program); err != nil {
			return nil, err
		}
		for _, rows := range sizes {
			entries = append(entries, &entry{contender: c, rows: rows})
		}
	}
	return entries, nil
}

func locate(bin, program string) (string, error) {
	path := filepath.Join(bin, program)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%w; `make bench` builds it", err)
	}
	return filepath.Abs(path)
}

// tableBytes is the disk space that one event takes.
func tableBytes(server string) int {
	if server == "mysql" {
		return 2400 // Its binary log holds each row twice more.
	}
	return 900
}

// checkSpace refuses a table that would fill the disk.
func checkSpace(rows, bytesPerRow int) error {
	const logs = 2 << 30
	free, err := freeBytes(os.TempDir())
	if err != nil {
		return err
	}
	if need := float64(rows)*float64(bytesPerRow) + logs; need > float64(free) {
		return fmt.Errorf("%d rows need about %.0f GB in %s, which has %.0f GB free; set TMPDIR to another disk, or lower -rows",
			rows, need/1e9, os.TempDir(), float64(free)/1e9)
	}
	return nil
}
