package webhook

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line still wins
	m.Run()
}

// A call is a request as the endpoint got it.
type call struct {
	*http.Request
	body    string
	changes []document.Change
}

// An endpoint reads requests as docs/webhook.md describes them.
type endpoint struct {
	url config.Secret

	mu       sync.Mutex
	calls    []call
	accepted []document.Change
}

// listen starts an endpoint. Answer returns a status, and may be nil for 204.
func listen(t *testing.T, answer func(http.ResponseWriter, call) int) *endpoint {
	e := &endpoint{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, readErr := io.ReadAll(r.Body)
		changes, err := decode(r.Header, body)
		if err := errors.Join(readErr, err); err != nil {
			t.Errorf("%v in %q", err, body)
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		c, status := call{r, string(body), changes}, http.StatusNoContent
		e.calls = append(e.calls, c)
		if answer != nil {
			status = answer(w, c)
		}
		if status/100 == 2 {
			e.accepted = append(e.accepted, changes...)
		}
		w.WriteHeader(status)
		if status >= 400 {
			fmt.Fprintln(w, "no good:\n", r.URL, r.Header)
		}
	}))
	t.Cleanup(server.Close)
	e.url = config.Secret(server.URL)
	return e
}

func (e *endpoint) seen() ([]call, []document.Change) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.calls), slices.Clone(e.accepted)
}

var ops = map[string]document.Op{"add": document.Add, "update": document.Update, "remove": document.Remove}

func decode(header http.Header, body []byte) (changes []document.Change, err error) {
	if _, parameters, _ := mime.ParseMediaType(header.Get("Content-Type")); parameters["boundary"] != "" {
		for parts := multipart.NewReader(bytes.NewReader(body), parameters["boundary"]); ; {
			part, err := parts.NextPart()
			if errors.Is(err, io.EOF) {
				return changes, nil
			} else if err != nil {
				return nil, err
			}
			text, readErr := io.ReadAll(part)
			one, err := decode(http.Header(part.Header), text)
			if err := errors.Join(readErr, err); err != nil {
				return nil, err
			}
			changes = append(changes, one...)
		}
	}
	if op := header.Get("Tablefeed-Op"); op != "" {
		reference, err := url.PathUnescape(header.Get("Tablefeed-Reference"))
		cleared := strings.FieldsFunc(header.Get("Tablefeed-Clear"), func(r rune) bool { return r == ',' })
		return []document.Change{{Op: ops[op], Reference: reference, Fields: body, Clear: cleared}}, err
	}
	if len(body) == 0 {
		return nil, nil
	}
	type event struct {
		Op, Reference string
		Fields        json.RawMessage
		Clear         []string
	}
	var either struct {
		event
		Events []event
	}
	if err = json.Unmarshal(body, &either); either.Op != "" {
		either.Events = []event{either.event}
	}
	for _, e := range either.Events {
		changes = append(changes, document.Change{Op: ops[e.Op], Reference: e.Reference, Fields: e.Fields, Clear: e.Clear})
	}
	return changes, err
}

func open(t testing.TB, c Config) *Sink {
	t.Helper()
	s, err := Open(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// events returns an add, with an id, for each reference.
func events(references ...string) (changes []document.Change) {
	for i, reference := range references {
		change := sinktest.Add(reference, fmt.Sprintf(`{"n":%d}`, i))
		binary.BigEndian.PutUint64(change.ID[8:], uint64(i+1))
		changes = append(changes, change)
	}
	return changes
}

func always(status int) func(http.ResponseWriter, call) int {
	return func(http.ResponseWriter, call) int { return status }
}

// picky rejects any request with the reference "bad".
func picky(_ http.ResponseWriter, c call) int {
	if slices.ContainsFunc(c.changes, func(c document.Change) bool { return c.Reference == "bad" }) {
		return http.StatusUnprocessableEntity
	}
	return http.StatusOK
}
