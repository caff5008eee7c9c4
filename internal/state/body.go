package state

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tablefeed/tablefeed/document"
)

// A letter's body holds its fields of unbounded size. Format 1 is:
//
//	body = 0x01 text(destination) text(reference) text(reason) row
//	row  = for each column: text(name) kind text(data)
//	text = its length as an unsigned varint, then its bytes
//	kind = one byte of kindCodes
//
// Stored letters outlive releases: a change needs a new first byte, and decodeBody
// must go on reading the old ones.
const bodyFormat = 1

// kindCodes keeps the stored format apart from the numbers of document.Kind.
var kindCodes = map[document.Kind]byte{
	document.Null: '0', document.Text: 's', document.Integer: 'i', document.Number: 'n',
	document.Bool: 'b', document.Time: 't', document.JSON: 'j', document.Binary: 'x',
}

var errDamaged = errors.New("its stored form is damaged; drop it")

// encodeBody also returns the end of the body that is the row.
func encodeBody(l Letter) (body, row []byte, err error) {
	if l.Row == nil || l.Row.Len() != 1 || len(l.Row.SubTables) > 0 {
		return nil, nil, errors.New("a dead letter holds exactly one row, without sub-tables")
	}
	body = make([]byte, 0, 16+len(l.Destination)+len(l.Reference)+len(l.Reason)+l.Row.Size()+16*len(l.Row.Columns))
	body = append(body, bodyFormat)
	for _, text := range []string{l.Destination, l.Reference, l.Reason} {
		body = appendText(body, text)
	}
	start := len(body)
	for i, name := range l.Row.Columns {
		if body, err = appendCell(appendText(body, name), l.Row.Row(0), i); err != nil {
			return nil, nil, err
		}
	}
	return body, body[start:], nil
}

func appendCell(to []byte, row document.Row, column int) ([]byte, error) {
	value := row.Value(column)
	code, ok := kindCodes[value.Kind]
	if !ok {
		return nil, fmt.Errorf("column %q is of kind %d, which has no stored form", row.Rows.Columns[column], value.Kind)
	}
	return appendText(append(to, code), value.Data), nil
}

func appendText[T string | []byte](to []byte, text T) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

// decodeBody sets the fields of l that a body holds.
func decodeBody(body []byte, l *Letter) error {
	if len(body) == 0 || body[0] == 0 {
		return errDamaged
	}
	if body[0] != bodyFormat {
		return fmt.Errorf("it is stored in format %d; run the newer tablefeed that wrote it", body[0])
	}
	rest := body[1:]
	for _, field := range []*string{&l.Destination, &l.Reference, &l.Reason} {
		text, after, ok := cutText(rest)
		if !ok {
			return errDamaged
		}
		*field, rest = string(text), after
	}
	l.Row = &document.Rows{}
	for len(rest) > 0 || len(l.Row.Columns) == 0 {
		name, after, ok := cutText(rest)
		if !ok {
			return errDamaged
		}
		value, after, ok := cutCell(after)
		if !ok {
			return errDamaged
		}
		l.Row.Columns = append(l.Row.Columns, string(name))
		l.Row.Append(value)
		rest = after
	}
	return nil
}

func cutCell(from []byte) (value document.Value, rest []byte, ok bool) {
	if len(from) == 0 {
		return value, nil, false
	}
	kind, known := kindOf(from[0])
	data, rest, ok := cutText(from[1:])
	return document.Value{Kind: kind, Data: data}, rest, ok && known
}

func cutText(from []byte) (text, rest []byte, ok bool) {
	length, n := binary.Uvarint(from)
	if n <= 0 || length > uint64(len(from)-n) {
		return nil, nil, false
	}
	return from[n:][:length], from[n:][length:], true
}

func kindOf(code byte) (document.Kind, bool) {
	for kind, c := range kindCodes {
		if c == code {
			return kind, true
		}
	}
	return 0, false
}
