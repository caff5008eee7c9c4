package admin

import (
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestEveryRouteIsGuarded(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t)).start("", "")
	manual, err := os.ReadFile("../../docs/api.md")
	r.must(err)
	for pattern := range new(api).routes() {
		if !strings.Contains(string(manual), "`"+strings.Replace(pattern, "{name}", "NAME", 1)) {
			t.Errorf("docs/api.md lacks %s", pattern)
		}
		request := strings.Replace(pattern, "{name}", "Parts", 1)
		refuses := func(want int, headers ...string) {
			if got, reply, _ := r.send(request, `{"all":true}`, headers...); got != want {
				t.Errorf("%s with %q: %d %s, want %d", request, headers, got, reply, want)
			}
		}
		for _, wrong := range []string{"", "Bearer", "Bearer " + r.token[1:], "Bearer " + r.token + "A", "Basic " + r.token, r.token} {
			refuses(401, "Authorization", wrong)
		}
		refuses(401, "Authorization", "", "Cookie", "token="+r.token)
		refuses(403, "Sec-Fetch-Site", "cross-site")
		refuses(403, "Sec-Fetch-Site", "same-site")
		refuses(403, "Origin", "https://example.com")
		refuses(403, "Origin", "null")
		if strings.HasPrefix(request, http.MethodPost) {
			refuses(415, "Content-Type", "")
			refuses(415, "Content-Type", "text/plain")
		}
	}
	r.want(200, "GET /api/tasks", "", "tasks.0.paused", "")
	r.want(405, "GET /api/tasks/Parts/pause", "")
	r.want(404, "GET /api/nope", "")
	if got, _, _ := r.send("POST /api/reload", "", "Origin", r.url, "Sec-Fetch-Site", "same-origin"); got != 200 {
		t.Errorf("the page's own request got %d", got)
	}
}

func TestWhatNeedsNoToken(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t)).start("", "")
	paths := map[string]int{"/": 401, "/api/nope": 401, "/healthz": 200, "/metrics": 200, "/index.html": 404, "/state/admin.token": 404}
	files, err := fs.Glob(assets, "page/*.*")
	r.must(err)
	for _, file := range files {
		if file != indexFile {
			paths[strings.TrimPrefix(file, "page")] = 200
		}
	}
	for path, want := range paths {
		got, _, header := r.send("GET "+path, "", "Authorization", "")
		policy := header.Get("Content-Security-Policy")
		if got != want || header.Get("Cache-Control") != "no-store" || header.Get("X-Content-Type-Options") != "nosniff" ||
			!strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: %d, want %d; headers %v", path, got, want, header)
		}
	}
	_, anonymous, _ := r.send("GET /", "", "Authorization", "")
	if got, page, _ := r.send("GET /", ""); got != 200 || page != anonymous || !strings.Contains(page, "<title>") {
		t.Errorf("with the token, the page is %d %s", got, page)
	}
}

func TestWrongRequests(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t)).start("", "")
	r.db.Exec(t, "INSERT INTO events VALUES (1, 'bad', 'kept')")
	r.await("/api/dead-letters", "dead_letters.#", "1")
	for _, c := range [][3]string{
		{"POST /api/dead-letters/drop", ``, "JSON object"},
		{"POST /api/dead-letters/drop", `null`, "either"},
		{"POST /api/dead-letters/drop", `{"ids":[]}`, "either"},
		{"POST /api/dead-letters/drop", `{"task":"Parts"}`, "either"},
		{"POST /api/dead-letters/drop", `{"ids":[1],"all":true}`, "either"},
		{"POST /api/dead-letters/drop", `{"all":true,"tsak":"Other"}`, "tsak"},
		{"POST /api/dead-letters/drop", `{"all":true}{"task":"Other"}`, "only one"},
		{"POST /api/dead-letters/drop", `{"all":true,"task":"Other"}`, "no task"},
		{"POST /api/dead-letters/drop", `{"ids":[1,99]}`, "no dead letter 99"},
		{"GET /api/dead-letters?after=x", ``, "after"},
		{"GET /api/dead-letters?limit=0", ``, "limit"},
		{"GET /api/search?limit=1001", ``, "limit"},
		{"GET /api/search?sink=Other", ``, "Other"},
		{"GET /api/messages?outcome=lost", ``, "discarded"},
		{"GET /api/tasks/a%2Fb/preview", ``, `no task "a/b"`},
		{"POST /api/tasks/Other/run", ``, "no task"},
		{"POST /api/tasks/Other/pause", ``, "no task"},
		{"POST /api/subscriptions", `{"name":"S","expiry_seconds":1e30}`, "expiry_seconds"},
		{"POST /api/subscriptions", `{"name":"S","sql":"SELECT 1"}`, "no broker"},
		{"POST /api/subscriptions/S/delete", ``, "no subscription"},
	} {
		r.refused(400, c[0], c[1], c[2])
	}
	r.refused(413, "POST /api/dead-letters/drop", `{"task":"`+strings.Repeat("x", maxBody)+`"}`, "1 MiB")
	r.want(200, "GET /api/dead-letters", "", "dead_letters.#", "1")
}
