package database

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"
)

// Options adjusts Open.
type Options struct {
	// Timeout is the longest silence of the database. Zero means a minute.
	Timeout time.Duration
	// Create is for SQLite files of our own: it creates the file and its
	// folder, in WAL mode with synchronous=FULL.
	Create bool
}

// A DB is a pool of connections to one database.
type DB struct {
	*sqlx.DB
	Dialect *Dialect
	Target  Target

	timeout time.Duration
	locks   *lockSessions
	glances *sql.DB // see HasRow
}

// A Querier runs statements: a *DB, a *Tx, or their kin in database/sql.
type Querier interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// A Statement is SQL with the values of its placeholders.
type Statement struct {
	SQL  string
	Args []any
}

const idleConnections = 8

// Open prepares a pool. It does not connect.
func Open(t Target, o Options) (*DB, error) {
	if t.Dialect == nil {
		return nil, errors.New("no database is named")
	}
	o.Timeout = cmp.Or(o.Timeout, time.Minute)
	inner, err := t.Dialect.connector(t, o)
	if err != nil {
		return nil, err
	}
	pool := openPool(connector{inner, t})
	db := &DB{DB: sqlx.NewDb(pool, t.Dialect.sqlxName), Dialect: t.Dialect, Target: t, timeout: o.Timeout, locks: newLockSessions(), glances: pool}
	if t.Dialect != Postgres {
		db.glances = openPool(readOnlyConnector{connector{inner, t}})
	}
	return db, nil
}

func openPool(c driver.Connector) *sql.DB {
	pool := sql.OpenDB(c)
	pool.SetMaxIdleConns(idleConnections)
	pool.SetConnMaxIdleTime(time.Minute) // firewalls forget quiet connections
	return pool
}

// Close closes the connections.
func (db *DB) Close() error { return errors.Join(db.glances.Close(), db.DB.Close()) }

type connector struct {
	driver.Connector
	target Target
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, c.target.signInError(err)
	}
	return conn, nil
}

// dropIdle closes the idle connections: once one is found dead, so are the rest.
func (db *DB) dropIdle() {
	for _, pool := range []*sql.DB{db.DB.DB, db.glances} {
		pool.SetMaxIdleConns(0)
		pool.SetMaxIdleConns(idleConnections)
	}
}

// each runs a query and calls row after scanning each row into dest.
func each(ctx context.Context, q Querier, s Statement, row func(), dest ...any) error {
	rows, err := q.QueryContext(ctx, s.SQL, s.Args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		row()
	}
	return rows.Err()
}

// one scans the only row of a query, or returns sql.ErrNoRows.
func one(ctx context.Context, q Querier, s Statement, dest ...any) error {
	missing := sql.ErrNoRows
	err := each(ctx, q, s, func() { missing = nil }, dest...)
	return cmp.Or(err, missing)
}
