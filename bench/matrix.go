package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// A group is some lines of the matrix that share a table, and a yardstick if they have one.
type group struct {
	server string
	lines  []*line
	// run measures the lines, and makes sure of what arrived.
	run func(m *matrix, ctx context.Context, g *group) error

	// For drains:
	shape shape
	rows  int
	peer  job // Bento's tuning
}

// A matrix is what the groups share.
type matrix struct {
	options
	*table
	tablefeed, bento string             // paths
	inFlight         int                // what suits Bento best at a slow sink, once known
	engine           *testserver.Server // OpenSearch, while its cases last
}

// groups lists every case. The other sizes follow from rows.
func groups(rows int) (all []*group) {
	for _, server := range []struct{ name, title string }{{"postgres", "PostgreSQL"}, {"mariadb", "MariaDB"}, {"mysql", "MySQL"}} {
		g := &group{server: server.name, run: (*matrix).race, shape: shape{key: consecutive}, rows: rows}
		for _, name := range []string{"plain", "idx", "json"} {
			c := contenders[name]
			title := server.title + ", consecutive keys" + strings.TrimPrefix(c.title, "tablefeed")
			g.lines = append(g.lines, newLine(server.name+"-"+name, title, c.template, target{ratio: 2, cpu: 0.5, mib: targetMiB}))
		}
		all = append(all, g)
	}
	add := func(run func(*matrix, context.Context, *group) error, s shape, rows int, peer job, lines ...*line) {
		all = append(all, &group{"postgres", lines, run, s, max(rows, 10), peer})
	}
	race, faster, twice := (*matrix).race, target{ratio: 1.5}, target{ratio: 2}
	add(race, shape{key: scattered}, rows, job{}, newLine("keys-scattered", "scattered integer keys", "", faster))
	add(race, shape{key: uuid}, rows, job{}, newLine("keys-uuid", "UUID keys", "", faster))
	add(race, shape{key: composite}, rows, job{}, newLine("keys-composite", "composite keys", "", faster))
	add(race, shape{key: gapped, expect: func(a article) expectation { return derived{a} }}, rows, job{Derive: true},
		newLine("documents-template", "template with if, range and functions", "logic.tmpl", faster))
	add(race, shape{key: gapped, more: wideColumns(), expect: func(a article) expectation { return wide{a} }}, rows*45/100, job{Batch: 1000},
		newLine("documents-wide", "50 columns (fewer rows, about the same bytes)", "", faster))
	add(race, shape{key: gapped, large: true}, rows/150, job{Batch: 20},
		newLine("documents-large", "100 KB documents (fewer rows, about the same bytes)", "", faster))

	distinct, repeated, engine := shape{key: gapped}, shape{key: gapped, changes: 5}, rows/5
	add((*matrix).slow, distinct, rows, job{}, newLine("slow-distinct", "a sink that takes 20 ms, distinct references", "", twice))
	add((*matrix).slow, repeated, rows, job{}, newLine("slow-repeated", "a sink that takes 20 ms, each reference five times, in order", "", twice))
	add((*matrix).opensearch, distinct, engine, job{}, newLine("opensearch-distinct", "OpenSearch, distinct references", "", target{ratio: 1}))
	add((*matrix).opensearch, repeated, engine, job{}, newLine("opensearch-repeated", "OpenSearch, each reference five times", "", twice))
	add((*matrix).embedded, distinct, engine, job{}, newLine("embedded-index", "embedded index", "", target{ratio: 0.8}))
	add((*matrix).search, shape{key: gapped, more: []string{rareColumn}}, max(rows, 10_000), job{},
		newLine("search-rare", "search for a rare word", "", target{growth: 20}),
		newLine("search-common", "search for a common word", "", target{growth: 20}))
	add((*matrix).latency, shape{key: gapped}, max(rows/1000, 100), job{},
		newLine("latency", "commit to sink at 200 events/s with `@every 20ms`, p99", "", target{ms: 50}))
	add((*matrix).start, shape{}, 10*rows, job{},
		newLine("start-once", "`run --once`, with 10 of the table's rows waiting", "", target{ms: 200}),
		newLine("start-check", "`check`", "", target{ms: 200}),
		newLine("start-dry-run", "`run --dry-run`", "", target{ms: 200}))

	// Each server is started once.
	slices.SortStableFunc(all, func(a, b *group) int { return strings.Compare(b.server, a.server) })
	return all
}

// pick keeps the lines whose names begin with one of the comma-separated prefixes.
func pick(all []*group, only string) ([]*group, error) {
	prefixes := strings.Split(only, ",")
	var names []string
	for _, g := range all {
		g.lines = slices.DeleteFunc(g.lines, func(l *line) bool {
			names = append(names, l.name)
			return !slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(l.name, p) })
		})
	}
	for _, p := range prefixes {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, p) }) {
			return nil, fmt.Errorf("-only has %q; choose from %s", p, strings.Join(names, ", "))
		}
	}
	return slices.DeleteFunc(all, func(g *group) bool { return len(g.lines) == 0 }), nil
}

// runMatrix prints each group's lines as soon as it has them. A group that fails does not stop the rest.
func runMatrix(ctx context.Context, o options) error {
	rows := cmp.Or(o.rows, 1_000_000)
	chosen, err := pick(groups(rows), o.only)
	if err != nil {
		return err
	}
	m := &matrix{options: o}
	if m.tablefeed, err = locate(o.bin, "tablefeed"); err != nil {
		return err
	}
	if m.bento, err = locate(o.bin, "bento"); err != nil {
		return err
	}
	fmt.Print(matrixHeading)
	var servers []string
	var failures error
	stop := func() {}
	defer func() { stop() }()
	defer m.stopEngine()
	for _, g := range chosen {
		if !strings.HasPrefix(g.lines[0].name, "opensearch") {
			m.stopEngine()
		}
		if m.table == nil || m.table.server != g.server {
			stop()
			if m.table, stop, err = startTable(ctx, g.server, rows, 2*tableBytes("mysql")); err != nil {
				stop = func() {}
				return errors.Join(failures, err)
			}
			servers = append(servers, g.server+" "+m.version)
		}
		for _, l := range g.lines {
			l.program, l.rows, l.job = m.tablefeed, g.rows, g.shape.job()
		}
		err := g.run(m, ctx, g)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for _, l := range g.lines {
			if err != nil {
				fmt.Printf("| %s | %s | | | | | | FAILED |\n", l.title, grouped(float64(l.rows)))
			} else {
				fmt.Println(l.markdown())
			}
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "bench:", err)
			failures = errors.New("some cases failed; their errors are above")
		}
	}
	fmt.Printf("\n%s; %d cores; rounds: %d. Times and CPU are medians, and memory is the highest peak. "+
		"Of two figures, the first is tablefeed's.\n", strings.Join(servers, ", "), runtime.NumCPU(), o.rounds)
	return failures
}
