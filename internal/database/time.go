package database

import (
	"bytes"
	"strings"
	"time"

	"github.com/tablefeed/tablefeed/document"
)

const dateLength = len(time.DateOnly)

func appendTime(dst []byte, f form, t time.Time) []byte {
	switch f {
	case asDate:
		return t.AppendFormat(dst, time.DateOnly)
	case asDateTime:
		return t.AppendFormat(dst, "2006-01-02 15:04:05.999999")
	}
	return t.UTC().AppendFormat(dst, time.RFC3339Nano)
}

// appendTimeKey writes a value so that PostgreSQL reads it back, whatever the
// session's zone. It counts years before 1 backwards, with no year 0.
func appendTimeKey(dst []byte, f form, t time.Time) []byte {
	layout := "-01-02 15:04:05.999999"
	switch f {
	case asDate:
		layout = "-01-02"
	case asInstant:
		t, layout = t.UTC(), "-01-02 15:04:05.999999Z07"
	}
	year, era := t.Year(), ""
	if year < 1 {
		year, era = 1-year, " BC"
	}
	dst = time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).AppendFormat(dst, "2006")
	return append(t.AppendFormat(dst, layout), era...)
}

// appendMySQLDate relies on the session's zone being UTC.
func appendMySQLDate(dst []byte, f form, text []byte) (document.Kind, []byte) {
	if !realDate(text) {
		return document.Null, dst
	}
	text = trimFraction(text)
	if f != asInstant || len(text) == dateLength {
		return document.Time, append(dst, text...)
	}
	return document.Time, appendInstant(dst, text)
}

// appendInstant turns a date and time in UTC into RFC 3339.
func appendInstant(dst, text []byte) []byte {
	dst = append(append(dst, text[:dateLength]...), 'T')
	return append(append(dst, text[dateLength+1:]...), 'Z')
}

// convertSQLiteDate judges text, which is already in dst from start on.
func convertSQLiteDate(dst []byte, start int, text string) (document.Kind, []byte) {
	switch cell := dst[start:]; {
	case !dateShaped(cell):
		return document.Text, dst
	case !realDate(cell):
		return document.Null, dst[:start]
	case !strings.ContainsAny(text[dateLength:], "Z+-"):
		return document.Time, dst
	}
	// Go programs store time.Time.String(), which goes on after the offset.
	if space := strings.IndexAny(text[dateLength:], "+-") + dateLength + len("+0000"); space < len(text) && text[space] == ' ' {
		text = text[:space]
	}
	for _, layout := range [...]string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 -0700", "2006-01-02 15:04:05 Z07:00", "2006-01-02T15:04Z07:00", "2006-01-02 15:04Z07:00"} {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return document.Time, appendTime(dst[:start], asInstant, t)
		}
	}
	return document.Text, dst
}

// dateShaped reports whether text starts with digits in the form 0000-00-00.
func dateShaped(text []byte) bool {
	if len(text) < dateLength {
		return false
	}
	for i, c := range text[:dateLength] {
		if dash := i == 4 || i == 7; dash && c != '-' || !dash && !isDigit(c) {
			return false
		}
	}
	return true
}

// realDate reports whether text starts with a day of the calendar.
func realDate(text []byte) bool {
	if !dateShaped(text) {
		return false
	}
	two := func(i int) int { return int(text[i]-'0')*10 + int(text[i+1]-'0') }
	year, month, day := two(0)*100+two(2), two(5), two(8)
	return month >= 1 && month <= 12 && day >= 1 &&
		(day <= 28 || time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() == day)
}

// trimFraction drops the zeros that MySQL pads a fraction of a second with.
func trimFraction(text []byte) []byte {
	if bytes.IndexByte(text, '.') < 0 {
		return text
	}
	return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
}
