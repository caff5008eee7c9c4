// Package sink holds what the sinks in its folders share: sole, durable use of a
// file on this machine, HTTP, IDX and JSON records, pages of documents, and the
// terms of a rebuild.
package sink

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// A FileLock keeps other writers from a file. It is held on a second file beside
// it, so that it outlasts rotation and never hinders a reader.
type FileLock struct {
	path string
	held *flock.Flock
}

// LockFile locks path, creating its folders. It does not wait.
func LockFile(path string) (*FileLock, error) {
	if err := CheckFile(path); err != nil {
		return nil, err
	}
	l := &FileLock{path: path}
	if err := l.Renew(); err != nil {
		return nil, err
	}
	return l, nil
}

// Renew takes the lock again if its file or folder has been deleted.
func (l *FileLock) Renew() error {
	if l.held != nil {
		if info, err := l.held.Stat(); err == nil && IsAt(info, l.held.Path()) {
			return nil
		}
	}
	if err := makeFolder(filepath.Dir(l.path)); err != nil {
		return err
	}
	lock := flock.New(resolve(l.path)+".lock", flock.SetPermissions(0o600))
	switch ok, err := lock.TryLock(); {
	case err != nil:
		return fmt.Errorf("lock %s: %w", l.path, err)
	case !ok:
		return fmt.Errorf("%s is in use by another tablefeed process or sink; stop that one first", l.path)
	}
	err := l.Release()
	l.held = lock
	return err
}

// Release lets others in. The lock's file stays, since deleting it would let two
// writers lock two different files of one name.
func (l *FileLock) Release() error {
	if l.held == nil {
		return nil
	}
	return l.held.Close()
}

// IsAt reports whether path still names the file that info describes.
func IsAt(info fs.FileInfo, path string) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(info, now)
}

// SyncName makes the folder's entry for path durable.
func SyncName(path string) error { return syncFolder(filepath.Dir(resolve(path))) }

// CheckFile reports why path could not be created or written. It changes nothing.
func CheckFile(path string) error {
	if path == "" {
		return errors.New("no file is named; set Path")
	}
	if info, err := os.Stat(path); err == nil {
		if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a regular file; set Path to a file on disk", path)
		}
		if err := writable(path); err != nil {
			return fmt.Errorf("write to %s: %w; change its permissions, or choose another path", path, err)
		}
	}
	folder := filepath.Dir(resolve(path))
	info, err := os.Stat(folder)
	for errors.Is(err, fs.ErrNotExist) && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder)
		info, err = os.Stat(folder)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%w; name a folder that this user may write to", err)
	case !info.IsDir():
		return fmt.Errorf("%s is not a folder; name a folder that this user may write to", folder)
	}
	if err := writable(folder); err != nil {
		return fmt.Errorf("create files in %s: %w; change its permissions, or choose another path", folder, err)
	}
	return nil
}

// resolve follows symbolic links, so that every name of a file finds one lock.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// makeFolder is os.MkdirAll with each new folder synced into its parent.
func makeFolder(folder string) error {
	parent := filepath.Dir(folder)
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) || parent == folder {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(folder, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}
