package database

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tablefeed/tablefeed/document"
)

// CanBeKey reports whether a column's values can be found again from what
// documents show of them. JSON, XML and arrays lose their spelling, and
// shapes and hstores have no order.
func (d *Dialect) CanBeKey(c Column) bool {
	t := d.traitsOf(c)
	return t.delimiter == 0 && t.form != asJSON && t.form != asVector && (d == SQLite || c.Type != "XML" && c.Type != "HSTORE" && c.Type != "GEOMETRY")
}

// OneSpelling reports whether values that are equal in the column always have
// the same key cell.
func (d *Dialect) OneSpelling(c Column) bool {
	return d.IsInteger(c) || d == Postgres && c.Type == "UUID"
}

// appendCells appends the key cells that v may stand for in a column, the
// likeliest first, and none if the column cannot hold it. v is a value as
// documents show it, of this type or another, or its text.
func (d *Dialect) appendCells(cells *document.Rows, c Column, v document.Value) {
	t := d.traitsOf(c)
	switch {
	case v.Kind == document.Null:
		cells.Append(v)
	case d == SQLite:
		appendSQLiteCells(cells, c, v)
	case t.form == asBinary:
		if raw, ok := fromBase64(v); ok {
			cells.EndCell(d.appendBinaryKey(cells.Buffer(), raw))
		}
		cells.EndCell(d.appendBinaryKey(cells.Buffer(), v.Data))
	case t.form == asNumber, t.form == asBits:
		d.appendNumberCell(cells, c, v)
	case t.form == asBool:
		if b, err := strconv.ParseBool(string(v.Data)); err == nil {
			cells.EndCell(appendScalar(cells.Buffer(), asText, b))
		}
	case t.form == asDate, t.form == asDateTime, t.form == asInstant:
		d.appendMomentCell(cells, t.form, string(v.Data))
	case d == MySQL && t.form == asClock:
		appendMySQLClockCells(cells, v)
	case d == Postgres && c.Type == "UUID":
		appendUUIDCell(cells, v)
	case !utf8.Valid(v.Data), d == Postgres && bytes.IndexByte(v.Data, 0) >= 0:
	case t.padded:
		cells.Append(document.Value{Kind: document.Text, Data: bytes.TrimRight(v.Data, " ")})
	default:
		cells.Append(document.Value{Kind: document.Text, Data: v.Data})
	}
}

var (
	mysqlClock = regexp.MustCompile(`^-?\d{1,3}:[0-5]\d:[0-5]\d(\.\d+)?$`)
	// The exponent is short, so that no number takes long to write out.
	anyNumber = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)
)

// appendMySQLClockCells gives a time in every precision, because a list of times
// may be compared as text.
func appendMySQLClockCells(cells *document.Rows, v document.Value) {
	if !mysqlClock.Match(v.Data) {
		return
	}
	whole, fraction, _ := strings.Cut(string(trimFraction(v.Data)), ".")
	for ; len(fraction) <= 6; fraction += "0" {
		cells.Append(document.TextValue(strings.TrimSuffix(whole+"."+fraction, ".")))
	}
}

func fromBase64(v document.Value) ([]byte, bool) {
	if v.Kind == document.Binary {
		return nil, false
	}
	raw, err := base64.StdEncoding.AppendDecode([]byte{}, v.Data)
	return raw, err == nil
}

// maxDigits is the longest fraction that PostgreSQL takes.
const maxDigits = 16383

// decimal returns a number or a truth value without an exponent or needless zeros.
func decimal(v document.Value) (string, bool) {
	switch text := string(v.Data); {
	case text == "true":
		return "1", true
	case text == "false":
		return "0", true
	case len(text) > maxDigits || !anyNumber.MatchString(text):
		return "", false
	}
	n, ok := new(big.Rat).SetString(string(v.Data))
	if !ok {
		return "", false
	}
	digits, _ := n.FloatPrec()
	return n.FloatString(digits), digits <= maxDigits
}

func (d *Dialect) appendNumberCell(cells *document.Rows, c Column, v document.Value) {
	least, most := int64(math.MinInt64), int64(math.MaxInt64)
	switch strings.TrimPrefix(c.Type, "UNSIGNED ") {
	case "FLOAT4", "FLOAT":
		appendFloatCell(cells, v, 32)
		return
	case "FLOAT8", "DOUBLE":
		appendFloatCell(cells, v, 64)
		return
	case "NUMERIC", "DECIMAL":
		if text, ok := decimal(v); ok {
			cells.EndCell(appendDecimal(cells.Buffer(), []byte(text)))
		}
		return
	case "INT2":
		least, most = math.MinInt16, math.MaxInt16
	case "INT4":
		least, most = math.MinInt32, math.MaxInt32
	case "OID":
		least, most = 0, math.MaxUint32
	case "BIT":
		least = 0
	}
	n, err := strconv.ParseInt(string(v.Data), 10, 64)
	if err != nil {
		text, _ := decimal(v)
		if n, err = strconv.ParseInt(text, 10, 64); err != nil && d == MySQL {
			if large, err := strconv.ParseUint(text, 10, 64); err == nil {
				cells.EndCell(document.Integer, strconv.AppendUint(cells.Buffer(), large, 10))
			}
		}
	}
	if err == nil && least <= n && n <= most {
		cells.EndCell(document.Integer, strconv.AppendInt(cells.Buffer(), n, 10))
	}
}

func appendFloatCell(cells *document.Rows, v document.Value, bits int) {
	if f, err := strconv.ParseFloat(string(v.Data), bits); err == nil && anyNumber.Match(v.Data) {
		cells.EndCell(appendFloatKey(cells.Buffer(), f))
	}
}

func appendUUIDCell(cells *document.Rows, v document.Value) {
	var id [16]byte
	var room [32]byte
	digits := room[:0]
	for _, c := range bytes.Trim(v.Data, "{}") {
		if c != '-' {
			digits = append(digits, c)
		}
	}
	if v.Kind == document.Binary && len(v.Data) == len(id) {
		copy(id[:], v.Data)
	} else if len(digits) != len(room) {
		return
	} else if _, err := hex.Decode(id[:], digits); err != nil {
		return
	}
	out := cells.Buffer()
	for _, part := range [...][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
		out = append(hex.AppendEncode(out, part), '-')
	}
	cells.EndCell(document.Text, hex.AppendEncode(out, id[10:]))
}

func (d *Dialect) appendMomentCell(cells *document.Rows, f form, text string) {
	t, ok := parseMoment(text)
	switch year := t.Year(); {
	case !ok, f == asDate && !t.Equal(t.Truncate(24*time.Hour)):
	case d == MySQL && year >= 0 && year <= 9999:
		layout := "2006-01-02 15:04:05.999999"
		if f == asDate {
			layout = time.DateOnly
		}
		cells.EndCell(document.Text, t.AppendFormat(cells.Buffer(), layout))
	case d == Postgres && !t.Before(time.Date(-4713, 11, 24, 0, 0, 0, 0, time.UTC)) && (year <= 294276 || f == asDate && year <= 5874897):
		cells.EndCell(document.Time, appendTimeKey(cells.Buffer(), f, t))
	}
}

// parseMoment reads a date of any year, perhaps with a time, which is in UTC
// unless it says otherwise.
func parseMoment(text string) (time.Time, bool) {
	if len(text) < dateLength {
		return time.Time{}, false
	}
	end := strings.IndexByte(text[1:], '-') + 1
	year, err := strconv.ParseInt(text[:end], 10, 32)
	if err != nil {
		return time.Time{}, false
	}
	inLeapYear := "2000" + strings.Replace(text[end:], "T", " ", 1)
	for _, layout := range [...]string{time.DateTime, "2006-01-02 15:04:05Z07:00", time.DateOnly, "2006-01-02 15:04:05Z07", "2006-01-02 15:04", "2006-01-02 15:04Z07:00"} {
		if t, err := time.ParseInLocation(layout, inLeapYear, time.UTC); err == nil {
			_, offset := t.Zone()
			moved := time.Date(int(year), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), time.UTC)
			return moved.Add(-time.Duration(offset) * time.Second), moved.Day() == t.Day()
		}
	}
	return time.Time{}, false
}

// appendSQLiteCells gives a cell for each storage class that could show as v. A
// column of integer or text affinity converts by itself, and so needs fewer.
func appendSQLiteCells(cells *document.Rows, c Column, v document.Value) {
	text := document.Value{Kind: document.Text, Data: v.Data}
	isNumber := v.Kind == document.Integer || v.Kind == document.Number || v.Kind == document.Bool
	switch {
	case v.Kind == document.Binary:
		cells.Append(v)
		cells.EndCell(document.Text, v.AppendText(cells.Buffer()))
		return
	case SQLite.IsInteger(c):
		if appendSQLiteNumber(cells, v) && isDigit(v.Data[len(v.Data)-1]) {
			return
		}
		cells.Append(text)
	case strings.Contains(c.Type, "CHAR"), strings.Contains(c.Type, "TEXT"), strings.Contains(c.Type, "CLOB"):
		cells.Append(text)
	case isNumber:
		appendSQLiteNumber(cells, v)
		cells.Append(text)
	default:
		cells.Append(text)
		appendSQLiteNumber(cells, v)
	}
	if raw, ok := fromBase64(v); ok {
		cells.Append(document.Value{Kind: document.Binary, Data: raw})
	}
}

func appendSQLiteNumber(cells *document.Rows, v document.Value) bool {
	if n, err := strconv.ParseInt(string(v.Data), 10, 64); err == nil && v.Kind == document.Integer {
		cells.EndCell(document.Integer, strconv.AppendInt(cells.Buffer(), n, 10))
		return true
	}
	text, _ := decimal(v)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && v.Kind != document.Number {
		cells.EndCell(document.Integer, strconv.AppendInt(cells.Buffer(), n, 10))
		return true
	}
	f, err := strconv.ParseFloat(text, 64)
	if err == nil {
		cells.EndCell(appendSQLiteKey(cells.Buffer(), traits{}, f))
	}
	return err == nil
}
