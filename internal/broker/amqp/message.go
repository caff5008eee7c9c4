package amqp

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/internal/broker"
)

// maxReason leaves the frame to the headers that the message came with.
const maxReason = 1000

func publishing(m broker.Message, now time.Time) amqp091.Publishing {
	headers := make(amqp091.Table, 4)
	for _, h := range [...][2]string{
		{"BODType", m.BODType},
		{"DocumentName", m.DocumentName},
		{"EventType", m.EventType},
		{"Reference", m.Reference},
		{"Operation", m.Operation},
	} {
		if h[1] != "" {
			headers[h[0]] = h[1]
		}
	}
	if len(m.Clear) > 0 {
		fields := make([]any, len(m.Clear))
		for i, field := range m.Clear {
			fields[i] = field
		}
		headers["Clear"] = fields
	}
	return amqp091.Publishing{
		Headers: headers, MessageId: m.ID, Priority: m.Priority, ContentType: m.ContentType,
		DeliveryMode: amqp091.Persistent, Timestamp: now, Body: m.Body,
	}
}

func message(queue string, d *amqp091.Delivery) broker.Message {
	m := broker.Message{
		ID: d.MessageId, Queue: queue, Priority: d.Priority, ContentType: d.ContentType, Body: d.Body,
		BODType: text(d.Headers["BODType"]), DocumentName: text(d.Headers["DocumentName"]), EventType: text(d.Headers["EventType"]),
		Reference: text(d.Headers["Reference"]), Operation: text(d.Headers["Operation"]),
	}
	if fields, isList := d.Headers["Clear"].([]any); isList {
		for _, field := range fields {
			m.Clear = append(m.Clear, text(field))
		}
	} else if field := text(d.Headers["Clear"]); field != "" {
		m.Clear = []string{field}
	}
	return m
}

// text spells a header of any type, since clients differ in what they make of a string.
func text(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case []byte:
		return string(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339)
	}
	return fmt.Sprint(value)
}

// errorCopy is a faulty message as it goes to ErrorQueue. What the broker would act
// on is moved to headers of ours: it refuses another's user id, would let the copy
// expire, and would route it to the queues in CC and BCC too.
func errorCopy(queue string, d *amqp091.Delivery, reason string) amqp091.Publishing {
	headers := amqp091.Table{}
	maps.Copy(headers, d.Headers)
	for _, name := range []string{"CC", "BCC"} {
		if value, found := headers[name]; found {
			headers["Original"+name] = value
			delete(headers, name)
		}
	}
	if d.UserId != "" {
		headers["OriginalUserId"] = d.UserId
	}
	if d.Expiration != "" {
		headers["OriginalExpiration"] = d.Expiration
	}
	headers["OriginalQueue"] = queue
	headers["ErrorReason"] = strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")
	return amqp091.Publishing{
		Headers: headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: amqp091.Persistent,
		Priority: d.Priority, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, MessageId: d.MessageId,
		Timestamp: d.Timestamp, Type: d.Type, AppId: d.AppId, Body: d.Body,
	}
}

// slim drops the larger headers of an error copy that does not fit a frame, and counts them in another.
func slim(headers amqp091.Table) amqp091.Table {
	kept, room := amqp091.Table{"ErrorReason": headers["ErrorReason"]}, 1500
	bySize := func(a, b string) int {
		return cmp.Or(fieldSize(headers[a])-fieldSize(headers[b]), strings.Compare(a, b))
	}
	for _, name := range slices.SortedFunc(maps.Keys(headers), bySize) {
		if room -= 1 + len(name) + fieldSize(headers[name]); room >= 0 {
			kept[name] = headers[name]
		}
	}
	kept["DroppedHeaders"] = int32(len(headers) - len(kept))
	return kept
}
