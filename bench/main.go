// Command bench drains one event table with tablefeed and with Bento, in turn, into a
// stand-in for OpenSearch's _bulk, and prints rate, CPU time and memory.
// Run it with `make bench` or `make bench-backlog`. It needs Linux.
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
	backlog           bool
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
	flag.StringVar(&o.only, "only", "", "comma-separated `contenders` out of bento, plain, idx and json (default all; plain with -backlog)")
	flag.IntVar(&o.rows, "rows", 0, "events in the table (default 400000; 1000000 with -backlog)")
	flag.IntVar(&o.rounds, "rounds", 3, "drains for each line of the report, which gives medians")
	flag.BoolVar(&o.backlog, "backlog", false, "compare tablefeed with itself on ten times the rows")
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
	entries, err := plan(o)
	if err != nil {
		return err
	}
	if err := checkSpace(o.server, entries[len(entries)-1].rows); err != nil {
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
	if !slices.Contains([]string{"postgres", "mariadb", "mysql"}, o.server) {
		return nil, fmt.Errorf("-server is %q; choose postgres, mariadb or mysql", o.server)
	}
	if o.rows < 0 || o.rounds < 1 {
		return nil, errors.New("-rows and -rounds must be positive")
	}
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
		if c.program, err = filepath.Abs(filepath.Join(o.bin, c.program)); err != nil {
			return nil, err
		}
		if _, err := os.Stat(c.program); err != nil {
			return nil, fmt.Errorf("%w; `make bench` builds it", err)
		}
		for _, rows := range sizes {
			entries = append(entries, &entry{contender: c, rows: rows})
		}
	}
	return entries, nil
}

// checkSpace refuses a table that would fill the disk.
func checkSpace(server string, rows int) error {
	const logs = 2 << 30
	bytesPerRow := 900
	if server == "mysql" {
		bytesPerRow = 2400 // Its binary log holds each row twice more.
	}
	free, err := freeBytes(os.TempDir())
	if err != nil {
		return err
	}
	if need := float64(rows)*float64(bytesPerRow) + logs; need > float64(free) {
		return fmt.Errorf("%d events need about %.0f GB in %s, which has %.0f GB free; set TMPDIR to another disk, or lower -rows",
			rows, need/1e9, os.TempDir(), float64(free)/1e9)
	}
	return nil
}
