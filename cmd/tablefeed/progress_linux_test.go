package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// Two drains wait for their sinks until the later one, on a terminal, has drawn
// its bar. The earlier one, in a pipe, has by then been going for longer.
func TestProgressBarOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	const summary = "3 events delivered, 0 dead letters"
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	held, release := context.WithCancel(ctx)
	defer release()

	var pipe strings.Builder
	piped := startHeldDrain(ctx, t, held.Done(), &pipe)
	screen, tty := openTerminal(t)
	watched := startHeldDrain(ctx, t, held.Done(), tty)
	check(t, tty.Close())

	var shown string
	for frames := bufio.NewReader(screen); ; {
		frame, err := frames.ReadString('\r')
		if shown += frame; strings.Count(shown, "%") >= 2 {
			release()
		}
		if err != nil {
			break // the command has closed the terminal
		}
	}
	check(t, watched.Wait())
	check(t, piped.Wait())

	end := strings.LastIndex(shown, "%")
	if end < 0 || !strings.Contains(shown[:end], "Products") || !strings.Contains(shown[end:], summary) {
		t.Errorf("the terminal shows %q, want the task's bar and then the summary", shown)
	}
	if got := pipe.String(); strings.ContainsAny(got, "\r%\x1b") || !strings.Contains(got, summary) {
		t.Errorf("the pipe got %q, want the summary and no bar", got)
	}
}

// startHeldDrain returns once `run --once` is waiting for a sink that answers after release.
func startHeldDrain(ctx context.Context, t *testing.T, release <-chan struct{}, output io.Writer) *exec.Cmd {
	t.Helper()
	address, index := testserver.OpenSearch(t)
	cluster, err := url.Parse(address)
	check(t, err)
	arrived := make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/_bulk") {
			arrive()
			<-release
		}
		httputil.NewSingleHostReverseProxy(cluster).ServeHTTP(w, r)
	}))
	t.Cleanup(sink.Close)

	db := testserver.SQLite(t)
	db.Exec(t, "CREATE TABLE events (id INTEGER PRIMARY KEY)", "INSERT INTO events VALUES (1), (2), (3)")
	cmd := exec.CommandContext(ctx, install(t), "run", "--once")
	cmd.Dir, cmd.Env = t.TempDir(), []string{"GORACE=" + raceOptions}
	cmd.Stdout, cmd.Stderr = output, output
	check(t, os.WriteFile(cmd.Dir+"/connector.ini", fmt.Appendf(nil, `
		[FetchTasks]
		0=Products
		[Products]
		ConnectionString=%s
		EventTableType=add
		SQL=SELECT id FROM events
		DeleteEventSql=DELETE FROM events WHERE @Clause
		PrimaryKeys=id
		Sink=Catalog
		[Catalog]
		Type=opensearch
		URL=%s
		Index=%s`, db.URL, sink.URL, index), 0o600))
	check(t, cmd.Start())
	select {
	case <-arrived:
	case <-ctx.Done():
		t.Fatal("nothing was sent:", cmd.Wait())
	}
	return cmd
}

// openTerminal returns the two ends of a new pseudo-terminal.
func openTerminal(t *testing.T) (screen, tty *os.File) {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	t.Cleanup(func() { screen.Close() })
	check(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	check(t, err)
	tty, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", n), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	return screen, tty
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
