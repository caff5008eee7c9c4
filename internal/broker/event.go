package broker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
)

// maxEventType is the length of a routing key.
const maxEventType = 255

// anyEvent is a JSON document of which nothing is required.
var anyEvent = kind{Document: config.Document{MaxDocumentSize: defaultDocumentSize}}

// CheckEventType says why a name cannot be that of an event type.
func CheckEventType(name string) error {
	switch {
	case name == "":
		return errors.New("the event type is empty; give a name such as {http://example.com/stock/1.0}PartLow")
	case len(name) > maxEventType:
		return fmt.Errorf("the event type %.40q… has %d bytes, and a routing key holds at most %d; shorten it", name, len(name), maxEventType)
	case !utf8.ValidString(name), strings.ContainsFunc(name, unicode.IsControl), name != strings.TrimSpace(name):
		return fmt.Errorf("the event type %q must be UTF-8 text with no control character, and no space at either end", name)
	}
	return nil
}

// EventBody returns an event's JSON object on one line, with any field _id. It may
// share the bytes of the body.
func EventBody(m Message) (fields []byte, err error) {
	body, err := anyEvent.parse(document.Add, m.Body)
	return body.whole, err
}

// NewEvent checks a body, and makes of it an event with a random id.
func NewEvent(eventType string, body []byte) (m Message, err error) {
	var id document.EventID
	_, _ = rand.Read(id[:]) // it never fails
	m = Message{ID: id.String(), EventType: eventType, Priority: eventPriority, ContentType: jsonType}
	m.Body, err = EventBody(Message{Body: body})
	return m, err
}

// EventTask decodes events of the origin's EventType as it would JSON documents.
func EventTask(origin *document.Origin) *fetchtask.Task {
	decode := func(buf []byte, row document.Row) (document.Change, []byte, error) {
		if !slices.Equal(row.Rows.Columns, Columns) {
			return document.Change{}, buf, errNotAMessage
		}
		switch got := row.Value(eventTypeColumn).Data; string(got) {
		case origin.EventType:
			return anyEvent.decode(buf, row)
		case "":
			return document.Change{}, buf, errors.New("the message has no event type; have its sender publish it to the event exchange, or set the header EventType")
		default:
			return document.Change{}, buf, fmt.Errorf("the event has the type %.255q, but the subscription is to %q", got, origin.EventType)
		}
	}
	return &fetchtask.Task{Name: origin.Task, Origin: origin, Decode: decode}
}
