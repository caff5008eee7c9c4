package stomp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
)

// A frame is one that the broker sent.
type frame struct {
	command string
	headers map[string]string
	body    []byte
}

// maxReply limits a frame from the broker. The longest is an error with a stack trace.
const maxReply = 1 << 20

var errNotSTOMP = errors.New("the answer is not STOMP; URL must name the broker's STOMP port, with stomp+ssl:// if that uses TLS")

var (
	escaper   = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, ":", `\c`)
	unescaper = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\c`, ":")
)

// appendHeader escapes value, which can therefore never end its line.
func appendHeader(dst []byte, name, value string) []byte {
	dst = append(append(dst, name...), ':')
	return append(append(dst, escaper.Replace(value)...), '\n')
}

// readFrame skips heart-beats and returns the next frame.
func readFrame(r *bufio.Reader) (frame, error) {
	first, err := r.ReadByte()
	for err == nil && (first == '\n' || first == '\r') {
		first, err = r.ReadByte()
	}
	if err != nil {
		return frame{}, err
	}
	if first < 'A' || first > 'Z' {
		return frame{}, errNotSTOMP
	}
	_ = r.UnreadByte() // It cannot fail after a read.

	in := frameReader{r, maxReply}
	f := frame{headers: map[string]string{}}
	if f.command, err = in.line(); err != nil {
		return frame{}, err
	}
	if f.command != "CONNECTED" && f.command != "RECEIPT" && f.command != "ERROR" {
		return frame{}, errNotSTOMP
	}
	for {
		line, err := in.line()
		if err != nil {
			return frame{}, err
		}
		if line == "" {
			break
		}
		// Before it has agreed on a version, ActiveMQ does not escape the lines of an error.
		name, value, _ := strings.Cut(line, ":")
		if f.command != "CONNECTED" {
			value = unescaper.Replace(value)
		}
		if _, repeated := f.headers[name]; !repeated {
			f.headers[name] = value
		}
	}
	f.body, err = in.body(f.headers["content-length"])
	return f, err
}

// A frameReader reads the parts of one frame, up to a limit for them all.
type frameReader struct {
	r    *bufio.Reader
	left int
}

func (in *frameReader) line() (string, error) {
	line, err := in.until('\n')
	return string(bytes.TrimSuffix(line, []byte("\r"))), err
}

func (in *frameReader) body(contentLength string) ([]byte, error) {
	if contentLength == "" {
		return in.until(0)
	}
	n, err := strconv.Atoi(contentLength)
	if err != nil || n < 0 || n > in.left {
		return nil, errNotSTOMP
	}
	body := make([]byte, n+1)
	if _, err := io.ReadFull(in.r, body); err != nil {
		return nil, err
	}
	if body[n] != 0 {
		return nil, errNotSTOMP
	}
	return body[:n], nil
}

// until consumes the delimiter, and returns what came before it.
func (in *frameReader) until(delimiter byte) (text []byte, err error) {
	for ; in.left > 0; in.left-- {
		b, err := in.r.ReadByte()
		if err != nil || b == delimiter {
			in.left--
			return text, err
		}
		text = append(text, b)
	}
	return nil, errNotSTOMP
}
