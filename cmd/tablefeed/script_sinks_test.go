package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/internal/sink/idol/idoltest"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

// until waits for something that a working program does in a moment.
func until(ts *testscript.TestScript, what string, done func() bool) {
	poll, deadline := time.Tick(10*time.Millisecond), time.Now().Add(patience)
	for !done() {
		if (<-poll).After(deadline) {
			ts.Fatalf("waited in vain for %s", what)
		}
	}
}

// logged waits until a file matches a pattern, and holds it to keeping secrets.
func (s *scenario) logged(ts *testscript.TestScript, args []string) {
	pattern, err := regexp.Compile(args[1])
	ts.Check(err)
	var log []byte
	until(ts, args[1], func() bool {
		log, _ = os.ReadFile(ts.MkAbs(args[0])) // It may not exist yet.
		return pattern.Match(log)
	})
	if slices.ContainsFunc(s.secrets, func(secret string) bool { return bytes.Contains(log, []byte(secret)) }) {
		ts.Fatalf("%s holds a password", args[0])
	}
}

func (s *scenario) startMeilisearch(ts *testscript.TestScript) {
	address, key, index := testserver.Meilisearch(s.t)
	ts.Setenv("MEILISEARCH", address)
	ts.Setenv("MEILI_KEY", key)
	ts.Setenv("INDEX", index)
	s.secrets = append(s.secrets, key)
	ts.Defer(func() { s.askMeilisearch(ts, http.MethodDelete, "/indexes/"+index+"-tablefeed", "") })
}

func (s *scenario) meilisearch(ts *testscript.TestScript, args []string) {
	index := "/indexes/" + ts.Getenv("INDEX")
	if len(args) == 1 && args[0] == "documents" {
		for _, stored := range s.askMeilisearch(ts, http.MethodGet, index+"/documents?limit=10000", "").Get("results").Array() {
			fmt.Fprintln(ts.Stdout(), stored.Raw)
		}
		return
	}
	if len(args) != 3 {
		ts.Fatalf("usage: meilisearch documents | meilisearch METHOD PATH BODY")
	}
	reply := s.askMeilisearch(ts, args[0], index+args[1], args[2])
	if uid := reply.Get("taskUid").Raw; uid != "" {
		until(ts, "task "+uid, func() bool {
			reply = s.askMeilisearch(ts, http.MethodGet, "/tasks/"+uid, "")
			return reply.Get("finishedAt").Str != ""
		})
		if reply.Get("status").Str != "succeeded" {
			ts.Fatalf("%s", reply)
		}
	}
	fmt.Fprintln(ts.Stdout(), reply.Raw)
}

func (s *scenario) askMeilisearch(ts *testscript.TestScript, method, path, body string) gjson.Result {
	return gjson.ParseBytes(s.send(ts, method, ts.Getenv("MEILISEARCH")+path, ts.Getenv("MEILI_KEY"), body))
}

// A receiver takes a webhook's batches of JSON.
type receiver struct {
	token string

	mu     sync.Mutex
	reject string
	ids    map[string]bool
	events []map[string]json.RawMessage
}

func (s *scenario) startWebhook(ts *testscript.TestScript) {
	s.receiver = &receiver{token: rand.Text(), ids: map[string]bool{}}
	server := httptest.NewServer(s.receiver)
	ts.Defer(server.Close)
	ts.Setenv("WEBHOOK", server.URL+"/events")
	ts.Setenv("WEBHOOK_TOKEN", s.receiver.token)
	s.secrets = append(s.secrets, s.receiver.token)
}

func (h *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var batch struct{ Events []map[string]json.RawMessage }
	switch body, err := io.ReadAll(r.Body); {
	case r.URL.Path != "/events":
		http.NotFound(w, r)
	case r.Header.Get("Authorization") != "Bearer "+h.token:
		http.Error(w, "unknown: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	case h.reject != "" && strings.Contains(string(body), h.reject):
		http.Error(w, "no "+h.reject+" here", http.StatusUnprocessableEntity)
	case err != nil, json.Unmarshal(body, &batch) != nil:
		w.WriteHeader(http.StatusBadRequest)
	}
	for _, event := range batch.Events {
		if id := string(event["id"]); !h.ids[id] {
			delete(event, "id")
			h.ids[id], h.events = true, append(h.events, event)
		}
	}
}

func (s *scenario) webhook(ts *testscript.TestScript, args []string) {
	h := s.receiver
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case len(args) == 2 && args[0] == "reject":
		h.reject = args[1]
	case len(args) == 1 && args[0] == "events":
		out := json.NewEncoder(ts.Stdout())
		for _, event := range h.events {
			ts.Check(out.Encode(event))
		}
		h.events = nil
	default:
		ts.Fatalf("usage: webhook events | webhook reject TEXT")
	}
}

func (s *scenario) startIDOL(ts *testscript.TestScript) {
	server, err := idoltest.Start(idoltest.Options{Databases: []string{"Products"}})
	ts.Check(err)
	ts.Defer(server.Close)
	ts.Setenv("IDOL", server.URL)
	ts.Setenv("IDOL_ACI", server.ACIURL)
	s.standIn = server
}

func (s *scenario) idol(ts *testscript.TestScript, args []string) {
	ts.Check(s.standIn.Err())
	documents, out := s.standIn.Documents(args[0]), ts.Stdout()
	for _, reference := range slices.Sorted(maps.Keys(documents)) {
		fmt.Fprintf(out, "%q", reference)
		for _, field := range documents[reference] {
			fmt.Fprintf(out, " %s=%q", field.Name, field.Value)
		}
		fmt.Fprintln(out)
	}
}
