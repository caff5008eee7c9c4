package stomp

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func parse(text string) (frame, error) { return readFrame(bufio.NewReader(strings.NewReader(text))) }

func TestReadFrame(t *testing.T) {
	f, err := parse("\r\n\nERROR\r\na:1\\c\\\\n\r\na:2\ncontent-length:3\n\r\nx\x00y\x00")
	if err != nil || f.command != "ERROR" || f.headers["a"] != `1:\n` || string(f.body) != "x\x00y" {
		t.Errorf("got %+v, %v", f, err)
	}
	for _, text := range []string{
		"HTTP/1.1 400 Bad Request\r\n", "\x15\x03\x03",
		"ERROR\ncontent-length:-1\n\n\x00", "ERROR\ncontent-length:9999999999\n\n\x00", "ERROR\ncontent-length:1\n\nab\x00",
		"ERROR\n\n" + strings.Repeat("x", maxReply), "ERROR\n" + strings.Repeat("a:b\n", maxReply/4),
	} {
		if _, err := parse(text); !errors.Is(err, errNotSTOMP) {
			t.Errorf("%.40q: got %v", text, err)
		}
	}
}

// FuzzFrame reads the text as a frame, and then as the header and the body of one.
func FuzzFrame(f *testing.F) {
	f.Add("CONNECTED\nversion:1.2\n\n\x00")
	f.Add("\nERROR\r\nmessage:a\\cb\\\ncontent-length:1\n\n\x00\x00")
	f.Add("x\r\nforged:1\n\n\x00RECEIPT\n\\n\r")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := parse(text); err == nil && !strings.Contains(text, string(got.body)+"\x00") {
			t.Errorf("the body %q is not in the input", got.body)
		}
		text = text[:min(len(text), maxReply/4)]
		got, err := parse(fmt.Sprintf("ERROR\n%scontent-length:%d\n\n%s\x00", appendHeader(nil, "a", text), len(text), text))
		if err != nil || len(got.headers) != 2 || got.headers["a"] != text || string(got.body) != text {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func TestARepeatedReferenceWaitsForItsTurn(t *testing.T) {
	if round := distinct([]encoded{{reference: "a"}, {reference: "b"}, {reference: "a"}, {reference: "c"}}); len(round) != 2 {
		t.Errorf("got %v", round)
	}
}
