package file

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

var must, wantError = sinktest.Must, sinktest.WantError

func at(path ...string) Config { return Config{Path: config.Path(filepath.Join(path...))} }

func open(t testing.TB, c Config) *Sink {
	t.Helper()
	s, err := Open(c)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func read(t testing.TB, path config.Path) string {
	t.Helper()
	data, err := os.ReadFile(string(path))
	must(t, err)
	return string(data)
}

func wantFile(t testing.TB, path config.Path, want string) {
	t.Helper()
	if got := read(t, path); got != want {
		t.Fatalf("%s holds\n%q, want\n%q", filepath.Base(string(path)), got, want)
	}
}

func records(t testing.TB, c Config, changes ...document.Change) string {
	syntax, err := c.format()
	must(t, err)
	var data []byte
	for _, change := range changes {
		data, err = syntax.record(data, change)
		must(t, err)
	}
	return string(data)
}

func eachFormat(t *testing.T, test func(t *testing.T, c Config)) {
	for _, name := range []string{"jsonl", "idx"} {
		t.Run(name, func(t *testing.T) { test(t, at(t.TempDir(), "out."+name)) })
	}
}

var ops = map[string]document.Op{"add": document.Add, "update": document.Update, "remove": document.Remove}

func parseJSONLines(t testing.TB, text string) (changes []document.Change) {
	for line := range strings.Lines(text) {
		var record struct {
			Op, Reference string
			Fields        json.RawMessage
			Clear         []string
		}
		must(t, json.Unmarshal([]byte(line), &record))
		changes = append(changes, document.Change{Op: ops[record.Op], Reference: record.Reference, Fields: record.Fields, Clear: record.Clear})
	}
	return changes
}

func TestConformance(t *testing.T) {
	for name, parse := range map[string]func(testing.TB, string) []document.Change{"jsonl": parseJSONLines, "idx": parseIDX} {
		t.Run(name, func(t *testing.T) {
			sinktest.Run(t, func(t *testing.T) sinktest.Destination {
				c := at(t.TempDir(), "new", "folder", "out."+name)
				return sinktest.Destination{
					Open: func() (sinktest.Sink, error) { return Open(c) },
					Documents: func() map[string]string {
						return sinktest.Replay(map[string]string{}, parse(t, read(t, c.Path))...)
					},
					TextOnly: name == "idx",
				}
			})
		})
	}
}

func TestJSONLinesHasEveryEvent(t *testing.T) {
	c := at(t.TempDir(), "out.idx")
	c.Format = "jsonl"
	sinktest.Apply(t, open(t, c), sinktest.Add("1", `{"a":1}`), sinktest.Add("1", `{"a":1}`),
		sinktest.Update("1", `{"a":2}`), sinktest.Update("1", `{}`, "a", `"b"`), sinktest.Remove("a\n"))
	wantFile(t, c.Path, `{"op":"add","reference":"1","fields":{"a":1}}
{"op":"add","reference":"1","fields":{"a":1}}
{"op":"update","reference":"1","fields":{"a":2}}
{"op":"update","reference":"1","fields":{},"clear":["a","\"b\""]}
{"op":"remove","reference":"a\n"}
`)
}

func TestCrashAtEveryByte(t *testing.T) {
	eachFormat(t, func(t *testing.T, c Config) {
		next := sinktest.Remove("next")
		record := records(t, c, sinktest.Update("2", `{"a":"x\n#DREENDDOC\n}}"}`))
		s := open(t, c)
		for _, before := range []string{"", records(t, c, sinktest.Add("1", `{}`)), "someone's notes\n"} {
			for n := range len(record) + 1 {
				must(t, os.WriteFile(string(c.Path), []byte(before+record[:n]), 0o600))
				sinktest.Apply(t, s, next)
				survivor := ""
				if n >= len(record)-1 {
					survivor = record
				}
				wantFile(t, c.Path, before+survivor+records(t, c, next))
			}
		}
	})
}

func TestOpenSetsALongFragmentAside(t *testing.T) {
	eachFormat(t, func(t *testing.T, c Config) {
		whole := records(t, c, sinktest.Add("1", `{}`))
		long := records(t, c, sinktest.Add("2", `{"a":"`+strings.Repeat("x", 3*blockSize)+`"}`))
		fragments := []string{strings.Repeat("\x00", 2*blockSize), long[:5] + "\x00\x00"}
		// Lengths that put the start of the record on each side of a block's edge.
		for n := 2*blockSize - 2; n < 2*blockSize+len(sink.IDXOpening)+2; n++ {
			fragments = append(fragments, long[:n])
		}
		for _, fragment := range fragments {
			must(t, os.WriteFile(string(c.Path), []byte(whole+fragment), 0o600))
			must(t, open(t, c).Close())
			wantFile(t, c.Path, whole)
		}
		wantFile(t, c.Path+".torn", strings.Join(fragments, "\n")+"\n")
	})
}

func TestOthersContentStays(t *testing.T) {
	eachFormat(t, func(t *testing.T, c Config) {
		change := sinktest.Remove("1")
		for _, theirs := range []string{
			"notes", `{"op":"other"`, "a\nb\n", "binary\x00\x00", strings.Repeat("x", 3*blockSize),
			"#DREREFERENCE a\r\n#DREENDDOC\r\n", "#DREREFERENCE a\n#DREENDDOC\n#DREENDDATANOOP",
		} {
			must(t, os.WriteFile(string(c.Path), []byte(theirs), 0o600))
			s := open(t, c)
			sinktest.Apply(t, s, change)
			must(t, s.Close())
			wantFile(t, c.Path, strings.TrimSuffix(theirs, "\n")+"\n"+records(t, c, change))
		}
	})
}

func TestRotation(t *testing.T) {
	c := at(t.TempDir(), "out.jsonl")
	s := open(t, c)
	old, change := sinktest.Remove("old"), sinktest.Remove("new")
	sinktest.Apply(t, s, old)
	path := string(c.Path)
	for _, rotate := range []func() error{
		func() error { return os.Rename(path, path+".1") },
		func() error { return os.Truncate(path, 0) },
		func() error { return os.Remove(path) },
	} {
		must(t, rotate())
		sinktest.Apply(t, s, change)
		wantFile(t, c.Path, records(t, c, change))
	}
	wantFile(t, c.Path+".1", records(t, c, old))
}

func TestOneWriter(t *testing.T) {
	c := at(t.TempDir(), "out.jsonl")
	s := open(t, c)
	_, err := Open(c)
	wantError(t, err, "in use by another")
	must(t, Check(t.Context(), c))
	must(t, s.Close())
	_, err = s.Apply(t.Context(), []document.Change{sinktest.Remove("1")})
	wantError(t, err, "closed")
	open(t, c)
}

func TestCheck(t *testing.T) {
	folder := t.TempDir()
	must(t, Check(t.Context(), at(folder, "new", "out.jsonl")))
	if files, _ := os.ReadDir(folder); len(files) > 0 {
		t.Errorf("Check created %v", files)
	}
	wantError(t, Check(t.Context(), at(folder)), "not a regular file")
	wantError(t, Check(t.Context(), Config{Path: "out", Format: "csv"}), "use jsonl or idx")
	must(t, os.WriteFile(filepath.Join(folder, "file"), nil, 0o600))
	wantError(t, Check(t.Context(), at(folder, "file", "out.jsonl")), "name a folder")
}
