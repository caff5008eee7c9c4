// Package embedded is a full-text index in one SQLite file.
package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// Config holds the settings of a sink with Type=embedded.
type Config struct {
	Path config.Path `ini:"Path" required:"true" help:"The index file, on a local disk. It is created with its folders, readable by its owner only."`
}

// Identity names the destination.
func (c Config) Identity() string { return "embedded " + string(c.Path) }

// A Sink is the one writer of an index.
type Sink struct {
	*writer // of the live tables

	path string
	file fs.FileInfo
	lock *sink.FileLock
	db   *sql.DB // of one connection, so that transactions take turns

	checkpointer checkpointer
}

// Open creates the index if need be, and locks it against other writers.
func Open(c Config) (*Sink, error) {
	s := &Sink{path: string(c.Path)}
	s.writer = newWriter(s, func(context.Context, *sql.Tx) (tables, error) { return live, nil })
	var err error
	if s.lock, err = sink.LockFile(s.path); err != nil {
		return nil, err
	}
	if err := s.open(context.Background()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Sink) open(ctx context.Context) error {
	// SQLite would create the file readable by all. Its other files take the mode of this one.
	f, err := os.OpenFile(s.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = errors.Join(f.Close(), sink.SyncName(s.path))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if s.file, err = os.Stat(s.path); err != nil {
		return err
	}
	// Among the options, the limit also holds for a connection that replaces an interrupted one.
	if s.db, err = connect(s.path, fmt.Sprintf("%s&_pragma=wal_autocheckpoint(%d)", writerOptions, logPages)); err != nil {
		return err
	}
	if s.checkpointer.db, err = connect(s.path, writerOptions); err != nil {
		return err
	}
	// Also for an existing index: a copy made with VACUUM INTO has lost the mode.
	setup := "PRAGMA journal_mode = WAL;"
	switch err := checkFormat(ctx, s.db, s.path); {
	case errors.Is(err, ErrNoIndex):
		setup += schema
	case err != nil:
		return err
	}
	if _, err := s.db.ExecContext(ctx, setup); err != nil {
		return fmt.Errorf("prepare index %s: %w", s.path, err)
	}
	return nil
}

// Close releases the index.
func (s *Sink) Close() error {
	err := s.checkpointer.close()
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	return errors.Join(err, s.lock.Release())
}

// Check reports why Open would fail, apart from another writer's lock.
func Check(ctx context.Context, c Config) error {
	if err := sink.CheckFile(string(c.Path)); err != nil {
		return err
	}
	db, err := openReader(ctx, string(c.Path))
	switch {
	case errors.Is(err, ErrNoIndex):
		return nil
	case err != nil:
		return err
	}
	return db.Close()
}
