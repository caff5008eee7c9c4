package sink

import (
	"io/fs"
	"os"
)

// Truncate shortens a file that is open for appending. Windows denies that to
// such a handle, but also keeps the file from being renamed while it is open.
func Truncate(f *os.File, size int64) error { return os.Truncate(f.Name(), size) }

func writable(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() && info.Mode()&0o200 == 0 {
		return fs.ErrPermission
	}
	return err
}

// syncFolder does nothing, because Windows cannot flush a folder.
func syncFolder(string) error { return nil }
