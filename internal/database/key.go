package database

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"github.com/tablefeed/tablefeed/document"
)

// A key's cell loses nothing that a document may: it keeps NaN, zero dates and
// the spacing of JSON. Values that no condition can tell apart, such as 0 and
// -0, get the same cell.

func (d *Dialect) appendBinaryKey(dst, raw []byte) (document.Kind, []byte) {
	if d == Postgres {
		return document.Text, hex.AppendEncode(append(dst, `\x`...), raw)
	}
	return document.Binary, append(dst, raw...)
}

func appendMySQLKey(dst []byte, t traits, src any) (document.Kind, []byte) {
	switch v := src.(type) {
	case []byte:
		switch t.form {
		case asNumber:
			return appendDecimal(dst, v)
		case asBits:
			return appendBits(dst, v)
		case asBinary, asVector:
			return document.Binary, append(dst, v...)
		}
		return document.Text, append(dst, v...)
	case float32:
		return appendFloatKey(dst, float64(v)) // the server compares it as a double
	case float64:
		return appendFloatKey(dst, v)
	}
	return appendScalar(dst, asText, src)
}

func appendSQLiteKey(dst []byte, _ traits, src any) (document.Kind, []byte) {
	if v, ok := src.(float64); ok {
		if v == math.Trunc(v) && v >= -1<<63 && v < 1<<63 {
			return document.Integer, strconv.AppendInt(dst, int64(v), 10) // 1.0 is 1
		}
		return appendFloatKey(dst, v)
	}
	return appendScalar(dst, asText, src)
}

// appendFloatKey always writes an exponent, which tells a float from a decimal.
func appendFloatKey(dst []byte, f float64) (document.Kind, []byte) {
	if f == 0 {
		f = 0
	}
	return document.Number, strconv.AppendFloat(dst, f, 'e', -1, 64)
}

// plainNumber reports whether v is digits with at most a sign and a point, and
// so can stand in SQL as it is.
func plainNumber(v document.Value) bool {
	if v.Kind != document.Integer && v.Kind != document.Number {
		return false
	}
	whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(v.Data, []byte("-")), []byte("."))
	const digits = "0123456789"
	return len(whole) > 0 && len(bytes.TrimLeft(whole, digits)) == 0 && len(bytes.TrimLeft(fraction, digits)) == 0
}

// appendRaw appends a driver's value for hashing. Different sequences of values
// give different bytes.
func appendRaw(dst []byte, src any) []byte {
	word := binary.LittleEndian.AppendUint64
	switch v := src.(type) {
	case string:
		return append(word(append(dst, 's'), uint64(len(v))), v...)
	case []byte:
		return append(word(append(dst, 'b'), uint64(len(v))), v...)
	case int64:
		return word(append(dst, 'i'), uint64(v))
	case uint64:
		return word(append(dst, 'u'), v)
	case float64:
		return word(append(dst, 'f'), math.Float64bits(v))
	case float32:
		return word(append(dst, 'f'), math.Float64bits(float64(v)))
	case bool:
		return strconv.AppendBool(append(dst, '?'), v)
	case time.Time:
		_, offset := v.Zone()
		return word(word(word(append(dst, 't'), uint64(v.Unix())), uint64(v.Nanosecond())), uint64(offset))
	}
	return append(dst, 0)
}
