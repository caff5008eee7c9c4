package opensearch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/internal/sink"
)

// A jsonStream walks JSON of any length, holding one value at a time. It finds
// where values end, and leaves them unchanged and unchecked: encoding/json would
// take several times as long as the server does to send them.
//
// After the first error, every method returns at once with nothing.
type jsonStream struct {
	body   io.Reader
	buffer []byte
	rest   []byte // the unread end of buffer
	key    []byte
	err    error
}

func (s *jsonStream) reset(body io.Reader) { s.body, s.rest, s.err = body, nil, nil }

func (s *jsonStream) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// finish reads to the end, which lets the connection be used again.
func (s *jsonStream) finish() error {
	if s.err == nil {
		_, s.err = io.Copy(io.Discard, io.LimitReader(s.body, 1024))
	}
	return s.err
}

// fill doubles what is unread if the body has that much, so that a long value is
// not searched for its end too often.
func (s *jsonStream) fill() {
	const window = 256 << 10
	kept := len(s.rest)
	if int64(kept) > maxReply(1) {
		s.fail(sink.ErrLongReply)
		return
	}
	s.buffer = slices.Grow(append(s.buffer[:0], s.rest...), max(kept, window))
	n, err := io.ReadAtLeast(s.body, s.buffer[kept:cap(s.buffer)], max(kept, 1))
	s.rest = s.buffer[:kept+n]
	if n == 0 || err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		s.fail(fmt.Errorf("the reply is cut short: %w", err))
	}
}

// peek returns the next byte that is not white space.
func (s *jsonStream) peek() byte {
	for s.err == nil {
		switch {
		case len(s.rest) == 0:
			s.fill()
		case s.rest[0] > ' ':
			return s.rest[0]
		default:
			s.rest = s.rest[1:]
		}
	}
	return 0
}

func (s *jsonStream) take(b byte) bool {
	if s.peek() != b {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *jsonStream) expect(b byte) bool {
	if !s.take(b) {
		s.fail(errUnreadable)
	}
	return s.err == nil
}

// open enters an object or array, and reports whether it has an element.
func (s *jsonStream) open(opening, closing byte) bool { return s.expect(opening) && !s.take(closing) }

// more reports whether another element follows.
func (s *jsonStream) more(closing byte) bool { return !s.take(closing) && s.expect(',') }

// members yields the keys of an object, as written. The caller reads each value,
// which ends the key's life.
func (s *jsonStream) members(yield func(key []byte) bool) {
	for more := s.open('{', '}'); more; more = s.more('}') {
		s.key = append(s.key[:0], s.quoted()...)
		if !s.expect(':') || !yield(s.key[1:len(s.key)-1]) {
			return
		}
	}
}

func (s *jsonStream) quoted() []byte {
	if s.peek() != '"' {
		s.fail(errUnreadable)
	}
	return s.value()
}

// text reads a string.
func (s *jsonStream) text() string {
	switch raw := s.quoted(); {
	case raw == nil:
		return ""
	case bytes.IndexByte(raw, '\\') < 0:
		return string(raw[1 : len(raw)-1])
	default:
		return gjson.ParseBytes(raw).Str
	}
}

// value returns the next value as written. It is valid until the next call.
func (s *jsonStream) value() []byte {
	for s.peek(); s.err == nil; s.fill() {
		if n := valueLength(s.rest); n >= 0 {
			value := s.rest[:n]
			s.rest = s.rest[n:]
			return value
		}
	}
	return nil
}

// valueLength returns -1 if text ends before its first value does.
func valueLength(text []byte) int {
	switch text[0] {
	case '"':
		return stringLength(text)
	case '{', '[':
	default:
		return bytes.IndexAny(text, ",}] \t\r\n")
	}
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			n := stringLength(text[i:])
			if n < 0 {
				return -1
			}
			i += n - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

func stringLength(text []byte) int {
	for end := 1; ; {
		n := bytes.IndexByte(text[end:], '"')
		if n < 0 {
			return -1
		}
		end += n + 1
		backslashes := 0
		for text[end-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return end
		}
	}
}
