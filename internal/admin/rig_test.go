package admin

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/connector"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

// A rig is a running connector with its server. Its task sets aside a row whose op is unknown.
type rig struct {
	*testing.T
	db              *testserver.Database
	dir, url, token string
	client          *http.Client
}

const taskSections = `[FetchTasks]
0=Parts
ConnectionString=URL
[Parts]
OperationColumn=op
SQL=SELECT id, op, name FROM events ORDER BY id
DeleteEventSql=DELETE FROM events WHERE @Clause
PrimaryKeys=id
MaxDocumentSize=6MiB
`

func newRig(t *testing.T, db *testserver.Database) *rig {
	db.Exec(t, "CREATE TABLE events (id BIGINT PRIMARY KEY, op VARCHAR(10), name TEXT)")
	return &rig{T: t, db: db, dir: t.TempDir(), client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(name, content string) {
	r.Helper()
	r.must(os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

func (r *rig) read(name string) string {
	r.Helper()
	content, err := os.ReadFile(filepath.Join(r.dir, name))
	r.must(err)
	return string(content)
}

// start takes settings of [Connector], and the sections that follow the task's.
func (r *rig) start(settings, sections string) *rig {
	r.Helper()
	r.write("connector.ini", "[Connector]\nListen=127.0.0.1:0\nSchedule=@every 100ms\n"+settings+"\n"+strings.Replace(taskSections, "URL", r.db.URL, 1)+sections)
	log := slog.New(slog.NewTextHandler(r.Output(), nil))
	c, err := connector.Load(filepath.Join(r.dir, "connector.ini"), log)
	r.must(err)
	server, err := Listen(r.Context(), c.Settings(), "v1.2.3", log)
	r.must(err)
	serving, ended := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() {
		_, err := c.Run(r.Context(), connector.RunOptions{Serve: func(s *connector.Service) (func(), error) {
			defer ended()
			return func() {}, server.Serve(s)
		}})
		server.Close()
		c.Close()
		done <- err
		ended()
	}()
	r.Cleanup(func() { r.must(<-done) })
	<-serving.Done()
	r.url = strings.TrimSuffix(server.URL(), "/")
	r.token, err = ReadToken(c.Settings(), log)
	r.must(err)
	r.await("/api/tasks", "tasks.0.leading", "true")
	return r
}

// send takes a request such as "GET /", and headers by name and value, where "" leaves a usual one out.
func (r *rig) send(request, body string, headers ...string) (int, string, http.Header) {
	r.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(r.Context(), method, r.url+path, strings.NewReader(body))
	r.must(err)
	headers = append([]string{"Authorization", "Bearer " + r.token, "Content-Type", "application/json"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		if req.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			req.Header.Del(headers[i])
		}
	}
	response, err := r.client.Do(req)
	r.must(err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	r.must(err)
	if strings.Contains(string(reply), r.token) || strings.Contains(string(reply), "s3cret") {
		r.Errorf("%s gave a secret away: %s", request, reply)
	}
	return response.StatusCode, string(reply), response.Header
}

// want holds a reply to its status, and to values by gjson path.
func (r *rig) want(status int, request, body string, values ...string) gjson.Result {
	r.Helper()
	got, reply, _ := r.send(request, body)
	if got != status {
		r.Fatalf("%s: %d %.500s, want %d", request, got, reply, status)
	}
	for i := 0; i < len(values); i += 2 {
		if got := gjson.Get(reply, values[i]).String(); got != values[i+1] {
			r.Errorf("%s: %s is %.500q, want %q", request, values[i], got, values[i+1])
		}
	}
	return gjson.Parse(reply)
}

func (r *rig) refused(status int, request, body, words string) {
	r.Helper()
	if got := r.want(status, request, body).Get("error").String(); !strings.Contains(got, words) {
		r.Errorf("%s: the error is %q, want %q in it", request, got, words)
	}
}

func (r *rig) until(what string, done func() bool) {
	r.Helper()
	poll, limit := time.Tick(20*time.Millisecond), time.After(90*time.Second) // a slow count is repeated only after a minute
	for !done() {
		select {
		case <-poll:
		case <-limit:
			r.Fatalf("waited in vain for %s", what)
		}
	}
}

func (r *rig) await(path, value, want string) {
	r.Helper()
	r.until(value+" = "+want, func() bool { return r.want(200, "GET "+path, "").Get(value).String() == want })
}
