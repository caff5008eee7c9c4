package document

import (
	"encoding/binary"
	"slices"
)

// Encode appends the cells of r to dst, for scratch files. The form may change
// between releases, so nothing that outlives the process may hold it.
func (r *Rows) Encode(dst []byte) []byte {
	dst = slices.Grow(dst, 8+r.Size())
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(r.ends)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(r.data)))
	for i, end := range r.ends {
		dst = append(binary.LittleEndian.AppendUint32(dst, end), byte(r.kinds[i]))
	}
	return append(dst, r.data...)
}

// Decode replaces the cells of r with those that Encode put at the start of
// src, and returns the rest of src. The cells share their bytes with src.
func (r *Rows) Decode(src []byte) []byte {
	r.Reset()
	cells, size := binary.LittleEndian.Uint32(src), binary.LittleEndian.Uint32(src[4:])
	src = src[8:]
	for range cells {
		r.ends, r.kinds = append(r.ends, binary.LittleEndian.Uint32(src)), append(r.kinds, Kind(src[4]))
		src = src[5:]
	}
	r.data = src[:size:size]
	return src[size:]
}
