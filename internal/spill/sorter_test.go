package spill

import (
	"errors"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func add(t rapid.TB, s *Sorter, records ...Record) {
	for _, r := range records {
		if err := s.Add(r); err != nil {
			t.Fatal(err)
		}
	}
}

func collect(s *Sorter) (records []Record, err error) {
	for r, err := range s.Sorted() {
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, nil
}

func TestSorterBehavesLikeASlice(t *testing.T) {
	dir := t.TempDir()
	word := rapid.SampledFrom([]uint64{0, 1, 256, math.MaxUint64})
	record := rapid.Map(rapid.SliceOfN(word, 6, 6), func(words []uint64) Record { return Record(words) })
	rapid.Check(t, func(t *rapid.T) {
		s := NewSorter(dir)
		defer s.Close()
		s.runLength, s.fanIn = rapid.IntRange(1, 9).Draw(t, "run"), rapid.IntRange(2, 4).Draw(t, "fan-in")
		var model []Record
		for range 3 {
			more := rapid.SliceOfN(record, 0, 80).Draw(t, "records")
			add(t, s, more...)
			model = append(model, more...)
			slices.SortFunc(model, func(a, b Record) int { return slices.Compare(a[:], b[:]) })
			for range s.Sorted() {
				break
			}
			if got, err := collect(s); err != nil || !slices.Equal(got, model) {
				t.Fatalf("Sorted = %v, %v; want %v", got, err, model)
			}
		}
	})
}

func TestSorterMemoryIsFlat(t *testing.T) {
	heapSize := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heapSize()
	check := func(when string) {
		if grown := heapSize() - before; grown > 4<<20 {
			t.Errorf("%d bytes in use while %s", grown, when)
		}
	}
	const count = 131_101 // a prime, so that the stride visits every number
	s := NewSorter(t.TempDir())
	defer s.Close()
	for i := range uint64(count) {
		add(t, s, Record{i * 7919 % count})
	}
	check("adding")
	var next uint64
	for r, err := range s.Sorted() {
		if err != nil || r[0] != next {
			t.Fatalf("record %d = %v, %v", next, r, err)
		}
		if next++; next == count/2 {
			check("merging")
		}
	}
	if next != count {
		t.Errorf("got %d records", next)
	}
}

func TestFewRecordsNeedNoFile(t *testing.T) {
	s := NewSorter(filepath.Join(t.TempDir(), "missing"))
	add(t, s, Record{2}, Record{1})
	if got, err := collect(s); err != nil || !slices.Equal(got, []Record{{1}, {2}}) || cap(s.held) > 16 {
		t.Errorf("Sorted = %v, %v, with room for %d", got, err, cap(s.held))
	}
	s.Close()
	if _, err := collect(s); !errors.Is(err, ErrClosed) || !errors.Is(s.Add(Record{}), ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestSorterSurvivesAFailingDisk(t *testing.T) {
	dir := t.TempDir()
	s := NewSorter(dir)
	defer s.Close()
	s.runLength, s.fanIn = 1, 2
	add(t, s, Record{4}, Record{3}, Record{2})
	mend := breakFile(t, s.disk.file)
	namesFolder(t, s.Add(Record{1}), dir)
	_, err := collect(s)
	namesFolder(t, err, dir)
	mend()
	if got, err := collect(s); err != nil || !slices.Equal(got, []Record{{2}, {3}, {4}}) {
		t.Errorf("Sorted = %v, %v", got, err)
	}
	defer breakFile(t, s.disk.file)()
	_, err = collect(s)
	namesFolder(t, err, dir)
}
