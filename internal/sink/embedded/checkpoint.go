package embedded

import (
	"context"
	"database/sql"
	"sync"
)

// checkpointPages are worth copying from the log to the file, for the syncs that it takes.
const checkpointPages = 500

// logPages is the size of log from which the writer copies the rest itself. Only a log that
// is copied whole between two transactions starts again from its beginning. A test lowers it.
var logPages = 10_000

// A checkpointer copies committed pages from the log to the file, on a connection of
// its own, while the writer goes on. They are durable either way.
type checkpointer struct {
	db   *sql.DB
	busy sync.Mutex
}

// start does not wait. Like SQLite's own checkpoints it reports no error: the pages
// stay in the log for the next one.
func (c *checkpointer) start(ctx context.Context) {
	if !c.busy.TryLock() {
		return
	}
	go func() {
		defer c.busy.Unlock()
		var blocked, pages, copied int
		err := c.db.QueryRowContext(ctx, `PRAGMA wal_checkpoint(NOOP)`).Scan(&blocked, &pages, &copied)
		if err == nil && pages-copied >= checkpointPages && pages < logPages {
			_, _ = c.db.ExecContext(ctx, `PRAGMA wal_checkpoint(PASSIVE)`)
		}
	}()
}

func (c *checkpointer) close() error {
	c.busy.Lock()
	defer c.busy.Unlock()
	if c.db == nil {
		return nil
	}
	return c.db.Close()
}
