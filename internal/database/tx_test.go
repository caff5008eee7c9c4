package database

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestReadTransaction(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		db.SetMaxOpenConns(1)
		if db.Dialect == SQLite {
			app.Exec(t, "PRAGMA journal_mode = WAL")
		}
		app.Exec(t, "CREATE TABLE e (id int)", "INSERT INTO e VALUES (1)")
		tx := must(db.BeginRead(t.Context()))(t)
		before := integers(t, tx, "SELECT id FROM e")
		app.Exec(t, "INSERT INTO e VALUES (2)")
		if after := integers(t, tx, "SELECT id FROM e"); !slices.Equal(before, after) {
			t.Errorf("read %v, then %v", before, after)
		}
		_, err := tx.ExecContext(t.Context(), "DELETE FROM e")
		wantFault(t, "a write", err, Rejected)
		if first, second := tx.Rollback(), tx.Rollback(); first != nil || !errors.Is(second, sql.ErrTxDone) {
			t.Errorf("Rollback gives %v, then %v", first, second)
		}

		if db.Stats().Idle != 1 {
			t.Error("the connection was not kept")
		}
		must(db.ExecContext(t.Context(), "DELETE FROM e"))(t)
		if left := integers(t, app.DB, "SELECT id FROM e"); len(left) > 0 {
			t.Errorf("a later write on that connection left %v", left)
		}
	})
}

func TestWriteTransaction(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		app.Exec(t, "CREATE TABLE e (id int PRIMARY KEY)", "INSERT INTO e VALUES (1), (2), (3)")
		remove := func(ctx context.Context, id string) *Tx {
			tx := must(db.BeginWrite(ctx))(t)
			must(tx.ExecContext(ctx, "DELETE FROM e WHERE id = "+id))(t)
			return tx
		}
		if err := errors.Join(remove(t.Context(), "1").Commit(), remove(t.Context(), "2").Rollback()); err != nil {
			t.Error(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		tx := remove(ctx, "3")
		cancel()
		app.Exec(t, "UPDATE e SET id = 4 WHERE id = 3") // waits for the lock to go
		if err := tx.Commit(); !errors.Is(err, context.Canceled) {
			t.Errorf("Commit after cancelling: %v", err)
		}
		if got := integers(t, app.DB, "SELECT id FROM e ORDER BY id"); !slices.Equal(got, []int{2, 4}) {
			t.Errorf("left %v", got)
		}
	})
}

func TestCommitOfAFailedTransactionIsAnError(t *testing.T) {
	t.Parallel()
	tx := must(open(t, testserver.Postgres(t).URL, Options{}).BeginWrite(t.Context()))(t)
	if _, err := tx.ExecContext(t.Context(), "SELECT 1/0"); err == nil || tx.Commit() == nil {
		t.Error("it passed for a success")
	}
}

func TestDeadlockEndsTheTransaction(t *testing.T) {
	t.Parallel()
	app := testserver.MariaDB(t)
	app.Exec(t, "CREATE TABLE e (id int PRIMARY KEY, v int)", "INSERT INTO e SELECT n, 0 FROM ("+numbers(2)+") n")
	tx := must(open(t, app.URL, Options{}).BeginWrite(t.Context()))(t)
	must(tx.ExecContext(t.Context(), "SET innodb_lock_wait_timeout = 60"))(t)
	must(tx.ExecContext(t.Context(), "DELETE FROM e WHERE id = 0"))(t)
	other := must(app.DB.BeginTx(t.Context(), nil))(t)
	must(other.ExecContext(t.Context(), "UPDATE e SET v = 1 WHERE id BETWEEN 10 AND 20"))(t) // the smaller transaction is the victim
	done := make(chan error)
	go func() {
		_, err := other.ExecContext(t.Context(), "UPDATE e SET v = 1 WHERE id = 0")
		done <- errors.Join(err, other.Commit())
	}()
	_, err := tx.ExecContext(t.Context(), "DELETE FROM e WHERE id = 10")
	wantFault(t, "the victim", err, Contention)
	_, err = tx.ExecContext(t.Context(), "DELETE FROM e WHERE id = 50")
	wantFault(t, "the next statement", err, Contention)
	wantFault(t, "Commit", tx.Commit(), Contention)
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestLeavingAnEndlessResult(t *testing.T) {
	eachDatabase(t, func(t *testing.T, app *testserver.Database, db *DB) {
		app.Exec(t, "CREATE TABLE e (n int)", "INSERT INTO e "+numbers(3))
		s := Statement{SQL: "SELECT /*+ NO_BNL() */ a.n FROM e a, e b, e c, e d"} // MySQL is not to gather rows for a hash join
		sel := Selection{Columns: must(db.Describe(t.Context(), db, s.SQL))(t)}
		for _, how := range []string{"cancel", "close", "rollback"} {
			ctx, cancel := context.WithCancel(t.Context())
			tx := must(db.BeginRead(ctx))(t)
			cursor := must(db.Select(t.Context(), tx, s, sel))(t)
			var chunk Chunk
			must(cursor.Read(&chunk, 10, 0))(t)
			switch how {
			case "cancel":
				cancel()
				if _, err := cursor.Read(&chunk, 0, 0); !errors.Is(err, context.Canceled) || chunk.Rows.Len() > 0 {
					t.Errorf("Read after cancelling gives %d rows, %v", chunk.Rows.Len(), err)
				}
			case "rollback":
				_ = tx.Rollback()
				if _, err := cursor.Read(&chunk, 0, 0); err == nil {
					t.Error("a result that was cut short passes for whole")
				}
			}
			_, _ = cursor.Close(), tx.Rollback()
			cancel()
			eventually(t, "the connection is let go", func() bool { return db.Stats().InUse == 0 })
		}
		app.Exec(t, "DROP TABLE e") // waits until the server has stopped reading it
	})
}

func TestServerEndsAnAbandonedTransaction(t *testing.T) {
	t.Parallel()
	together(t, []string{"postgres", "mariadb", "mysql"}, func(t *testing.T, server string) {
		app := testserver.New(t, server)
		app.Exec(t, "CREATE TABLE e (id int PRIMARY KEY)", "INSERT INTO e VALUES (1)")
		db, proxy := silenceable(t, app, 10*time.Second)
		tx := must(db.BeginWrite(t.Context()))(t)
		must(tx.ExecContext(t.Context(), "DELETE FROM e"))(t)
		proxy.Silence()
		app.Exec(t, "UPDATE e SET id = 2") // waits for the lock to go
		proxy.Restore()
		wantFault(t, "Commit", tx.Commit(), Outage)
		if got := integers(t, app.DB, "SELECT id FROM e"); !slices.Equal(got, []int{2}) {
			t.Errorf("left %v", got)
		}
	})
}

func TestSnapshot(t *testing.T) {
	t.Parallel()
	together(t, []string{"direct", "pgbouncer"}, func(t *testing.T, route string) {
		app := testserver.Postgres(t)
		app.Exec(t, "CREATE TABLE e (id int, v int)", "INSERT INTO e VALUES (1, 0), (2, 0)")
		address := app.URL
		if route == "pgbouncer" {
			address = testserver.PgBouncer(t, app)
		}
		db := open(t, address, Options{})
		snapshot := must(db.HoldSnapshot(t.Context()))(t)
		defer snapshot.Close()
		app.Exec(t, "ALTER TABLE e ADD COLUMN unblocked int", "INSERT INTO e VALUES (1, 1)", "UPDATE e SET v = 1 WHERE id = 2")

		tx := must(snapshot.BeginRead(t.Context()))(t)
		if got := integers(t, tx, "SELECT v FROM e"); !slices.Equal(got, []int{0, 0}) {
			t.Errorf("the snapshot shows %v", got)
		}
		_ = tx.Rollback()
		remove := func(id string) error {
			tx := must(snapshot.BeginWrite(t.Context()))(t)
			defer func() { _ = tx.Rollback() }()
			if _, err := tx.ExecContext(t.Context(), "DELETE FROM e WHERE id = $1", id); err != nil {
				return err
			}
			return tx.Commit()
		}
		if err := remove("1"); err != nil {
			t.Error(err)
		}
		wantFault(t, "a rewritten row", remove("2"), Contention)
		if got := integers(t, app.DB, "SELECT v FROM e"); !slices.Equal(got, []int{1, 1}) {
			t.Errorf("left %v, want the two rows written after the snapshot", got)
		}

		snapshot.Close()
		_, err := snapshot.BeginWrite(t.Context())
		wantFault(t, "a snapshot that is gone", err, Outage)
	})
}
