package torture

import "testing"

// A killed process leaves a request on its way to OpenSearch, which arrives after
// the next process has delivered a later change. The event row was rewritten in
// between, so nobody sends the earlier change again. Chance seldom lines this up.
func TestLateRequestOfKilledProcessChangesNothing(t *testing.T) {
	install(t)
	const (
		add    = "INSERT INTO products VALUES (1, 1, 'first')"
		update = "UPDATE products SET stamp = stamp + 1, name = name || ' again'"
		remove = "DELETE FROM products"
	)
	for name, story := range map[string]struct{ before, late, after []string }{
		"add, then update":          {nil, []string{add}, []string{update}},
		"add, then remove":          {nil, []string{add}, []string{remove}},
		"replace, then update":      {[]string{add}, []string{remove, add}, []string{update}},
		"update, then update":       {[]string{add}, []string{update}, []string{update}},
		"update, then remove":       {[]string{add}, []string{update}, []string{remove}},
		"first update, then remove": {nil, []string{add, update}, []string{remove}},
		"remove, then add":          {[]string{add}, []string{remove}, []string{add}},
		"remove, then update":       {[]string{add}, []string{remove}, []string{add, update}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := newTrial(t, engine{dialect: sqlite}, nil, rewritten, "opensearch")
			tr.shop.Exec(t, story.before...)
			tr.tablefeed("run", "--once")

			tr.shop.Exec(t, story.late...)
			held, release := tr.search.holdNextWrite(t)
			tr.start(1)
			tr.await(held, "a request")
			tr.signal(tr.running[0], false)()

			tr.shop.Exec(t, story.after...)
			tr.tablefeed("run", "--once")
			release()
			expect(t, tr.audit(), nil, nil, nil)
		})
	}
}
