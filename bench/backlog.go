package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
)

// runBacklog has each contender drain a table, and one ten times as large.
func runBacklog(ctx context.Context, o options) error {
	small := cmp.Or(o.rows, 1_000_000)
	var entries []*entry
	for name := range strings.SplitSeq(cmp.Or(o.only, "plain"), ",") {
		c, ok := contenders[name]
		if !ok {
			return fmt.Errorf("-only has %q; choose from bento, plain, idx and json", name)
		}
		var err error
		if c.program, err = locate(o.bin, c.program); err != nil {
			return err
		}
		entries = append(entries, &entry{contender: c, rows: small}, &entry{contender: c, rows: 10 * small})
	}
	table, stop, err := startTable(ctx, o.server, 10*small, tableBytes(o.server))
	if err != nil {
		return err
	}
	defer stop()
	err = takeTurns(entries, o.rounds, func(e *entry) (result, error) { return drain(ctx, e.contender, table, e.rows) })
	if err != nil {
		return err
	}
	fmt.Printf("\n%s %s, %d cores; rounds: %d; median rate and CPU, highest peak of memory\n\n",
		o.server, table.version, runtime.NumCPU(), o.rounds)
	return reportBacklog(os.Stdout, entries)
}
