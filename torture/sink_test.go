package torture

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

var (
	sinkTypes = []string{"opensearch", "embedded", "file"}
	// indexTypes can be read back and rebuilt.
	indexTypes = sinkTypes[:2]
)

// A sink is a destination, as seen from outside tablefeed.
type sink interface {
	// settings returns the lines of its section in the configuration.
	settings() string
	// activity returns a number that changes when the named process delivers.
	activity(process string) int64
	// documents returns all that it holds, by reference.
	documents(t *testing.T) map[string]product
}

// A line is one of a file sink, or of `tablefeed search --json`.
type line struct {
	Op, Reference string
	Fields        product
}

func parseLines(t *testing.T, text []byte) (lines []line) {
	for raw := range bytes.Lines(text) {
		var l line
		if err := json.Unmarshal(raw, &l); err != nil {
			t.Fatalf("line %d is damaged: %v: %.300s", len(lines)+1, err, raw)
		}
		lines = append(lines, l)
	}
	return lines
}

// replay returns the documents that the lines leave, when applied in turn.
func replay(lines []line) map[string]product {
	documents := make(map[string]product)
	for _, l := range lines {
		if documents[l.Reference] = l.Fields; l.Op == "remove" {
			delete(documents, l.Reference)
		}
	}
	return documents
}

func modified(path string) int64 {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return 0
	}
	return info.ModTime().UnixNano()
}

type embedded struct{ *trial }

func (embedded) settings() string        { return "Type=embedded\nPath=index.db" }
func (e embedded) activity(string) int64 { return modified(filepath.Join(e.dir, "index.db-wal")) }

func (e embedded) documents(t *testing.T) map[string]product {
	lines := parseLines(t, e.tablefeed("search", "--json"))
	documents := replay(lines)
	if len(documents) != len(lines) {
		t.Errorf("search lists %d documents under %d references", len(lines), len(documents))
	}
	return documents
}

type file struct{ path string }

func (f file) settings() string                          { return "Type=file\nPath=" + f.path }
func (f file) activity(string) int64                     { return modified(f.path) }
func (f file) documents(t *testing.T) map[string]product { return replay(f.lines(t)) }

func (f file) lines(t *testing.T) []line {
	text, err := os.ReadFile(f.path)
	check(t, err)
	return parseLines(t, text)
}
