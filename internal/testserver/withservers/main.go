// Command withservers starts one of each test server that is installed, runs a
// command whose tests share them, and stops them.
//
//	go run ./internal/testserver/withservers go test ./...
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: withservers COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	err := run(os.Args[1:])
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // Only the command's own exit is unwrapped.
		os.Exit(max(1, exit.ExitCode()))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "withservers:", err)
		os.Exit(1)
	}
}

func run(command []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	wanted, missing := survey()
	if len(missing) > 0 {
		absence := "not installed: " + strings.Join(missing, ", ") + " (`make servers` installs them)"
		if testserver.Required() {
			return errors.New(absence)
		}
		// Last, where it is not lost among the tests' output.
		defer fmt.Fprintln(os.Stderr, "\nTests were skipped for servers that are", absence)
	}

	servers := make([]*testserver.Server, len(wanted))
	group, starting := errgroup.WithContext(ctx)
	for i, name := range wanted {
		group.Go(func() (err error) {
			servers[i], err = testserver.Start(starting, name, testserver.Options{})
			return err
		})
	}
	err := group.Wait()
	env := os.Environ()
	for _, s := range servers {
		if s != nil {
			defer s.Stop()
			env = append(env, testserver.Variable(s.Name)+"="+s.URL)
		}
	}
	if err != nil {
		return err
	}

	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

// survey lists the servers to start, and those whose tests cannot run.
func survey() (wanted, missing []string) {
	for _, name := range testserver.Shared {
		switch {
		case os.Getenv(testserver.Variable(name)) != "":
		case testserver.Installed(name) == nil:
			wanted = append(wanted, name)
		default:
			missing = append(missing, name)
		}
	}
	if testserver.Installed("pgbouncer") != nil {
		missing = append(missing, "pgbouncer")
	}
	return wanted, missing
}
