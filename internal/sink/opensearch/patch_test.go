package opensearch

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

var _ fetchtask.Patcher = (*Sink)(nil)

var byKey, typed = sinktest.ByKey, sinktest.Typed

type patches = []document.Patch

func TestPatcher(t *testing.T) {
	sinktest.RunPatcher(t, func(t *testing.T) sinktest.Destination {
		x := fresh(t)
		// The dynamic mapping of a string, also where a number comes first.
		x.call("PUT", "", `{"settings":{"refresh_interval":-1},"mappings":{"dynamic_templates":[{"keys":{"match_pattern":"regex","match":"[klm]|by.*",
			"mapping":{"type":"text","fields":{"keyword":{"type":"keyword","ignore_above":256}}}}}]}}`)
		return sinktest.Destination{
			Open: func() (sinktest.Sink, error) { return Open(x.config()) },
			// A search would stop at 10,000.
			Documents: func() map[string]string {
				documents, err := sinktest.Read(t, &Reader{client: x.sink().client, index: x.name})
				must(t, err)
				return documents
			},
		}
	})
}

func TestPatchFindsEveryTypeOfField(t *testing.T) {
	fields := []struct{ mapping, values string }{
		{`"type":"long"`, `1|"01"|1.5|-0.5|"+2"|3e1|""|9007199254740993`},
		{`"type":"byte","ignore_malformed":true`, `1|300|"abc"|"1-2"`},
		{`"type":"unsigned_long"`, `1|18446744073709551615`},
		{`"type":"float"`, `0.1|1.50|-0|16777217|"1e2"`},
		{`"type":"half_float"`, `0.1|2049`},
		{`"type":"scaled_float","scaling_factor":10`, `0.15|7`},
		{`"type":"boolean"`, `true|"false"|""`},
		{`"type":"date"`, `"2024-03-10"|"2024-03-10T02:30:00.123456Z"|1700000000000`},
		{`"type":"ip"`, `"127.0.0.1"`},
		{`"type":"keyword","normalizer":"lowercase","ignore_above":4`, `"Ab"|"ab"|"longer"|1.50`},
		{`"type":"text","analyzer":"english","search_analyzer":"keyword"`, `"Running Shoes"|"the"|"--"`},
		{`"type":"text","index":false,"fields":{"raw":{"type":"keyword"}}`, `"A b"`},
	}
	x := fresh(t)
	var properties []string
	var before, after []document.Change
	var rounds []patches // each with one value for a field, and one that fits no type
	for i, f := range fields {
		name := fmt.Sprint("f", i)
		properties = append(properties, fmt.Sprintf(`%q:{%s}`, name, f.mapping))
		for n, value := range strings.Split(f.values, "|") {
			if n == len(rounds) {
				rounds = append(rounds, nil)
			}
			reference, member := fmt.Sprint(name, "-", n), fmt.Sprintf(`%q:%s`, name, value)
			before, after = append(before, typed(reference, member)), append(after, typed(reference, fmt.Sprintf(`%s,"hit%d":1`, member, n)))
			rounds[n] = append(rounds[n], byKey(name, value, fmt.Sprint("hit", n), "1"), byKey(name, `"zz"`, "x", "1"))
		}
	}
	x.call("PUT", "", `{"mappings":{"properties":{`+strings.Join(properties, ",")+`}}}`)
	s := x.sink()
	sinktest.Apply(t, s, before...)
	for _, odd := range []string{`99999999999999999999`, `-7`, `2.25`, `"1e999"`, `"now/x"`} {
		var round patches
		for i := range fields {
			round = append(round, byKey(fmt.Sprint("f", i), odd, "x", "1"))
		}
		rounds = append(rounds, round)
	}
	for _, round := range rounds {
		sinktest.Patch(t, s, round)
	}
	x.want(after...)
}

func TestPatchSplitsALongSearch(t *testing.T) {
	x := fresh(t)
	x.call("PUT", "", `{"mappings":{"properties":{"k":{"type":"text"},"n":{"type":"long"}}}}`)
	s := x.sink()
	sinktest.Apply(t, s, typed("1", `"k":"part 0"`), typed("2", `"k":"part 1099"`))
	var batch patches
	for i := range 1100 {
		batch = append(batch, byKey("k", fmt.Sprintf(`"part %d"`, i), "n", strconv.Itoa(i)))
	}
	sinktest.Patch(t, s, append(batch, byKey("k", `"part 0"`, "n", `"many"`)), 1100)
	x.want(typed("1", `"k":"part 0","n":0`), typed("2", `"k":"part 1099","n":1099`))
}

func TestPatchThatCannotSearchIsAnError(t *testing.T) {
	for mapping, want := range map[string]string{
		``:                  "fill it first",
		`{"dynamic":false}`: "map it as a keyword",
		`{"properties":{"k":{"type":"keyword","index":false}}}`:  "map it as a keyword",
		`{"properties":{"k":{"type":"object","enabled":false}}}`: "map it as a keyword",
		`{"_source":{"enabled":false}}`:                          "enable _source",
	} {
		x := fresh(t)
		s := x.sink()
		if mapping != "" {
			x.call("PUT", "", `{"mappings":`+mapping+`}`)
			sinktest.Apply(t, s, typed("1", `"k":1`))
		}
		_, err := s.Patch(t.Context(), patches{byKey("k", "1", "v", "1")})
		wantError(t, err, want)
	}
}

func TestRefusedPatchTakesNoOtherWithIt(t *testing.T) {
	x := fresh(t)
	s := x.sink()
	sinktest.Apply(t, s, typed("1", `"k":1,"n":0`), typed("2", `"k":2,"n":0`), typed("3", `"k":3,"n":0`))
	sinktest.Patch(t, s, patches{
		byKey("k", "1", "a", "1"), byKey("k", "1", "n", `"many"`, "k", "9"), byKey("k", "1", "b", "1"), byKey("k", "9", "c", "1"),
		byKey("k", "2", "n", `{}`), byKey("k", "3", "n", "3"),
	}, 1, 4)
	x.want(typed("1", `"k":1,"n":0,"a":1,"b":1`), typed("2", `"k":2,"n":0`), typed("3", `"k":3,"n":3`))
}

func TestPatchYieldsToAnotherProgram(t *testing.T) {
	x := fresh(t)
	sinktest.Apply(t, x.sink(), typed("gone", `"k":1`), typed("changed", `"k":1`), typed("moved", `"k":1`))
	var once sync.Once
	s := open(t, x.via(x.proxy(func(_ http.ResponseWriter, r *http.Request) bool {
		if isBulk(r) {
			once.Do(func() {
				x.call("DELETE", "/_doc/gone", "")
				x.call("PUT", "/_doc/changed", "{\"DocumentType\":\"T\",\n\"k\":1,\"theirs\":[\n1]}")
				x.call("PUT", "/_doc/moved", `{"DocumentType":"T","k":2}`)
			})
		}
		return false
	})))
	s.Fence()
	sinktest.Patch(t, s, patches{byKey("k", "1", "v", "1")})
	x.want(typed("changed", `"k":1,"theirs":[ 1],"v":1`), typed("moved", `"k":2`))

	before := string(x.call("GET", "/_doc/changed", ""))
	sinktest.Patch(t, s, patches{byKey("k", "1", "v", "1")})
	if after := string(x.call("GET", "/_doc/changed", "")); after != before {
		t.Errorf("a patch that changes nothing made %s of %s", after, before)
	}
}

// BenchmarkPatch takes turns between a batch of patches and one _update_by_query for
// each event. Those are spared the refresh that they need to see every document.
func BenchmarkPatch(b *testing.B) {
	const documents, batch, singles = 20_000, 500, 20
	url, name := testserver.OpenSearch(b)
	s := open(b, index{name: name}.via(url))
	var changes []document.Change
	for i := range documents {
		changes = append(changes, typed(strconv.Itoa(i), fmt.Sprintf(`"item":"P%d","name":"Part %d of the spring range","amount":0`, i, i)))
	}
	sinktest.Apply(b, s, changes...)
	var batched, single time.Duration
	event := 0
	item := func() string {
		event++
		return fmt.Sprintf(`"P%d"`, event*7919%documents)
	}
	for b.Loop() {
		var list patches
		for range batch {
			list = append(list, byKey("item", item(), "amount", strconv.Itoa(event)))
		}
		start := time.Now()
		sinktest.Patch(b, s, list)
		batched, start = batched+time.Since(start), time.Now()
		for range singles {
			key := item()
			reply, err := s.client.call(b.Context(), http.MethodPost, indexPath(name)+"/_update_by_query", fmt.Appendf(nil,
				`{"query":{"bool":{"filter":[{"term":{"DocumentType.keyword":"T"}},{"term":{"item.keyword":%s}}]}},
				"script":{"source":"ctx._source.amount = params.amount","params":{"amount":%d}}}`, key, event))
			if err != nil || reply.Get("updated").Int() != 1 {
				b.Fatalf("error %v, reply %s", err, reply)
			}
		}
		single += time.Since(start)
	}
	ours, theirs := float64(b.N*batch)/batched.Seconds(), float64(b.N*singles)/single.Seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, "patches/s")
	b.ReportMetric(theirs, "update_by_query/s")
	b.ReportMetric(ours/theirs, "times")
}
