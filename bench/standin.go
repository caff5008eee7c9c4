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
	articles []article
	buffers  sync.Pool

	mu      sync.Mutex
	arrived []bool // by id - 1
	awaited int
	err     error // the first wrong request
}

func newStandIn(rows int, articles []article) *standIn {
	s := &standIn{articles: articles, arrived: make([]bool, rows), awaited: rows}
	s.buffers.New = func() any { return new(bytes.Buffer) }
	return s
}

// missing is the number of documents that have not arrived.
func (s *standIn) missing() (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.awaited, s.err
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		fmt.Fprint(w, `{"version":{"distribution":"opensearch","number":"3.5.0"}}`)
		return
	}
	ids, err := s.read(r)
	var answer []byte
	if err == nil {
		answer, err = bulkAnswer(r.URL.Query().Get("filter_path"), len(ids))
	}

	s.mu.Lock()
	s.err = cmp.Or(s.err, err)
	for _, id := range ids {
		if !s.arrived[id-1] {
			s.arrived[id-1] = true
			s.awaited--
		}
	}
	s.mu.Unlock()

	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
	_, _ = w.Write(answer) // A contender that misses it sends the documents again.
}

// read returns the ids in a _bulk request.
func (s *standIn) read(r *http.Request) (ids []int, err error) {
	if path.Base(r.URL.Path) != "_bulk" {
		return nil, fmt.Errorf("the stand-in cannot answer %s %s", r.Method, r.URL)
	}
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return nil, err
		}
	}
	buffer := s.buffers.Get().(*bytes.Buffer)
	defer s.buffers.Put(buffer)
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
		id, _ := strconv.Atoi(string(text))
		if id < 1 || id > len(s.arrived) || !bytes.HasPrefix(action, []byte(`{"index"`)) {
			return nil, fmt.Errorf("%.200s does not index a row of the table", action)
		}
		a := s.articles[(id-1)%len(s.articles)]
		if len(document) < len(a.title)+len(a.content) || len(ids) == 0 && !holds(document, a) {
			return nil, fmt.Errorf("document %d lacks the text of its row: %.1000s", id, document)
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// holds reports whether the document is JSON with the article's text, under whatever names.
func holds(document []byte, a article) bool {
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
