package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"strings"
	"time"
)

// ticksPerSecond is the unit of the times in /proc/PID/stat.
const ticksPerSecond = 100

type usage struct {
	cores, peakMiB float64
	connections    int
}

// watch takes CPU time after the warm-up, and memory and connections from the start.
func watch(ctx context.Context, db *sql.DB, pid int) (u usage, err error) {
	if err := u.countConnections(ctx, db, warmUp); err != nil {
		return u, err
	}
	began := time.Now()
	before, err := cpuSeconds(pid)
	if err != nil {
		return u, err
	}
	if err := u.countConnections(ctx, db, *length); err != nil {
		return u, err
	}
	after, err := cpuSeconds(pid)
	if err != nil {
		return u, err
	}
	u.cores = (after - before) / time.Since(began).Seconds()
	u.peakMiB, err = peakMiB(pid)
	return u, err
}

// countConnections can ask seldom, since a pool keeps the connections that it has used.
func (u *usage) countConnections(ctx context.Context, db *sql.DB, length time.Duration) error {
	query := "SELECT count(*) - 1 FROM information_schema.processlist WHERE db = DATABASE()"
	if *server == "postgres" {
		query = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'tablefeed'"
	}
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		var n int
		if err := db.QueryRowContext(ctx, query).Scan(&n); err != nil {
			return err
		}
		u.connections = max(u.connections, n)
	}
	return nil
}

func cpuSeconds(pid int) (float64, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	var user, system float64
	fields := strings.Fields(string(stat))
	_, err = fmt.Sscan(fields[13]+" "+fields[14], &user, &system)
	return (user + system) / ticksPerSecond, err
}

func peakMiB(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	var kib float64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kib)
	return kib / 1024, err
}
