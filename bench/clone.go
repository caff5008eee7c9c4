package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// onClone gives run a copy of the table in a database of its own. Copying files is
// several times faster than filling, and gives every contender the very same pages.
func (t *table) onClone(ctx context.Context, run func(*table) (result, error)) (result, error) {
	drop := []string{"DROP DATABASE clone WITH (FORCE)"}
	var err error
	if t.server == "postgres" {
		err = t.exec(ctx, "CREATE DATABASE clone TEMPLATE bench STRATEGY FILE_COPY")
	} else {
		drop, err = []string{"DROP DATABASE clone"}, t.transport(ctx)
	}
	if err != nil {
		return result{}, err
	}
	if t.server == "mysql" {
		drop = append(drop, purgeBinaryLogs...)
	}
	clone := *t
	clone.url = strings.Replace(t.url, "/bench", "/clone", 1)
	if clone.db, err = testserver.Connect(clone.url); err != nil {
		return result{}, err
	}
	flushDisks()
	r, err := run(&clone)
	return r, errors.Join(err, clone.db.Close(), t.exec(ctx, drop...))
}

// transport copies the table's InnoDB tablespace.
func (t *table) transport(ctx context.Context) error {
	var data string
	if err := t.db.QueryRowContext(ctx, "SELECT @@datadir").Scan(&data); err != nil {
		return err
	}
	err := t.exec(ctx, "CREATE DATABASE clone", "CREATE TABLE clone.event_adds LIKE event_adds",
		"ALTER TABLE clone.event_adds DISCARD TABLESPACE", "FLUSH TABLES event_adds FOR EXPORT")
	if err != nil {
		return err
	}
	for _, name := range []string{"event_adds.ibd", "event_adds.cfg"} {
		err = errors.Join(err, copyFile(filepath.Join(data, "bench", name), filepath.Join(data, "clone", name)))
	}
	return errors.Join(err, t.exec(ctx, "UNLOCK TABLES", "ALTER TABLE clone.event_adds IMPORT TABLESPACE", "ANALYZE TABLE clone.event_adds"))
}

// copyFile lets the server write the copy even if it runs as another user. The
// server's folder keeps everyone else out.
func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Chmod(0o666), target.Close())
}
