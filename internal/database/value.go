package database

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"
	"time"

	"github.com/tablefeed/tablefeed/document"
)

// The functions here append a driver's value to dst as a document shows it, and
// return its kind. A value that is not what its type promises stays text.

func appendScalar(dst []byte, f form, src any) (document.Kind, []byte) {
	switch v := src.(type) {
	case string:
		return document.Text, append(dst, v...)
	case []byte:
		return document.Binary, append(dst, v...)
	case int64:
		if f == asBool && (v == 0 || v == 1) {
			return document.Bool, strconv.AppendBool(dst, v == 1)
		}
		return document.Integer, strconv.AppendInt(dst, v, 10)
	case uint64:
		return document.Integer, strconv.AppendUint(dst, v, 10)
	case float64:
		return appendFloat(dst, v, 64)
	case float32:
		return appendFloat(dst, float64(v), 32)
	case bool:
		return document.Bool, strconv.AppendBool(dst, v)
	case time.Time:
		return document.Time, appendTime(dst, f, v)
	}
	return document.Null, dst
}

func appendMySQL(dst []byte, t traits, src any) (document.Kind, []byte) {
	text, ok := src.([]byte)
	switch {
	case !ok || t.form == asBinary:
		return appendScalar(dst, t.form, src)
	case t.form == asNumber:
		return appendDecimal(dst, text)
	case t.form == asJSON:
		return appendJSON(dst, text)
	case t.form == asBits:
		return appendBits(dst, text)
	case t.form == asVector:
		return appendVector(dst, text)
	case t.form == asClock:
		return document.Time, append(dst, trimFraction(text)...)
	case t.form == asDate, t.form == asDateTime, t.form == asInstant:
		return appendMySQLDate(dst, t.form, text)
	}
	return document.Text, append(dst, text...)
}

func appendSQLite(dst []byte, t traits, src any) (document.Kind, []byte) {
	text, ok := src.(string)
	if !ok || t.form != asJSON && t.form != asDateTime {
		return appendScalar(dst, t.form, src)
	}
	// The text is put in dst first, so that reading it as bytes costs no allocation.
	start := len(dst)
	dst = append(dst, text...)
	if t.form == asDateTime {
		return convertSQLiteDate(dst, start, text)
	}
	kind, both := appendJSON(dst, dst[start:])
	return kind, append(both[:start], both[len(dst):]...)
}

// appendFloat writes the shortest digits that read back as f.
func appendFloat(dst []byte, f float64, bits int) (document.Kind, []byte) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return document.Null, dst
	}
	format := byte('f')
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'e'
	}
	return document.Number, strconv.AppendFloat(dst, f, format, -1, bits)
}

// appendDecimal copies a number that a server has written out.
func appendDecimal(dst, text []byte) (document.Kind, []byte) {
	if len(text) == 0 || !isDigit(text[len(text)-1]) {
		return document.Null, dst // NaN and the infinities
	}
	for len(text) > 1 && text[0] == '0' && isDigit(text[1]) {
		text = text[1:] // ZEROFILL
	}
	if bytes.ContainsAny(text, ".e") {
		return document.Number, append(dst, text...)
	}
	return document.Integer, append(dst, text...)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func appendJSON(dst, text []byte) (document.Kind, []byte) {
	buffer := bytes.NewBuffer(dst)
	if json.Compact(buffer, text) != nil {
		return document.Text, append(dst, text...)
	}
	return document.JSON, buffer.Bytes()
}

func appendBits(dst, bits []byte) (document.Kind, []byte) {
	if len(bits) > 8 {
		return document.Binary, append(dst, bits...)
	}
	var n uint64
	for _, b := range bits {
		n = n<<8 | uint64(b)
	}
	return document.Integer, strconv.AppendUint(dst, n, 10)
}

func appendVector(dst, floats []byte) (document.Kind, []byte) {
	dst = append(dst, '[')
	for i := 0; i+4 <= len(floats); i += 4 {
		if i > 0 {
			dst = append(dst, ',')
		}
		var kind document.Kind
		kind, dst = appendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(floats[i:]))), 32)
		if kind == document.Null {
			dst = append(dst, "null"...)
		}
	}
	return document.JSON, append(dst, ']')
}
