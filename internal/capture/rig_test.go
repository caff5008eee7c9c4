package capture

import (
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

// A rig is a database and the application that writes to it.
type rig struct {
	*testserver.Database
	t    testing.TB
	plan *Plan
}

func eachRig(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Parallel()
	for _, server := range []string{"postgres", "mariadb", "mysql", "sqlite"} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, server))
		})
	}
}

func newRig(t testing.TB, server string) *rig {
	r := &rig{Database: testserver.New(t, server), t: t}
	if server == "sqlite" {
		r.DB.SetMaxOpenConns(1)
		r.exec("PRAGMA foreign_keys = ON")
	}
	return r
}

func (r *rig) mysql() bool { return r.Server == "mysql" || r.Server == "mariadb" }

// exec runs statements in which names are in backticks.
func (r *rig) exec(statements ...string) {
	r.t.Helper()
	for _, statement := range statements {
		if !r.mysql() {
			statement = strings.ReplaceAll(strings.ReplaceAll(statement, `"`, `""`), "`", `"`)
		}
		r.Exec(r.t, statement)
	}
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) inspect(url, table string, children ...string) (*Plan, error) {
	r.t.Helper()
	c, err := ParseConnection(url, ".")
	r.must(err)
	db, err := database.Open(c.Target, database.Options{})
	r.must(err)
	r.t.Cleanup(func() { db.Close() })
	return Inspect(r.t.Context(), db, table, children)
}

func (r *rig) install(table string, children ...string) {
	r.t.Helper()
	var err error
	r.plan, err = r.inspect(r.URL, table, children...)
	r.must(err)
	r.must(r.plan.CheckPrivileges(r.t.Context()))
	r.must(r.plan.Apply(r.t.Context()))
}

// rows returns the rows of a query, sorted, with / between their cells.
func (r *rig) rows(query string) (found []string) {
	r.t.Helper()
	rows, err := r.DB.QueryContext(r.t.Context(), query)
	r.must(err)
	defer rows.Close()
	columns, err := rows.Columns()
	r.must(err)
	cells := each(columns, func(string) any { return new(sql.NullString) })
	for rows.Next() {
		r.must(rows.Scan(cells...))
		found = append(found, strings.Join(each(cells, func(c any) string { return c.(*sql.NullString).String }), "/"))
	}
	r.must(rows.Err())
	slices.Sort(found)
	return found
}

// drain returns the keys of the waiting events, and deletes those.
func (r *rig) drain() []string {
	r.t.Helper()
	p := r.plan
	keys := r.rows("SELECT " + list(each(p.events.columnNames(), p.quote)) + " FROM " + p.sqlName(p.events))
	r.Exec(r.t, "DELETE FROM "+p.sqlName(p.events))
	return keys
}

// want runs a statement, and wants events for exactly these keys.
func (r *rig) want(statement string, keys ...string) {
	r.t.Helper()
	r.exec(statement)
	if got := slices.Compact(r.drain()); !slices.Equal(got, keys) {
		r.t.Errorf("%.200s: events for %q, want %q", statement, got, keys)
	}
}

// objects lists the tables, triggers and functions.
func (r *rig) objects() []string {
	switch r.Server {
	case "postgres":
		return r.rows(`SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace UNION ALL
			SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace UNION ALL SELECT tgname FROM pg_trigger`)
	case "sqlite":
		return r.rows("SELECT name FROM sqlite_schema WHERE name <> 'sqlite_sequence'")
	}
	return slices.Concat(r.rows("SHOW TABLES"), r.rows("SELECT TRIGGER_NAME FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = DATABASE()"))
}

func (r *rig) wantObjects(want []string) {
	r.t.Helper()
	if got := r.objects(); !slices.Equal(got, want) {
		r.t.Errorf("the database holds %q, want %q", got, want)
	}
}

func (r *rig) wantRefusal(err error, parts ...string) {
	r.t.Helper()
	if _, ok := errors.AsType[Refusal](err); !ok {
		r.t.Fatalf("got %v, want a refusal", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			r.t.Errorf("%q lacks %q", err, part)
		}
	}
}

var shopChildren = []string{"labels", "stock", "tags", "variants", "product_labels", "brands"}

// shop has a child, a grandchild, a link table with its far side, and a look-up
// by a unique column. Product 3 has no related rows.
func (r *rig) shop() {
	const cascades = " ON DELETE CASCADE ON UPDATE CASCADE"
	r.exec(
		"CREATE TABLE brands (id int PRIMARY KEY, code varchar(10) NOT NULL UNIQUE, name varchar(50))",
		"CREATE TABLE products (id int PRIMARY KEY, name varchar(50), note text, brand varchar(10), FOREIGN KEY (brand) REFERENCES brands (code) ON DELETE SET NULL ON UPDATE CASCADE)",
		"CREATE TABLE tags (product_id int, tag varchar(50), FOREIGN KEY (product_id) REFERENCES products (id)"+cascades+")",
		"CREATE TABLE variants (id int PRIMARY KEY, product_id int, FOREIGN KEY (product_id) REFERENCES products (id)"+cascades+")",
		"CREATE TABLE stock (variant_id int PRIMARY KEY, amount int, FOREIGN KEY (variant_id) REFERENCES variants (id)"+cascades+")",
		"CREATE TABLE labels (id int PRIMARY KEY, name varchar(50))",
		"CREATE TABLE product_labels (product_id int, label_id int, PRIMARY KEY (product_id, label_id), FOREIGN KEY (product_id) REFERENCES products (id)"+cascades+", FOREIGN KEY (label_id) REFERENCES labels (id)"+cascades+")",
		"CREATE INDEX i1 ON products (brand)", "CREATE INDEX i2 ON tags (product_id)", "CREATE INDEX i3 ON variants (product_id)", "CREATE INDEX i4 ON product_labels (label_id)",
		"INSERT INTO brands VALUES (1, 'a', 'Acme'), (2, 'b', 'Bolt')",
		"INSERT INTO products VALUES (1, 'pan', NULL, 'a'), (2, 'pot', NULL, 'a'), (3, 'lid', NULL, NULL)",
		"INSERT INTO tags VALUES (1, 'iron')", "INSERT INTO variants VALUES (10, 1), (20, 2)", "INSERT INTO stock VALUES (10, 5)",
		"INSERT INTO labels VALUES (7, 'sale'), (8, 'new')", "INSERT INTO product_labels VALUES (1, 7), (2, 7), (2, 8)",
	)
}
