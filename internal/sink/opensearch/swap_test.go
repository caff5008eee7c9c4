package opensearch

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

func (x index) beside(suffix string) index { return index{x.t, x.url, x.name + suffix} }

func (x index) exists() bool {
	status, _ := x.send("HEAD", "/"+x.name, "")
	return status == http.StatusOK
}

// has checks values in the description of the index, by their paths.
func (x index) has(want map[string]string) {
	x.t.Helper()
	description := gjson.GetBytes(x.call("GET", "", ""), "*")
	for path, value := range want {
		if got := description.Get(path).String(); got != value {
			x.t.Errorf("%s of %s is %q, want %q", path, x.name, got, value)
		}
	}
}

func wantIs(t *testing.T, err, kind error, text string) {
	t.Helper()
	if wantError(t, err, text); !errors.Is(err, kind) {
		t.Fatalf("error %v, want %v", err, kind)
	}
}

func TestSearchesSeeNoGap(t *testing.T) {
	x := fresh(t)
	other := x.beside("-other")
	x.call("PUT", "", `{"aliases":{"`+other.name+`":{"filter":{"term":{"k":"a"}}}},"mappings":{"properties":{"k":{"type":"keyword"}}}}`)
	// The server may fail a search of an index while it removes that index, as it
	// must to give a concrete index's name to an alias. Removal is 1 during that request, and 2 after it.
	var removal atomic.Int32
	s := open(t, x.via(x.proxy(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/_aliases" || !removal.CompareAndSwap(0, 1) {
			return false
		}
		status, reply := x.relay(r)
		removal.Store(2)
		answer(status, reply)(w, r)
		return true
	})))
	sinktest.Apply(t, s, add("old", `{"k":"a"}`))
	x.call("POST", "/_refresh", "")

	var stop atomic.Bool
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for !stop.Load() {
			for _, name := range []string{x.name, other.name} {
				before := removal.Load()
				status, reply := x.send("GET", "/"+name+"/_search", "")
				if status != http.StatusOK && before < 2 && removal.Load() > 0 {
					t.Logf("status %d during the removal", status)
				} else if gjson.GetBytes(reply, "hits.total.value").Int() != 1 {
					t.Errorf("a search of %s got %s", name, reply)
				}
			}
		}
	}()
	defer func() { stop.Store(true); <-stopped }()

	previous := "old"
	for _, step := range []struct{ generation, kept string }{{"1", "-before_1"}, {"2", "-1"}} {
		must(t, s.Create(t.Context(), step.generation, nil))
		sinktest.Apply(t, s.Generation(step.generation), add(step.generation, `{"k":"a"}`))
		note, err := s.Swap(t.Context(), step.generation)
		must(t, err)
		kept := x.beside(step.kept)
		if !strings.Contains(note, "kept in index "+kept.name+",") {
			t.Errorf("the note is %q", note)
		}
		kept.want(add(previous, `{"k":"a"}`))
		kept.has(map[string]string{"aliases": "{}", "settings.index.blocks.write": ""})
		x.want(add(step.generation, `{"k":"a"}`))
		x.has(map[string]string{"aliases." + other.name + ".filter.term.k": "a"})
		previous = step.generation
	}
}

func TestMappings(t *testing.T) {
	x := fresh(t)
	s := x.sink()
	must(t, s.Create(t.Context(), "bare", []byte("\ufeff"+`{"dynamic":"strict","properties":{"n":{"type":"long"}}}`)))
	x.beside("-bare").has(map[string]string{"mappings.dynamic": "strict", "mappings.properties.n.type": "long"})
	must(t, s.Create(t.Context(), "empty", nil))
	x.beside("-empty").has(map[string]string{"mappings.properties": ""})

	must(t, s.Create(t.Context(), "full", []byte(`{"aliases":{"`+x.name+`":{},"`+x.name+`-more":{}},
		"settings":{"number_of_shards":2,"number_of_replicas":0,"max_ngram_diff":3,
			"analysis":{"tokenizer":{"t":{"type":"ngram","min_gram":1,"max_gram":4}},"analyzer":{"a":{"tokenizer":"t"}}}},
		"mappings":{"_meta":{"owner":"shop"},"properties":{"name":{"type":"text","analyzer":"a"}}}}`)))
	if x.exists() || x.beside("-more").exists() {
		t.Error("an alias shows the generation before the swap")
	}
	if note, err := s.Swap(t.Context(), "full"); err != nil || strings.Contains(note, "kept") || !x.beside("-more").exists() {
		t.Fatalf("note %q, error %v, or an alias is missing", note, err)
	}
	must(t, s.Create(t.Context(), "copy", nil))
	x.beside("-copy").has(map[string]string{
		"mappings._meta.owner": "shop", "mappings.properties.name.analyzer": "a", "aliases": "{}",
		"settings.index.number_of_shards": "2", "settings.index.number_of_replicas": "0",
	})

	for mapping, want := range map[string]string{
		"":                                      "not JSON",
		"{\n\n\"mappings\":{,}}":                "line 3",
		"null":                                  "not a JSON object",
		`{"mapping":{}}`:                        `unknown key "mapping"`,
		`{"settings":[]}`:                       "wrong form",
		`{"properties":{},"_meta":1}`:           "_meta",
		`{"properties":{"a":{"type":"txet"}}}`:  "txet",
		`{"settings":{"number_of_sherds":1}}`:   "number_of_sherds",
		`{"settings":{"number_of_shards":"x"}}`: "number_of_shards",
		`{"properties":{"a":{"type":"text","analyzer":"none"}}}`: "none",
		`{"mappings":{"_source":{"enabled":false}}}`:             "_source",
	} {
		wantIs(t, s.Create(t.Context(), "bad", []byte(mapping)), sink.ErrMapping, want)
	}
	busy := open(t, x.via(x.proxy(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return r.Method == http.MethodPut
	})))
	if err := busy.Create(t.Context(), "bad", nil); err == nil || errors.Is(err, sink.ErrMapping) {
		t.Errorf("error %v, want an outage", err)
	}
}

func TestCheckReadsTheMapping(t *testing.T) {
	c := fresh(t).config()
	c.Mapping = config.Path(filepath.Join(t.TempDir(), "mapping.json"))
	wantIs(t, Check(t.Context(), c), os.ErrNotExist, "mapping.json")
	must(t, os.WriteFile(string(c.Mapping), []byte(`{"properties":`), 0o600))
	wantIs(t, Check(t.Context(), c), sink.ErrMapping, "mapping.json")
	must(t, os.WriteFile(string(c.Mapping), []byte(`{"properties":{}}`), 0o600))
	must(t, Check(t.Context(), c))
}

func TestCreateRefusesWhatItCannotReplace(t *testing.T) {
	x := fresh(t)
	both, routed, a := x.beside("-both"), x.beside("-routed"), x.beside("-a")
	a.call("PUT", "", fmt.Sprintf(`{"settings":{"blocks.write":true},"aliases":{%q:{},%q:{"routing":"1"}}}`, both.name, routed.name))
	x.beside("-b").call("PUT", "", fmt.Sprintf(`{"aliases":{%q:{}}}`, both.name))
	for target, want := range map[index]string{both: "several indexes", routed: "routing", a: "index.blocks.write"} {
		wantError(t, target.sink().Create(t.Context(), "g", nil), want)
		must(t, target.sink().Discard(t.Context(), "g"))
		if target.beside("-g").exists() {
			t.Errorf("%s got a generation", target.name)
		}
	}
	a.has(map[string]string{"settings.index.blocks.write": "true"})

	x.send("PUT", "/_index_template/"+x.name, fmt.Sprintf(`{"index_patterns":["%s-g"],"template":{"aliases":{%[1]q:{}}}}`, x.name))
	defer x.send("DELETE", "/_index_template/"+x.name, "")
	wantIs(t, x.sink().Create(t.Context(), "g", nil), sink.ErrMapping, "index template")
	if x.exists() {
		t.Error("the alias shows an empty index")
	}
}

func TestGenerationMadeAgainByTheServerIsRefused(t *testing.T) {
	x := fresh(t)
	g := x.beside("-g")
	s := open(t, x.via(x.proxy(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/"+g.name+"/_bulk" {
			g.call("DELETE", "", "")
		}
		return false
	})))
	sinktest.Apply(t, s, add("old", `{}`))
	must(t, s.Create(t.Context(), "g", nil))
	sinktest.Apply(t, s.Generation("g"), add("new", `{}`))
	_, err := s.Generation("g").Apply(t.Context(), nil)
	wantIs(t, err, sink.ErrNoGeneration, "without its mapping")
	_, err = s.Swap(t.Context(), "g")
	wantIs(t, err, sink.ErrNoGeneration, "without its mapping")
	wantIs(t, s.Create(t.Context(), "g", nil), sink.ErrNoGeneration, "without its mapping")
	must(t, s.Discard(t.Context(), "g"))
	g.want(add("new", `{}`))
	x.want(add("old", `{}`))
}

func TestGenerationSharesTheFence(t *testing.T) {
	x := fresh(t)
	s := x.sink()
	must(t, s.Create(t.Context(), "g", nil))
	writer := s.Generation("g")
	s.Fence()
	sinktest.Apply(t, writer, update("1", `{}`))
	if version := gjson.GetBytes(x.beside("-g").call("GET", "/_doc/1", ""), "_version").Int(); version != s.clock.floor() {
		t.Errorf("version %d, want the fence's %d", version, s.clock.floor())
	}
}

func TestInterruptedSwap(t *testing.T) {
	x := fresh(t)
	kept, g := x.beside("-before_g"), x.beside("-g")
	s := x.sink()
	// swap fails the request for this step. After a crash, no other one arrives either.
	swap := func(step string, crash bool) {
		var dead atomic.Bool
		_, err := open(t, x.via(x.proxy(func(w http.ResponseWriter, r *http.Request) bool {
			if !dead.Load() && !strings.Contains(r.URL.Path, step) {
				return false
			}
			dead.Store(crash)
			w.WriteHeader(http.StatusServiceUnavailable)
			return true
		}))).Swap(t.Context(), "g")
		wantError(t, err, "503")
	}
	must(t, s.Create(t.Context(), "g", nil))
	sinktest.Apply(t, s, add("1", `{}`))
	swap("/_clone", false)
	sinktest.Apply(t, s, add("2", `{}`))

	swap("/_aliases", true)
	wantOutage(t, s, "block", add("3", `{}`))
	must(t, s.Discard(t.Context(), "g"))
	if kept.exists() || g.exists() {
		t.Error("Discard left an index behind")
	}
	sinktest.Apply(t, s, add("3", `{}`))

	must(t, s.Create(t.Context(), "g", nil))
	sinktest.Apply(t, s.Generation("g"), add("new", `{}`))
	swap("/_aliases", false)
	sinktest.Apply(t, s, add("4", `{}`))
	swap("/_clone", true)
	must(t, s.Create(t.Context(), "g", nil))

	// The last attempt works, but its reply is lost.
	_, err := open(t, x.via(x.proxy(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/_aliases" {
			x.relay(r)
			panic(http.ErrAbortHandler)
		}
		return false
	}))).Swap(t.Context(), "g")
	must(t, err)
	sinktest.Apply(t, s, add("later", `{}`))
	must(t, s.Discard(t.Context(), "g"))
	x.want(add("new", `{}`), add("later", `{}`))
	kept.want(add("1", `{}`), add("2", `{}`), add("3", `{}`), add("4", `{}`))
}
