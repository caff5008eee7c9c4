package database

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestRejected(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		app.Exec(t, "CREATE TABLE e (id int PRIMARY KEY)", "INSERT INTO e VALUES (1)", "CREATE VIEW v AS SELECT count(*) AS n FROM e")
		for _, statement := range []string{
			"SELEKT 1", "SELECT * FROM nosuch", "SELECT " + db.Dialect.Quote("nosuch") + " FROM e", "SELECT nosuch(1)",
			"SELECT id FROM e a, e b", "DELETE FROM v", "INSERT INTO e VALUES (1)", "SELECT id FROM e WHERE count(*) > 0",
		} {
			_, err := db.ExecContext(t.Context(), statement)
			wantFault(t, statement, err, Rejected)
		}
	})
}

func TestDenied(t *testing.T) {
	eachServer(t, func(t *testing.T, app *testserver.Database) {
		addresses, verify := []string{app.URL}, "ssl-mode=VERIFY_IDENTITY"
		if app.Server == "postgres" {
			addresses, verify = append(addresses, testserver.PgBouncer(t, app)), "sslmode=verify-full"
		}
		wantFault(t, "no trusted certificate", open(t, with(t, app.URL, verify), Options{}).PingContext(t.Context()), Denied)
		for _, address := range addresses {
			u := must(url.Parse(address))(t)
			wrongDatabase := *u
			wrongDatabase.Path = "/nosuch"
			wantFault(t, "an unknown database", open(t, wrongDatabase.String(), Options{}).PingContext(t.Context()), Denied)

			u.User = url.UserPassword(u.User.Username(), "hunter2%")
			err := open(t, u.String(), Options{}).PingContext(t.Context())
			if wantFault(t, "a wrong password", err, Denied); err != nil && (strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "%25")) {
				t.Errorf("want a hint about %% and no password: %v", err)
			}
		}
	})
}

// The grants here are those in docs/databases.md.
func TestPrivileges(t *testing.T) {
	eachServer(t, func(t *testing.T, app *testserver.Database) {
		user, address := app.NewUser(t)
		app.Exec(t, "CREATE TABLE e (id int PRIMARY KEY, doc json)", "INSERT INTO e VALUES (1, '1')", "GRANT SELECT ON e TO "+user)
		db := open(t, address, Options{})
		readAll(t, db, db, "SELECT * FROM e")
		must(db.TryLock(t.Context(), "group"))(t).Release()
		if got := must(db.Table(t.Context(), db, []string{"e"}))(t); len(got.Indexes) != 1 {
			t.Errorf("got %+v", got)
		}
		_, err := db.ExecContext(t.Context(), "DELETE FROM e WHERE id = 1")
		wantFault(t, "DELETE without the privilege", err, Rejected)

		app.Exec(t, "GRANT DELETE ON e TO "+user)
		tx := must(db.BeginWrite(t.Context()))(t)
		must(tx.ExecContext(t.Context(), "DELETE FROM e WHERE id = 1"))(t)
		if err := tx.Commit(); err != nil {
			t.Error(err)
		}
	})
}

func TestContention(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		app.Exec(t, "CREATE TABLE e (id int PRIMARY KEY, n int)", "INSERT INTO e VALUES (1, 0)")
		holder := must(app.DB.BeginTx(t.Context(), nil))(t)
		defer func() { _ = holder.Rollback() }()
		must(holder.ExecContext(t.Context(), "UPDATE e SET n = 1"))(t)

		if db.Dialect == SQLite {
			_, err := open(t, app.URL, Options{Timeout: 20 * time.Millisecond}).BeginWrite(t.Context())
			wantFault(t, "BEGIN IMMEDIATE", err, Contention)
			return
		}
		_, err := db.ExecContext(t.Context(), "SELECT * FROM e FOR UPDATE NOWAIT")
		wantFault(t, "NOWAIT", err, Contention)

		begin := db.BeginWrite
		if db.Dialect == Postgres {
			snapshot := must(db.HoldSnapshot(t.Context()))(t)
			defer snapshot.Close()
			begin = snapshot.BeginWrite
		}
		tx := must(begin(t.Context()))(t)
		defer func() { _ = tx.Rollback() }()
		_, err = tx.ExecContext(t.Context(), "DELETE FROM e")
		wantFault(t, "a locked row", err, Contention)
	})
}

// silenceable has a table of one row behind a proxy, and a connection in its pool.
func silenceable(t *testing.T, app *testserver.Database, timeout time.Duration) (*DB, *testserver.Proxy) {
	query := "ssl-mode=DISABLED" // the proxy reads the statements
	if app.Server == "postgres" {
		query = "sslmode=disable"
	}
	proxy := testserver.NewProxy(t, with(t, app.URL, query))
	db := open(t, proxy.URL, Options{Timeout: timeout})
	eventually(t, "the database answers", func() bool { return db.PingContext(t.Context()) == nil })
	return db, proxy
}

// drain reads, deletes and commits.
func drain(ctx context.Context, db *DB) error {
	tx, err := db.BeginWrite(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	cursor, err := db.Select(ctx, tx, Statement{SQL: "SELECT id FROM e"}, Selection{Columns: []Column{{Name: "id"}}})
	if err != nil {
		return err
	}
	_, err = cursor.Read(&Chunk{}, 0, 0)
	if err := errors.Join(err, cursor.Close()); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "DELETE FROM e"); err != nil {
		return err
	}
	return tx.Commit()
}

// eachStep runs test for each statement of drain that the server is sent.
func eachStep(t *testing.T, test func(t *testing.T, app *testserver.Database, step string)) {
	eachServer(t, func(t *testing.T, app *testserver.Database) {
		app.Exec(t, "CREATE TABLE e (id int)")
		commit := "COMMIT AND"
		if app.Server == "postgres" {
			commit = "; COMMIT"
		}
		together(t, []string{"ISOLATION", "SELECT id", "DELETE", commit}, func(t *testing.T, step string) { test(t, app, step) })
	})
}

func TestSilenceTimesOut(t *testing.T) {
	eachStep(t, func(t *testing.T, app *testserver.Database, step string) {
		db, proxy := silenceable(t, app, 500*time.Millisecond)
		proxy.SilenceAfter(step)
		wantFault(t, "in silence", drain(t.Context(), db), Outage)
		wantFault(t, "connecting in silence", db.PingContext(t.Context()), Outage)
		proxy.Cut()
		wantFault(t, "cut off", drain(t.Context(), db), Outage)
		proxy.Restore()
		eventually(t, "it recovers", func() bool { return drain(t.Context(), db) == nil })
	})
}

func TestCancelInSilence(t *testing.T) {
	eachStep(t, func(t *testing.T, app *testserver.Database, step string) {
		db, proxy := silenceable(t, app, time.Hour)
		proxy.SilenceAfter(step)
		for range 2 { // the second time it has to connect
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			err := drain(ctx, db)
			if cancel(); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
		}
		proxy.Cut()
	})
}

func TestConnectionsClosedWhileIdleAreReplaced(t *testing.T) {
	eachServer(t, func(t *testing.T, app *testserver.Database) {
		app.Exec(t, "CREATE TABLE e (id int)")
		db, proxy := silenceable(t, app, time.Minute)
		for _, tx := range []*Tx{must(db.BeginRead(t.Context()))(t), must(db.BeginRead(t.Context()))(t), must(db.BeginRead(t.Context()))(t)} {
			_ = tx.Rollback()
		}
		proxy.Cut()
		proxy.Restore()
		if err := drain(t.Context(), db); err != nil {
			t.Error(err)
		}
	})
}

func TestAResultThatIsCutOffIsAnError(t *testing.T) {
	eachServer(t, func(t *testing.T, app *testserver.Database) {
		app.Exec(t, "CREATE TABLE e (n int)", "INSERT INTO e "+numbers(3))
		db, proxy := silenceable(t, app, time.Minute)
		s := Statement{SQL: "SELECT /*+ NO_BNL() */ a.n FROM e a, e b, e c"}
		cursor := must(db.Select(t.Context(), db, s, Selection{Columns: []Column{{Name: "n"}}, NoRows: true}))(t)
		defer func() { _ = cursor.Close() }()
		proxy.Cut()
		_, err := cursor.Read(&Chunk{}, 0, 0)
		wantFault(t, "Read", err, Outage)
	})
}
