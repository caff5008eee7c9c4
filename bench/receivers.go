package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink/idol/idoltest"
)

// A hook receives a webhook's batches, and looks at them as closely as at _bulk.
type hook struct{ *standIn }

func (h hook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	buffer := h.buffers.Get().(*bytes.Buffer)
	defer h.buffers.Put(buffer)
	buffer.Reset()
	_, err := buffer.ReadFrom(r.Body)
	var arrivals []arrival
	// A document's own id is a number, so only an event opens like this.
	opening := []byte(`{"id":"`)
	_, events, more := bytes.Cut(bytes.TrimSuffix(buffer.Bytes(), []byte("]}")), opening)
	for more && err == nil {
		var event []byte
		var a arrival
		event, events, more = bytes.Cut(events, opening)
		reference, fields := splitRecord(bytes.TrimSuffix(event, []byte(",")))
		a, err = h.inspect(reference, fields, len(arrivals) == 0)
		arrivals = append(arrivals, a)
	}
	if h.note(err, arrivals...); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// splitRecord takes apart an add, as a file or a webhook has it. Anything else has no reference.
func splitRecord(record []byte) (reference, fields []byte) {
	_, record, _ = bytes.Cut(record, []byte(`"op":"add","reference":"`))
	reference, fields, _ = bytes.Cut(record, []byte(`","fields":`))
	return reference, bytes.TrimSuffix(fields, []byte("}"))
}

// receiveIDX counts a document as the JSON of its fields, and reads one in a thousand in full.
func (s *standIn) receiveIDX(d idoltest.Document) {
	buffer := s.buffers.Get().(*bytes.Buffer)
	defer s.buffers.Put(buffer)
	buffer.Reset()
	buffer.Grow(4096)
	fields := append(buffer.AvailableBuffer(), '{')
	for _, f := range d.Fields {
		fields = append(document.AppendQuoted(append(document.AppendQuoted(fields, f.Name), ':'), f.Value), ',')
	}
	fields[len(fields)-1] = '}'
	reference := []byte(d.Reference)
	a, err := s.inspect(reference, fields, bytes.HasSuffix(reference, []byte("001")))
	s.note(err, a)
}

// scanOf reads an index through its sink's reader.
func scanOf[C any, R fetchtask.Reader](open func(C, string) (R, error), settings C) scan {
	return func(ctx context.Context, visit func(string, []byte) error) error {
		reader, err := open(settings, "")
		if err != nil {
			return fmt.Errorf("read the index back: %w", err)
		}
		defer reader.Close()
		return reader.Scan(ctx, visit)
	}
}
