package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/lib/pq"
)

// A script is the SQL round one kind of transaction.
type script struct {
	begin            []string
	commit, rollback string
	restore          string // undoes what begin did to the session
}

// The server ends a transaction of ours that is silent for this long, so that a
// dead network cannot leave locks behind. Row locks are let go sooner.
func (db *DB) readPatience() time.Duration  { return max(db.timeout, 30*time.Second) }
func (db *DB) writePatience() time.Duration { return max(db.timeout/4, 5*time.Second) }

// postgresScript begins in one round trip, and leaves nothing in the session.
func postgresScript(begin string, patience time.Duration) script {
	return script{
		begin: []string{fmt.Sprintf("%s; SET LOCAL idle_in_transaction_session_timeout = %[2]d; SET LOCAL tcp_user_timeout = %[2]d; SET LOCAL extra_float_digits = 3",
			begin, min(patience.Milliseconds(), 1<<31-1))},
		// A bare COMMIT reports success when it rolls a failed transaction back.
		commit:   "SELECT 1; COMMIT",
		rollback: "ROLLBACK",
	}
}

// mysqlScript turns autocommit off, so that no statement is committed on its
// own after the server has rolled the transaction back.
func mysqlScript(isolation, begin string, patience time.Duration) script {
	return script{
		begin: []string{
			fmt.Sprintf("SET autocommit = 0, innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, wait_timeout = %d", int(patience.Seconds())),
			"SET TRANSACTION ISOLATION LEVEL " + isolation,
			begin,
		},
		commit:   "COMMIT AND NO CHAIN",
		rollback: "ROLLBACK AND NO CHAIN",
		restore:  "SET autocommit = 1, innodb_lock_wait_timeout = DEFAULT, lock_wait_timeout = DEFAULT, wait_timeout = DEFAULT",
	}
}

// BeginRead starts a transaction that sees one snapshot and cannot write. On
// MySQL it waits a second for a table's metadata lock: behind an ALTER that
// itself waits for a write of ours, a longer wait would stall the application.
func (db *DB) BeginRead(ctx context.Context) (*Tx, error) {
	switch db.Dialect {
	case Postgres:
		return db.begin(ctx, postgresScript("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", db.readPatience()))
	case MySQL:
		return db.begin(ctx, mysqlScript("REPEATABLE READ", "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY", db.readPatience()))
	}
	return db.begin(ctx, script{[]string{"PRAGMA query_only = 1", "BEGIN"}, "COMMIT", "ROLLBACK", "PRAGMA query_only = 0"})
}

// BeginWrite starts a READ COMMITTED transaction, whose lock waits on MySQL last
// a second. On SQLite it takes the write lock at once.
func (db *DB) BeginWrite(ctx context.Context) (*Tx, error) {
	switch db.Dialect {
	case Postgres:
		return db.begin(ctx, postgresScript("BEGIN ISOLATION LEVEL READ COMMITTED", db.writePatience()))
	case MySQL:
		return db.begin(ctx, mysqlScript("READ COMMITTED", "START TRANSACTION", db.writePatience()))
	}
	return db.begin(ctx, script{begin: []string{"BEGIN IMMEDIATE"}, commit: "COMMIT", rollback: "ROLLBACK"})
}

// A Tx is a transaction. When the context that began it ends, so do its
// statements, and its connection is closed without reading what is left.
type Tx struct {
	conn    *sql.Conn
	dialect *Dialect
	script  script
	parent  <-chan struct{}
	ctx     context.Context
	abort   context.CancelCauseFunc
	ended   sync.Once
	rows    atomic.Pointer[sql.Rows] // of the latest query
}

func (db *DB) begin(ctx context.Context, s script) (*Tx, error) {
	tx, err := db.beginOnce(ctx, s)
	if err != nil && ctx.Err() == nil && Classify(err) == Outage {
		db.dropIdle()
		if errors.Is(err, driver.ErrBadConn) { // it was closed while idle
			return db.beginOnce(ctx, s)
		}
	}
	return tx, err
}

func (db *DB) beginOnce(ctx context.Context, s script) (*Tx, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	tx := &Tx{conn: conn, dialect: db.Dialect, script: s, parent: ctx.Done()}
	for _, statement := range s.begin {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			tx.discard()
			return nil, err
		}
	}
	tx.ctx, tx.abort = context.WithCancelCause(ctx)
	context.AfterFunc(tx.ctx, func() { tx.ended.Do(tx.discard) })
	return tx, nil
}

// discard closes the connection instead of returning it to the pool.
func (tx *Tx) discard() { _ = tx.conn.Raw(func(any) error { return driver.ErrBadConn }) }

// within returns a context that ends with ctx or with the transaction.
func (tx *Tx) within(ctx context.Context) context.Context {
	if ctx.Done() == nil || ctx.Done() == tx.parent || tx.ctx.Err() != nil {
		return tx.ctx
	}
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(tx.ctx, cancel)
	return ctx
}

// ready reports why no statement can be sent. Sent while a result is unread, one
// would have database/sql wait for ever for that result to be closed.
func (tx *Tx) ready() error {
	if tx.ctx.Err() != nil {
		return context.Cause(tx.ctx)
	}
	if rows := tx.rows.Load(); rows != nil && tx.dialect != SQLite { //nolint:rowserrcheck,sqlclosecheck // their reader does
		if _, closed := rows.Columns(); closed == nil {
			return errors.New("the transaction's last result is still open")
		}
	}
	return nil
}

// note ends tx after an error on which MySQL or SQLite may have rolled it back
// without a word, and explains an error that came of its end.
func (tx *Tx) note(err error) error {
	if err == nil {
		return nil
	}
	if tx.ctx.Err() != nil {
		return context.Cause(tx.ctx)
	}
	e, isMySQL := errors.AsType[*mysql.MySQLError](err)
	if isMySQL && e.Number == mysqlDeadlock || tx.dialect == SQLite && Classify(err) == Outage {
		tx.abort(err)
	}
	return explainSilence(withoutPosition(err))
}

// withoutPosition drops what counts in our statement, not in the one that the user wrote.
func withoutPosition(err error) error {
	if e, ok := errors.AsType[*pq.Error](err); ok {
		e.Position = ""
	}
	return err
}

// ExecContext runs a statement that returns no rows.
func (tx *Tx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if err := tx.ready(); err != nil {
		return nil, err
	}
	result, err := tx.conn.ExecContext(tx.within(ctx), query, args...)
	return result, tx.note(err)
}

// QueryContext runs a query. Close its rows before the next statement.
func (tx *Tx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if err := tx.ready(); err != nil {
		return nil, err
	}
	rows, err := tx.conn.QueryContext(tx.within(ctx), query, args...)
	tx.rows.Store(rows)
	return rows, tx.note(err)
}

// QueryRowContext runs a query that returns at most one row.
func (tx *Tx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return tx.conn.QueryRowContext(tx.within(ctx), query, args...)
}

// PrepareContext prepares a statement. Close it before the transaction ends.
func (tx *Tx) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	if err := tx.ready(); err != nil {
		return nil, err
	}
	stmt, err := tx.conn.PrepareContext(tx.within(ctx), query)
	return stmt, tx.note(err)
}

// Commit ends the transaction. After an Outage it is unknown whether it took effect.
func (tx *Tx) Commit() error { return tx.end(tx.script.commit) }

// Rollback ends the transaction; where that takes closing the connection, it is
// still no error. After Commit or Rollback it returns sql.ErrTxDone.
func (tx *Tx) Rollback() error {
	if err := tx.end(tx.script.rollback); errors.Is(err, sql.ErrTxDone) {
		return err
	}
	return nil
}

func (tx *Tx) end(statement string) (err error) {
	ran := false
	tx.ended.Do(func() {
		ran = true
		_, err = tx.ExecContext(tx.ctx, statement)
		reusable := err == nil
		if reusable && tx.script.restore != "" {
			_, err := tx.conn.ExecContext(tx.ctx, tx.script.restore)
			reusable = err == nil
		}
		tx.abort(sql.ErrTxDone) // closes any open rows, which would keep the connection
		if reusable {
			_ = tx.conn.Close()
		} else {
			tx.discard()
		}
	})
	if !ran {
		return context.Cause(tx.ctx)
	}
	return err
}
