package database

import (
	"context"
	"database/sql/driver"
)

// HasRow reports whether a query returns anything. Like a query under BeginRead it
// cannot write, but it takes one round trip, since an idle task does nothing else.
func (db *DB) HasRow(ctx context.Context, query string) (found bool, err error) {
	if db.Dialect == Postgres { // statements that are sent together are one transaction
		query = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY; " + query
	}
	err = each(ctx, db.glances, Statement{SQL: query}, func() { found = true }, new(any))
	if err != nil && ctx.Err() == nil && Classify(err) == Outage {
		db.dropIdle()
	}
	return found, explainSilence(withoutPosition(preferCancel(ctx, err)))
}

// A readOnlyConnector makes MySQL or SQLite sessions in which every statement is as under BeginRead.
type readOnlyConnector struct{ connector }

func (c readOnlyConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	statements := []string{"PRAGMA query_only = 1"}
	if c.target.Dialect == MySQL {
		statements = []string{"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", "SET innodb_lock_wait_timeout = 1, lock_wait_timeout = 1"}
	}
	for _, statement := range statements {
		if _, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			_ = conn.Close()
			return nil, err
		}
	}
	return conn, nil
}
