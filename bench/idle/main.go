// Command idle measures a tablefeed whose 100 tasks have nothing to do: its CPU time,
// its memory and its connections. Run it with `make bench-idle`. It needs Linux.
package main

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

const (
	tasks = 100
	// warmUp keeps the checks at the start out of the CPU time.
	warmUp = 5 * time.Second
)

var (
	bin    = flag.String("bin", "../bin", "`folder` that holds tablefeed")
	server = flag.String("server", "postgres", "postgres, mariadb or mysql")
	length = flag.Duration("time", 30*time.Second, "how long to measure each layout")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "idle:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	s, err := testserver.Start(ctx, *server, testserver.Options{})
	if err != nil {
		return err
	}
	defer s.Stop()
	url, err := testserver.CreateDatabase(ctx, s.URL, "idle")
	if err != nil {
		return err
	}
	db, err := testserver.Connect(url)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	for i := range tasks {
		for _, table := range []string{"t%d (id integer PRIMARY KEY, name text)", "t%d_events (event_id integer PRIMARY KEY, id integer)"} {
			if _, err := db.ExecContext(ctx, "CREATE TABLE "+fmt.Sprintf(table, i)); err != nil {
				return err
			}
		}
	}
	fmt.Printf("%s, %d idle sync tasks at the default schedule, %s each\n\n", *server, tasks, *length)
	fmt.Println("groups  CPU, % of a core  peak MiB  most connections")
	for _, groups := range []int{1, tasks} {
		if err := measure(ctx, db, url, groups); err != nil {
			return err
		}
	}
	return nil
}

func configuration(url string, groups int) []byte {
	var list, sections strings.Builder
	for i := range tasks {
		fmt.Fprintf(&list, "%d=T%[1]d\n", i)
		fmt.Fprintf(&sections, `[T%d]
SQL=SELECT event_id, id FROM t%[1]d_events
DeleteEventSql=DELETE FROM t%[1]d_events WHERE @Clause
DocumentSQL=SELECT id, name FROM t%[1]d
ReferencePrefix=t%[1]d-
Group=G%d
`, i, i%groups)
	}
	return fmt.Appendf(nil, "[FetchTasks]\n%sConnectionString=%s\nEventTableType=sync\nPrimaryKeys=event_id\nReferenceColumns=id\n%s", &list, url, &sections)
}

func measure(ctx context.Context, db *sql.DB, url string, groups int) error {
	dir, err := os.MkdirTemp("", "tablefeed-idle-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "connector.ini")
	if err := os.WriteFile(path, configuration(url, groups), 0o600); err != nil {
		return err
	}
	var log strings.Builder
	cmd := exec.CommandContext(ctx, filepath.Join(*bin, "tablefeed"), "run", "-c", path)
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		return err
	}
	result, err := watch(ctx, db, cmd.Process.Pid)
	_ = cmd.Process.Signal(syscall.SIGTERM) // if it has ended, Wait says why
	if ended := cmd.Wait(); ended != nil || strings.Contains(log.String(), "level=WARN") {
		return fmt.Errorf("tablefeed did not just idle (%s):\n%s", cmd.ProcessState, &log)
	}
	if err == nil {
		fmt.Printf("%6d  %16.2f  %8.1f  %16d\n", groups, 100*result.cores, result.peakMiB, result.connections)
	}
	return err
}
