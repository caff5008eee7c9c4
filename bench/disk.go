package main

import (
	"errors"
	"fmt"
	"os"
)

// tableBytes is the disk space that one event takes.
func tableBytes(server string) int {
	if server == "mysql" {
		return 2400 // Its binary log holds each row twice more.
	}
	return 900
}

// checkSpace refuses a table that would fill the disk.
func checkSpace(rows, bytesPerRow int) error {
	const logs = 2 << 30
	free, err := freeBytes(os.TempDir())
	if err != nil {
		return err
	}
	if need := float64(rows)*float64(bytesPerRow) + logs; need > float64(free) {
		return fmt.Errorf("%d rows need about %.0f GB in %s, which has %.0f GB free; set TMPDIR to another disk, or lower -rows",
			rows, need/1e9, os.TempDir(), float64(free)/1e9)
	}
	return nil
}

// inFolder gives run a folder that is removed afterwards.
func inFolder(run func(dir string) error) error {
	dir, err := os.MkdirTemp("", "tablefeed-bench-")
	if err != nil {
		return err
	}
	return errors.Join(run(dir), os.RemoveAll(dir))
}
