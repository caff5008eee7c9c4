package opensearch

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

const created = `{"index":{"status":201}}`

func around(item string) string {
	return `{"errors":false,"items":[` + created + `,` + item + `,` + created + `]}`
}

func failed(status int, kind, reason string) string {
	return around(fmt.Sprintf(`{"index":{"status":%d,"error":{"type":%q,"reason":%q}}}`, status, kind, reason))
}

// badReplies answer three adds with a 200 that confirms fewer. The value is part of the error.
var badReplies = map[string]string{
	failed(503, "unavailable_shards_exception", "primary shard is not active"):     "unavailable_shards_exception",
	failed(429, "rejected_execution_exception", "queue is full"):                   "429",
	failed(400, "novel_exception", ""):                                             "novel_exception",
	failed(400, "illegal_argument_exception", "no write index is defined"):         "no write index",
	failed(400, "mapper_parsing_exception", "Failed to parse mapping [_doc]: bad"): "parse mapping",
	failed(500, "mapper_parsing_exception", "failed to parse"):                     "500",
	failed(409, "version_conflict_engine_exception", "other words"):                "other words",
	failed(201, "novel_exception", ""):                                             "novel_exception",

	around(`{"index":{"status":404}}`): "404",
	around(`{"index":{}}`):             "not a search server's",
	around(`null`):                     "not a search server's",
	around(created + "," + created):    "4 items for 3",
	`{"items":[` + created + `]}`:      "1 items for 3",
	`{"errors":false}`:                 "not a search server's",
	"<html>":                           "not a search server's",
	"":                                 "not a search server's",

	strings.TrimSuffix(around(created), "}"): "not a search server's",
}

func TestFailureInsideA200(t *testing.T) {
	for reply, want := range badReplies {
		s := open(t, index{name: "i"}.via(serve(t, answer(200, reply)).URL))
		wantOutage(t, s, want, add("1", `{}`), add("2", `{}`), add("3", `{}`))
	}
}

func TestUnreadableDocumentIsNotTakenForMissing(t *testing.T) {
	for reply, want := range map[string]string{
		`{"docs":[{"_id":"1","error":{"type":"no_shard_available_action_exception"}}]}`: "no_shard_available",
		`{"docs":[{"_id":"1"}]}`:                           "not a search server's",
		`{"docs":[{"_id":"2","found":false}]}`:             "not a search server's",
		`{"docs":[{"_id":"1","found":true,"_source":{}}]}`: "not a search server's",
		`{"docs":[]}`: "not a search server's",
	} {
		s := open(t, index{name: "i"}.via(serve(t, func(w http.ResponseWriter, r *http.Request) {
			if isBulk(r) {
				t.Errorf("wrote after %s", reply)
			}
			fmt.Fprint(w, reply)
		}).URL))
		wantOutage(t, s, want, update("1", `{}`))
	}
}

func FuzzScanReply(f *testing.F) {
	f.Add(around(created))
	const item = `{"index":{"status":201}}`
	for _, rest := range []string{`]}`, `,` + item + `]}`, `,` + item + `,` + item + `]}`, `,` + item + `]`, item + `]}`} {
		f.Add(`{"items":[` + item + `,` + item + rest)
	}
	for reply := range badReplies {
		f.Add(reply)
	}
	w := write{change: &document.Change{}}
	f.Fuzz(func(t *testing.T, reply string) {
		failures, err := scanReply(reply, []write{w, w, w})
		if err == nil && len(failures) == 0 && (!json.Valid([]byte(reply)) || strings.Count(reply, "{") < 7) {
			t.Errorf("%q confirmed three documents", reply)
		}
		// A space defeats the short cut.
		if slow, slowErr := scanReply(" "+reply, []write{w, w, w}); (err == nil) != (slowErr == nil) || len(slow) != len(failures) {
			t.Errorf("%q gives %v and %v, but after a space %v and %v", reply, failures, err, slow, slowErr)
		}
	})
}

func TestSettings(t *testing.T) {
	good := []config.Secret{"http://h"}
	for key, list := range map[string][]Config{
		"URL": {
			{URL: []config.Secret{"h:9200"}},
			{URL: []config.Secret{"http://"}},
			{URL: []config.Secret{"http://u:hunter2%@h"}},
			{URL: []config.Secret{"http://u:1/hunter2@h"}},
			{URL: []config.Secret{"http://h", "http://u:1#hunter2@h"}},
		},
		"Index":    {{Index: "Products"}, {Index: "a/b"}, {Index: "a,b"}, {Index: "a*"}, {Index: "_all"}, {Index: ".."}, {Index: strings.Repeat("a", 256)}},
		"APIKey":   {{APIKey: "hunter2", Username: "u"}, {APIKey: "ApiKey hunter2"}},
		"Username": {{Password: "hunter2"}, {Username: "u:hunter2"}},
		"CAFile":   {{URL: good, CAFile: "missing.pem"}, {URL: good, CAFile: "config.go"}},
	} {
		for _, c := range list {
			problems := c.Validate()
			if len(problems) != 1 || problems[0].Key != key || strings.Contains(problems.Error()+c.Identity(), "hunter2") {
				t.Errorf("%v: problems %v, want one of %s and no secret", c, problems, key)
			}
		}
	}
	c := Config{URL: []config.Secret{"https://u:p@B:9200/search/", "http://a:9200"}, Index: "products"}
	if got, want := c.Identity(), "opensearch http://a:9200,https://b:9200/search/products"; got != want {
		t.Errorf("identity %s, want %s", got, want)
	}
}

// standIn confirms a batch at once, and counts the connections that it came on.
func standIn(t testing.TB) (s *Sink, batch []document.Change, connections *sync.Map) {
	const size = 2000
	for i := range size {
		batch = append(batch, add(fmt.Sprint(i), `{"text":"`+strings.Repeat("x", 600)+`"}`))
	}
	reply := []byte(`{"items":[` + strings.Repeat(created+",", size-1) + created + `]}`)
	connections = new(sync.Map)
	return open(t, index{name: "i"}.via(serve(t, func(w http.ResponseWriter, r *http.Request) {
		connections.Store(r.RemoteAddr, true)
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = w.Write(reply)
	}).URL)), batch, connections
}

func TestNothingIsAllocatedForEachDocument(t *testing.T) {
	s, batch, connections := standIn(t)
	const calls = 20
	if n := testing.AllocsPerRun(calls, func() { sinktest.Apply(t, s, batch...) }); int(n) > len(batch)/4 {
		t.Errorf("%v allocations for %d documents", n, len(batch))
	}
	n := 0
	for range connections.Range {
		n++
	}
	if n > calls/2 {
		t.Errorf("%d connections for %d calls", n, calls)
	}
}

func BenchmarkApply(b *testing.B) {
	s, batch, _ := standIn(b)
	b.ReportAllocs()
	for b.Loop() {
		sinktest.Apply(b, s, batch...)
	}
	b.ReportMetric(float64(b.N*len(batch))/b.Elapsed().Seconds(), "documents/s")
}
