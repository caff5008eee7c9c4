package opensearch

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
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
