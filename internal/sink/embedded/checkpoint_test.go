package embedded

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

const pageSize = 4096

// addPages commits a document that fills about n pages, and has no words.
func addPages(t *testing.T, s *Sink, reference, n int) {
	t.Helper()
	sinktest.Apply(t, s, sinktest.Add(fmt.Sprint(reference), `{"`+strings.Repeat("x", n*pageSize)+`":null}`))
}

func pagesIn(t *testing.T, path string) int {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	return int(info.Size() / pageSize)
}

func TestPagesReachTheFileBesideTheWriter(t *testing.T) {
	s := open(t, fresh(t))
	addPages(t, s, 1, checkpointPages)
	s.checkpointer.busy.Lock()
	defer s.checkpointer.busy.Unlock()
	if n := pagesIn(t, s.path); n < checkpointPages {
		t.Errorf("the file has %d pages, want %d or more", n, checkpointPages)
	}
}

func TestLogIsBoundedWithoutTheCheckpointer(t *testing.T) {
	defer func(usual int) { logPages = usual }(logPages)
	logPages = 200
	s := open(t, fresh(t))
	s.checkpointer.busy.Lock()
	defer s.checkpointer.busy.Unlock()
	step := logPages / 4
	for i := range 6 {
		addPages(t, s, i, step)
	}
	if n := pagesIn(t, s.path+"-wal"); n > logPages+step {
		t.Errorf("the log has %d pages, want about %d", n, logPages)
	}
}
