package stomp

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tablefeed/tablefeed/internal/broker"
)

// ActiveMQ's limits. It answers a breach by closing the connection, and names no message.
const (
	maxHeaderLine = 10 << 10
	maxBody       = 100 << 20
)

// An encoded message is a SEND frame without its command, transaction and receipt.
type encoded struct {
	reference string
	frame     []byte
}

// encode returns an error only for a fault of this one message.
func encode(m broker.Message, destination string) (encoded, error) {
	body, err := javaText(m.Body, m.BODType != "")
	if err != nil {
		return encoded{}, err
	}
	if len(body) > maxBody {
		return encoded{}, fmt.Errorf("the message has %d bytes, and the broker takes at most %d", len(body), maxBody)
	}
	frame := make([]byte, 0, len(body)+320)
	for _, header := range [][2]string{
		{"destination", destination},
		{"persistent", "true"},
		{"priority", strconv.Itoa(int(m.Priority))},
		{"type", m.Type()},
		{"content-type", m.ContentType},
		{"content-length", strconv.Itoa(len(body))},
		{"amq-msg-type", "text"}, // A content-length would make it a BytesMessage.
		{"EventID", m.ID},        // ActiveMQ drops a message-id, and gives its own.
		{"BODType", m.BODType},
		{"DocumentName", m.DocumentName},
		{"Reference", javaProperty(m.Reference)},
		{"Operation", m.Operation},
		{"Clear", javaProperty(jsonList(m.Clear))},
	} {
		name, value, start := header[0], header[1], len(frame)
		if value != "" {
			frame = appendHeader(frame, name, value)
		}
		if n := len(frame) - start; n > maxHeaderLine {
			return encoded{}, fmt.Errorf("the header %s has %d bytes, and the broker takes at most %d", name, n, maxHeaderLine)
		}
	}
	return encoded{m.Reference, append(append(append(frame, '\n'), body...), 0)}, nil
}

func jsonList(names []string) string {
	if len(names) == 0 {
		return ""
	}
	list, _ := json.Marshal(names) // Strings always have a JSON form.
	return string(list)
}

// javaText writes each character beyond U+FFFF as an escape of the same meaning. ActiveMQ
// stores the body as it comes, and its JMS client throws on a four-byte sequence.
func javaText(body []byte, isXML bool) ([]byte, error) {
	if !slices.ContainsFunc(body, func(b byte) bool { return b >= 0xf0 }) {
		return body, nil
	}
	if !isXML {
		return appendEscaped(nil, body, surrogates), nil
	}
	var text []byte
	tokens := xml.NewDecoder(bytes.NewReader(body))
	for {
		start := tokens.InputOffset()
		if _, err := tokens.RawToken(); errors.Is(err, io.EOF) {
			return text, nil
		} else if err != nil {
			return nil, fmt.Errorf("the characters beyond U+FFFF cannot be escaped for JMS: %w", err)
		}
		token, form := body[start:tokens.InputOffset()], "&#x%X;"
		if bytes.HasPrefix(token, []byte("<![CDATA[")) {
			form = "]]>&#x%X;<![CDATA["
		}
		text = appendEscaped(text, token, func(r rune) string { return fmt.Sprintf(form, r) })
	}
}

// javaProperty is javaText for a property, in which the JMS client garbles those characters.
func javaProperty(value string) string {
	return string(appendEscaped(nil, []byte(value), surrogates))
}

func surrogates(r rune) string {
	high, low := utf16.EncodeRune(r)
	return fmt.Sprintf(`\u%x\u%x`, high, low)
}

func appendEscaped(dst, text []byte, escape func(rune) string) []byte {
	for _, r := range string(text) {
		if r > 0xffff {
			dst = append(dst, escape(r)...)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}
