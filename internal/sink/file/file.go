// Package file appends every change to a file, as JSON Lines or IDX.
package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// Config holds the settings of a sink with Type=file.
type Config struct {
	Path   config.Path `ini:"Path" required:"true" help:"The file to append to. If it is missing it is created with its folders, readable by its owner only."`
	Format string      `ini:"Format" oneof:"jsonl,idx" help:"JSON Lines or IDX. Left out, it is idx for a Path that ends in .idx, and jsonl otherwise."`
}

// Identity names the destination.
func (c Config) Identity() string { return "file " + string(c.Path) }

// A format is a syntax for records, each of which ends in a line feed.
type format struct {
	// record appends one change. An error is a fault of that change.
	record func(dst []byte, change document.Change) ([]byte, error)
	// torn returns where an unfinished record of ours starts, or the size if there is none.
	torn func(c contents) (int64, error)
	// closing comes just before a record's line feed.
	closing string
}

func (c Config) format() (format, error) {
	switch name := strings.ToLower(c.Format); {
	case name == "idx", name == "" && strings.EqualFold(filepath.Ext(string(c.Path)), ".idx"):
		return format{record: sink.AppendIDX, torn: tornIDX, closing: sink.IDXClosing}, nil
	case name == "jsonl", name == "":
		return format{record: appendJSONLine, torn: tornJSONLine, closing: "}"}, nil
	}
	return format{}, fmt.Errorf("unknown Format %q; use jsonl or idx", c.Format)
}

// A Sink is the one writer of a file. It opens the file anew for each call, so
// that it follows rotation.
type Sink struct {
	path   string
	format format

	mu     sync.Mutex
	lock   *sink.FileLock // nil once closed
	named  fs.FileInfo    // the last file whose name was made durable
	buffer []byte
}

// Open creates the file if need be, locks it against other writers, and mends
// what a crash has left at its end.
func Open(c Config) (*Sink, error) {
	s := &Sink{path: string(c.Path)}
	var err error
	if s.format, err = c.format(); err != nil {
		return nil, err
	}
	if s.lock, err = sink.LockFile(s.path); err != nil {
		return nil, err
	}
	if err := s.write(nil); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Check reports why Open would fail, apart from another writer's lock.
func Check(_ context.Context, c Config) error {
	if _, err := c.format(); err != nil {
		return err
	}
	return sink.CheckFile(string(c.Path))
}

// Apply appends one record for each change, and syncs them to disk.
func (s *Sink) Apply(ctx context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if s.lock == nil {
		return nil, fmt.Errorf("append to %s: %w", s.path, fs.ErrClosed)
	}
	var refusals []fetchtask.Refusal
	records := s.buffer[:0]
	for i, change := range changes {
		longer, err := s.format.record(records, change)
		if err != nil {
			refusals = append(refusals, fetchtask.Refusal{Index: i, Reason: err.Error()})
			continue
		}
		records = longer
	}
	if cap(records) <= sink.KeptBuffer {
		s.buffer = records
	}
	if err := s.write(records); err != nil {
		return nil, err
	}
	return refusals, nil
}

// write appends whole records durably, or else takes back what it wrote.
func (s *Sink) write(records []byte) (err error) {
	if err := s.lock.Renew(); err != nil {
		return err
	}
	f, err := os.OpenFile(s.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	// A new file may have the inode of a deleted one, hence the test of its size.
	if info.Size() == 0 || !os.SameFile(info, s.named) {
		if err := sink.SyncName(s.path); err != nil {
			return err
		}
		s.named = info
	}
	start, err := mend(f, info.Size(), s.format)
	if err != nil {
		return fmt.Errorf("mend the end of %s: %w", s.path, err)
	}
	written, err := f.Write(records)
	if err == nil {
		err = f.Sync()
	}
	if err != nil {
		return errors.Join(err, cut(f, start, start+int64(written)))
	}
	if !sink.IsAt(info, s.path) {
		return fmt.Errorf("%s was moved or deleted during a write", s.path)
	}
	return nil
}

// Close releases the file.
func (s *Sink) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock == nil {
		return nil
	}
	lock := s.lock
	s.lock = nil
	return lock.Release()
}
