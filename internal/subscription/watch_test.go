package subscription

import (
	"errors"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/state"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestARowIsSentWhenItsKeyEnters(t *testing.T) {
	eachRig(t, func(r rig) {
		w := r.items(2)
		r.expect(w, "")
		r.exec(`INSERT INTO items VALUES (1, 'c'), (2, 'a'), (3, 'b')`)
		r.expect(w, "a b|c")
		r.expect(r.items(2), "")
		r.expect(r.watch("other", `SELECT label, id FROM items WHERE id < 3 ORDER BY id;`, 0, "id"), "c a")
		r.exec(`UPDATE items SET label = 'changed' WHERE id = 1`, `UPDATE items SET id = 4 WHERE id = 2`)
		r.expect(w, "a")
		r.exec(`DELETE FROM items WHERE id = 3`)
		r.expect(w, "")
		r.exec(`INSERT INTO items VALUES (2, 'back'), (3, 'too')`)
		r.expect(w, "back too")
		must(r, r.store.ForgetSeen(r.Context(), "ITEMS"))
		r.expect(w, "a back|changed too")
	})
}

func TestALateCommitIsNotMissed(t *testing.T) {
	eachRig(t, func(r rig) {
		if r.app.Server == "sqlite" { // whose one writer would keep the state waiting
			r.store = newRig(r.T, testserver.SQLite(r)).store
		}
		w := r.items(0)
		r.exec(`INSERT INTO items VALUES (2, 'early')`)
		tx, err := r.app.DB.BeginTx(r.Context(), nil)
		must(r, err)
		_, err = tx.ExecContext(r.Context(), `INSERT INTO items VALUES (1, 'late')`)
		must(r, err)
		r.expect(w, "early")
		must(r, tx.Commit())
		r.expect(w, "late")
	})
}

func TestKeysOfEveryKindAreToldApart(t *testing.T) {
	eachRig(t, func(r rig) {
		blob, ff, zero, stamp := "BLOB", "X'ff'", "X'ff00'", "DATETIME"
		if r.db.Dialect == database.Postgres {
			blob, ff, zero, stamp = "BYTEA", `'\xff'`, `'\xff00'`, "TIMESTAMPTZ"
		}
		r.exec(`CREATE TABLE odd (n INTEGER, a VARCHAR(9), b VARCHAR(9), c ` + blob + `, d ` + stamp + `, e DECIMAL(6,2), f FLOAT, g BIT)`)
		w := r.watch("odd", `SELECT * FROM odd ORDER BY n + 0 DESC`, 0, "a", "b", "c", "d", "e", "f", "g")
		bit := "1"
		if r.db.Dialect == database.Postgres {
			bit = "B'1'"
		}
		for _, row := range []string{
			`a) VALUES (1, NULL`, `a) VALUES (1, ''`, `b) VALUES (1, ''`, `a) VALUES (1, 'x'`, `a) VALUES (1, 'X'`, `a) VALUES (1, 'x '`,
			`a, b) VALUES (1, 'x', 'yz'`, `a, b) VALUES (1, 'xy', 'z'`, `a) VALUES (1, 'O''B😀'`, `c) VALUES (1, ` + ff, `c) VALUES (1, ` + zero,
			`d) VALUES (1, '2024-03-10 02:30:00'`, `e) VALUES (1, 1.5`, `f) VALUES (1, 0.1`, `g) VALUES (1, ` + bit,
		} {
			r.exec(`INSERT INTO odd (n, ` + row + `)`)
			r.expect(w, "1")
		}
		r.expect(w, "")

		// A server may give a value another type once it has been through a temporary table.
		r.exec(`DELETE FROM odd`, `INSERT INTO odd VALUES (1, 'a', 'b ', `+ff+`, '2024-03-10 02:30:00', 1.5, 0.1, `+bit+`)`)
		for _, sql := range []string{
			`SELECT DISTINCT * FROM odd ORDER BY a`,
			`SELECT * FROM odd UNION SELECT * FROM odd ORDER BY a`,
			`SELECT n, a, b, c, d, e / 7 AS e, f * 3 AS f, g FROM odd GROUP BY n, a, b, c, d, odd.e, odd.f, g ORDER BY count(*)`,
			`SELECT n, a, b, c, d, e / 7 AS e, coalesce(f, f) AS f, coalesce(g, g) AS g FROM odd`,
		} {
			r.expect(r.watch(sql, sql, 0, w.settings.Keys...), "1")
		}
	})
}

// Stored keys are made from the cells that package database gives. If those change,
// every subscription sends its rows again.
func TestStoredKeysAreFrozen(t *testing.T) {
	eachRig(t, func(r rig) {
		r.exec(`INSERT INTO items VALUES (7, 'ab')`)
		r.expect(r.watch("frozen", `SELECT label, id, NULLIF(id, 7) AS gap FROM items`, 0, "id", "gap", "label"), "ab")
		seen, err := r.store.Seen(r.Context(), "frozen")
		must(r, err)
		// printf 'i\00170\000s\002ab' | sha256sum
		if seen.Sum != (state.Sum{0xfa894449e9bfe531, 0x701ae4134437daaf}) {
			r.Errorf("got %x", seen.Sum)
		}
	})
}

func TestAKeyIsRememberedWithItsLastRow(t *testing.T) {
	eachRig(t, func(r rig) {
		r.exec(`CREATE TABLE orders (id INTEGER)`, `INSERT INTO orders VALUES (1), (2), (3), (4)`,
			`INSERT INTO items VALUES (1, 'a'), (2, 'b'), (2, 'c'), (3, 'd'), (4, 'e'), (3, 'f')`)
		join := func() *Watch {
			return r.watch("join", `SELECT label, o.id FROM orders o JOIN items i ON i.id = o.id ORDER BY label`, 2, "id")
		}
		p := r.open(join())
		for range 3 {
			must(r, r.read(p).Settle(r.Context()))
		}
		if r.read(p); p.Close() {
			r.Error("drained with a batch unsettled")
		}
		r.expect(join(), "d f")
		r.expect(join(), "")
		must(r, r.store.ForgetSeen(r.Context(), "join"))
		r.expect(join(), "a|b c|d e…|f")
	})
}

func TestAQuietPollTouchesNoRowsAndNoRememberedKeys(t *testing.T) {
	eachRig(t, func(r rig) {
		r.exec(`INSERT INTO items VALUES (1, 'a'), (2, 'b'), (2, 'c')`)
		repeats := r.items(0)
		unique := func() *Watch { return r.watch("unique", `SELECT label FROM items ORDER BY label`, 0, "label") }
		r.expect(repeats, "a b c")
		r.expect(unique(), "a b c")
		// Any write, and any read of the keys, now fails.
		r.exec(`DROP TABLE tablefeed_seen_pages`, `DROP TABLE tablefeed_store`)
		for _, w := range []*Watch{repeats, unique()} {
			if p := r.open(w); p.spool != nil || !p.Close() {
				r.Error("the rows were read")
			}
		}
	})
}

func TestNoReadIsOpenWhileTheSinkWorks(t *testing.T) {
	eachRig(t, func(r rig) {
		r.exec(`INSERT INTO items VALUES (1, 'a'), (2, 'b')`)
		p := r.open(r.items(1))
		defer p.Close()
		r.exec(`DROP TABLE items`)
		if inUse, got := r.db.Stats().InUse, r.drain(p); inUse != 0 || got != "a|b" {
			r.Errorf("got %q with %d connections in use", got, inUse)
		}
	})
}

func TestAnotherProcessWatchesInBetween(t *testing.T) {
	eachRig(t, func(r rig) {
		first, second := r.items(0), r.items(0)
		r.exec(`INSERT INTO items VALUES (1, 'a'), (1, 'b')`)
		r.expect(first, "a b")
		r.exec(`UPDATE items SET id = 2`)
		r.expect(second, "a b")
		r.exec(`UPDATE items SET id = 1`) // just what the first saw last
		r.expect(first, "a b")

		r.exec(`INSERT INTO items VALUES (3, 'c')`)
		p := r.open(first)
		r.expect(second, "c")
		if err := r.read(p).Settle(r.Context()); !errors.Is(err, state.ErrSeenChanged) || p.Close() {
			r.Errorf("the overtaken pass settled with %v", err)
		}
		r.expect(first, "")
	})
}

func TestStop(t *testing.T) {
	r, stop := newRig(t, testserver.SQLite(t)), make(chan struct{})
	r.exec(`INSERT INTO items VALUES (1, 'a'), (2, 'b')`)
	p, err := r.items(1).Open(t.Context(), r.store, r.dir, stop)
	must(t, err)
	b := r.read(p)
	close(stop)
	must(t, b.Settle(t.Context()))
	if r.read(p) != nil || p.Close() {
		t.Error("the pass went on")
	}
	endless := r.watch("endless", `WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT id FROM n`, 1, "id")
	p, err = endless.Open(t.Context(), r.store, r.dir, stop)
	if must(t, err); r.read(p) != nil || p.Close() {
		t.Error("the read went on")
	}
	r.expect(r.items(1), "b")
}

func TestCheckAndPreview(t *testing.T) {
	eachRig(t, func(r rig) {
		r.exec(`INSERT INTO items VALUES (1, 'c'), (2, 'a'), (3, 'b')`)
		w := r.items(2)
		if columns, err := w.Check(r.Context()); err != nil || strings.Join(columns, " ") != "label id" {
			r.Errorf("got %v, %v", columns, err)
		}
		for limit, want := range []string{"a b|c", "a"} {
			source, end, err := w.Preview(r.Context(), limit)
			must(r, err)
			if got := r.drain(source); got != want {
				r.Errorf("got %q, want %q", got, want)
			}
			end()
		}
		r.expect(w, "a b|c")

		for _, c := range []struct{ sql, keys, setting, says string }{
			{`DELETE FROM items RETURNING id`, "id", "SQL", ""},
			{`SELECT id FROM items LIMIT 2`, "id", "SQL", "LIMIT"},
			{`SELECT id FROM missing`, "id", "SQL", "missing"},
			{`SELECT id FROM items`, "", "PrimaryKeys", "name the columns"},
			{`SELECT id FROM items`, "id id", "PrimaryKeys", "twice"},
			{`SELECT id FROM items`, "ID", "PrimaryKeys", "case-sensitive"},
		} {
			w, err := NewWatch(r.db, &fetchtask.Task{Name: "T"}, WatchSettings{Name: "T", SQL: c.sql, Keys: strings.Fields(c.keys)})
			if err == nil {
				_, err = w.Check(r.Context())
			}
			if e, ok := errors.AsType[*fetchtask.TaskError](err); !ok || e.Setting != c.setting || !strings.Contains(e.Error(), c.says) {
				r.Errorf("%v gave %v", c, err)
			}
		}
	})
}

func TestKeysThatNeverRepeatAreDiagnosed(t *testing.T) {
	r := newRig(t, testserver.SQLite(t))
	w := r.watch("random", `SELECT random() AS id`, 0, "id")
	for range maxVanished - 1 {
		r.open(w).Close()
	}
	if _, err := w.Open(t.Context(), r.store, r.dir, nil); err == nil || !strings.Contains(err.Error(), "PrimaryKeys: the keys differ") {
		t.Errorf("got %v", err)
	}
}

func TestAQueryCannotWrite(t *testing.T) {
	r := newRig(t, testserver.Postgres(t))
	r.exec(`CREATE FUNCTION grow() RETURNS integer LANGUAGE sql AS 'INSERT INTO items VALUES (1) RETURNING id'`)
	if _, err := r.watch("grow", `SELECT grow() AS id`, 0, "id").Open(t.Context(), r.store, r.dir, nil); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("got %v", err)
	}
}
