package torture

import "testing"

// These tests force interleavings that the random trials seldom line up.

// A killed process leaves a request on its way to OpenSearch, which arrives after
// the next process has delivered a later change. The event row was rewritten in
// between, so nobody sends the earlier change again.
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

// An open transaction keeps a product's add event from being deleted, and then
// rolls back. The add is sent again, so the update after it must be too.
func TestEventThatStaysBehindUndoesNoLaterOne(t *testing.T) {
	install(t)
	tr := newTrial(t, engine{server: "mariadb", dialect: mysql}, nil, threeTables, "embedded")
	tr.shop.Exec(t, "INSERT INTO products VALUES (1, 1, 'old')", "UPDATE products SET stamp = 2, name = 'new'")
	tx, err := tr.shop.DB.BeginTx(t.Context(), nil)
	check(t, err)
	defer tx.Rollback()
	_, err = tx.ExecContext(t.Context(), "DELETE FROM products; INSERT INTO products VALUES (1, 3, 'never')")
	check(t, err)

	// Whether leaving locked events behind counts as success is not the question here.
	_ = tr.command(t.Context(), "command", tr.shop.URL, 1, patience, "run", "--once").Run()
	expect(t, tr.audit(), nil, nil, nil)
	if tr.shop.count(t, "SELECT count(*) FROM add_events") != 1 {
		t.Fatal("the add event did not stay behind")
	}

	check(t, tx.Rollback())
	tr.tablefeed("run", "--once")
	expect(t, tr.audit(), nil, nil, nil)
}
