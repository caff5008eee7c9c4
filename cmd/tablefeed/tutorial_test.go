package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// TestTutorial runs each "$" line of the page, and looks for the lines below it
// in the output. A command fails just where the page shows an error.
func TestTutorial(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	dir, program := t.TempDir(), install(t)
	shop, err := testserver.Connect("sqlite:" + filepath.Join(dir, "shop.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer shop.Close()
	steps := regexp.MustCompile("(?m)^\\$ (.*)\n((?:[^$`].*\n)*)").FindAllStringSubmatch(string(page), -1)
	if len(steps) != strings.Count(string(page), "\n$ ") || len(steps) == 0 {
		t.Fatalf("found %d commands", len(steps))
	}
	for _, step := range steps {
		line, shown := step[1], step[2]
		if statements, ok := strings.CutPrefix(line, "sqlite3 shop.db "); ok {
			if _, err := shop.ExecContext(t.Context(), strings.Trim(statements, `"`)); err != nil {
				t.Fatalf("%s: %v", line, err)
			}
			continue
		}
		cmd := exec.CommandContext(t.Context(), program, strings.Fields(line)[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GORACE="+raceOptions)
		output, err := cmd.CombinedOutput()
		if (err != nil) != strings.Contains(shown, "tablefeed: ") {
			t.Fatalf("%s: %v\n%s", line, err, output)
		}
		printed := slices.Collect(strings.Lines(string(output)))
		for want := range strings.Lines(shown) {
			if !slices.Contains(printed, want) {
				t.Errorf("%s does not print\n%sbut\n%s", line, want, output)
			}
		}
	}
}
