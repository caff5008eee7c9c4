package capture

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

// client runs a script in the database's own client, or where that is not
// installed through the driver.
func (r *rig) client(script string) {
	r.t.Helper()
	var command []string
	switch r.Server {
	case "postgres":
		command = []string{"psql", "-X", "-v", "ON_ERROR_STOP=1", r.URL}
	case "sqlite":
		command = []string{"sqlite3", "-bail", r.Name}
	default:
		u, err := url.Parse(r.URL)
		r.must(err)
		password, _ := u.User.Password()
		command = []string{"mariadb", "--no-defaults", "-h" + u.Hostname(), "-P" + u.Port(), "-u" + u.User.Username(), "-p" + password, r.Name}
	}
	if _, err := exec.LookPath(command[0]); err != nil {
		r.t.Logf("%v; using the driver", err)
		db, err := testserver.Connect(r.URL)
		r.must(err)
		defer db.Close()
		_, err = db.ExecContext(r.t.Context(), strings.NewReplacer("DELIMITER //", "", "DELIMITER ;", "", "//\n", ";\n").Replace(script))
		r.must(err)
		return
	}
	cmd := exec.CommandContext(r.t.Context(), command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(script)
	if out, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("%s: %v\n%s", command[0], err, out)
	}
}

// config loads the plan's configuration, and runs each of its queries.
func (r *rig) config() config.Task {
	r.t.Helper()
	path := filepath.Join(r.t.TempDir(), "connector.ini")
	text := r.plan.Config(Connection{Setting: r.URL})
	r.must(os.WriteFile(path, []byte(text), 0o600))
	c, err := config.Load(path, nil)
	if err != nil {
		r.t.Fatalf("%v\n%s", err, text)
	}
	var run func([]config.SubTable)
	run = func(tables []config.SubTable) {
		for _, t := range tables {
			r.rows(t.SQL)
			run(t.SubTables)
		}
	}
	task := c.Tasks[0]
	r.rows(task.SQL)
	r.rows(task.DocumentSQL)
	run(task.SubTables)
	return task
}

func TestScriptsInTheDatabasesOwnClient(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.shop()
		before := r.objects()
		var err error
		r.plan, err = r.inspect(r.URL, "products", shopChildren...)
		r.must(err)
		r.wantObjects(before)
		r.client(r.plan.Install())
		r.exec("UPDATE stock SET amount = 1")
		r.client(r.plan.Install())
		written := r.plan.Install()
		r.install("products", shopChildren...)
		if r.plan.Install() != written {
			t.Error("installing changed what init writes")
		}
		r.want("DELETE FROM labels WHERE id = 8", "1", "2")
		r.config()
		r.client(r.plan.Uninstall())
		r.wantObjects(before)
		r.client(r.plan.Uninstall())
	})
}

func TestTheApplicationWritesAtEachStepOfUninstalling(t *testing.T) {
	eachRig(t, func(_ *testing.T, r *rig) {
		r.shop()
		before := r.objects()
		r.install("products", shopChildren...)
		for _, statement := range r.plan.flavour.uninstall(r.plan).statements {
			r.Exec(r.t, statement)
			r.exec("INSERT INTO products (id) VALUES (9)", "INSERT INTO labels (id) VALUES (9)", "INSERT INTO product_labels VALUES (9, 9)",
				"UPDATE stock SET amount = amount + 1", "DELETE FROM labels WHERE id = 9", "DELETE FROM products WHERE id = 9")
		}
		r.wantObjects(before)
	})
}

func TestAwkwardNames(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		root := "Örder's [a.b] ${X} \"" + strings.Repeat("x", 40)
		r.exec("CREATE TABLE `"+root+"` (event_id int, `a,b=c` varchar(9), `notes` int, `$body$ \\ ; \"` int, PRIMARY KEY (`a,b=c`, event_id))",
			"CREATE TABLE `Connector` (`found` int, `x=y` varchar(9), `select` json, CONSTRAINT c1 FOREIGN KEY (`x=y`, `found`) REFERENCES `"+root+"` (`a,b=c`, event_id))",
			"CREATE TABLE notes (k1 varchar(9), `position` int, CONSTRAINT c2 FOREIGN KEY (k1, `position`) REFERENCES `"+root+"` (`a,b=c`, event_id))",
			"CREATE INDEX i1 ON `Connector` (`found`, `x=y`)", "CREATE INDEX i2 ON notes (k1, `position`)")
		before := r.objects()
		var err error
		r.plan, err = r.inspect(r.URL, root, "connector", `"notes"`)
		r.must(err)
		r.client(r.plan.Install())
		r.want("INSERT INTO `"+root+"` VALUES (1, 'O''B', 0, 0)", "O'B/1")
		r.want("INSERT INTO `Connector` VALUES (1, 'O''B', '{}')", "O'B/1")
		r.want("INSERT INTO notes VALUES ('O''B', 1)", "O'B/1")
		r.want("UPDATE notes SET k1 = NULL", "O'B/1")
		r.install(root, "Connector", "notes")

		task := r.config()
		got := slices.Concat(task.PrimaryKeys, task.ReferenceColumns, each(task.SubTables, func(s config.SubTable) string { return s.Name }))
		if want := []string{"tablefeed_event_id", "a_b_c", "event_id", "Connector_rows", "notes_rows"}; !slices.Equal(got, want) {
			t.Errorf("names %q, want %q", got, want)
		}
		if got := task.SubTables[0].JoinOn[0]; got != (config.Join{Child: "x_y", Parent: "a_b_c"}) {
			t.Errorf("JoinOn %v", got)
		}
		r.client(r.plan.Uninstall())
		r.wantObjects(before)
	})
}

func TestOtherSchemas(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		schema := "main"
		if r.mysql() {
			schema = newRig(t, r.Server).Name
		} else if r.Server == "postgres" {
			schema = "Sales"
			r.exec("CREATE SCHEMA `Sales`")
		}
		parent := "`" + schema + "`.`Orders`"
		target := parent
		if r.Server == "sqlite" {
			target = "orders"
		}
		r.exec("CREATE TABLE "+parent+" (`Id` int PRIMARY KEY)", "CREATE TABLE notes (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES "+target+" (`Id`))")
		defer r.exec("DROP TABLE notes")
		r.install(schema+".Orders", "notes")
		r.install(schema+".orders", "notes")
		r.want("INSERT INTO "+parent+" VALUES (1)", "1")
		r.want("INSERT INTO notes VALUES (1)", "1")
		r.config()
	})
}

func TestSeveralForeignKeys(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.exec("CREATE TABLE places (id int PRIMARY KEY, name text)",
			`CREATE TABLE trips (id int PRIMARY KEY, origin int, goal int, follows int, FOREIGN KEY (origin) REFERENCES places (id),
				FOREIGN KEY (goal) REFERENCES places (id), FOREIGN KEY (follows) REFERENCES trips (id))`,
			"CREATE INDEX i1 ON trips (origin)", "CREATE INDEX i2 ON trips (goal)", "CREATE INDEX i3 ON trips (follows)",
			"INSERT INTO places (id) VALUES (1), (2), (3)", "INSERT INTO trips VALUES (1, 1, 2, NULL), (2, 2, 3, 1)")
		_, err := r.inspect(r.URL, "trips", "places")
		r.wantRefusal(err, "--child places:trips.origin", "--child places:trips.goal")
		r.install("trips", "places:trips.origin", "places:goal", "trips")
		r.want("UPDATE places SET name = 'x' WHERE id = 2", "1", "2")
		r.want("UPDATE places SET name = 'x' WHERE id = 3", "2")
		r.want("UPDATE trips SET goal = 3 WHERE id = 1", "1", "2")
		got := each(r.config().SubTables, func(s config.SubTable) string { return s.Name })
		if want := []string{"places_origin", "places_goal", "trips_follows"}; !slices.Equal(got, want) {
			t.Errorf("sections %q, want %q", got, want)
		}
	})
}

var remedies = regexp.MustCompile(`(?m)(?:run: |^  )([A-Z]{3,} .*);$`)

// mend runs the statements that a refusal gives.
func (r *rig) mend(err error, parts ...string) {
	r.t.Helper()
	r.wantRefusal(err, parts...)
	for _, m := range remedies.FindAllStringSubmatch(err.Error(), -1) {
		r.Exec(r.t, m[1])
	}
}

func TestRemediesWork(t *testing.T) {
	eachRig(t, func(_ *testing.T, r *rig) {
		r.exec("CREATE TABLE products (id int NOT NULL)", "CREATE TABLE tags (product_id int)", "CREATE VIEW cheap AS SELECT * FROM tags")
		inspect := func(table string, children ...string) error {
			_, err := r.inspect(r.URL, table, children...)
			return err
		}
		r.wantRefusal(inspect("product"), "no table product")
		r.wantRefusal(inspect("cheap"), "cheap is a view")
		r.mend(inspect("products"), "no primary key")
		if r.Server == "sqlite" {
			r.exec("DROP TABLE products", "CREATE TABLE products (id int PRIMARY KEY)")
		}
		r.mend(inspect("products", "tags"), "no foreign key", "product_id")
		if r.Server == "sqlite" {
			r.exec("DROP TABLE tags", "CREATE TABLE tags (product_id int REFERENCES Products)")
		}
		if !r.mysql() { // which makes the index by itself
			r.mend(inspect("products", "tags"), "no index")
		}
		r.exec("CREATE TABLE products_events (event_id int, id int)")
		r.wantRefusal(inspect("products"), "not made by init")
		r.exec("DROP TABLE products_events")
		r.install("products", "tags")
		r.mend(inspect("products"), "an earlier init")
		r.install("products")
	})
}

func TestTheGrantsThatAreNamedSuffice(t *testing.T) {
	t.Parallel()
	for _, server := range []string{"postgres", "mariadb", "mysql"} {
		t.Run(server, func(t *testing.T) {
			r := newRig(t, server)
			r.shop()
			before := r.objects()
			user, url := r.NewUser(t)
			for _, table := range append([]string{"products"}, shopChildren...) {
				r.exec("GRANT SELECT ON " + table + " TO " + user)
			}
			var err error
			r.plan, err = r.inspect(url, "products", shopChildren...)
			r.must(err)
			r.mend(r.plan.CheckPrivileges(t.Context()), "GRANT TRIGGER ON", "GRANT CREATE")
			for range 2 {
				r.plan, err = r.inspect(url, "products", shopChildren...)
				r.must(err)
				r.must(r.plan.CheckPrivileges(t.Context()))
				r.must(r.plan.Apply(t.Context()))
			}
			r.want("DELETE FROM labels WHERE id = 8", "2")
			r.URL = url
			r.client(r.plan.Uninstall())
			r.wantObjects(before)
		})
	}
}

func TestApplyGivesWayToALongTransaction(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.shop()
		before := r.objects()
		plan, err := r.inspect(r.URL, "products", "tags")
		r.must(err)
		tx, err := r.DB.BeginTx(t.Context(), nil)
		r.must(err)
		_, err = tx.ExecContext(t.Context(), "UPDATE tags SET tag = 'held'")
		r.must(err)
		err = plan.Apply(t.Context())
		r.must(tx.Commit())
		if database.Classify(err) != database.Contention {
			t.Fatalf("got %v, want contention", err)
		}
		r.wantObjects(before)
	})
}
