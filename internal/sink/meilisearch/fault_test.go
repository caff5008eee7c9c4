package meilisearch

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

// through returns settings that reach the real server through a handler.
func (f *fixture) through(handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) Config {
	target, err := url.Parse(string(f.config.URL))
	f.must(err)
	server := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, server) }))
	f.Cleanup(proxy.Close)
	c := f.config
	c.URL = config.Secret(proxy.URL)
	return c
}

func (f *fixture) wantKept(s *Sink, text string, changes ...document.Change) {
	f.Helper()
	refusals, err := s.Apply(f.Context(), changes)
	if f.wantError(err, text); len(refusals) > 0 {
		f.Errorf("refusals %v", refusals)
	}
}

func (f *fixture) wantRefused(s *Sink, position int, reason string, changes ...document.Change) {
	f.Helper()
	refusals, err := s.Apply(f.Context(), changes)
	if err != nil || len(refusals) != 1 || refusals[0].Index != position || !strings.Contains(refusals[0].Reason, reason) {
		f.Errorf("error %v, refusals %v; want change %d refused for %q", err, refusals, position, reason)
	}
}

func TestBadDocumentIsIsolated(t *testing.T) {
	for reason, fields := range map[string]string{
		"invalid_document_geo_field": `{"_geo":{"lat":"x","lng":1}}`,
		"invalid_vectors_type":       `{"_vectors":"x"}`,
		"out of range":               `{"a":1e999}`,
		"_id is reserved":            `{"\u005fid":"a"}`,
		"_reference is reserved":     `{"_reference":"a"}`,
	} {
		f := newFixture(t)
		f.configure(`{"filterableAttributes":["_geo"]}`)
		f.wantRefused(f.sink, 2, reason, add("b!", `{"v":1}`), add("a", `{}`), add("b!", fields), sinktest.Update("a", `{"v":2}`), add("c", `{}`))
		f.want(`a:{"v":2} b!:{"v":1} c:{}`)
	}
}

func TestDocumentWithTooManyFieldsIsIsolated(t *testing.T) {
	var members []byte
	for i := range 1 << 16 {
		members = fmt.Appendf(members, `,"k%d":1`, i)
	}
	for reason, shape := range map[string]string{"max_fields_limit_exceeded": `{"v":{"k":1%s}}`, fieldOverflow: `{"v":1%s}`} {
		f := newFixture(t)
		f.wantRefused(f.sink, 0, reason, add("wide", fmt.Sprintf(shape, members)), add("a", `{"v":2}`))
		f.want(`a:{"v":2}`)
	}
}

func TestBadDocumentSparesOtherCalls(t *testing.T) {
	f := newFixture(t)
	f.configure(`{"filterableAttributes":["_geo"]}`)
	var calls sync.WaitGroup
	for i := range 12 {
		calls.Go(func() {
			changes := []document.Change{add(fmt.Sprint("good", i), `{}`), remove(fmt.Sprint("gone", i))}
			if i%3 == 0 {
				f.wantRefused(f.sink, 2, "_geo", append(changes, add(fmt.Sprint("bad", i), `{"_geo":"x"}`))...)
			} else if refusals, err := f.sink.Apply(t.Context(), changes); err != nil || len(refusals) > 0 {
				t.Errorf("error %v, refusals %v", err, refusals)
			}
		})
	}
	if calls.Wait(); len(f.documents()) != 12 {
		t.Errorf("the index holds %v", f.documents())
	}
}

func TestLargeRequestIsSplit(t *testing.T) {
	f := newFixture(t)
	s := f.open(f.through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.ContentLength > 30 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		server.ServeHTTP(w, r)
	}))
	f.wantRefused(s, 1, "413", add("a", `{}`), add("b", `{"text":"`+strings.Repeat("x", 99)+`"}`), add("c", `{}`), add("d", `{}`))
	f.want("a:{} c:{} d:{}")
}

func TestOutageKeepsEveryEvent(t *testing.T) {
	failed := func(code, message string) string {
		return fmt.Sprintf(`{"status":"failed","error":{"code":%q,"message":%q}}`, code, message)
	}
	for _, c := range []struct {
		path       string
		status     int
		body, want string
	}{
		{"/indexes", 503, "", "503"},
		{"/indexes", 429, "", "429"},
		{"/indexes", 413, "", "413"},
		{"/indexes", 400, `{"code":"malformed_payload","message":"cut short"}`, "cut short"},
		{"/indexes", 200, "<html>", "does not answer as Meilisearch"},
		{"/indexes", 202, "{}", "does not answer as Meilisearch"},
		{"/tasks", 200, failed("no_space_left_on_device", "full"), "full"},
		{"/tasks", 200, failed("invalid_document_geo_field", "in the document with the id: `other`"), "other"},
		{"/tasks", 200, `{"status":"canceled"}`, "canceled"},
		{"/tasks", 404, `{"code":"task_not_found"}`, "task_not_found"},
	} {
		f := newFixture(t)
		s := f.open(f.through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if !strings.HasPrefix(r.URL.Path, c.path) {
				server.ServeHTTP(w, r)
				return
			}
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		f.wantKept(s, c.want, add("a", `{}`), add("b", `{}`))
		f.wantKept(s, c.want, remove("a"))
	}
	f := newFixture(t)
	f.wantKept(f.open(f.withKey("*", "search")), "set APIKey", add("a", `{}`))
}
