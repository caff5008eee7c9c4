// Package broker says what a message is, and whether it is one of the configured
// documents. The packages below it move messages; this one uses no network.
package broker

import (
	"cmp"
	"strconv"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
)

// A Message is what travels through a broker. In one that was received, any
// field may hold anything.
type Message struct {
	ID string
	// One of these three says what the body is, in a header of the same name.
	BODType, DocumentName, EventType string
	// Queue or Topic is where it goes or came from. An outgoing event has neither.
	Queue, Topic string
	// These three headers carry the rest of a document.Change.
	Reference, Operation string
	Clear                []string

	Priority    uint8
	ContentType string
	Body        []byte
}

// Type returns the name of the document or event, or "" if no header gives one.
func (m Message) Type() string { return cmp.Or(m.BODType, m.DocumentName, m.EventType) }

// Columns are those of a message as a row. Dead letters store such rows, so the
// names and their order cannot change.
var Columns = []string{
	"id", "bod_type", "document_name", "event_type", "queue", "topic", "reference", "operation", "content_type",
	"clear", "priority", "body",
}

const (
	bodTypeColumn      = 1
	documentNameColumn = 2
	eventTypeColumn    = 3
	clearColumn        = 9
	priorityColumn     = 10
	bodyColumn         = 11
)

// texts returns the fields of the first columns.
func (m *Message) texts() [clearColumn]*string {
	return [...]*string{&m.ID, &m.BODType, &m.DocumentName, &m.EventType, &m.Queue, &m.Topic, &m.Reference, &m.Operation, &m.ContentType}
}

// AppendTo copies m to the end of rows, which must have Columns. What m lacks is
// NULL, and what is not UTF-8 is binary.
func (m Message) AppendTo(rows *document.Rows) {
	end := func(kind document.Kind, buffer []byte) {
		if cell := buffer[len(rows.Buffer()):]; len(cell) == 0 {
			kind = document.Null
		} else if !utf8.Valid(cell) {
			kind = document.Binary
		}
		rows.EndCell(kind, buffer)
	}
	for _, text := range m.texts() {
		end(document.Text, append(rows.Buffer(), *text...))
	}
	list, separator := rows.Buffer(), byte('[')
	for _, name := range m.Clear {
		list, separator = document.AppendQuoted(append(list, separator), name), ','
	}
	if len(m.Clear) > 0 {
		list = append(list, ']')
	}
	end(document.JSON, list)
	end(document.Integer, strconv.AppendUint(rows.Buffer(), uint64(m.Priority), 10))
	end(document.Text, append(rows.Buffer(), m.Body...))
}

// FromRow undoes AppendTo. The Body belongs to the row.
func FromRow(row document.Row) Message {
	var m Message
	for column, text := range m.texts() {
		*text = string(row.Value(column).Data)
	}
	if list := row.Value(clearColumn).Data; len(list) > 0 {
		// Unlike encoding/json, gjson leaves bytes that are not UTF-8 as they are.
		for _, name := range gjson.ParseBytes(list).Array() {
			m.Clear = append(m.Clear, name.Str)
		}
	}
	priority, _ := strconv.ParseUint(string(row.Value(priorityColumn).Data), 10, 8)
	m.Priority, m.Body = uint8(priority), row.Value(bodyColumn).Data
	return m
}
