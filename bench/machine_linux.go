package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// highWaterMiB is the most resident memory that the process has had, or 0 once it has exited.
func highWaterMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}

func freeBytes(dir string) (uint64, error) {
	var fs syscall.Statfs_t
	err := syscall.Statfs(dir, &fs)
	return fs.Bavail * uint64(fs.Bsize), err
}

// flushDisks writes out what the kernel would otherwise write during a measurement.
func flushDisks() { syscall.Sync() }
