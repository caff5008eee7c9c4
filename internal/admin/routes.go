package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/tablefeed/tablefeed/connector"
)

// An api answers requests about one service.
type api struct {
	service        *connector.Service
	token, version string
	unhealthyAfter time.Duration
	log            *slog.Logger
}

// routes are described in docs/api.md.
func (a *api) routes() map[string]endpoint {
	return map[string]endpoint{
		"GET /api/tasks":                                a.tasks,
		"POST /api/tasks/{name}/run":                    a.runNow,
		"POST /api/tasks/{name}/pause":                  a.pause(true),
		"POST /api/tasks/{name}/resume":                 a.pause(false),
		"GET /api/tasks/{name}/preview":                 a.preview,
		"GET /api/dead-letters":                         a.deadLetters,
		"POST /api/dead-letters/retry":                  a.retry,
		"POST /api/dead-letters/drop":                   a.drop,
		"GET /api/messages":                             a.messages,
		"GET /api/search":                               a.search,
		"GET /api/choices":                              a.choices,
		"GET /api/subscriptions":                        a.subscriptions,
		"POST /api/subscriptions":                       a.subscribe,
		"POST /api/subscriptions/{name}/delete":         a.unsubscribe,
		"POST /api/subscriptions/{name}/remove-durable": a.removeDurable,
		"POST /api/subscriptions/{name}/reinstate":      a.reinstate,
		"GET /api/documents":                            a.documents,
		"POST /api/documents":                           a.saveDocuments,
		"POST /api/reload":                              a.reload,
	}
}

var safeHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
}

func (a *api) handler() http.Handler {
	guarded := http.NewServeMux()
	for pattern, e := range a.routes() {
		guarded.Handle(pattern, a.serve(e))
	}
	mux := http.NewServeMux()
	mux.Handle("/api/", a.guard(guarded))
	mux.HandleFunc("GET /healthz", a.health)
	mux.Handle("GET /metrics", a.metrics())
	mux.HandleFunc("GET /{$}", a.index)
	_ = fs.WalkDir(assets, "page", func(path string, entry fs.DirEntry, _ error) error { // embedded files cannot fail
		if !entry.IsDir() && path != indexFile {
			mux.HandleFunc("GET "+strings.TrimPrefix(path, "page"), func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, path) })
		}
		return nil
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range safeHeaders {
			w.Header().Set(name, value)
		}
		mux.ServeHTTP(w, r)
	})
}

// guard lets through what has the token and comes from no other site. The token is
// never a cookie, which a browser would also send to the host's other ports.
func (a *api) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asWrite := *r
		asWrite.Method = http.MethodPost // Check lets every GET pass
		switch {
		case origins.Check(&asWrite) != nil:
			refuse(w, http.StatusForbidden, "requests from another site are refused")
		case !a.admits(w, r):
			refuse(w, http.StatusUnauthorized, "the token is missing or wrong; send what tablefeed token prints as Authorization: Bearer TOKEN")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// admits compares digests, so that not even the token's length shows in the time.
func (a *api) admits(w http.ResponseWriter, r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(a.token))
	if subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer") {
		return true
	}
	w.Header().Set("WWW-Authenticate", `Bearer realm="tablefeed"`)
	return false
}

const indexFile = "page/index.html"

// index holds no data. Its script asks for the token, and gets the rest from the API.
func (a *api) index(w http.ResponseWriter, r *http.Request) {
	content, _ := assets.ReadFile(indexFile)
	if w.Header().Set("Content-Type", "text/html; charset=utf-8"); !a.admits(w, r) {
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = w.Write(content)
}

func (a *api) health(w http.ResponseWriter, _ *http.Request) {
	if err := a.service.Health(a.unhealthyAfter); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
