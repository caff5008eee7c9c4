package spill

import (
	"container/heap"
	"encoding/binary"
	"iter"
)

const (
	recordSize = 8 * len(Record{})
	blockSize  = 512 * recordSize // read or written at once
)

// A run is a range of a file that holds at least one record, in order.
type run struct{ start, end int64 }

// A runFile holds runs, one after another.
type runFile struct {
	file *file
	runs []run
	size int64
}

// add appends sorted records as a run, or on an error nothing.
func (f *runFile) add(dir string, records iter.Seq2[Record, error]) (err error) {
	if f.file == nil {
		if f.file, err = createFile(dir); err != nil {
			return err
		}
	}
	end, block := f.size, make([]byte, 0, blockSize)
	for record, err := range records {
		if err != nil {
			return err
		}
		if len(block) == blockSize {
			if err := f.file.write(block, end); err != nil {
				return err
			}
			end, block = end+int64(blockSize), block[:0]
		}
		for _, word := range record {
			block = binary.LittleEndian.AppendUint64(block, word)
		}
	}
	if err := f.file.write(block, end); err != nil {
		return err
	}
	end += int64(len(block))
	f.runs, f.size = append(f.runs, run{f.size, end}), end
	return nil
}

// A cursor reads one run.
type cursor struct {
	record Record
	unread run
	block  []byte
	at     int // in block
}

func (c *cursor) exhausted() bool { return c.at == len(c.block) && c.unread.start == c.unread.end }

func (c *cursor) advance(f *file) error {
	if c.at == len(c.block) {
		c.block, c.at = c.block[:min(int64(blockSize), c.unread.end-c.unread.start)], 0
		if err := f.read(c.block, c.unread.start); err != nil {
			return err
		}
		c.unread.start += int64(len(c.block))
	}
	for i := range c.record {
		c.record[i] = binary.LittleEndian.Uint64(c.block[c.at:])
		c.at += 8
	}
	return nil
}

// cursors is a heap, with the least record first.
type cursors []*cursor

func (h *cursors) Len() int           { return len(*h) }
func (h *cursors) Less(i, j int) bool { return compare(&(*h)[i].record, &(*h)[j].record) < 0 }
func (h *cursors) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *cursors) Push(c any)         { *h = append(*h, c.(*cursor)) }

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// merge yields the records of the runs in order.
func merge(f *file, runs []run) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		var open cursors
		for _, r := range runs {
			c := &cursor{unread: r, block: make([]byte, 0, blockSize)}
			if err := c.advance(f); err != nil {
				yield(Record{}, err)
				return
			}
			heap.Push(&open, c)
		}
		for len(open) > 0 && yield(open[0].record, nil) {
			if open[0].exhausted() {
				heap.Pop(&open)
				continue
			}
			if err := open[0].advance(f); err != nil {
				yield(Record{}, err)
				return
			}
			heap.Fix(&open, 0)
		}
	}
}
