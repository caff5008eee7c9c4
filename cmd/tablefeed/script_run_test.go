package main

import (
	"errors"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/rogpeppe/go-internal/testscript"
)

func (s *scenario) tablefeed(ts *testscript.TestScript, args []string) { s.expect(ts, 0, args...) }

func (s *scenario) exit(ts *testscript.TestScript, args []string) {
	if args[1] != "tablefeed" {
		ts.Fatalf("usage: exit STATUS tablefeed ARG...")
	}
	s.expect(ts, number(ts, args[0]), args[2:]...)
}

// expect runs tablefeed, and holds it to its exit status and to keeping secrets.
func (s *scenario) expect(ts *testscript.TestScript, want int, args ...string) {
	status := 0
	err := ts.Exec("tablefeed", args...)
	if exited, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exited.ExitCode()
	} else {
		ts.Check(err)
	}
	if status != want {
		ts.Fatalf("tablefeed %s: exit status %d, want %d", args, status, want)
	}
	output := ts.ReadFile("stdout") + ts.ReadFile("stderr")
	// A panic has exit status 2, as a wrong setting does.
	if strings.Contains(output, "\ngoroutine ") {
		ts.Fatalf("tablefeed %s crashed", args)
	}
	for _, secret := range s.secrets {
		if strings.Contains(output, secret) {
			ts.Fatalf("tablefeed %s printed a password", args)
		}
	}
}

// refused wants check and run to give the same one message about varied.ini.
func (s *scenario) refused(ts *testscript.TestScript, args []string) {
	pattern, err := regexp.Compile(strings.Join(args, ".*"))
	ts.Check(err)

	s.expect(ts, exitUsage, "check", "-c", "varied.ini")
	var messages []string
	for line := range strings.Lines(ts.ReadFile("stdout")) {
		if message, ok := strings.CutPrefix(line, "error: "); ok {
			messages = append(messages, message)
		}
	}
	if len(messages) != 1 || !pattern.MatchString(messages[0]) {
		ts.Fatalf("check reports %q, want one error that matches %#q", messages, pattern)
	}

	s.expect(ts, exitUsage, "run", "--once", "-c", "varied.ini")
	if got, want := ts.ReadFile("stdout")+ts.ReadFile("stderr"), "tablefeed: "+messages[0]; got != want {
		ts.Fatalf("run printed %q, want only %q", got, want)
	}
}

func sigterm(ts *testscript.TestScript, _ []string) {
	running := ts.BackgroundCmds()
	if len(running) == 0 {
		ts.Fatalf("nothing runs in the background")
	}
	for _, cmd := range running {
		ts.Check(cmd.Process.Signal(syscall.SIGTERM))
	}
}

func number(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}
