package opensearch

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

func serve(t testing.TB, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// guarded passes requests on to the real server, except those that intercept takes.
func (x index) guarded(intercept func(w http.ResponseWriter, r *http.Request) bool) http.HandlerFunc {
	target, err := url.Parse(x.url)
	must(x.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	return func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}
}

func (x index) proxy(intercept func(w http.ResponseWriter, r *http.Request) bool) string {
	return serve(x.t, x.guarded(intercept)).URL
}

func isBulk(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/_bulk") }

func TestOlderVersionNeverWins(t *testing.T) {
	type changes = []document.Change
	for name, tc := range map[string]struct {
		before  changes
		delayed document.Change
		after   document.Change
	}{
		"add after add":           {nil, add("1", `{"v":1}`), add("1", `{"v":2}`)},
		"add after remove":        {nil, add("1", `{"v":1}`), remove("1")},
		"add after update":        {nil, add("1", `{"v":1}`), update("1", `{"v":2}`)},
		"remove after add":        {changes{add("1", `{"v":0}`)}, remove("1"), add("1", `{"v":2}`)},
		"remove after update":     {changes{add("1", `{"v":0}`)}, remove("1"), update("1", `{"v":2}`)},
		"update after add":        {changes{add("1", `{"v":0}`)}, update("1", `{"v":1}`), add("1", `{"v":2}`)},
		"first update after gone": {nil, update("1", `{"v":1}`), remove("1")},
	} {
		t.Run(name, func(t *testing.T) {
			x := fresh(t)
			x.call("PUT", "", `{"mappings":{"dynamic":false}}`)
			sinktest.Apply(t, x.sink(), tc.before...)
			held := make(chan []byte, 1)
			slow := open(t, x.via(x.proxy(func(_ http.ResponseWriter, r *http.Request) bool {
				if isBulk(r) {
					body, _ := io.ReadAll(r.Body)
					held <- body
					<-r.Context().Done()
				}
				return isBulk(r)
			})))
			ctx, giveUp := context.WithCancel(t.Context())
			var late []byte
			go func() { late = <-held; giveUp() }()
			_, err := slow.Apply(ctx, changes{tc.delayed})
			wantError(t, err, "canceled")

			// After a restart the event has been rewritten, so nobody sends the change again.
			next := x.sink()
			next.Fence()
			sinktest.Apply(t, next, tc.after)
			if reply := x.call("POST", "/_bulk", string(late)); !bytes.Contains(reply, []byte("version_conflict")) {
				t.Errorf("the late request got %s", reply)
			}
			x.want(append(tc.before, tc.after)...)
		})
	}
}

func TestUpdateRacesAnotherWriter(t *testing.T) {
	x := fresh(t)
	var races atomic.Int32
	s := open(t, x.via(x.proxy(func(_ http.ResponseWriter, r *http.Request) bool {
		if n := races.Load(); isBulk(r) && n > 0 {
			races.Add(-1)
			x.call("PUT", "/_doc/1", fmt.Sprintf(`{"theirs":%d}`, n))
		}
		return false
	})))
	races.Store(3) // the first creates the document, the others change it
	sinktest.Apply(t, s, update("1", `{"ours":1}`))
	x.want(add("1", `{"theirs":1,"ours":1}`))

	races.Store(1000)
	wantOutage(t, s, "another writer", update("1", `{"ours":2}`))
}

func TestBackPressure(t *testing.T) {
	x := fresh(t)
	var status, requests atomic.Int32
	s := open(t, x.via(x.proxy(func(w http.ResponseWriter, r *http.Request) bool {
		requests.Add(1)
		code := int(status.Load())
		if code != 0 {
			answer(code, `{"error":{"type":"rejected_execution_exception","reason":"rejected execution of coordinating operation `+
				`[all_bytes=990, coordinating_operation_bytes=20, max_coordinating_and_primary_bytes=1000]"}}`)(w, r)
		}
		return code != 0
	})))
	changes := []document.Change{add("1", `{}`), add("2", `{}`), update("3", `{}`)}
	for _, code := range []int32{429, 401, 403, 404, 500, 503} {
		status.Store(code)
		wantOutage(t, s, fmt.Sprint(code), changes...)
		wantOutage(t, s, fmt.Sprint(code), changes[0])
		if n := requests.Swap(0); n != 2 {
			t.Errorf("%d requests for two calls that got %d", n, code)
		}
	}
	status.Store(0)
	sinktest.Apply(t, s, changes...)
	x.want(changes...)
}

func TestOversizedDocument(t *testing.T) {
	for name, reject := range map[string]http.HandlerFunc{
		"413": answer(413, "<html>too large</html>"),
		"400": answer(400, ""),
		"429": answer(429, `{"error":{"type":"circuit_breaking_exception","reason":"[parent] Data too large, data for [<http_request>] `+
			`would be [5000/5kb], which is larger than the limit of [1000/1kb], real usage: [100/100b], new bytes reserved: [4900/4kb]"}}`),
		"reset": func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Expect") == "" {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(413)
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := fresh(t)
			s := open(t, x.via(x.proxy(func(w http.ResponseWriter, r *http.Request) bool {
				if r.ContentLength > 1e6 {
					reject(w, r)
				}
				return r.ContentLength > 1e6
			})))
			var changes []document.Change
			for i := range 100 {
				changes = append(changes, add(fmt.Sprint(i), `{}`))
			}
			changes[40].Fields = []byte(`{"a":"` + strings.Repeat("x", 2e6) + `"}`)
			wantRefused(t, s, []int{40}, changes...)
			x.want(append(changes, remove("40"))...)
		})
	}
}

func TestRejectingEverythingSetsNothingAside(t *testing.T) {
	for _, status := range []int{400, 413} {
		s := open(t, index{name: "i"}.via(serve(t, answer(status, "no")).URL))
		wantOutage(t, s, "even a harmless request", add("1", `{}`), add("2", `{}`), remove("3"))
		wantOutage(t, s, fmt.Sprint(status), update("1", `{}`), update("2", `{}`))
	}
}

func TestPassingRejectionSetsNothingAside(t *testing.T) {
	x := fresh(t)
	for script, outage := range map[string]bool{"x": false, "x.xxxx": true} {
		var n atomic.Int32
		s := open(t, x.via(x.proxy(func(w http.ResponseWriter, _ *http.Request) bool {
			i := int(n.Add(1)) - 1
			rejected := i < len(script) && script[i] == 'x'
			if rejected {
				w.WriteHeader(400)
			}
			return rejected
		})))
		if outage {
			wantOutage(t, s, "400", add("2", `{}`))
		} else {
			sinktest.Apply(t, s, add("1", `{}`))
		}
	}
	x.want(add("1", `{}`))
}

func TestLargeStoredDocumentsAreReadInParts(t *testing.T) {
	x := fresh(t)
	x.call("PUT", "", `{"mappings":{"dynamic":false}}`)
	big := `{"a":"` + strings.Repeat("x", int(maxReply(2))/2) + `"}`
	changes := []document.Change{add("1", big), add("2", big), update("1", `{"b":1}`), update("2", `{"b":2}`)}
	sinktest.Apply(t, x.sink(), changes...)
	x.want(changes...)
}
