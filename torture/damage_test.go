package torture

import (
	"slices"
	"strings"
	"testing"
)

// The audit must find each kind of damage in each real sink, and nothing else.
func TestAuditFindsPlantedDamage(t *testing.T) {
	install(t)
	for _, sinkType := range sinkTypes {
		t.Run(sinkType, func(t *testing.T) {
			t.Parallel()
			tr := newTrial(t, engine{dialect: sqlite}, nil, appended, sinkType)
			tr.shop.Exec(t, "INSERT INTO products VALUES (1, 1, 'sound'), (2, 2, 'old'), (3, 3, 'doomed'), (4, 4, 'first'), (5, 5, 'kettle')")
			tr.tablefeed("run", "--once")
			expect(t, tr.audit(), nil, nil, nil)

			tr.shop.Exec(t,
				// These events are lost.
				"INSERT INTO products VALUES (6, 6, 'missing')",
				"UPDATE products SET stamp = 7, name = 'new' WHERE id = 2",
				"DELETE FROM products WHERE id = 3",
				"UPDATE products SET stamp = 8, name = 'second' WHERE id = 4",
				"DELETE FROM events",
				// This one covers the loss in product 4.
				"UPDATE products SET stamp = 9, name = 'third' WHERE id = 4",
				// This one has the right stamp, and other text.
				"UPDATE products SET stamp = 10 WHERE id = 5",
				"UPDATE events SET name = 'kettl' WHERE id = 5",
				// And this document never was a product.
				"INSERT INTO events VALUES (100, 'add', 7, 11, 'invented')")
			tr.tablefeed("run", "--once")

			lost, wrong, extra := []string{"6"}, []string{"2", "5"}, []string{"3", "7"}
			if sinkType == "file" {
				lost, extra = append(lost, "2", "3", "4", "6"), append(extra, "7")
			}
			expect(t, tr.audit(), lost, wrong, extra)
		})
	}
}

func TestAuditAllowsRepeatsButNotDisorder(t *testing.T) {
	history := map[string][]change{"1": {{"add", 1}, {"update", 2}, {"remove", 0}, {"add", 3}}}
	lines := map[rune]line{
		'a': {"add", "1", product{Stamp: 1}},
		'b': {"update", "1", product{Stamp: 2}},
		'c': {"remove", "1", product{}},
		'd': {"add", "1", product{Stamp: 3}},
	}
	for order, lost := range map[string][]string{"abcd": nil, "ababcdcd": nil, "bacd": {"1"}, "abdd": {"1"}, "acbd": {"1"}} {
		t.Run(order, func(t *testing.T) {
			var arrived []line
			for _, letter := range order {
				arrived = append(arrived, lines[letter])
			}
			var v verdict
			v.compareEvents(history, arrived, true)
			expect(t, v, lost, nil, nil)
		})
	}
}

// expect checks which products a verdict names.
func expect(t *testing.T, v verdict, lost, wrong, extra []string) {
	t.Helper()
	names := func(finding, id string) bool { return strings.HasPrefix(finding, "product "+id+" ") }
	if !slices.EqualFunc(v.lost, lost, names) || !slices.EqualFunc(v.wrong, wrong, names) || !slices.EqualFunc(v.extra, extra, names) {
		t.Errorf("want lost %v, wrong %v and extra %v; got\n%s", lost, wrong, extra, v)
	}
}
