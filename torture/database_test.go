package torture

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// An engine is a kind of database.
type engine struct {
	name, title string
	server      string // as testserver calls it; "" for SQLite
	setup       string
	dialect
}

var engines = []engine{
	{name: "postgres", title: "PostgreSQL", server: "postgres", dialect: postgres},
	{name: "mariadb", title: "MariaDB", server: "mariadb", dialect: mysql},
	{name: "mysql", title: "MySQL", server: "mysql", dialect: mysql},
	{name: "sqlite-wal", title: "SQLite, WAL", setup: "PRAGMA journal_mode = WAL", dialect: sqlite},
	{name: "sqlite-journal", title: "SQLite, rollback journal", dialect: sqlite},
}

// A dialect is the SQL that differs between engines.
type dialect struct {
	counter   string // the type of a key that counts up
	seq       string // the value that this session last drew from it
	trigger   string
	orUpdate  string // turns an INSERT into an upsert
	proposed  string // a column of the row that the upsert would have inserted
	isolation sql.IsolationLevel
	writers   int
}

var (
	postgres = dialect{
		counter: "bigserial PRIMARY KEY",
		seq:     "lastval()",
		trigger: `CREATE FUNCTION on_{op}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NULL; END $$;
			CREATE TRIGGER on_{op} AFTER {verb} ON products FOR EACH ROW EXECUTE FUNCTION on_{op}()`,
		orUpdate: "ON CONFLICT (id) DO UPDATE SET",
		proposed: "excluded.%s",
		writers:  4,
	}
	mysql = dialect{
		counter:  "bigint AUTO_INCREMENT PRIMARY KEY",
		seq:      "LAST_INSERT_ID()",
		trigger:  "CREATE TRIGGER on_{op} AFTER {verb} ON products FOR EACH ROW BEGIN {body}; END",
		orUpdate: "ON DUPLICATE KEY UPDATE",
		proposed: "VALUES(%s)",
		// The gap locks of REPEATABLE READ would make the writers deadlock among themselves.
		isolation: sql.LevelReadCommitted,
		writers:   4,
	}
	sqlite = dialect{
		counter:  "integer PRIMARY KEY",
		seq:      "(SELECT max(seq) FROM history)",
		trigger:  mysql.trigger,
		orUpdate: postgres.orUpdate,
		proposed: postgres.proposed,
		writers:  2,
	}
)

// A shop is the database of one trial. Beside products and the layout's event
// tables it has history, where the triggers note every change and which tablefeed
// never sees. That is the record of what was committed, even if a crash swallowed
// the reply to COMMIT, and its key is the counter that orders events.
type shop struct {
	*testserver.Database
	dialect
	server *testserver.Database // a server of its own to crash; nil for SQLite and for a shared server
	// epoch goes up at each crash and each recovery, so it is odd while the server is down.
	epoch atomic.Int64
}

func newShop(t *testing.T, e engine, server *testserver.Database, l layout) *shop {
	s := &shop{dialect: e.dialect, server: server}
	if server == nil {
		s.Database = testserver.New(t, cmp.Or(e.server, "sqlite"))
	} else {
		url, err := testserver.CreateDatabase(t.Context(), server.URL, "shop_"+strings.ToLower(rand.Text()))
		check(t, err)
		db, err := testserver.Connect(url)
		check(t, err)
		t.Cleanup(func() { db.Close() })
		s.Database = &testserver.Database{Server: e.server, URL: url, DB: db}
	}
	s.reconnect()
	if e.setup != "" {
		s.Exec(t, e.setup)
	}
	s.Exec(t,
		"CREATE TABLE products (id bigint PRIMARY KEY, stamp bigint NOT NULL, name varchar(80) NOT NULL)",
		"CREATE TABLE history (seq "+s.counter+", op varchar(6), id bigint, stamp bigint)")
	s.Exec(t, l.schema...)
	for _, on := range []struct{ verb, op, row string }{{"INSERT", "add", "NEW"}, {"UPDATE", "update", "NEW"}, {"DELETE", "remove", "OLD"}} {
		// An AFTER trigger holds the product's row lock when it draws from the counter.
		body := "INSERT INTO history (op, id, stamp) VALUES ('{op}', {row}.id, {row}.stamp)"
		if l.write != nil {
			body += "; " + l.write(on.op)
		}
		fill := strings.NewReplacer("{verb}", on.verb, "{op}", on.op, "{row}", on.row, "{seq}", s.seq, "{or update}", s.orUpdate)
		s.Exec(t, fill.Replace(strings.Replace(s.trigger, "{body}", body, 1)))
	}
	return s
}

// crash kills the server with SIGKILL, and returns what starts it again.
func (s *shop) crash(t *testing.T) (restart func()) {
	s.epoch.Add(1)
	s.server.Crash(t)
	return func() {
		s.server.Start(t)
		s.reconnect()
		s.epoch.Add(1)
	}
}

// latestDeadlock returns InnoDB's account of who waited for whom, if there is one.
func (s *shop) latestDeadlock(ctx context.Context) string {
	var kind, name, status string
	if s.DB.QueryRowContext(ctx, "SHOW ENGINE INNODB STATUS").Scan(&kind, &name, &status) != nil {
		return ""
	}
	_, status, _ = strings.Cut(status, "LATEST DETECTED DEADLOCK")
	status, _, _ = strings.Cut(status, "\nTRANSACTIONS\n")
	return status
}

func (s *shop) reconnect() {
	s.DB.SetMaxIdleConns(0)
	s.DB.SetMaxIdleConns(s.writers + 1)
}

func (s *shop) count(t *testing.T, query string) (n int) {
	t.Helper()
	check(t, s.DB.QueryRowContext(t.Context(), query).Scan(&n))
	return n
}

// committed counts the changes that the application has made.
func (s *shop) committed(t *testing.T) int { return s.count(t, "SELECT count(*) FROM history") }

// each runs a query, and calls visit after each row has been scanned into the values.
func (s *shop) each(t *testing.T, query string, values []any, visit func()) {
	t.Helper()
	rows, err := s.DB.QueryContext(t.Context(), query)
	check(t, err)
	defer rows.Close()
	for rows.Next() {
		check(t, rows.Scan(values...))
		visit()
	}
	check(t, rows.Err())
}
