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
	pool := sql.OpenDB(connector{inner, t})
	pool.SetMaxIdleConns(idleConnections)
	pool.SetConnMaxIdleTime(time.Minute) // firewalls forget quiet connections
	return &DB{DB: sqlx.NewDb(pool, t.Dialect.sqlxName), Dialect: t.Dialect, Target: t, timeout: o.Timeout}, nil
}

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
	db.SetMaxIdleConns(0)
	db.SetMaxIdleConns(idleConnections)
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
