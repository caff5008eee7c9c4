package webhook

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// A message is the part of a request that depends on its events.
type message struct {
	header http.Header
	body   []byte
}

// An encoding fills an empty message. An error is a fault of one of the changes.
type encoding func(m *message, changes []document.Change) error

func (c Config) encoding() encoding {
	switch {
	case c.isText() && c.isSingle():
		return singleText
	case c.isText():
		return batchText
	case c.isSingle():
		return singleJSON
	}
	return batchJSON
}

const jsonType = "application/json"

func singleJSON(m *message, changes []document.Change) error {
	m.header.Set("Content-Type", jsonType)
	m.body = appendEvent(m.body, changes[0])
	return nil
}

func batchJSON(m *message, changes []document.Change) error {
	m.header.Set("Content-Type", jsonType)
	m.body = append(m.body, `{"events":[`...)
	for i, change := range changes {
		if i > 0 {
			m.body = append(m.body, ',')
		}
		m.body = appendEvent(m.body, change)
	}
	m.body = append(m.body, "]}"...)
	return nil
}

func appendEvent(dst []byte, change document.Change) []byte {
	dst = hex.AppendEncode(append(dst, `{"id":"`...), change.ID[:])
	dst = document.AppendQuoted(append(dst, `","task":`...), origin(change).Task)
	c := callerOf(change)
	if c.eventType != "" {
		dst = document.AppendQuoted(append(dst, `,"type":`...), c.eventType)
	}
	if c.user.Name != "" {
		dst = document.AppendQuoted(append(dst, `,"user":`...), c.user.Name)
	}
	return append(sink.AppendRecord(append(dst, ','), change), '}')
}

func origin(change document.Change) document.Origin {
	if change.Origin == nil {
		return document.Origin{}
	}
	return *change.Origin
}

const typeHeader, userHeader = "Tablefeed-Type", "Tablefeed-User"

// eventHeaders describe an event that is sent as text, in the order in which they are signed.
var eventHeaders = [...]string{"Tablefeed-Id", "Tablefeed-Task", "Tablefeed-Op", "Tablefeed-Reference", "Tablefeed-Clear", typeHeader, userHeader}

func singleText(m *message, changes []document.Change) (err error) {
	change := changes[0]
	var cleared []string
	for _, name := range change.Clear {
		cleared = append(cleared, escape(name))
	}
	for i, value := range [...]string{
		change.ID.String(), escape(origin(change).Task), change.Op.String(), escape(change.Reference), strings.Join(cleared, ","),
	} {
		if value != "" {
			m.header.Set(eventHeaders[i], value)
		}
	}
	callerOf(change).describe(m)
	switch {
	case origin(change).Format == document.FormatIDX:
		m.header.Set("Content-Type", "text/plain; charset=utf-8")
		m.body, err = sink.AppendIDX(m.body, change)
	case len(change.XML) > 0:
		m.header.Set("Content-Type", "application/xml")
		m.body = append(m.body, change.XML...)
	case change.Op != document.Remove:
		m.header.Set("Content-Type", jsonType)
		m.body = append(m.body, change.Fields...)
	}
	return err
}

// escape leaves no plus sign, on whose meaning decoders disagree.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// batchText makes each event a MIME part that is just like a request of its own.
func batchText(m *message, changes []document.Change) error {
	delimiter := "--" + boundary(changes)
	m.header.Set("Content-Type", "multipart/mixed; boundary="+delimiter[2:])
	body := bytes.NewBuffer(m.body)
	part := message{header: http.Header{}}
	for i := range changes {
		clear(part.header)
		part.body = part.body[:0]
		body.WriteString(delimiter + "\r\n")
		if err := cmp.Or(singleText(&part, changes[i:]), part.header.Write(body)); err != nil {
			return err
		}
		fmt.Fprintf(body, "\r\n%s\r\n", part.body)
	}
	body.WriteString(delimiter + "--\r\n")
	m.body = body.Bytes()
	return nil
}

// boundary is a digest of the documents. So none of them can hold it, and a
// batch that is sent again has the same bytes.
func boundary(changes []document.Change) string {
	sum := digest(changes)
	return hex.EncodeToString(sum[:])
}

// digest covers all that is sent of the changes.
func digest(changes []document.Change) [sha256.Size]byte {
	hash := sha256.New()
	var event []byte
	for _, change := range changes {
		event = append(appendEvent(event[:0], change), change.XML...)
		hash.Write(event)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

// idempotencyKey is empty for changes without ids, which would all pass for repeats.
func idempotencyKey(changes []document.Change, single bool) string {
	switch {
	case changes[0].ID == document.EventID{}:
		return ""
	case single:
		return changes[0].ID.String()
	}
	hash := sha256.New()
	for i := range changes {
		hash.Write(changes[i].ID[:])
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
