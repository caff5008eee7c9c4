package eventtable

import (
	"bytes"
	"cmp"
	"fmt"
	"math/big"

	"github.com/tablefeed/tablefeed/document"
)

// earliest returns the stream whose next row has the lowest OrderColumn.
func earliest(streams []*stream) (*stream, error) {
	first := streams[0]
	if !first.merged {
		return first, nil
	}
	lowest := first.order()
	for _, s := range streams {
		value := s.order()
		order, ok := compareValues(value, lowest)
		if !ok {
			return nil, s.wrong("OrderColumn", fmt.Errorf("cannot put %s %.40q in order with %s %.40q of [%s]; fill the column in every table from one sequence or clock, and make it NOT NULL",
				value.Kind, value.Data, lowest.Kind, lowest.Data, first.Task.Name))
		}
		if order < 0 {
			first, lowest = s, value
		}
	}
	return first, nil
}

func (s *stream) order() document.Value {
	return s.page.Rows.Row(s.row).Value(s.page.Rows.Column(s.settings.OrderColumn))
}

// compareValues orders two numbers, two times, or two strings byte by byte.
func compareValues(a, b document.Value) (order int, ok bool) {
	switch {
	case natural(a) && natural(b):
		return cmp.Or(cmp.Compare(len(a.Data), len(b.Data)), bytes.Compare(a.Data, b.Data)), true
	case numeric(a) && numeric(b):
		x, okX := new(big.Rat).SetString(string(a.Data))
		y, okY := new(big.Rat).SetString(string(b.Data))
		if !okX || !okY {
			return 0, false
		}
		return x.Cmp(y), true
	case a.Kind != b.Kind:
		return 0, false
	case a.Kind == document.Time:
		x, xInstant := bytes.CutSuffix(a.Data, []byte("Z"))
		y, yInstant := bytes.CutSuffix(b.Data, []byte("Z"))
		return bytes.Compare(trimFraction(x), trimFraction(y)), xInstant == yInstant
	default:
		return bytes.Compare(a.Data, b.Data), a.Kind == document.Text || a.Kind == document.Binary
	}
}

func natural(v document.Value) bool { return v.Kind == document.Integer && v.Data[0] != '-' }
func numeric(v document.Value) bool { return v.Kind == document.Integer || v.Kind == document.Number }

// trimFraction drops the zeros that end a time's fraction of a second.
func trimFraction(time []byte) []byte {
	if bytes.IndexByte(time, '.') < 0 {
		return time
	}
	return bytes.TrimSuffix(bytes.TrimRight(time, "0"), []byte("."))
}
