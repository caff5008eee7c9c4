// Package spill holds scratch data that may not fit in memory: a queue and a
// sorter. Each creates a file only when it needs one, private to its owner and,
// where the system allows, without a name, so that a killed process leaves
// nothing behind.
package spill

import (
	"cmp"
	"errors"
	"fmt"
	"os"
)

// ErrClosed reports the use of a Queue or Sorter after its Close.
var ErrClosed = errors.New("scratch data is closed")

// A file is a scratch file whose errors name its folder.
type file struct {
	os    *os.File
	dir   string
	named bool // the system would not unlink it while open
}

func createFile(dir string) (*file, error) {
	dir = cmp.Or(dir, os.TempDir())
	f, err := os.CreateTemp(dir, "tablefeed-spill-*")
	if err != nil {
		return nil, fmt.Errorf("create a scratch file in %s (the folder must exist and be writable): %w", dir, err)
	}
	return &file{os: f, dir: dir, named: os.Remove(f.Name()) != nil}, nil
}

func (f *file) write(p []byte, offset int64) error {
	if _, err := f.os.WriteAt(p, offset); err != nil {
		return fmt.Errorf("write a scratch file in %s (the disk needs free space): %w", f.dir, err)
	}
	return nil
}

func (f *file) read(p []byte, offset int64) error {
	if _, err := f.os.ReadAt(p, offset); err != nil {
		// Not wrapped: a short file must never pass for io.EOF, the end of the records.
		return fmt.Errorf("read a scratch file in %s: %s", f.dir, err.Error())
	}
	return nil
}

// close discards the file, which may be nil. Nobody needs its content any
// more, so an error would tell the caller nothing.
func (f *file) close() {
	if f == nil {
		return
	}
	_ = f.os.Close()
	if f.named {
		_ = os.Remove(f.os.Name())
	}
}
