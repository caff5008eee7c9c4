package sink

import (
	"errors"
	"io"
	"testing"
)

func TestRecalledBodyIsNotRead(t *testing.T) {
	body := &loan{rest: []byte("ab")}
	buffer := make([]byte, 1)
	if _, err := body.Read(buffer); err != nil {
		t.Fatal(err)
	}
	body.recall()
	if n, err := body.Read(buffer); n != 0 || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("read %d bytes, error %v", n, err)
	}
}
