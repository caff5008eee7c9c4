// Package document holds the data that flows through tablefeed: rows on their
// way in from a database, and changes on their way out to a sink.
package document

// A Kind says how to read a Value's bytes.
type Kind uint8

// The numbers are written to the spool, but to nothing that outlives a process.
const (
	Null    Kind = iota // no bytes
	Text                // text, which a database does not always keep as valid UTF-8
	Integer             // decimal digits, perhaps after a minus sign, of any length
	Number              // any other finite number, as a valid JSON number with every digit
	Bool                // "true" or "false"
	Time                // an instant as RFC 3339 in UTC; a date or a zoneless time as stored
	JSON                // one valid JSON value, on one line
	Binary              // raw bytes, which documents show as base64
)

var kindNames = [...]string{"null", "text", "integer", "number", "bool", "time", "json", "binary"}

func (k Kind) String() string { return kindNames[k] }

// A Value is one cell of a row. Its Data belongs to the Rows that it came from.
type Value struct {
	Kind Kind
	Data []byte
}

// TextValue returns s as a Value.
func TextValue(s string) Value { return Value{Text, []byte(s)} }
