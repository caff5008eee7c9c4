package embedded

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

var _ fetchtask.Rebuilder = (*Sink)(nil)

var must, wantError = sinktest.Must, sinktest.WantError

func fresh(t testing.TB) Config {
	return Config{Path: config.Path(filepath.Join(t.TempDir(), "index.db"))}
}

func open(t testing.TB, c Config) *Sink {
	t.Helper()
	s, err := Open(c)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func execute(t testing.TB, c Config, script string) {
	t.Helper()
	db, err := sql.Open("sqlite", string(c.Path))
	must(t, err)
	_, err = db.ExecContext(t.Context(), script)
	must(t, errors.Join(err, db.Close()))
}

func TestConformance(t *testing.T) {
	destination := func(t *testing.T) sinktest.Destination {
		c := Config{Path: config.Path(filepath.Join(t.TempDir(), "new #1 50%", "folder", "index.db"))}
		return sinktest.Destination{
			Open:       func() (sinktest.Sink, error) { return Open(c) },
			OpenReader: func(generation string) (fetchtask.Reader, error) { return OpenReader(c, generation) },
			Documents: func() map[string]string {
				documents := map[string]string{}
				for _, hit := range hits(t, c, "", 0) {
					documents[hit.Reference] = string(hit.Fields)
				}
				return documents
			},
		}
	}
	sinktest.Run(t, destination)
	sinktest.RunRebuilder(t, destination)
	sinktest.RunPatcher(t, destination)
}

func TestVersion1StillOpens(t *testing.T) {
	script, err := os.ReadFile("testdata/version1.sql")
	must(t, err)
	c := fresh(t)
	execute(t, c, string(script))
	wantFound(t, c, "creme", "a")
	wantFound(t, c, "東京", "b")
	sinktest.Apply(t, open(t, c), sinktest.Update("a", `{"name":"Tea"}`), sinktest.Add("c", `{"name":"Creme"}`))
	wantFound(t, c, "creme", "c")
	wantFound(t, c, "tea", "a")
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	for name, tc := range map[string]struct{ script, text, want string }{
		"newer":    {script: schema + "PRAGMA user_version = 2", want: "upgrade tablefeed"},
		"database": {script: "CREATE TABLE orders (id)", want: "not a tablefeed index"},
		"text":     {text: strings.Repeat("notes\n", 100), want: "not a tablefeed index"},
		"one byte": {text: "x", want: "not a tablefeed index"},
	} {
		t.Run(name, func(t *testing.T) {
			c := fresh(t)
			must(t, os.WriteFile(string(c.Path), []byte(tc.text), 0o600))
			if tc.script != "" {
				execute(t, c, tc.script)
			}
			before, err := os.ReadFile(string(c.Path))
			must(t, err)
			_, err = Open(c)
			wantError(t, err, tc.want)
			wantError(t, Check(t.Context(), c), tc.want)
			wantError(t, searchError(t, c, ""), tc.want)
			if after, _ := os.ReadFile(string(c.Path)); !bytes.Equal(before, after) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestOneWriter(t *testing.T) {
	c := fresh(t)
	s := open(t, c)
	_, err := Open(c)
	wantError(t, err, "in use by another")
	must(t, Check(t.Context(), c))
	must(t, s.Close())
	open(t, c)
}

func TestReadersCreateNothing(t *testing.T) {
	c := fresh(t)
	wantFiles := func(n int) {
		t.Helper()
		if files, _ := os.ReadDir(filepath.Dir(string(c.Path))); len(files) != n {
			t.Fatalf("files %v, want %d", files, n)
		}
	}
	must(t, Check(t.Context(), c))
	if err := searchError(t, c, "x"); !errors.Is(err, ErrNoIndex) {
		t.Fatalf("error %v, want ErrNoIndex", err)
	}
	wantFiles(0)
	must(t, open(t, c).Close())
	must(t, Check(t.Context(), c))
	wantFound(t, c, "x")
	wantFiles(2)
}

func TestDurableAndPrivate(t *testing.T) {
	c := fresh(t)
	s := open(t, c)
	sinktest.Apply(t, s, sinktest.Add("1", `{}`))
	var mode string
	must(t, s.db.QueryRowContext(t.Context(), `SELECT journal_mode || synchronous FROM pragma_journal_mode, pragma_synchronous`).Scan(&mode))
	if mode != "wal2" {
		t.Errorf("journal mode and synchronous are %s, want WAL and FULL", mode)
	}
	for _, suffix := range []string{"", "-wal", "-shm", ".lock"} {
		info, err := os.Stat(string(c.Path) + suffix)
		must(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", info.Name(), info.Mode())
		}
	}
}

func products(from, n int) (changes []document.Change) {
	for i := from; i < from+n; i++ {
		var text strings.Builder
		for word := range 70 {
			fmt.Fprintf(&text, "word%d ", (i*31+word*word*7919)%5000)
		}
		changes = append(changes, sinktest.Add(fmt.Sprint(i), fmt.Sprintf(`{"id":%d,"name":"Product %[1]d","text":"%s"}`, i, &text)))
	}
	return changes
}

func TestFullDiskChangesNothing(t *testing.T) {
	c := fresh(t)
	s := open(t, c)
	sinktest.Apply(t, s, sinktest.Add("kept", `{"a":"safe"}`))
	changes := append([]document.Change{sinktest.Remove("kept")}, products(0, 100)...)
	// The first limit is met in the documents, the second in their words.
	for _, pages := range []int{15, 32} {
		_, err := s.db.ExecContext(t.Context(), fmt.Sprint("PRAGMA max_page_count = ", pages))
		must(t, err)
		_, err = s.Apply(t.Context(), changes)
		wantError(t, err, "full")
		wantFound(t, c, "", "kept")
		wantFound(t, c, "safe", "kept")
	}
	_, err := s.db.ExecContext(t.Context(), "PRAGMA max_page_count = 100000")
	must(t, err)
	sinktest.Apply(t, s, changes...)
	if n := len(hits(t, c, "product", 0)); n != 100 {
		t.Errorf("%d documents, want 100", n)
	}
}

func TestUnchangedDocumentsWriteNothing(t *testing.T) {
	s := open(t, fresh(t))
	written := func() (n int) {
		must(t, s.db.QueryRowContext(t.Context(), "SELECT total_changes()").Scan(&n))
		return n
	}
	sinktest.Apply(t, s, products(0, 20)...)
	before := written()
	sinktest.Apply(t, s, products(0, 20)...)
	if after := written(); before == 0 || after != before {
		t.Errorf("rows written went from %d to %d", before, after)
	}
}

func TestDeletedIndexConfirmsNothing(t *testing.T) {
	c := fresh(t)
	s := open(t, c)
	if err := os.Remove(string(c.Path)); err != nil && runtime.GOOS == "windows" {
		return // Windows protects an open file itself.
	}
	_, err := s.Apply(t.Context(), products(0, 1))
	wantError(t, err, "deleted or replaced")
}

// BenchmarkApply compares the sink with plain inserts into an FTS5 table.
func BenchmarkApply(b *testing.B) {
	const size = 2000
	measure := func(b *testing.B, step int, apply func([]document.Change)) {
		apply(products(0, size))
		for from := step; b.Loop(); from += step {
			b.StopTimer()
			changes := products(from, size)
			b.StartTimer()
			apply(changes)
		}
		b.ReportMetric(float64(b.N*size)/b.Elapsed().Seconds(), "documents/s")
	}
	for name, step := range map[string]int{"new": size, "unchanged": 0} {
		b.Run(name, func(b *testing.B) {
			s := open(b, fresh(b))
			measure(b, step, func(changes []document.Change) { sinktest.Apply(b, s, changes...) })
		})
	}
	b.Run("bare", func(b *testing.B) {
		c := fresh(b)
		execute(b, c, `PRAGMA journal_mode = WAL; CREATE VIRTUAL TABLE bare USING fts5(text, `+tokenizer+`)`)
		db, err := connect(string(c.Path), writerOptions)
		must(b, err)
		defer db.Close()
		measure(b, size, func(changes []document.Change) {
			tx, err := db.BeginTx(b.Context(), nil)
			must(b, err)
			insert, err := tx.PrepareContext(b.Context(), `INSERT INTO bare VALUES (?)`)
			must(b, err)
			defer insert.Close()
			for _, change := range changes {
				_, err := insert.ExecContext(context.WithoutCancel(b.Context()), string(change.Fields))
				must(b, err)
			}
			must(b, tx.Commit())
		})
	})
}
