package opensearch

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/config"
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

func TestFailover(t *testing.T) {
	x := fresh(t)
	var asked atomic.Int32
	sick := serve(t, func(w http.ResponseWriter, _ *http.Request) { asked.Add(1); w.WriteHeader(503) })
	broken := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	s := open(t, x.via(broken.URL, sick.URL, x.url))
	sinktest.Apply(t, s, add("1", `{}`))
	sinktest.Apply(t, s, update("2", `{}`))
	x.want(add("1", `{}`), add("2", `{}`))
	if n := asked.Load(); n != 1 {
		t.Errorf("the sick node was asked %d times", n)
	}
	must(t, Check(t.Context(), x.via(broken.URL, x.url)))
	wantError(t, Check(t.Context(), x.via(broken.URL)), "check that the server is running")
	wantError(t, Check(t.Context(), x.via(x.url, sick.URL)), "503")
}

func TestSilentServer(t *testing.T) {
	for _, opening := range []string{"", `{"items":[`} {
		c := index{name: "i"}.via(serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if opening != "" {
				fmt.Fprint(w, opening)
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		}).URL)
		c.Timeout = 50 * time.Millisecond
		wantOutage(t, open(t, c), "raise Timeout", add("1", `{}`))
	}
}

func TestSignIn(t *testing.T) {
	x := fresh(t)
	address := x.proxy(func(w http.ResponseWriter, r *http.Request) bool {
		header := r.Header.Get("Authorization")
		user, password, _ := r.BasicAuth()
		if user == "feed" && password == "s3/cret" || header == "ApiKey aWQ6a2V5" {
			return false
		}
		answer(401, fmt.Sprintf(`{"error":"unknown %s %s"}`, header, password))(w, r)
		return true
	})
	with := func(credentials string) []config.Secret {
		return []config.Secret{config.Secret(strings.Replace(address, "://", "://"+credentials, 1))}
	}
	for _, c := range []Config{
		{URL: with(""), Username: "feed", Password: "s3/cret"},
		{URL: with("feed:s3%2Fcret@"), Username: "other", Password: "other"},
		{URL: with(""), APIKey: "aWQ6a2V5"},
		{URL: with(""), APIKey: "id:key"},
	} {
		c.Index = x.name
		must(t, Check(t.Context(), c))
		sinktest.Apply(t, open(t, c), add("1", `{}`))
	}
	for _, c := range []Config{{URL: with("")}, {URL: with("feed:hunter2@")}, {URL: with(""), APIKey: "hunter2"}} {
		c.Index = x.name
		_, err := open(t, c).Apply(t.Context(), []document.Change{add("1", `{}`)})
		for _, err := range []error{err, Check(t.Context(), c)} {
			wantError(t, err, "check Username and Password")
			if text := fmt.Sprint(err, c.Identity(), c); strings.Contains(text, "hunter2") || strings.Contains(text, "ZmVlZDpodW50ZXIy") {
				t.Errorf("a secret shows in %s", text)
			}
		}
	}
}

func TestUserWhoMayOnlyWrite(t *testing.T) {
	must(t, Check(t.Context(), index{name: "i"}.via(serve(t, answer(403, `{"error":{"type":"security_exception"}}`)).URL)))
}

func TestRedirectIsNotFollowed(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	c := index{name: "i"}.via(serve(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP).URL)
	wantOutage(t, open(t, c), "redirects are not followed", add("1", `{}`))
}

func TestPrivateAuthority(t *testing.T) {
	x := fresh(t)
	server := httptest.NewUnstartedServer(x.guarded(func(http.ResponseWriter, *http.Request) bool { return false }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	c := x.via(server.URL)
	wantError(t, Check(t.Context(), c), "set CAFile")
	wantOutage(t, open(t, c), "set CAFile", add("1", `{}`))
	wantOutage(t, open(t, x.via(strings.Replace(server.URL, "https", "http", 1))), "check URL", add("1", `{}`))
	wantError(t, Check(t.Context(), x.via(strings.Replace(serve(t, http.NotFound).URL, "http", "https", 1))), "try http://")

	c.CAFile = config.Path(filepath.Join(t.TempDir(), "ca.pem"))
	must(t, os.WriteFile(string(c.CAFile), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	must(t, Check(t.Context(), c))
	sinktest.Apply(t, open(t, c), add("1", `{}`))
	x.want(add("1", `{}`))
}

func TestCheckKnowsASearchServer(t *testing.T) {
	x := fresh(t)
	x.call("PUT", "", "")
	for _, address := range []string{
		serve(t, answer(200, "<html>")).URL, serve(t, answer(200, "")).URL, serve(t, answer(200, `{"ok":true}`)).URL,
		serve(t, http.NotFound).URL, x.url + "/" + x.name,
	} {
		wantError(t, Check(t.Context(), x.via(address)), "is not OpenSearch or Elasticsearch")
	}
}

// The rule is the whole cluster's, so a proxy answers for it.
func TestCheckKnowsWhetherTheIndexWillBeCreated(t *testing.T) {
	x := fresh(t)
	for rule, want := range map[string]bool{"false": false, "logs-*": false, "-" + x.name + ",+*": false, "-logs-*, +*": true, x.name: true} {
		err := Check(t.Context(), x.via(x.proxy(func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/_cluster/settings" {
				fmt.Fprintf(w, `{"persistent":{"action":{"auto_create_index":%q}},"defaults":{"action":{"auto_create_index":"true"}}}`, rule)
			}
			return r.URL.Path == "/_cluster/settings"
		})))
		if want {
			must(t, err)
		} else {
			wantError(t, err, "create the index")
		}
	}
}
