package database

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/tablefeed/tablefeed/document"
)

// maxArrayDepth is PostgreSQL's own limit on dimensions.
const maxArrayDepth = 6

// appendArray turns a PostgreSQL array, such as {{1,NULL},{"a b",c}}, into JSON.
// It reports whether the text was one.
func appendArray(dst []byte, t traits, text []byte) ([]byte, bool) {
	if len(text) > 0 && text[0] == '[' { // bounds, as in [0:1]={a,b}
		_, text, _ = bytes.Cut(text, []byte("="))
	}
	dst, rest, ok := appendDimension(dst, t, text, 1)
	return dst, ok && len(rest) == 0
}

func appendDimension(dst []byte, t traits, text []byte, depth int) (out, rest []byte, ok bool) {
	if len(text) < 2 || text[0] != '{' || depth > maxArrayDepth {
		return dst, nil, false
	}
	if text[1] == '}' {
		return append(dst, "[]"...), text[2:], true
	}
	dst = append(dst, '[')
	for {
		if text = text[1:]; len(text) > 0 && text[0] == '{' {
			dst, text, ok = appendDimension(dst, t, text, depth+1)
		} else {
			dst, text, ok = appendElement(dst, t, text)
		}
		switch {
		case ok && len(text) > 0 && text[0] == '}':
			return append(dst, ']'), text[1:], true
		case ok && len(text) > 0 && text[0] == t.delimiter:
			dst = append(dst, ',')
		default:
			return dst, nil, false
		}
	}
}

// appendElement converts the element that text starts with.
func appendElement(dst []byte, t traits, text []byte) (out, rest []byte, ok bool) {
	if len(text) == 0 || text[0] != '"' {
		end := 0
		for end < len(text) && text[end] != t.delimiter && text[end] != '}' {
			end++
		}
		if string(text[:end]) == "NULL" {
			return append(dst, "null"...), text[end:], true
		}
		return appendTyped(dst, t.form, text[:end]), text[end:], end > 0
	}
	// The element is unescaped at the end of dst, converted behind that, and moved down.
	start := len(dst)
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			both := appendTyped(dst, t.form, dst[start:])
			return append(both[:start], both[len(dst):]...), text[i+1:], true
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		dst = append(dst, text[i])
	}
	return dst, nil, false
}

// appendTyped appends an element as the JSON that it would be in a column of its own.
func appendTyped(dst []byte, f form, text []byte) []byte {
	switch f {
	case asNumber:
		kind, number := appendDecimal(dst, text)
		if kind == document.Null {
			return append(dst, "null"...)
		}
		if json.Valid(number[len(dst):]) {
			return number
		}
	case asBool:
		return strconv.AppendBool(dst, string(text) == "t")
	case asJSON:
		if kind, value := appendJSON(dst, text); kind == document.JSON {
			return value
		}
	case asBinary, asDate, asDateTime, asInstant:
		var v document.Value
		v.Kind, v.Data = appendPostgres(nil, traits{form: f}, text)
		return v.AppendJSON(dst)
	}
	return document.AppendQuoted(dst, text)
}
