//go:build unix

package sink

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Truncate shortens a file that is open for appending.
func Truncate(f *os.File, size int64) error { return f.Truncate(size) }

func writable(path string) error { return unix.Access(path, unix.W_OK) }

func syncFolder(folder string) error {
	f, err := os.Open(folder)
	if err != nil {
		return err
	}
	// Some network file systems have no way to sync a folder.
	if err = f.Sync(); errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, f.Close())
}
