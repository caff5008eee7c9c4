package opensearch

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

var _ fetchtask.Rebuilder = (*Sink)(nil)

var add, update, remove = sinktest.Add, sinktest.Update, sinktest.Remove

func TestMain(m *testing.M) { testserver.Main(m) }

var must, wantError = sinktest.Must, sinktest.WantError

// wantOutage checks that the changes fail with an error, and that none is set aside.
func wantOutage(t testing.TB, s *Sink, text string, changes ...document.Change) {
	t.Helper()
	refusals, err := s.Apply(t.Context(), changes)
	if len(refusals) > 0 {
		t.Errorf("refusals %v, want none", refusals)
	}
	wantError(t, err, text)
}

func wantRefused(t testing.TB, s *Sink, want []int, changes ...document.Change) {
	t.Helper()
	refusals, err := s.Apply(t.Context(), changes)
	must(t, err)
	if !slices.EqualFunc(refusals, want, func(r fetchtask.Refusal, i int) bool { return r.Index == i && r.Reason != "" }) {
		t.Fatalf("refusals %v, want those of %v", refusals, want)
	}
}

func open(t testing.TB, c Config) *Sink {
	t.Helper()
	s, err := Open(c)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// An index is a fresh index on the real server.
type index struct {
	t         *testing.T
	url, name string
}

func fresh(t *testing.T) index {
	url, name := testserver.OpenSearch(t)
	return index{t, url, name}
}

// via returns settings that reach the index at these addresses.
func (x index) via(urls ...string) Config {
	c := Config{Index: x.name}
	for _, url := range urls {
		c.URL = append(c.URL, config.Secret(url))
	}
	return c
}

func (x index) config() Config { return x.via(x.url) }

func (x index) sink() *Sink { return open(x.t, x.config()) }

func (x index) send(method, path, body string) (status int, reply []byte) {
	x.t.Helper()
	req, err := http.NewRequestWithContext(x.t.Context(), method, x.url+path, strings.NewReader(body))
	must(x.t, err)
	req.Header.Set("Content-Type", "application/json")
	res, err := http.DefaultClient.Do(req)
	must(x.t, err)
	defer res.Body.Close()
	reply, err = io.ReadAll(res.Body)
	must(x.t, err)
	return res.StatusCode, reply
}

// call acts on the index as another program would.
func (x index) call(method, path, body string) []byte {
	x.t.Helper()
	status, reply := x.send(method, "/"+x.name+path, body)
	if status >= 300 {
		x.t.Fatalf("%s %s: %s", method, path, reply)
	}
	return reply
}

func (x index) documents() map[string]string {
	x.call("POST", "/_refresh", "")
	var reply struct {
		Hits struct {
			Hits []struct {
				ID     string          `json:"_id"`
				Source json.RawMessage `json:"_source"`
			}
		}
	}
	must(x.t, json.Unmarshal(x.call("GET", "/_search?size=10000", ""), &reply))
	documents := map[string]string{}
	for _, hit := range reply.Hits.Hits {
		documents[hit.ID] = string(hit.Source)
	}
	return documents
}

// want checks that the index holds the result of these changes alone.
func (x index) want(changes ...document.Change) {
	x.t.Helper()
	if diff := cmp.Diff(sinktest.Replay(map[string]string{}, changes...), x.documents()); diff != "" {
		x.t.Fatalf("documents (-want +got):\n%s", diff)
	}
}

func TestConformance(t *testing.T) {
	destination := func(t *testing.T) sinktest.Destination {
		x := fresh(t)
		x.call("PUT", "", `{"mappings":{"dynamic":false}}`)
		return sinktest.Destination{
			Open:       func() (sinktest.Sink, error) { return Open(x.config()) },
			OpenReader: func(generation string) (fetchtask.Reader, error) { return OpenReader(x.config(), generation) },
			Documents:  x.documents,
		}
	}
	sinktest.Run(t, destination)
	sinktest.RunRebuilder(t, destination)
}

func TestMissingIndexIsCreated(t *testing.T) {
	for _, change := range []document.Change{update("1", `{"a":1}`), remove("1")} {
		x := fresh(t)
		must(t, Check(t.Context(), x.config()))
		if status, _ := x.send("GET", "/"+x.name, ""); status != http.StatusNotFound {
			t.Fatalf("status %d for the index after Check", status)
		}
		sinktest.Apply(t, x.sink(), change)
		x.want(change)
	}
}

func TestFaultsOfOneDocumentAreRefused(t *testing.T) {
	x := fresh(t)
	x.call("PUT", "", `{"mappings":{"properties":{"n":{"type":"long"},"k":{"type":"keyword"},"o":{"type":"object","dynamic":"strict"}}}}`)
	first, last := add("1", `{"n":1}`), update("1", `{"k":"x"}`)
	bad := []document.Change{
		add("1", `{"n":"text"}`), update("1", `{"n":{"a":1}}`), add("2", `{"n":1e30}`), add("3", `{"o":{"new":1}}`), add("4", `{"o":1}`),
		add("5", `{"k":"`+strings.Repeat("x", 40_000)+`"}`), add("6", `{"mixed":[1,"a"]}`), add("7", `{"both":[1,{"a":1}]}`),
		add("8", `{"_id":"x"}`), add("9", `{"_index":"x"}`), update("10", `{"_version":1}`), add("11", `{"_source":{"a":1}}`),
		add("12", `{"_routing":"x"}`), add("13", `{"_seq_no":1}`), add("14", `{"":1}`), add("15", `{"a..b":1}`), add("16", `{"n.x":1}`),
		add("17", `{"d":{"a":1,"a":2}}`), add("18", strings.Repeat(`{"deep":`, 30)+"1"+strings.Repeat("}", 30)), add("19", `{".":1}`),
		add("20", `{"p":1,"p.q":1}`), add(strings.Repeat("é", 257), `{}`), remove(strings.Repeat("r", 513)),
	}
	var want []int
	for i := range bad {
		want = append(want, i+1)
	}
	wantRefused(t, x.sink(), want, slices.Concat([]document.Change{first}, bad, []document.Change{last})...)
	x.want(first, last)
}

func TestFaultsOfTheIndexAreOutages(t *testing.T) {
	const settings = "/_settings"
	for name, tc := range map[string]struct {
		harm, mend [3]string
		want       string
	}{
		"closed":      {[3]string{"POST", "/_close"}, [3]string{"POST", "/_open"}, "open the index"},
		"write block": {[3]string{"PUT", settings, `{"index.blocks.write":true}`}, [3]string{"PUT", settings, `{"index.blocks.write":null}`}, "lift the block"},
		"full disk": {
			[3]string{"PUT", settings, `{"index.blocks.read_only_allow_delete":true}`},
			[3]string{"PUT", settings, `{"index.blocks.read_only_allow_delete":null}`},
			"lift the block",
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := fresh(t)
			s := x.sink()
			sinktest.Apply(t, s, add("1", `{}`))
			x.call(tc.harm[0], tc.harm[1], tc.harm[2])
			changes := []document.Change{add("2", `{}`), update("3", `{}`), remove("1")}
			for _, change := range changes {
				wantOutage(t, s, tc.want, change)
			}
			wantError(t, Check(t.Context(), x.config()), tc.want)

			x.call(tc.mend[0], tc.mend[1], tc.mend[2])
			must(t, Check(t.Context(), x.config()))
			sinktest.Apply(t, s, changes...)
			x.want(changes...)
		})
	}
}

func TestSettingsThatFailEveryDocumentAreOutages(t *testing.T) {
	for want, settings := range map[string]string{
		"routing_missing_exception": `{"mappings":{"_routing":{"required":true}}}`,
		"does not exist":            `{"settings":{"default_pipeline":"nosuch"}}`,
	} {
		x := fresh(t)
		x.call("PUT", "", settings)
		wantOutage(t, x.sink(), want, add("1", `{}`), add("2", `{}`))
	}
}

func TestUpdateNeedsTheSource(t *testing.T) {
	x := fresh(t)
	x.call("PUT", "", `{"mappings":{"_source":{"enabled":false}}}`)
	s := x.sink()
	sinktest.Apply(t, s, add("1", `{"a":1}`))
	wantOutage(t, s, "keeps no _source", update("1", `{"b":1}`))
}

func TestUpdateKeepsWhatOthersStored(t *testing.T) {
	x := fresh(t)
	x.call("PUT", "/_doc/1", "{\r\n\"theirs\": {\n\"n\": 0.12345678901234567890123}\n}")
	sinktest.Apply(t, x.sink(), update("1", `{"ours":1}`))
	x.want(add("1", `{"theirs":{ "n": 0.12345678901234567890123},"ours":1}`))
}

func TestHigherStoredVersionLosesNoChange(t *testing.T) {
	x := fresh(t)
	for _, version := range []int64{time.Now().Add(24 * time.Hour).UnixMicro(), time.Now().UnixNano(), math.MaxInt64} {
		for _, path := range []string{"1", "2", "current version [1] is higher"} {
			x.call("PUT", fmt.Sprintf("/_doc/%s?version_type=external&version=%d", strings.ReplaceAll(path, " ", "%20"), version), `{"a":0}`)
		}
		changes := []document.Change{add("1", `{"a":1}`), remove("2"), add("1", `{"a":2}`), remove("current version [1] is higher"), add("3", `{}`)}
		sinktest.Apply(t, x.sink(), changes...)
		x.want(changes...)
	}
}

func TestRequestAboveTheServersMemory(t *testing.T) {
	x := fresh(t)
	var stats struct {
		Nodes map[string]struct {
			Pressure struct {
				Memory struct {
					Limit int `json:"limit_in_bytes"`
				}
			} `json:"indexing_pressure"`
		}
	}
	_, reply := x.send("GET", "/_nodes/stats/indexing_pressure", "")
	must(t, json.Unmarshal(reply, &stats))
	size := 0
	for _, node := range stats.Nodes {
		size = min(node.Pressure.Memory.Limit, 100<<20)
	}
	small := []document.Change{add("1", `{}`), add("3", `{}`)}
	wantRefused(t, x.sink(), []int{1}, small[0], add("2", `{"a":"`+strings.Repeat("x", size)+`"}`), small[1])
	x.want(small...)
}
