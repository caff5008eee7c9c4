package torture

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

var (
	full = flag.Bool("full", false, "run at least 1,000 kills and 1 million events")
	seed = flag.Uint64("seed", 0, "repeat the schedule of this seed; the default is 1, or a random one with -full")
)

// built is where the program stays, so that the next run need not link it again.
const built = "../bin/torture/"

// program is the path of the tablefeed under test.
var program string

func TestMain(m *testing.M) {
	build := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-o", built, "../cmd/tablefeed")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "build tablefeed:", err)
		os.Exit(1)
	}
	testserver.Main(m)
}

// install gives the test a copy of the program, which no later build can change.
func install(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(built)))
	program = filepath.Join(dir, "tablefeed")

	// go test repeats a cached result unless something that the test opened has changed.
	for _, source := range []string{"cmd", "connector", "document", "fetchtask", "internal", "template"} {
		check(t, filepath.WalkDir(filepath.Join("..", source), func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	_, err := os.Stat("../go.mod")
	check(t, err)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
