package reconcile

import (
	"bytes"
	"context"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
)

// A series is a database of count documents that are made up as they are read. Its
// index has the first of them, and the last have events waiting.
type series struct {
	count, indexed, waiting int
	fields                  []byte
	pendingCalls            int
	largestRead             int
	probe                   func() // runs in each kind of step, unless it is nil
}

func (s *series) document(i string) Document {
	return Document{Reference: "product/" + i, Key: []string{i}, Fields: s.fields}
}

func (s *series) sample(i int) {
	if s.probe != nil && i%20_000 == 0 {
		s.probe()
	}
}

func (s *series) Name() string { return "Products" }

func (s *series) Scan(_ context.Context, visit func(Document) error) error {
	for i := range s.count {
		s.sample(i)
		if err := visit(s.document(strconv.Itoa(i))); err != nil {
			return err
		}
	}
	return nil
}

func (s *series) Lookup(context.Context, []string) (map[string]Document, bool, error) {
	return nil, false, nil
}

func (s *series) Refresh(_ context.Context, keys [][]string) (map[string]Document, error) {
	s.largestRead = max(s.largestRead, len(keys))
	found := make(map[string]Document, len(keys))
	for _, key := range keys {
		i, _ := strconv.Atoi(key[0])
		s.sample(i)
		d := s.document(key[0])
		found[d.Reference] = d
	}
	return found, nil
}

func (s *series) Pending(_ context.Context, visit func(string)) error {
	s.pendingCalls++
	for i := s.count - s.waiting; i < s.count; i++ {
		s.sample(i)
		visit("product/" + strconv.Itoa(i))
	}
	return nil
}

type seriesIndex struct{ *series }

func (s seriesIndex) Scan(_ context.Context, visit func(string, []byte) error) error {
	for i := range s.indexed {
		if err := visit("product/"+strconv.Itoa(i), s.fields); err != nil {
			return err
		}
	}
	return nil
}

func (s seriesIndex) Get(_ context.Context, references []string) ([][]byte, error) {
	found := make([][]byte, len(references))
	for at, reference := range references {
		if i, _ := strconv.Atoi(strings.TrimPrefix(reference, "product/")); i < s.indexed {
			found[at] = s.fields
		}
	}
	return found, nil
}

func (seriesIndex) Close() error { return nil }

func (s *series) verify(t testing.TB, o Options) {
	t.Helper()
	missing := s.count - s.indexed - s.waiting
	next := s.indexed
	got, err := Verify(t.Context(), s, seriesIndex{s}, o, func(d Difference) error {
		if d.Key[0] != strconv.Itoa(next) {
			t.Fatalf("got %+v, want key %d", d, next)
		}
		s.sample(next)
		next++
		return nil
	})
	want := Summary{Documents: int64(s.count), Indexed: int64(s.indexed), Missing: int64(missing), InFlight: int64(s.waiting)}
	if err != nil || got != want || next != s.indexed+missing {
		t.Fatalf("got %+v and %v, want %+v", got, err, want)
	}
}

func TestMemoryIsFlat(t *testing.T) {
	peak := func(count int) (most uint64) {
		s := &series{count: count, waiting: count * 3 / 4, fields: []byte(`{}`), probe: func() {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			most = max(most, stats.HeapAlloc)
		}}
		var done int64
		synctest.Test(t, func(t *testing.T) {
			s.verify(t, Options{SpoolDir: t.TempDir(), Progress: func(n int64) { done = n }})
		})
		if s.pendingCalls > 3 || done != int64(count) {
			t.Errorf("%d documents: %d calls of Pending, and progress ended at %d", count, s.pendingCalls, done)
		}
		return most
	}
	// Both fill every buffer. Keeping 16 bytes for each document would show.
	if small, large := peak(100_001), peak(180_001); large > small+1<<20 || large > 24<<20 {
		t.Errorf("the heap grew from %d to %d bytes", small, large)
	}
}

func TestLargeDocumentsAreReadFewAtATime(t *testing.T) {
	s := &series{count: 20, fields: bytes.Repeat([]byte("1"), chunkBytes/2)}
	synctest.Test(t, func(t *testing.T) { s.verify(t, Options{}) })
	if s.largestRead != 2 {
		t.Errorf("read %d at once", s.largestRead)
	}
}

func TestASpoolThatCannotBeWrittenIsAnError(t *testing.T) {
	s := &series{count: 70_000, indexed: 70_000, fields: []byte(`{}`)}
	dir := filepath.Join(t.TempDir(), "missing")
	if _, err := Verify(t.Context(), s, seriesIndex{s}, Options{SpoolDir: dir}, nil); err == nil || !strings.Contains(err.Error(), dir) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkVerify(b *testing.B) {
	const count = 5_000_000
	for name, indexed := range map[string]int{"clean": count, "missing": 0} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s := &series{count: count, indexed: indexed, fields: bytes.Repeat([]byte("1"), 500)}
				s.verify(b, Options{SpoolDir: b.TempDir()})
			}
		})
	}
}
