package reconcile

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/tablefeed/tablefeed/fetchtask"
)

// A Rounder reads an index that keeps integers of 64 bits exactly, and every other
// number as a float that it spells in its own way.
type Rounder interface {
	fetchtask.Reader
	RoundsNumbers()
}

// A likeness says when the index holds what the database gives. Equal digests
// spare the comparison.
type likeness struct {
	digest func(fields []byte) digest
	same   func(a, b []byte) bool
}

func likenessFor(index fetchtask.Reader) likeness {
	if _, ok := index.(Rounder); ok {
		return likeness{roundedDigest, sameRounded}
	}
	return likeness{digestOf, sameJSON}
}

func (l likeness) digestDocument(d Document) digest {
	if d.Fault != "" {
		return faulty
	}
	return l.digest(d.Fields)
}

func isInteger(number string) bool { return !strings.ContainsAny(number, ".eE") }

// roundedDigest ignores the order of members, escapes, and a decimal's digits after the 15th.
func roundedDigest(fields []byte) digest { return digest(hashValue(gjson.ParseBytes(fields)) | 3) }

func hashValue(value gjson.Result) (hash uint64) {
	text := value.Raw
	switch {
	case value.Type == gjson.String:
		text = value.Str
	case value.Type == gjson.Number && !isInteger(text):
		text = strconv.FormatFloat(value.Num, 'g', 15, 64)
	case value.Type == gjson.JSON:
		text = text[:1]
		value.ForEach(func(key, member gjson.Result) bool {
			if key.Type == gjson.String {
				hash += xxh3.HashStringSeed(key.Str, hashValue(member))
			} else {
				hash = xxh3.HashStringSeed(",", hash+hashValue(member))
			}
			return true
		})
	}
	return xxh3.HashStringSeed(text, hash+uint64(value.Type))
}

// sameRounded is sameJSON, but decimals need agree in only 14 digits: a server's
// parser may miss the nearest float.
func sameRounded(a, b []byte) bool {
	x, okA := decode(a)
	y, okB := decode(b)
	return okA && okB && near(x, y)
}

func near(a, b any) bool {
	switch x := a.(type) {
	case map[string]any:
		y, ok := b.(map[string]any)
		return ok && maps.EqualFunc(x, y, near)
	case []any:
		y, ok := b.([]any)
		return ok && slices.EqualFunc(x, y, near)
	case json.Number:
		if y, ok := b.(json.Number); ok && (!isInteger(x.String()) || !isInteger(y.String())) {
			f, errF := x.Float64()
			g, errG := y.Float64()
			return errF == nil && errG == nil && math.Abs(f-g) <= 1e-14*math.Abs(f)
		}
	}
	return a == b
}
