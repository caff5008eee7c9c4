// Command bench runs a matrix of cases, with tablefeed and with Bento in turn, and prints
// rate, CPU time and memory as a Markdown table. With -backlog and -scale it compares
// tablefeed with itself on ten times the input.
// With -sync it measures sync tasks, backfill and verify instead, with -sinks each sink,
// and with -brokers the way into and out of a queue on RabbitMQ.
// Run it with `make bench`, or another of the bench targets in `make help`. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
)

type options struct {
	bin, server, only string
	rows, rounds      int
	backlog, sinks    bool
	brokers, scale    bool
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
	flag.StringVar(&o.server, "server", "postgres", "postgres, mariadb or mysql; the matrix has cases for each instead")
	flag.StringVar(&o.only, "only", "", "comma-separated `names` of cases, or their beginnings, such as postgres,keys-uuid (default all);\nwith -backlog, out of bento, plain, idx and json (default plain);\nwith -scale, out of store, retry, status, api, metrics, subscription and events;\nwith -sync, out of plain, sync, backfill, read and verify;\nwith -sinks, out of bulk, webhook, file, idol, embedded, direct and meilisearch;\nwith -brokers, out of publish, write, consume and read")
	flag.IntVar(&o.rows, "rows", 0, "events in the table, or products (default 1000000 in the matrix, whose other sizes follow it, and with -backlog;\n10000 with -scale; 200000 into Meilisearch or a queue; else 400000)")
	flag.IntVar(&o.rounds, "rounds", 3, "drains for each line of the report, which gives medians")
	flag.BoolVar(&o.backlog, "backlog", false, "compare tablefeed with itself on ten times the rows")
	flag.BoolVar(&o.scale, "scale", false, "time dead letters, status, the page and subscriptions at one size and at ten times it")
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
	case o.scale && (o.brokers || o.sinks || o.sync || o.backlog):
		return errors.New("-scale goes with none of -brokers, -sinks, -sync and -backlog")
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
	case o.backlog:
		return runBacklog(ctx, o)
	case o.scale:
		return runScale(ctx, o)
	case o.server != "postgres":
		return fmt.Errorf("the matrix takes no -server; use -only %s", o.server)
	}
	return runMatrix(ctx, o)
}

func locate(bin, program string) (string, error) {
	path := filepath.Join(bin, program)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%w; `make bench` builds it", err)
	}
	return filepath.Abs(path)
}
