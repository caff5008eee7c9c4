package main

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// patience bounds the wait for something that a working program does in a moment.
const patience = time.Minute

func (s *scenario) sql(ts *testscript.TestScript, args []string) {
	conn, err := s.db.DB.Conn(s.t.Context())
	ts.Check(err)
	defer conn.Close()
	var statements []string
	if mysql, _ := s.condition("mysql"); mysql {
		// Standard strings, so that one file serves every database, and zero dates.
		statements = append(statements, "SET sql_mode = 'NO_BACKSLASH_ESCAPES,PIPES_AS_CONCAT,STRICT_ALL_TABLES'")
	}
	for _, arg := range args {
		if strings.HasSuffix(arg, ".sql") {
			arg = strings.TrimSpace(ts.ReadFile(arg))
		}
		statements = append(statements, strings.Split(arg, ";\n")...)
	}
	for _, statement := range statements {
		if _, err := conn.ExecContext(s.t.Context(), statement); err != nil {
			ts.Fatalf("%.300s: %v", statement, err)
		}
	}
}

func (s *scenario) fill(ts *testscript.TestScript, args []string) {
	var rows []string
	for n, last := number(ts, args[1]), number(ts, args[2]); n <= last; n++ {
		rows = append(rows, "("+strings.ReplaceAll(args[3], "{n}", strconv.Itoa(n))+")")
	}
	s.sql(ts, []string{"INSERT INTO " + args[0] + " VALUES " + strings.Join(rows, ",")})
}

func (s *scenario) rows(ts *testscript.TestScript, args []string)  { s.count(ts, args, 0) }
func (s *scenario) await(ts *testscript.TestScript, args []string) { s.count(ts, args, patience) }

func (s *scenario) count(ts *testscript.TestScript, args []string, wait time.Duration) {
	want, deadline := number(ts, args[0]), time.Now().Add(wait)
	poll := time.NewTicker(20 * time.Millisecond)
	defer poll.Stop()
	for _, from := range args[1:] {
		for {
			var got int
			ts.Check(s.db.DB.QueryRowContext(s.t.Context(), "SELECT COUNT(*) FROM "+from).Scan(&got))
			if got == want {
				break
			}
			if !time.Now().Before(deadline) {
				ts.Fatalf("%s has %d rows, want %d", from, got, want)
			}
			<-poll.C
		}
	}
}

func (s *scenario) server(ts *testscript.TestScript, args []string) {
	switch args[0] {
	case "opensearch":
		url, index := testserver.OpenSearch(s.t)
		ts.Setenv("OPENSEARCH", url)
		ts.Setenv("INDEX", index)
	case "meilisearch":
		s.startMeilisearch(ts)
	case "webhook":
		s.startWebhook(ts)
	case "rabbitmq":
		s.startRabbitMQ(ts)
	case "activemq":
		s.startActiveMQ(ts)
	case "idol":
		s.startIDOL(ts)
	case "broken":
		ts.Setenv("BROKEN", s.hangUp(ts))
	case "user":
		name, url := s.db.NewUser(s.t)
		s.setSignIn(ts.Setenv, url)
		ts.Setenv("DATABASE", url)
		ts.Setenv("GRANTEE", name)
	default:
		ts.Fatalf("usage: server opensearch|meilisearch|webhook|rabbitmq|activemq|idol|broken|user")
	}
}

// hangUp returns the address of a server that closes every connection.
func (s *scenario) hangUp(ts *testscript.TestScript) string {
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func (s *scenario) opensearch(ts *testscript.TestScript, args []string) {
	if len(args) == 3 {
		_, _ = ts.Stdout().Write(s.request(ts, args[0], args[1], args[2]))
		return
	}
	if len(args) != 1 || args[0] != "documents" {
		ts.Fatalf("usage: opensearch documents | opensearch METHOD PATH BODY")
	}
	s.request(ts, http.MethodPost, "/_refresh", "")
	var reply struct {
		Hits struct {
			Hits []struct {
				ID     string          `json:"_id"`
				Source json.RawMessage `json:"_source"`
			}
		}
	}
	ts.Check(json.Unmarshal(s.request(ts, http.MethodGet, "/_search?size=10000", ""), &reply))
	for _, hit := range reply.Hits.Hits {
		ts.Check(json.NewEncoder(ts.Stdout()).Encode(map[string]any{"reference": hit.ID, "fields": hit.Source}))
	}
}

// request addresses a path below the scenario's index.
func (s *scenario) request(ts *testscript.TestScript, method, path, body string) []byte {
	return s.send(ts, method, ts.Getenv("OPENSEARCH")+"/"+ts.Getenv("INDEX")+path, "", body)
}

func (s *scenario) send(ts *testscript.TestScript, method, url, token, body string) []byte {
	request, err := http.NewRequestWithContext(s.t.Context(), method, url, strings.NewReader(body))
	ts.Check(err)
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	ts.Check(err)
	if response.StatusCode >= http.StatusMultipleChoices {
		ts.Fatalf("%s %s: %s: %s", method, url, response.Status, reply)
	}
	return reply
}
