package capture

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestEachChangeNamesItsDocuments(t *testing.T) {
	eachRig(t, func(_ *testing.T, r *rig) {
		r.shop()
		r.install("products", shopChildren...)
		r.want("INSERT INTO products VALUES (4, 'wok', NULL, NULL)", "4")
		r.want("UPDATE products SET id = 5 WHERE id = 4", "4", "5")
		r.want("DELETE FROM products WHERE id = 5", "5")

		r.want("INSERT INTO tags VALUES (3, 'glass'), (NULL, 'loose')", "3")
		r.want("UPDATE tags SET product_id = 2 WHERE tag = 'iron'", "1", "2")
		r.want("UPDATE tags SET product_id = 1 WHERE tag = 'loose'", "1")
		r.want("UPDATE tags SET product_id = 3 - product_id WHERE product_id < 3", "1", "2")
		r.want("DELETE FROM tags WHERE tag = 'glass'", "3")

		r.want("UPDATE stock SET amount = 4", "1")
		r.want("UPDATE stock SET variant_id = 20", "1", "2")
		r.want("DELETE FROM variants WHERE id = 20", "2")

		r.want("UPDATE labels SET name = 'Sale' WHERE id = 7", "1", "2")
		r.want("UPDATE labels SET id = 9 WHERE id = 8", "2")
		r.want("DELETE FROM labels WHERE id = 9", "2")
		r.want("INSERT INTO labels VALUES (6, 'unused')")
		r.want("INSERT INTO product_labels VALUES (3, 6)", "3")

		r.want("UPDATE brands SET name = 'Other' WHERE id = 2")
		r.want("UPDATE brands SET name = 'ACME' WHERE id = 1", "1", "2")
		r.want("UPDATE brands SET code = 'c' WHERE id = 1", "1", "2")
		r.want("DELETE FROM brands WHERE id = 1", "1", "2")
		r.want("UPDATE products SET id = 11 WHERE id = 1", "1", "11")
		r.want("DELETE FROM products", "11", "2", "3")
	})
}

func TestOnlyUpdatesThatChangeNothingAreSkipped(t *testing.T) {
	eachRig(t, func(_ *testing.T, r *rig) {
		text, extra := "varchar(20)", "point"
		switch r.Server {
		case "postgres":
			r.exec("CREATE EXTENSION citext")
			text = "citext"
		case "sqlite":
			text = "text COLLATE NOCASE"
		}
		r.exec(fmt.Sprintf("CREATE TABLE things (id %s PRIMARY KEY, r %[1]s, data json, size float(24), place %s, twice float(24) GENERATED ALWAYS AS (size * 2) STORED)", text, extra),
			`INSERT INTO things (id, r, data, size) VALUES ('a', 'pan', '[1]', 1), ('b', NULL, NULL, NULL)`)
		if r.Server != "sqlite" {
			r.exec("UPDATE things SET place = point(1, 2)")
		}
		r.install("things")
		r.want("UPDATE things SET r = r, data = data, size = size")
		r.want("UPDATE things SET r = 'pan'", "b")
		r.want("UPDATE things SET r = 'Pan' WHERE id = 'a'", "a")
		r.want("UPDATE things SET r = 'Pan ' WHERE id = 'a'", "a")
		r.want("UPDATE things SET r = NULL WHERE id = 'a'", "a")
		r.want("UPDATE things SET r = '' WHERE id = 'a'", "a")
		r.want("UPDATE things SET data = '[1]'", "b")
		r.want("UPDATE things SET size = 1.0000001 WHERE id = 'a'", "a")
		r.want("UPDATE things SET id = 'A' WHERE id = 'a'", "A", "a")
	})
}

func TestCascadesFromOtherTables(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.exec("CREATE TABLE regions (id int PRIMARY KEY)",
			"CREATE TABLE shops (id int PRIMARY KEY, region int, FOREIGN KEY (region) REFERENCES regions (id) ON DELETE CASCADE)",
			`CREATE TABLE items (shop int, n int, part_of int, PRIMARY KEY (shop, n), UNIQUE (n),
				FOREIGN KEY (shop) REFERENCES shops (id) ON DELETE CASCADE ON UPDATE CASCADE, FOREIGN KEY (part_of) REFERENCES items (n) ON DELETE CASCADE)`,
			"INSERT INTO regions VALUES (1), (2)", "INSERT INTO shops VALUES (1, 1), (2, 2)",
			"INSERT INTO items VALUES (1, 1, NULL), (2, 2, NULL), (2, 3, 2)")
		r.install("items")
		r.want("UPDATE shops SET id = 5 WHERE id = 1", "1/1", "5/1")
		r.want("DELETE FROM regions WHERE id = 1", "5/1")
		r.want("DELETE FROM items WHERE n = 2", "2/2", "2/3")
		if named := strings.Contains(strings.Join(r.plan.Limits(), "\n"), "items.part_of is not covered"); named != r.mysql() {
			t.Errorf("limits: %q", r.plan.Limits())
		}
	})
}

func TestTruncateIsSeenOrNamed(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.shop()
		r.install("products", shopChildren...)
		switch r.Server {
		case "postgres":
			r.want("TRUNCATE tags", "1")
			r.want("TRUNCATE labels CASCADE", "1", "2")
			r.want("TRUNCATE products CASCADE", "1", "2", "3")
		case "sqlite":
			r.want("DELETE FROM tags", "1")
		default:
			r.want("TRUNCATE tags")
			if !strings.Contains(r.plan.Install(), "No trigger fires for TRUNCATE") {
				t.Error("install.sql does not name TRUNCATE")
			}
		}
	})
}

func TestPartitionsAndInheritance(t *testing.T) {
	t.Parallel()
	r := newRig(t, "postgres")
	r.exec("CREATE TABLE orders (id int PRIMARY KEY, data json) PARTITION BY RANGE (id)",
		"CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (10)",
		"CREATE TABLE lines (order_id int REFERENCES orders, n int)", "CREATE INDEX ON lines (order_id)",
		"CREATE TABLE old_lines () INHERITS (lines)")
	r.install("orders", "lines")
	r.exec("CREATE TABLE high (data json, id int NOT NULL)", "ALTER TABLE orders ATTACH PARTITION high FOR VALUES FROM (10) TO (20)")
	r.want("INSERT INTO orders VALUES (1, '1'), (2, '2')", "1", "2")
	r.want("INSERT INTO high VALUES ('3', 13)", "13")
	r.want("UPDATE orders SET data = '1'", "13", "2")
	r.want("UPDATE orders SET id = 12 WHERE id = 2", "12", "2")
	r.want("INSERT INTO old_lines VALUES (13, 1)", "13")
	r.want("UPDATE lines SET order_id = 12", "12", "13")
	r.want("TRUNCATE old_lines", "12")
	r.want("TRUNCATE low CASCADE", "1")
	r.want("TRUNCATE orders CASCADE", "12", "13")
	r.Exec(t, r.plan.Uninstall())
	if left := r.rows("SELECT tgname FROM pg_trigger WHERE NOT tgisinternal"); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

// numbers is a query of n, from 1 to count.
func numbers(count int) string {
	sum, from := "1", []string{}
	for place := 1; place < count; place *= 10 {
		sum, from = fmt.Sprintf("%s + %d * d%[2]d.n", sum, place), append(from, fmt.Sprint("d AS d", place))
	}
	return fmt.Sprintf("SELECT n FROM (WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 9) SELECT %s AS n FROM %s) AS numbers WHERE n <= %d", sum, list(from), count)
}

func TestTriggersDoNotHarmTheApplication(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.shop()
		size := 100_000
		if r.Server == "sqlite" {
			size = 1000 // it runs in this process, where the race detector makes it crawl
		}
		r.exec("CREATE TABLE big (id int PRIMARY KEY, n int DEFAULT 0)", "INSERT INTO big (id) "+numbers(size))
		r.install("big")
		if r.Server == "postgres" {
			r.DB.SetMaxOpenConns(1) // the plan that is kept for one row must also do for all
		}
		r.want("UPDATE big SET n = 1 WHERE id = 1", "1")
		r.exec("UPDATE big SET n = 1")
		if got := r.rows("SELECT COUNT(*) FROM big_events"); got[0] != fmt.Sprint(size-1) {
			t.Errorf("%s events, want one for each row that changed", got[0])
		}

		r.install("products", shopChildren...)
		r.want("UPDATE products SET note = '"+strings.Repeat("x", 20_000)+"' WHERE id = 1", "1")
		if r.Server == "sqlite" {
			return
		}
		user, url := r.NewUser(t)
		r.exec("GRANT SELECT, UPDATE ON labels TO "+user, "GRANT SELECT, INSERT ON products TO "+user)
		application, err := testserver.Connect(url)
		r.must(err)
		defer application.Close()
		_, err = application.ExecContext(t.Context(), "UPDATE labels SET name = 'x' WHERE id = 8; INSERT INTO products (id) VALUES (9)")
		r.must(err)
		if got := r.drain(); !slices.Equal(got, []string{"2", "9"}) {
			t.Errorf("events for %q", got)
		}
	})
}

func TestGeneratedIDsStayTheApplications(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		key := map[string]string{"postgres": "serial PRIMARY KEY", "sqlite": "INTEGER PRIMARY KEY"}[r.Server]
		last := map[string]string{"postgres": "currval('things_id_seq')", "sqlite": "last_insert_rowid()"}[r.Server]
		if r.mysql() {
			key, last = "int AUTO_INCREMENT PRIMARY KEY", "LAST_INSERT_ID()"
		}
		r.DB.SetMaxOpenConns(1)
		r.exec("CREATE TABLE things (id "+key+", n int)", "INSERT INTO things (n) VALUES (1), (2)")
		r.install("things")
		r.exec("INSERT INTO things (n) VALUES (3)")
		if got := r.rows("SELECT " + last); got[0] != "3" {
			t.Errorf("the last id is %s", got[0])
		}
	})
}

func TestAlterTable(t *testing.T) {
	eachRig(t, func(_ *testing.T, r *rig) {
		r.shop()
		r.exec("CREATE TABLE things (id smallint PRIMARY KEY, a int, b int)", "INSERT INTO things VALUES (1, 1, 1)")
		r.install("things")
		r.want("UPDATE things SET a = 2", "1")
		r.exec("ALTER TABLE things ADD c int")
		if r.mysql() {
			r.install("things")
		}
		r.want("UPDATE things SET c = 1", "1")
		r.exec("ALTER TABLE things RENAME COLUMN a TO z")
		r.want("UPDATE things SET z = 3", "1")
		if r.Server != "sqlite" {
			r.exec("ALTER TABLE things DROP COLUMN b")
			r.want("UPDATE things SET c = 2", "1")
			if r.mysql() {
				r.exec("ALTER TABLE things MODIFY id bigint")
			} else {
				r.exec("ALTER TABLE things ALTER id TYPE bigint")
			}
		}
		r.want("INSERT INTO things (id) VALUES (5000000000)", "5000000000")
		r.install("things")
		r.want("UPDATE things SET z = z")
		if r.Server != "sqlite" {
			if r.mysql() {
				r.exec("ALTER TABLE things MODIFY id varchar(20)")
			} else {
				r.exec("ALTER TABLE things ALTER id TYPE text")
			}
			r.exec("INSERT INTO things (id) VALUES ('abc')", "UPDATE things SET z = 9", "DELETE FROM things")
		}

		r.install("products", shopChildren...)
		r.want("UPDATE stock SET amount = 1", "1")
		r.exec("ALTER TABLE variants RENAME TO kinds", "ALTER TABLE tags RENAME COLUMN product_id TO product",
			"UPDATE stock SET amount = 2", "UPDATE tags SET product = 2", "INSERT INTO tags VALUES (1, 'new')", "DELETE FROM tags")
		r.drain()
		r.want("UPDATE kinds SET product_id = 3 WHERE id = 10", "1", "3")
	})
}

func TestPostgresKeysOfUsersTypes(t *testing.T) {
	t.Parallel()
	r := newRig(t, "postgres")
	r.exec("CREATE EXTENSION citext", "CREATE TYPE size AS ENUM ('s', 'm')", "CREATE DOMAIN code AS char(3) NOT NULL",
		"CREATE TABLE brands (name citext PRIMARY KEY, rank int)",
		"CREATE TABLE shirts (size size, code code, brand citext REFERENCES brands, PRIMARY KEY (size, code))", "CREATE INDEX ON shirts (brand) WHERE brand IS NOT NULL",
		"INSERT INTO brands VALUES ('Acme', 1)")
	r.install("shirts", "brands")
	r.want("INSERT INTO shirts VALUES ('m', 'ab', 'ACME')", "m/ab ")
	r.want("UPDATE brands SET rank = 2", "m/ab ")
}

func TestTheApplicationsLastIDStaysItsOwn(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		id, last := "integer AUTO_INCREMENT", "LAST_INSERT_ID()"
		switch r.Server {
		case "postgres":
			id, last = "serial", "lastval()"
		case "sqlite":
			id, last = "integer", "last_insert_rowid()"
		}
		r.exec("CREATE TABLE products (id " + id + " PRIMARY KEY, n integer)")
		r.install("products")
		r.DB.SetMaxOpenConns(1)
		r.exec("INSERT INTO products (n) VALUES (1)", "UPDATE products SET n = 2", "UPDATE products SET n = 3", "INSERT INTO products (n) VALUES (1)", "UPDATE products SET n = 4")
		if got := r.rows("SELECT " + last); !slices.Equal(got, []string{"2"}) {
			t.Errorf("got %v", got)
		}
	})
}
