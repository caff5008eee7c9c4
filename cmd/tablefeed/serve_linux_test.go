package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
)

// A demoShop is the demo's folder, and the program.
type demoShop struct {
	*testing.T
	ctx                    context.Context
	program, path, written string
}

func newDemoShop(t *testing.T) *demoShop {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &demoShop{T: t, ctx: ctx, program: install(t), path: filepath.Join(t.TempDir(), "connector.ini")}
	out, _ := s.run(0, "demo", filepath.Dir(s.path))
	written, err := os.ReadFile(s.path)
	check(t, err)
	listen := regexp.MustCompile(`Listen=(127\.0\.0\.1:\d+)\n`).FindStringSubmatch(string(written))
	if listen == nil || !strings.Contains(out, "http://"+listen[1]) || !strings.Contains(out, "token --link") {
		t.Fatalf("the demo does not offer the page:\n%s\n%s", out, written)
	}
	s.written = strings.Replace(string(written), listen[0], "SETTINGS\n", 1)
	return s
}

// configure puts settings in [Connector], and replaces other texts in pairs.
func (s *demoShop) configure(settings string, pairs ...string) {
	check(s.T, os.WriteFile(s.path, []byte(strings.NewReplacer(append(pairs, "SETTINGS", settings)...).Replace(s.written)), 0o600))
}

func (s *demoShop) command(args ...string) *exec.Cmd {
	return exec.CommandContext(s.ctx, s.program, append([]string{"-c", s.path}, args...)...)
}

func (s *demoShop) run(status int, args ...string) (stdout, stderr string) {
	s.Helper()
	var out, errs bytes.Buffer
	cmd := s.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		s.Fatalf("tablefeed %s: %v, want status %d\n%s", args, err, status, &errs)
	}
	return out.String(), errs.String()
}

func TestRunServesAndReloadsOnHangup(t *testing.T) {
	s := newDemoShop(t)
	const settings = "Listen=127.0.0.1:0\nLogFormat=json"
	s.configure(settings)
	s.run(exitUsage, "token")
	cmd := s.command("run")
	stderr, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	var log string
	lines := bufio.NewScanner(stderr)
	logged := func(start string) gjson.Result {
		t.Helper()
		for lines.Scan() {
			if log += lines.Text() + "\n"; !gjson.Valid(lines.Text()) {
				t.Errorf("not JSON: %s", lines.Text())
			}
			if line := gjson.Parse(lines.Text()); strings.HasPrefix(line.Get("msg").Str, start) {
				return line
			}
		}
		t.Fatalf("%q is not in the log:\n%s", start, log)
		return gjson.Result{}
	}
	page := logged("listening").Get("url").Str
	token, _ := s.run(0, "token")
	token = strings.TrimSpace(token)
	if link, _ := s.run(0, "token", "--link"); !strings.HasSuffix(link, "/#token="+token+"\n") {
		t.Errorf("the link is %s", link)
	}
	ask := func(path string) gjson.Result {
		request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, page+path, nil)
		check(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		check(t, err)
		return gjson.ParseBytes(body)
	}
	hits, _ := s.run(0, "search", "--json", "copper")
	if got := ask("api/search?q=copper").Get("hits.0.{reference,fields}").Raw; got == "" || !strings.HasPrefix(hits, got+"\n") {
		t.Errorf("the API finds %s, and the command %s", got, hits)
	}

	s.configure(settings, `"price" FROM`, `"cost" FROM nowhere, `)
	check(t, cmd.Process.Signal(syscall.SIGHUP))
	why := logged("not reloaded").Get("error").Str
	if tasks := ask("api/tasks"); !strings.Contains(why, "DocumentSQL") || tasks.Get("reload_error").Str != why || tasks.Get("unhealthy").Str != "" {
		t.Errorf("after %q there is %s", why, tasks)
	}
	s.configure(settings, "@every 1s", "@every 2s")
	check(t, cmd.Process.Signal(syscall.SIGHUP))
	logged("reloaded")
	if got := ask("api/tasks").Get("[reload_error,tasks.0.schedule]").Raw; got != `["","@every 2s"]` {
		t.Errorf("after a good reload there is %s", got)
	}

	check(t, cmd.Process.Signal(syscall.SIGTERM))
	logged("stopped")
	if check(t, cmd.Wait()); strings.Contains(log, token) {
		t.Error("the token is in the log")
	}
}

func TestRunRefusesWrongServerSettings(t *testing.T) {
	s := newDemoShop(t)
	taken, err := new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	for settings, want := range map[string]string{
		"Listen=" + taken.Addr().String():    "address already in use; choose another",
		"LogLevel=loud":                      "LogLevel",
		"Listen=7480":                        "HOST:PORT",
		"Listen=127.0.0.1:0\nTLSKey=key.pem": "TLSCertificate: is needed",
		"Colour=blue\nShade=dark":            "Shade",
	} {
		s.configure(settings + "\nLogFormat=json")
		if _, stderr := s.run(exitUsage, "run"); !gjson.Valid(stderr) || !strings.Contains(gjson.Get(stderr, "error").Str, want) {
			t.Errorf("%q gave %s, want one JSON line with %q", settings, stderr, want)
		}
	}

	s.configure("LogLevel=Normal") // as in an IDOL connector's file
	if _, stderr := s.run(0, "run", "--dry-run", "--log-format", "json"); !strings.HasPrefix(gjson.Get(stderr, "msg").Str, "Dry run") {
		t.Errorf("a dry run logged %s", stderr)
	}
	s.configure("Listen=" + taken.Addr().String() + "\nLogLevel=warning")
	if _, stderr := s.run(0, "run", "--once"); stderr != "" {
		t.Errorf("run --once logged %s", stderr)
	}
	if _, stderr := s.run(0, "run", "--dry-run", "--log-format", "json"); stderr != "" {
		t.Errorf("at the level warning, it logged %s", stderr)
	}
	if _, stderr := s.run(exitUsage, "run", "--log-format", "json", "--nope"); !gjson.Valid(stderr) {
		t.Errorf("not JSON: %s", stderr)
	}
	s.run(exitUsage, "run", "--log-format", "xml")
	s.run(exitUsage, "help", "nope")
	s.run(exitUsage, "help", "dead-letters", "nope")
	s.run(0, "help", "dead-letters", "list")
}
