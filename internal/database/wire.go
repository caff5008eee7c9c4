package database

import (
	"bufio"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"reflect"
)

// lib/pq allocates each row and then each value, which would be half of a drain's
// work, and has no call that gives a row as it came. This file reaches two of its
// private fields instead. It only looks at bytes that have already arrived, so the
// network, TLS and every error stay with lib/pq.

var errOtherDriver = errors.New("this version of lib/pq is not supported; build with the one that go.mod names")

// wireRowKey is the context key of a *[]byte. Each row of a query with that
// context is copied there undecoded, and cannot be scanned.
type wireRowKey struct{}

// widenInput returns the buffer through which a connection reads, made large
// enough that few rows lie across its end.
func widenInput(conn driver.Conn) (*bufio.Reader, error) {
	field := reflect.ValueOf(conn).Elem().FieldByName("buf")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*bufio.Reader]() {
		return nil, errOtherDriver
	}
	input := (*bufio.Reader)(field.UnsafePointer())
	*input = *bufio.NewReaderSize(new(*input), socketBuffer)
	return input, nil
}

// wireRows gives the cells of DataRow messages.
type wireRows struct {
	driver.RowsColumnTypeDatabaseTypeName
	input  *bufio.Reader
	unread reflect.Value // what lib/pq has not decoded of its last message
	into   *[]byte
	amid   bool // lib/pq's last message was a row, so it holds no other back
}

func newWireRows(rows driver.RowsColumnTypeDatabaseTypeName, input *bufio.Reader, into *[]byte) (*wireRows, error) {
	unread := reflect.ValueOf(rows).Elem().FieldByName("rb")
	if !unread.IsValid() || !unread.Type().ConvertibleTo(reflect.TypeFor[[]byte]()) {
		return nil, errOtherDriver
	}
	return &wireRows{RowsColumnTypeDatabaseTypeName: rows, input: input, unread: unread, into: into}, nil
}

func (r *wireRows) Next([]driver.Value) error {
	const header = 1 + 4 + 2 // the type, the length from here on, and the number of cells
	if arrived, _ := r.input.Peek(r.input.Buffered()); r.amid && len(arrived) >= header && arrived[0] == 'D' {
		if end := 1 + int(binary.BigEndian.Uint32(arrived[1:])); header <= end && end <= len(arrived) {
			*r.into = append((*r.into)[:0], arrived[header:end]...)
			_, err := r.input.Discard(end)
			return err
		}
	}
	err := r.RowsColumnTypeDatabaseTypeName.Next(nil)
	if r.amid = err == nil; r.amid {
		*r.into = append((*r.into)[:0], r.unread.Bytes()...)
	}
	return err
}

// cutCell takes the first cell off a row. Its text is nil for NULL.
func cutCell(row []byte) (text, rest []byte, ok bool) {
	if len(row) < 4 {
		return nil, nil, false
	}
	size, rest := int(int32(binary.BigEndian.Uint32(row))), row[4:]
	if size < 0 || size > len(rest) {
		return nil, rest, size == -1
	}
	return rest[:size], rest[size:], true
}
