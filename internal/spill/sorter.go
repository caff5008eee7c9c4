package spill

import (
	"iter"
	"slices"
)

// A Record is what a Sorter sorts, in lexical order.
type Record [6]uint64

func compare(a, b *Record) int { return slices.Compare(a[:], b[:]) }

// A Sorter is an external merge sort that needs about 4 MiB of memory, and no
// file for up to 65,536 records. Beyond that each record takes 48 bytes of disk,
// and twice as much for a while if there are more than 8 million. It serves one
// goroutine.
type Sorter struct {
	dir       string
	runLength int // records sorted in memory at once
	fanIn     int // runs merged at once

	held   []Record
	disk   runFile
	closed bool
}

// NewSorter returns a sorter whose files, if it needs any, go to dir.
func NewSorter(dir string) *Sorter {
	return &Sorter{dir: dir, runLength: 1 << 16, fanIn: 128}
}

// Add adds a record. After an error the sorter holds what it held before.
func (s *Sorter) Add(r Record) error {
	if s.closed {
		return ErrClosed
	}
	if len(s.held) == s.runLength {
		if err := s.flush(); err != nil {
			return err
		}
	}
	if len(s.held) == cap(s.held) {
		// Left to itself, append would overshoot runLength.
		s.held = append(make([]Record, 0, min(max(16, 4*len(s.held)), s.runLength)), s.held...)
	}
	s.held = append(s.held, r)
	return nil
}

// Sorted yields every record added so far, in order and with repeats, and stops
// after an error. It may be used more than once. Do not Add while iterating.
func (s *Sorter) Sorted() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if s.closed {
			yield(Record{}, ErrClosed)
		} else if len(s.disk.runs) == 0 {
			s.sortHeld(yield)
		} else if err := s.reduce(); err != nil {
			yield(Record{}, err)
		} else {
			merge(s.disk.file, s.disk.runs)(yield)
		}
	}
}

// Close discards the records.
func (s *Sorter) Close() {
	s.disk.file.close()
	*s = Sorter{closed: true}
}

func (s *Sorter) sortHeld(yield func(Record, error) bool) {
	slices.SortFunc(s.held, func(a, b Record) int { return compare(&a, &b) })
	for _, r := range s.held {
		if !yield(r, nil) {
			return
		}
	}
}

func (s *Sorter) flush() error {
	if len(s.held) == 0 {
		return nil
	}
	if err := s.disk.add(s.dir, s.sortHeld); err != nil {
		return err
	}
	s.held = s.held[:0]
	return nil
}

// reduce leaves every record on disk, in few enough runs for one merge.
func (s *Sorter) reduce() error {
	if err := s.flush(); err != nil {
		return err
	}
	s.held = nil // the merge needs as much memory
	for len(s.disk.runs) > s.fanIn {
		var next runFile
		for runs := range slices.Chunk(s.disk.runs, s.fanIn) {
			if err := next.add(s.dir, merge(s.disk.file, runs)); err != nil {
				next.file.close()
				return err
			}
		}
		s.disk.file.close()
		s.disk = next
	}
	return nil
}
