package meilisearch

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

var (
	add    = sinktest.Add
	remove = sinktest.Remove
)

// A fixture is a fresh index, with a sink that has the master key.
type fixture struct {
	testing.TB
	config Config
	sink   *Sink
}

func newFixture(t testing.TB) *fixture {
	address, key, index := testserver.Meilisearch(t)
	f := &fixture{TB: t, config: Config{URL: config.Secret(address), APIKey: config.Secret(key), Index: index}}
	f.sink = f.open(f.config)
	t.Cleanup(func() { f.must(f.sink.client.drop(context.Background(), f.sink.client.ledger())) })
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	sinktest.Must(f, err)
}

func (f *fixture) open(c Config) *Sink {
	s, err := Open(c)
	f.must(err)
	f.Cleanup(func() { f.must(s.Close()) })
	return s
}

func (f *fixture) call(method, path, body string) gjson.Result {
	f.Helper()
	reply, err := f.sink.client.call(f.Context(), method, path, []byte(body))
	f.must(except(err, noIndex))
	return reply
}

func (f *fixture) configure(settings string) {
	f.must(f.sink.client.configure(f.Context(), f.config.Index, []byte(settings)))
}

// withKey returns settings with a new key, for the indexes that match pattern.
func (f *fixture) withKey(pattern string, actions ...string) Config {
	c := f.config
	body := fmt.Sprintf(`{"indexes":[%q],"actions":["%s"],"expiresAt":null}`, pattern, strings.Join(actions, `","`))
	c.APIKey = config.Secret(f.call(http.MethodPost, "/keys", body).Get("key").Str)
	return c
}

// documents decodes the index without the code under test.
func (f *fixture) documents() map[string]string {
	documents := map[string]string{}
	for _, stored := range f.call(http.MethodGet, indexPath(f.config.Index)+"/documents?limit=100000", "").Get("results").Array() {
		var members map[string]json.RawMessage
		f.must(json.Unmarshal([]byte(stored.Raw), &members))
		reference := stored.Get("_reference")
		if !reference.Exists() {
			reference = stored.Get("_id")
		}
		delete(members, "_id")
		delete(members, "_reference")
		fields, err := json.Marshal(members)
		f.must(err)
		documents[reference.Str] = string(fields)
	}
	return documents
}

func (f *fixture) want(documents string) {
	f.Helper()
	if got := fmt.Sprint(f.documents()); got != "map["+documents+"]" {
		f.Fatalf("the index holds %.500s, want %s", got, documents)
	}
}

func (f *fixture) wantError(err error, text string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		f.Errorf("error %v, want %q in it", err, text)
	}
}

// The keys of these suites have just the actions that the manual lists.
var (
	feeding    = []string{"documents.add", "documents.get", "documents.delete", "tasks.get", "indexes.get", "indexes.create"}
	reindexing = append([]string{"indexes.delete", "indexes.swap", "settings.get", "settings.update"}, feeding...)
)

func destination(suffix string, actions []string) func(*testing.T) sinktest.Destination {
	return func(t *testing.T) sinktest.Destination {
		f := newFixture(t)
		c := f.withKey(f.config.Index+suffix, actions...)
		f.must(Check(t.Context(), c))
		return sinktest.Destination{
			Open:       func() (sinktest.Sink, error) { return Open(c) },
			OpenReader: func(generation string) (fetchtask.Reader, error) { return OpenReader(c, generation) },
			Documents:  f.documents,
			Respells:   true,
		}
	}
}

func TestConformance(t *testing.T) { sinktest.Run(t, destination("", feeding)) }
func TestRebuilder(t *testing.T)   { sinktest.RunRebuilder(t, destination("*", reindexing)) }

func TestReferencesAreSearchable(t *testing.T) {
	f := newFixture(t)
	long := strings.Repeat("x", 5000)
	sinktest.Apply(t, f.sink, add("a", `{"id":"mine"}`), add("b[1]", `{ }`), add(idOf("b[1]"), `{}`), add(long, `{}`))
	if n := len(f.documents()); n != 4 {
		t.Errorf("%d documents, want 4", n)
	}
	sinktest.Apply(t, f.sink, remove(long), remove(idOf("b[1]")))
	hits := f.call(http.MethodPost, indexPath(f.config.Index)+"/search", `{}`).Get("hits")
	if hits.Get(`#(id=="mine")._id`).Str != "a" || hits.Get("#._reference").Raw != `["b[1]"]` {
		t.Errorf("a search finds %s", hits)
	}
}

func TestReferencesThatAreRoutesCanBeRead(t *testing.T) {
	f := newFixture(t)
	for _, reference := range []string{"delete", "delete-batch", "fetch"} {
		sinktest.Apply(t, f.sink, add(reference, `{"a":1}`), sinktest.Update(reference, `{"b":2}`))
		f.want(reference + `:{"a":1,"b":2}`)
		sinktest.Apply(t, f.sink, remove(reference))
	}
}

func TestCheck(t *testing.T) {
	f := newFixture(t)
	index := f.config.Index
	with := func(edit func(*Config)) Config {
		c := f.config
		edit(&c)
		return c
	}
	for want, c := range map[string]Config{
		"set APIKey":        with(func(c *Config) { c.APIKey = "wrong" }),
		"header is missing": with(func(c *Config) { c.APIKey = "" }),
		"without the index": with(func(c *Config) { c.URL += "/products" }),
		"put the key in":    with(func(c *Config) { c.URL = "http://u:p@127.0.0.1" }),
		"not an index name": with(func(c *Config) { c.Index = "a/b" }),
		"read Mapping":      with(func(c *Config) { c.Mapping = config.Path(t.TempDir() + "/none") }),
		"indexes.get":       f.withKey(index, "search"),
		"look at index":     f.withKey("other", feeding...),
		"documents.add":     f.withKey(index, feeding[1:]...),
		"documents.delete":  f.withKey(index, "indexes.get"),
		"tasks.get":         f.withKey(index, "documents.*", "indexes.*"),
		"indexes.create":    f.withKey(index, feeding[:5]...),
	} {
		f.wantError(Check(t.Context(), c), want)
	}
	f.must(Check(t.Context(), f.config))
	if tasks := f.call(http.MethodGet, "/tasks?indexUids="+index, "").Get("results").Raw; tasks != "[]" {
		t.Errorf("checking made tasks: %s", tasks)
	}
}

func TestOtherPrimaryKey(t *testing.T) {
	f := newFixture(t)
	path := indexPath(f.config.Index) + "/documents"
	f.must(f.sink.client.perform(t.Context(), http.MethodPost, path, []byte(`[{"id":1}]`)))
	f.wantError(Check(t.Context(), f.config), primaryKeyRemedy)
	f.wantKept(f.sink, primaryKeyRemedy, add("1", `{"id":1,"a":2}`))
	f.wantKept(f.sink, primaryKeyRemedy, remove("1"))
	if got := f.call(http.MethodGet, path, "").Get("results").Raw; got != `[{"id":1}]` {
		t.Errorf("the index holds %s", got)
	}
}
