package embedded

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

func read(t *testing.T, c Config, generation string) (map[string]string, error) {
	r, err := OpenReader(c, generation)
	must(t, err)
	return sinktest.Read(t, r)
}

func TestMissingFile(t *testing.T) {
	c := fresh(t)
	if documents, err := read(t, c, ""); err != nil || len(documents) > 0 {
		t.Errorf("documents %v and error %v, want neither", documents, err)
	}
	if _, err := read(t, c, "g"); !errors.Is(err, sink.ErrNoGeneration) {
		t.Errorf("error %v, want ErrNoGeneration", err)
	}
	if files, _ := os.ReadDir(filepath.Dir(string(c.Path))); len(files) > 0 {
		t.Errorf("reading created %v", files)
	}
}

func TestScanHoldsNoSnapshotDuringAVisit(t *testing.T) {
	c := fresh(t)
	s := open(t, c)
	sinktest.Apply(t, s, products(0, 2)...)
	r, err := OpenReader(c, "")
	must(t, err)
	must(t, r.Scan(t.Context(), func(reference string, _ []byte) error {
		sinktest.Apply(t, s, sinktest.Remove(reference))
		var busy, frames, copied int
		must(t, s.db.QueryRowContext(t.Context(), "PRAGMA wal_checkpoint(PASSIVE)").Scan(&busy, &frames, &copied))
		if frames == 0 || copied != frames {
			t.Errorf("a checkpoint copied %d of %d frames", copied, frames)
		}
		return nil
	}))
}

func TestSwapLeavesOnePairOfTables(t *testing.T) {
	script, err := os.ReadFile("testdata/version1.sql")
	must(t, err)
	c := fresh(t)
	execute(t, c, string(script))
	s := open(t, c)
	must(t, s.Create(t.Context(), "g", nil))
	sinktest.Apply(t, s.Generation("g"), sinktest.Add("x", `{"a":"tea"}`), sinktest.Add("y", `{"a":"tea"}`))
	wantFound(t, c, "tea")
	_, err = s.Swap(t.Context(), "g")
	must(t, err)
	sinktest.Apply(t, s, sinktest.Update("y", `{"a":"milk"}`))
	wantFound(t, c, "creme")
	wantFound(t, c, "tea", "x")
	wantFound(t, c, "milk", "y")
	var left int
	must(t, s.db.QueryRowContext(t.Context(), `SELECT count(*) FROM sqlite_schema WHERE name LIKE '%@%'`).Scan(&left))
	if left > 0 {
		t.Errorf("%d of the generation's tables are left", left)
	}
	execute(t, c, `INSERT INTO words (words) VALUES ('integrity-check')`)
}

// Generation n has 50 documents with the references from 50n on.
func TestSearchInAnotherProcessSeesWholeIndexes(t *testing.T) {
	const variable, size, last = "TABLEFEED_TEST_SWAPPED_INDEX", 50, 8
	if path := os.Getenv(variable); path != "" {
		c := Config{Path: config.Path(path)}
		for seen := -1; seen < last; {
			found := references(hits(t, c, "product", 0))
			generations := map[int]int{}
			var id int
			for _, reference := range found {
				_, err := fmt.Sscan(reference, &id)
				must(t, err)
				generations[id/size]++
			}
			if len(generations) != 1 || len(found) != size {
				t.Fatalf("hits by generation: %v", generations)
			}
			if id/size > seen {
				seen = id / size
				documents, err := read(t, c, fmt.Sprint(seen))
				if seen > 0 && (err != nil || len(documents) != size) {
					t.Fatalf("%d documents, error %v", len(documents), err)
				}
				fmt.Println("saw", seen)
			}
		}
		return
	}
	c := fresh(t)
	s := open(t, c)
	sinktest.Apply(t, s, products(0, size)...)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+string(c.Path))
	pipe, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	output := bufio.NewReader(pipe)
	for n := 1; n <= last; n++ {
		if line, _ := output.ReadString('\n'); line != fmt.Sprintln("saw", n-1) {
			rest, _ := io.ReadAll(output)
			t.Fatalf("%v: %s%s", child.Wait(), line, rest)
		}
		name := fmt.Sprint(n)
		must(t, s.Create(t.Context(), name, nil))
		sinktest.Apply(t, s.Generation(name), products(n*size, size)...)
		_, err := s.Swap(t.Context(), name)
		must(t, err)
	}
	rest, _ := io.ReadAll(output)
	if err := child.Wait(); err != nil {
		t.Fatalf("%v: %s", err, rest)
	}
}
