//go:build linux || darwin

package file

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

// The limit on file size holds for a whole process, so the test runs in a child.
func TestFullDisk(t *testing.T) {
	const variable = "TABLEFEED_TEST_CHILD"
	if os.Getenv(variable) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"=1")
		if output, err := child.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	eachFormat(t, func(t *testing.T, c Config) {
		s := open(t, c)
		first := sinktest.Add("1", `{}`)
		batch := []document.Change{sinktest.Remove("2"), sinktest.Add("3", `{"a":"`+strings.Repeat("x", 2000)+`"}`)}
		sinktest.Apply(t, s, first)

		var limit syscall.Rlimit
		must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1000, Max: limit.Max}))
		refusals, err := s.Apply(t.Context(), batch)
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
		if !errors.Is(err, syscall.EFBIG) || len(refusals) > 0 {
			t.Fatalf("error %v, refusals %v; want EFBIG alone", err, refusals)
		}
		wantFile(t, c.Path, records(t, c, first))

		sinktest.Apply(t, s, batch...)
		wantFile(t, c.Path, records(t, c, first)+records(t, c, batch...))
	})
}

func TestLockOutlastsItsFolder(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "out")
	c := at(folder, "out.jsonl")
	s := open(t, c)
	must(t, os.RemoveAll(folder))
	sinktest.Apply(t, s, sinktest.Remove("1"))
	wantFile(t, c.Path, records(t, c, sinktest.Remove("1")))
	_, err := Open(c)
	wantError(t, err, "in use by another")
}

func TestLockFollowsLinks(t *testing.T) {
	folder := t.TempDir()
	open(t, at(folder, "out.jsonl"))
	must(t, os.Symlink("out.jsonl", filepath.Join(folder, "link")))
	_, err := Open(at(folder, "link"))
	wantError(t, err, "in use by another")
}

func TestNewFileIsPrivate(t *testing.T) {
	c := at(t.TempDir(), "out.jsonl")
	open(t, c)
	info, err := os.Stat(string(c.Path))
	must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
}

func TestPipeIsRefused(t *testing.T) {
	c := at(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(string(c.Path), 0o600))
	_, err := Open(c)
	wantError(t, err, "not a regular file")
}
