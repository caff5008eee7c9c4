package testserver

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"path/filepath"
	"testing"
	"time"
)

// A Database is fresh and empty, and is dropped when its test ends.
type Database struct {
	Server string  // "postgres", "mariadb", "mysql" or "sqlite"
	Name   string  // on the server; for SQLite, the path of the file
	URL    string  // a ConnectionString, with an administrator's name and password
	DB     *sql.DB // the application's own connection, through the plain driver

	private *Server
}

// Postgres returns a database on the shared PostgreSQL server.
func Postgres(t testing.TB) *Database { t.Helper(); return New(t, "postgres") }

// MariaDB returns a database on the shared MariaDB server.
func MariaDB(t testing.TB) *Database { t.Helper(); return New(t, "mariadb") }

// MySQL returns a database on the shared MySQL server.
func MySQL(t testing.TB) *Database { t.Helper(); return New(t, "mysql") }

// SQLite returns a database file with a rollback journal. Its DB waits for locks.
func SQLite(t testing.TB) *Database {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.db")
	d := open(t, &Database{Server: "sqlite", Name: path, URL: "sqlite:" + path})
	d.Exec(t, "VACUUM") // writes the file's header
	return d
}

// EachDatabase runs test as a subtest on each of the four kinds of database.
func EachDatabase(t *testing.T, test func(t *testing.T, db *Database)) {
	t.Helper()
	for _, server := range []string{"postgres", "mariadb", "mysql", "sqlite"} {
		t.Run(server, func(t *testing.T) { test(t, New(t, server)) })
	}
}

// New returns a database of the kind that Database.Server calls server.
func New(t testing.TB, server string) *Database {
	t.Helper()
	if server == "sqlite" {
		return SQLite(t)
	}
	admin, name := sharedURL(t, server), freshName()
	url, err := CreateDatabase(t.Context(), admin, name)
	require(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
		defer cancel()
		if err := drop(ctx, server, admin, name); err != nil {
			t.Errorf("drop database %s: %v", name, err)
		}
	})
	return open(t, &Database{Server: server, Name: name, URL: url})
}

// Private returns a database on a server of its own, which the test may Crash.
func Private(t testing.TB, server string) *Database {
	t.Helper()
	s, name := PrivateServer(t, server), freshName()
	url, err := CreateDatabase(t.Context(), s.URL, name)
	require(t, err)
	return open(t, &Database{Server: server, Name: name, URL: url, private: s})
}

func open(t testing.TB, d *Database) *Database {
	t.Helper()
	var err error
	d.DB, err = Connect(d.URL)
	require(t, err)
	d.DB.SetMaxIdleConns(idleConnections)
	t.Cleanup(func() { d.DB.Close() })
	return d
}

// idleConnections spares a test's concurrent writers from signing in again and again.
const idleConnections = 8

// Exec runs the statements in turn, and ends the test at the first error.
func (d *Database) Exec(t testing.TB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		// Not the test's context, which is over by the time that cleanups run.
		if _, err := d.DB.ExecContext(context.Background(), statement); err != nil {
			t.Fatalf("%s: %.500s: %v", d.Server, statement, err)
		}
	}
}

// NewUser creates a user who has been granted nothing, until the test ends. It returns
// the name, as GRANT wants it, and d's URL with that user's name and password.
func (d *Database) NewUser(t testing.TB) (name, userURL string) {
	t.Helper()
	name, password := freshName(), rand.Text()
	if d.Server == "postgres" {
		d.Exec(t, fmt.Sprintf("CREATE USER %s PASSWORD '%s'", name, password))
		t.Cleanup(func() { d.Exec(t, "DROP OWNED BY "+name, "DROP USER "+name) })
	} else {
		d.Exec(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", name, password))
		t.Cleanup(func() { d.Exec(t, "DROP USER "+name) })
	}
	u, err := url.Parse(d.URL)
	require(t, err)
	u.User = url.UserPassword(name, password)
	return name, u.String()
}

// Crash kills a Private server as kill -9 does. What was committed survives.
func (d *Database) Crash(t testing.TB) {
	t.Helper()
	if d.private == nil || d.private.process == nil {
		t.Fatal("only a running Private server can crash")
	}
	d.private.Crash()
}

// Start starts a crashed server again at the same address, and waits until it answers.
func (d *Database) Start(t testing.TB) {
	t.Helper()
	if d.private == nil {
		t.Fatal("only a crashed Private server can start")
	}
	require(t, d.private.Start(context.Background()))
	// The idle connections died with the server.
	d.DB.SetMaxIdleConns(0)
	d.DB.SetMaxIdleConns(idleConnections)
}

// CreateDatabase creates an empty UTF-8 database on the server at adminURL, and returns its URL.
func CreateDatabase(ctx context.Context, adminURL, name string) (string, error) {
	u, err := url.Parse(adminURL)
	if err != nil {
		return "", err
	}
	settings := " TEMPLATE template0 ENCODING 'UTF8'"
	if u.Scheme == "mysql" {
		settings = " CHARACTER SET utf8mb4"
	}
	if err := execute(ctx, adminURL, "CREATE DATABASE "+name+settings); err != nil {
		return "", fmt.Errorf("create a database at %s: %w", u.Redacted(), err)
	}
	u.Path = "/" + name
	return u.String(), nil
}

// drop first ends the sessions that the test left open, whose locks would block it.
func drop(ctx context.Context, server, adminURL, name string) error {
	if server == "postgres" {
		return execute(ctx, adminURL, "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)")
	}
	db, err := Connect(adminURL)
	if err != nil {
		return err
	}
	defer db.Close()
	schema := "information_schema"
	if server == "mysql" {
		schema = "performance_schema" // the other fails while any session's SQL holds an emoji
	}
	rows, err := db.QueryContext(ctx, "SELECT id FROM "+schema+".processlist WHERE db = ?", name)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var session string
		if err := rows.Scan(&session); err != nil {
			return err
		}
		_, _ = db.ExecContext(ctx, "KILL "+session) // It may have ended meanwhile.
	}
	if err := rows.Err(); err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, "DROP DATABASE IF EXISTS "+name)
	return err
}
