package sink

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/tablefeed/tablefeed/document"
)

// A Shape is the names of the fields that some patches search by.
type Shape []string

// A Key is the hash of a shape and one value for each of its fields. A patch and a
// document that match have a key in common. The embedded index stores keys, so the
// way they are made is part of its format.
type Key int64

func (k Key) with(text string) Key {
	return Key(xxh3.Hash(append(binary.LittleEndian.AppendUint64(nil, uint64(k)), text...)))
}

// wildcard is a key of every patch of the shape.
func (s Shape) wildcard() (k Key) {
	for _, name := range s {
		k = k.with(name)
	}
	return k
}

// AppendKeys appends a document's keys: one for each combination of the elements of
// its arrays, or the wildcard where several arrays would give too many.
func (s Shape) AppendKeys(dst []Key, fields []byte) []Key {
	const spare = 256
	keys := []Key{s.wildcard()}
	for _, texts := range document.Texts(fields, s) {
		if len(keys)*len(texts) > len(keys)+len(texts)+spare {
			return append(dst, s.wildcard())
		}
		longer := make([]Key, 0, len(keys)*len(texts))
		for _, k := range keys {
			for _, text := range texts {
				longer = append(longer, k.with(text))
			}
		}
		keys = longer
	}
	return append(dst, keys...)
}
