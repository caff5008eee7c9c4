package state

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/tablefeed/tablefeed/document"
)

// A Key stands for the key of a row: it is the first 16 bytes of the SHA-256 of
// the cells, each in the form that it has in a job's body. Keys are stored, so
// a change to that would send every subscription's rows again.
type Key [2]uint64

// KeySize is the bytes of a stored Key.
const KeySize = 16

// AppendKeys appends the Key of each row.
func AppendKeys(to []Key, rows *document.Rows) (_ []Key, err error) {
	var cells []byte
	for i := range rows.Len() {
		cells = cells[:0]
		for column := range rows.Columns {
			if cells, err = appendCell(cells, rows.Row(i), column); err != nil {
				return nil, err
			}
		}
		sum := sha256.Sum256(cells)
		to = append(to, KeyAt(sum[:]))
	}
	return to, nil
}

// KeyAt returns the key that Append put at the start of data.
func KeyAt(data []byte) Key {
	return Key{binary.BigEndian.Uint64(data), binary.BigEndian.Uint64(data[8:])}
}

// Append appends the 16 bytes of k.
func (k Key) Append(to []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(to, k[0]), k[1])
}

// A Sum tells collections of keys apart, whatever their order. That of none is zero.
type Sum [2]uint64

// Add counts k in.
func (s *Sum) Add(k Key) { s[0], s[1] = s[0]+k[0], s[1]+k[1] }

func (s *Sum) subtract(k Key) { s[0], s[1] = s[0]-k[0], s[1]-k[1] }
