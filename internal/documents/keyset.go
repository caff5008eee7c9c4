package documents

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/tablefeed/tablefeed/document"
)

// A keySet numbers distinct keys from 0. Unlike a map with string keys, it
// allocates nothing once it has grown.
type keySet struct {
	data  []byte
	ends  []int
	slots []int32 // open addressing; each holds a number plus one
}

func (s *keySet) reset() {
	s.data, s.ends = s.data[:0], s.ends[:0]
	clear(s.slots)
}

func (s *keySet) len() int { return len(s.ends) }

func (s *keySet) key(n int) []byte {
	if n == 0 {
		return s.data[:s.ends[0]]
	}
	return s.data[s.ends[n-1]:s.ends[n]]
}

func (s *keySet) slot(key []byte) *int32 {
	mask := uint64(len(s.slots) - 1)
	for i := xxh3.Hash(key); ; i++ {
		if slot := &s.slots[i&mask]; *slot == 0 || bytes.Equal(s.key(int(*slot-1)), key) {
			return slot
		}
	}
}

// find returns the key's number, or -1.
func (s *keySet) find(key []byte) int {
	if s.len() == 0 {
		return -1
	}
	return int(*s.slot(key) - 1)
}

func (s *keySet) add(key []byte) (n int, isNew bool) {
	if 2*s.len() >= len(s.slots) {
		s.slots = make([]int32, max(64, 2*len(s.slots)))
		for n := range s.ends {
			*s.slot(s.key(n)) = int32(n + 1)
		}
	}
	slot := s.slot(key)
	if isNew = *slot == 0; isNew {
		s.data = append(s.data, key...)
		s.ends = append(s.ends, len(s.data))
		*slot = int32(s.len())
	}
	return int(*slot - 1), isNew
}

// appendText appends what some columns of a row show, which is what a reference
// is made from: 42 and "42" are the same, and NULL differs from every text.
func appendText(dst []byte, row document.Row, columns []int) []byte {
	for _, column := range columns {
		start, v := len(dst), row.Value(column)
		if v.Kind == document.Null {
			dst = append(dst, 0xff, 0xff, 0xff, 0xff)
			continue
		}
		dst = v.AppendText(dst)
		dst = binary.LittleEndian.AppendUint32(dst, uint32(len(dst)-start))
	}
	return dst
}

// positions appends where each of the names is in the columns of rows.
func positions(dst []int, rows *document.Rows, names []string) []int {
	for _, name := range names {
		dst = append(dst, rows.Column(name))
	}
	return dst
}

func hasNull(row document.Row, columns []int) bool {
	for _, column := range columns {
		if row.Value(column).Kind == document.Null {
			return true
		}
	}
	return false
}

// leading returns the positions of the first n columns.
func leading(n int) []int {
	columns := make([]int, n)
	for i := range columns {
		columns[i] = i
	}
	return columns
}
