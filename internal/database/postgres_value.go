package database

import (
	"bytes"
	"encoding/hex"
	"strconv"

	"github.com/lib/pq"

	"github.com/tablefeed/tablefeed/document"
)

// appendPostgres appends a value as a document shows it, given the server's text,
// which is nil for NULL. A value that is not what its type promises stays text.
func appendPostgres(dst []byte, t traits, text []byte) (document.Kind, []byte) {
	switch {
	case text == nil:
		return document.Null, dst
	case t.delimiter != 0:
		if array, ok := appendArray(dst, t, text); ok {
			return document.JSON, array
		}
	case t.form == asText:
	case t.equality == counted:
		return document.Integer, append(dst, text...)
	case t.float:
		if f, err := strconv.ParseFloat(string(text), 64); err == nil {
			return appendFloat(dst, f, 64)
		}
	case t.form == asNumber:
		return appendDecimal(dst, text)
	case t.form == asBool:
		return document.Bool, strconv.AppendBool(dst, string(text) == "t")
	case t.form == asJSON:
		return appendJSON(dst, text)
	case t.form == asBinary:
		if raw, ok := appendBytea(dst, text); ok {
			return document.Binary, raw
		}
	case t.form == asClock, t.form == asClockZone:
		return document.Time, append(dst, text...)
	case t.form == asDate, t.form == asDateTime, t.form == asInstant:
		return appendPostgresDate(dst, t.form, text)
	}
	return document.Text, append(dst, text...)
}

// appendPostgresDate relies on lib/pq having asked for the ISO style.
func appendPostgresDate(dst []byte, f form, text []byte) (document.Kind, []byte) {
	switch usual := dateShaped(text) && !bytes.HasSuffix(text, []byte("BC")); {
	case usual && f != asInstant:
		return document.Time, append(dst, text...)
	case usual && len(text) > dateLength+len("+00") && bytes.HasSuffix(text, []byte("+00")):
		return document.Time, appendInstant(dst, text[:len(text)-len("+00")])
	case bytes.HasSuffix(text, []byte("infinity")):
		return document.Null, dst
	}
	if t, err := pq.ParseTimestamp(nil, string(text)); err == nil {
		return document.Time, appendTime(dst, f, t)
	}
	return document.Text, append(dst, text...)
}

// appendBytea reads either setting of bytea_output: \x00ff, or a\\b\000.
func appendBytea(dst, text []byte) (raw []byte, ok bool) {
	if digits, ok := bytes.CutPrefix(text, []byte(`\x`)); ok {
		raw, err := hex.AppendDecode(dst, digits)
		return raw, err == nil
	}
	for rest := string(text); rest != ""; {
		c, _, tail, err := strconv.UnquoteChar(rest, 0)
		if err != nil {
			return nil, false
		}
		dst, rest = append(dst, byte(c)), tail
	}
	return dst, true
}

// appendPostgresKey appends a key cell: text that PostgreSQL reads the value from,
// and that does not depend on the session's settings.
func appendPostgresKey(dst []byte, t traits, text []byte) (document.Kind, []byte) {
	switch {
	case text != nil && t.delimiter != 0:
	case text == nil, t.equality == counted, t.form == asBool, t.form == asClock, t.form == asClockZone:
		return appendPostgres(dst, t, text)
	case t.padded:
		text = bytes.TrimRight(text, " ")
	case t.float:
		if f, err := strconv.ParseFloat(string(text), 64); err == nil {
			return appendFloatKey(dst, f)
		}
	case t.form == asBinary:
		if raw, ok := appendBytea(nil, text); ok {
			return Postgres.appendBinaryKey(dst, raw)
		}
	case t.form == asDate, t.form == asDateTime, t.form == asInstant:
		if moment, err := pq.ParseTimestamp(nil, string(text)); err == nil {
			return document.Time, appendTimeKey(dst, t.form, moment)
		}
	}
	return document.Text, append(dst, text...)
}
