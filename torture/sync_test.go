package torture

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// generated is the layout that `tablefeed init` makes, for tables that have so many
// products already. A product of that stock has id % 4 tags.
func generated(stock int64) layout {
	var products []string
	for id := range stock {
		products = append(products, fmt.Sprintf("(%d, 0, 'stock %[1]d')", id+1))
	}
	l := layout{name: "generated", stock: stock, waiting: "SELECT count(*) FROM products_events", schema: []string{
		`CREATE TABLE tags (id bigint PRIMARY KEY, product_id bigint NOT NULL, label varchar(80) NOT NULL,
			FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE ON UPDATE CASCADE)`,
		"CREATE INDEX tags_product_id ON tags (product_id)",
		"INSERT INTO products VALUES " + strings.Join(products, ", "),
	}}
	for n := range 3 {
		l.schema = append(l.schema, fmt.Sprintf("INSERT INTO tags SELECT -4 * id - %d, id, name FROM products WHERE id %% 4 > %[1]d", n))
	}
	return l
}

// initialize installs the event table and the triggers, and returns the configuration.
func (tr *trial) initialize() string {
	tr.tablefeed("init", "--database", tr.shop.URL, "--table", "products", "--child", "tags", "--apply")
	text, err := os.ReadFile(filepath.Join(tr.dir, "connector.ini"))
	check(tr.t, err)
	return string(text)
}

// A syncQuota is the least that a trial of the generated layout goes through.
type syncQuota struct {
	acts  [2]quota // during the backfill, and during the reindex
	stock int64
	rate  int // of both commands
}

// runSync is the whole story of a trial of the generated layout. A reindex would
// mend whatever went wrong before it, so the backfill has a verdict of its own.
func (tr *trial) runSync(q syncQuota) {
	t := tr.t
	a, random := newApplication(tr.shop, q.acts[0].load, q.stock), newRandom(t, "rounds")
	act := func(q quota, errands ...func(context.Context)) {
		busy, stop := tr.beside(errands...)
		defer stop()
		tr.endure(a, random, q, busy)
		if stop(); t.Failed() {
			t.FailNow()
		}
		tr.conclude()
		tr.expectVerify(nil)
		if t.Failed() {
			t.FailNow()
		}
	}
	backfill, reindex, verify := tr.newErrand("backfill"), tr.newErrand("reindex"), tr.newErrand("verify")
	rate := "--rate=" + strconv.Itoa(q.rate)
	act(q.acts[0], func(ctx context.Context) {
		backfill.persist(ctx, rate)
		verify.watch(ctx, func() bool { return false })
	})
	act(q.acts[1],
		func(ctx context.Context) { reindex.persist(ctx, rate) },
		func(ctx context.Context) { verify.watch(ctx, func() bool { return !reindex.over.Load() }) })
	tr.tally.errandKills, tr.tally.verifies = backfill.kills+reindex.kills, verify.successes
	tr.plantAndRepair()
}

// plantAndRepair loses the events of some changes to products that the application
// has left alone.
func (tr *trial) plantAndRepair() {
	tr.shop.Exec(tr.t,
		"INSERT INTO products VALUES (0, 0, 'missing')",
		"UPDATE products SET name = 'new' WHERE id = 4",
		"UPDATE tags SET label = 'new' WHERE id = -24", // of product 6
		"DELETE FROM products WHERE id = 8",
		"UPDATE tags SET product_id = 12 WHERE product_id = 10",
		"DELETE FROM products_events")
	damage := map[string]string{"0": "missing", "4": "stale", "6": "stale", "8": "extra", "10": "stale", "12": "stale"}
	tr.expectVerify(damage)
	expect(tr.t, tr.audit(), []string{"0"}, []string{"10", "12", "4", "6"}, []string{"8"})

	tr.tablefeed("verify", "--repair")
	expect(tr.t, tr.audit(), nil, nil, nil)
	tr.expectVerify(nil)
}

// expectVerify checks the exit status of verify, and the kind of difference that it
// gives for each reference.
func (tr *trial) expectVerify(want map[string]string) {
	tr.t.Helper()
	tr.note("verify in peace")
	ctx, cancel := context.WithTimeout(tr.t.Context(), patience)
	defer cancel()
	cmd := tr.command(ctx, "command", tr.shop.URL, 2000, patience, "verify", "--json")
	output, err := cmd.Output()
	got, lines := make(map[string]string), 0
	for line := range strings.Lines(string(output)) {
		var difference struct{ Kind, Reference string }
		check(tr.t, json.Unmarshal([]byte(line), &difference))
		got[difference.Reference] = difference.Kind
		lines++
	}
	if !maps.Equal(got, want) || lines != len(want) || cmd.ProcessState.ExitCode() != min(len(want), 1) {
		tr.t.Errorf("verify should find %v, but ended with %v after\n%.2000s", want, err, output)
	}
}
