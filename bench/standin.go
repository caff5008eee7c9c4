package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
)

// A standIn answers _bulk at once, because a real engine would be the limit for every
// contender. It notes each document's id and checks its size, and reads the first
// document of each request in full.
type standIn struct {
	expected []expectation              // by (id - 1) % len(expected)
	keep     func([]arrival) error      // is given the documents of each request, unless nil
	rowOf    func(reference []byte) int // the id that a reference stands for, or 0
	every    int                        // unless 0, one document in so many is read in full, whatever the size of a request
	buffers  sync.Pool

	mu      sync.Mutex
	arrived []bool // by id - 1
	awaited int
	bytes   int   // of the documents that have arrived
	err     error // the first wrong request
}

// An expectation is what the document of one row must hold.
type expectation interface {
	leastBytes() int
	heldBy(id int, document []byte) bool
}

// An arrival is one document of a request.
type arrival struct {
	id       int
	document []byte
}

func newStandIn[E expectation](rows int, expected []E) *standIn {
	s := &standIn{arrived: make([]bool, rows), awaited: rows, rowOf: number}
	for _, e := range expected {
		s.expected = append(s.expected, e)
	}
	s.buffers.New = func() any { return new(bytes.Buffer) }
	return s
}

// missing is the number of documents that have not arrived.
func (s *standIn) missing() (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.awaited, s.err
}

// complete is an error unless every document has arrived, and nothing wrong has.
func (s *standIn) complete() error {
	missing, err := s.missing()
	if err == nil && missing > 0 {
		return fmt.Errorf("%d documents never arrived", missing)
	}
	return err
}

// meanBytes is the size of a document, once all have arrived.
func (s *standIn) meanBytes() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return float64(s.bytes) / float64(len(s.arrived))
}

// inspect returns the arrival of a document, if it is of a row of the table and large enough.
func (s *standIn) inspect(reference, document []byte, inFull bool) (arrival, error) {
	id := s.rowOf(reference)
	if id < 1 || id > len(s.arrived) {
		return arrival{}, fmt.Errorf("%.200q is not a row of the table", reference)
	}
	if s.every > 0 {
		inFull = id%s.every == 1
	}
	e := s.expected[(id-1)%len(s.expected)]
	if len(document) < e.leastBytes() || inFull && !e.heldBy(id, document) {
		return arrival{}, fmt.Errorf("document %d lacks the text of its row: %.1000s", id, document)
	}
	return arrival{id, document}, nil
}

// note counts the arrivals, or keeps the error if there is one.
func (s *standIn) note(err error, arrivals ...arrival) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = cmp.Or(s.err, err)
	for _, a := range arrivals {
		if err == nil && !s.arrived[a.id-1] {
			s.arrived[a.id-1] = true
			s.bytes += len(a.document)
			s.awaited--
		}
	}
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		fmt.Fprint(w, `{"version":{"distribution":"opensearch","number":"3.5.0"}}`)
		return
	}
	buffer := s.buffers.Get().(*bytes.Buffer)
	defer s.buffers.Put(buffer)
	arrivals, err := s.read(r, buffer)
	if err == nil && s.keep != nil {
		err = s.keep(arrivals)
	}
	var answer []byte
	if err == nil {
		answer, err = bulkAnswer(r.URL.Query().Get("filter_path"), len(arrivals))
	}
	s.note(err, arrivals...)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
	_, _ = w.Write(answer) // A contender that misses it sends the documents again.
}

// read returns the documents of a _bulk request, which point into buffer.
func (s *standIn) read(r *http.Request, buffer *bytes.Buffer) (arrivals []arrival, err error) {
	if path.Base(r.URL.Path) != "_bulk" {
		return nil, fmt.Errorf("the stand-in cannot answer %s %s", r.Method, r.URL)
	}
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return nil, err
		}
	}
	buffer.Reset()
	if _, err := buffer.ReadFrom(body); err != nil {
		return nil, err
	}

	for rest := buffer.Bytes(); len(rest) > 0; {
		var action, document []byte
		action, rest, _ = bytes.Cut(rest, []byte("\n"))
		document, rest, _ = bytes.Cut(rest, []byte("\n"))
		_, text, _ := bytes.Cut(action, []byte(`"_id":"`))
		text, _, _ = bytes.Cut(text, []byte(`"`))
		if !bytes.HasPrefix(action, []byte(`{"index"`)) {
			return nil, fmt.Errorf("%.200s does not index a document", action)
		}
		a, err := s.inspect(text, document, len(arrivals) == 0)
		if err != nil {
			return nil, err
		}
		arrivals = append(arrivals, a)
	}
	return arrivals, nil
}

func (a article) leastBytes() int { return len(a.title) + len(a.content) }

// heldBy reports whether the document is JSON with the article's text, under whatever names.
func (a article) heldBy(_ int, document []byte) bool {
	var fields map[string]any
	var title, content bool
	err := json.Unmarshal(document, &fields)
	for _, value := range fields {
		title, content = title || value == a.title, content || value == a.content
	}
	return err == nil && title && content
}

// bulkAnswer is OpenSearch's answer when it has created n documents. It refuses a
// filter that asks for more than it knows, as a shorter answer would flatter the client.
func bulkAnswer(filter string, n int) ([]byte, error) {
	var errors, status bool
	for field := range strings.SplitSeq(filter, ",") {
		switch {
		case field == "errors":
			errors = true
		case field == "items.*.status":
			status = true
		case field == "error", field == "status", strings.HasPrefix(field, "error."), strings.HasPrefix(field, "items.*.error"):
			// absent when all goes well
		default:
			return nil, fmt.Errorf("the stand-in cannot answer %q in filter_path", field)
		}
	}
	var members []string
	if errors {
		members = append(members, `"errors":false`)
	}
	if status {
		items := strings.Repeat(`{"index":{"status":201}},`, n)
		members = append(members, `"items":[`+strings.TrimSuffix(items, ",")+`]`)
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}
