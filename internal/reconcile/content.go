package reconcile

import (
	"bytes"
	"encoding/json"
	"reflect"

	"github.com/zeebo/xxh3"
)

// A digest stands for the bytes that one side has for a reference.
type digest uint64

// The digests of content are odd, and so differ from these. A fault sorts before
// all content.
const (
	absent digest = 0
	faulty digest = 2
)

func digestOf(fields []byte) digest { return digest(xxh3.Hash(fields) | 3) }

func (d Document) digest() digest { return likeness{digest: digestOf}.digestDocument(d) }

// sameJSON ignores the order of members, spacing and escapes. Numbers must be
// written alike, so that none is rounded.
func sameJSON(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	x, okA := decode(a)
	y, okB := decode(b)
	return okA && okB && reflect.DeepEqual(x, y)
}

func decode(text []byte) (value any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return value, err == nil && len(bytes.Trim(text[decoder.InputOffset():], " \t\r\n")) == 0
}
