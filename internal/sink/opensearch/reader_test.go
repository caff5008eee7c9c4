package opensearch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

func reader(t testing.TB, c Config) *Reader {
	r, err := OpenReader(c, "")
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

func isScroll(r *http.Request) bool {
	return r.Method == http.MethodPost && r.URL.Path == "/_search/scroll"
}

// relay sends a request on, and returns the reply for the test to change or lose.
func (x index) relay(r *http.Request) (status int, reply string) {
	body, _ := io.ReadAll(r.Body)
	status, raw := x.send(r.Method, r.URL.RequestURI(), string(body))
	return status, string(raw)
}

func (x index) openScrolls() int64 {
	return gjson.GetBytes(x.call("GET", "/_stats/search", ""), "_all.total.search.scroll_current").Int()
}

func TestMissingIndexReadsAsEmpty(t *testing.T) {
	r := reader(t, fresh(t).config())
	if documents, err := sinktest.Read(t, r); err != nil || len(documents) > 0 {
		t.Errorf("Scan gave %v and %v", documents, err)
	}
	if found, err := r.Get(t.Context(), []string{"1"}); err != nil || found[0] != nil {
		t.Errorf("Get gave %q and %v", found, err)
	}
}

func TestUnreadableIndex(t *testing.T) {
	x := fresh(t)
	x.call("PUT", "", `{"mappings":{"_source":{"enabled":false}}}`)
	sinktest.Apply(t, x.sink(), add("1", `{}`))
	r := reader(t, x.config())
	for _, want := range []string{"keeps no _source", "open the index"} {
		_, err := sinktest.Read(t, r)
		wantError(t, err, want)
		_, err = r.Get(t.Context(), []string{"1"})
		wantError(t, err, want)
		x.call("POST", "/_close", "")
	}
}

func TestScanIsWholeOrAnError(t *testing.T) {
	x := fresh(t)
	x.call("PUT", "", `{"settings":{"number_of_shards":2},"mappings":{"dynamic":false}}`)
	var changes []document.Change
	for i := range 12 {
		changes = append(changes, add(fmt.Sprint(i), `{"a":"`+strings.Repeat("x", 900<<10)+`"}`))
	}
	sinktest.Apply(t, x.sink(), changes...)

	edit := func(old, replacement string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			status, reply := x.relay(r)
			answer(status, strings.Replace(reply, old, replacement, 1))(w, r)
		}
	}
	half := func(w http.ResponseWriter, r *http.Request) {
		_, reply := x.relay(r)
		fmt.Fprint(w, reply[:len(reply)/2])
	}
	isRefresh := func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/_refresh") }
	for name, tc := range map[string]struct {
		on      func(*http.Request) bool
		damage  http.HandlerFunc
		want    string
		timeout time.Duration
	}{
		"failed refresh": {on: isRefresh, damage: edit(`"failed":0`, `"failed":1`), want: "shards answered"},
		"failed shard":   {on: isScroll, damage: edit(`"failed":0`, `"failed":1`), want: "shards answered"},
		"absent shard":   {on: isScroll, damage: edit(`"successful":2`, `"successful":1`), want: "1 of 2 shards"},
		"timed out":      {on: isScroll, damage: edit(`"timed_out":false`, `"timed_out":true`), want: "timed out"},
		"cut short":      {on: isScroll, damage: half, want: "cut short"},
		"not JSON":       {on: isScroll, damage: answer(200, "<html>"), want: "not a search server"},
		"silent": {on: isScroll, timeout: 2 * time.Second, want: "raise Timeout", damage: func(w http.ResponseWriter, r *http.Request) {
			half(w, r)
			<-r.Context().Done()
		}},
		"lost reply": {on: isScroll, want: "gave 8 of 12", damage: func(_ http.ResponseWriter, r *http.Request) {
			x.relay(r)
			panic(http.ErrAbortHandler)
		}},
		"expired": {on: isScroll, want: "No search context", damage: func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			x.send("DELETE", "/_search/scroll", `{"scroll_id":`+gjson.GetBytes(body, "scroll_id").Raw+`}`)
			status, reply := x.send("POST", "/_search/scroll", string(body))
			answer(status, string(reply))(w, r)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var done atomic.Bool
			c := x.via(x.proxy(func(w http.ResponseWriter, r *http.Request) bool {
				if !tc.on(r) || done.Swap(true) {
					return false
				}
				tc.damage(w, r)
				return true
			}))
			c.Timeout = tc.timeout
			_, err := sinktest.Read(t, reader(t, c))
			wantError(t, err, tc.want)
			if n := x.openScrolls(); n != 0 {
				t.Errorf("%d scrolls are left open", n)
			}
		})
	}

	t.Run("fetches ahead and is released", func(t *testing.T) {
		asked := make(chan struct{}, len(changes))
		var released atomic.Bool
		r := reader(t, x.via(x.proxy(func(_ http.ResponseWriter, r *http.Request) bool {
			if isScroll(r) {
				asked <- struct{}{}
			} else if r.Method == http.MethodDelete {
				released.Store(true)
			}
			return false
		})))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		err := r.Scan(ctx, func(string, []byte) error {
			<-asked
			if x.openScrolls() == 0 {
				t.Error("the server counts no scroll during the scan")
			}
			cancel()
			return nil
		})
		if !errors.Is(err, context.Canceled) || !released.Load() {
			t.Errorf("error %v, released %t", err, released.Load())
		}
	})
}

func parseReply(ctx context.Context, body io.Reader, visit func(string, []byte) error) error {
	s := scroll{page: new(sink.Page), full: make(chan *sink.Page, 1)}
	if _, err := s.parse(ctx, body); err != nil {
		return err
	}
	return s.page.Visit(ctx, visit)
}

func FuzzScrollReply(f *testing.F) {
	for _, source := range []string{`{}`, `{"a":"\\","b":"\"}]","c":[1.10,{"d":null}]}`, "{ \"_id\" :\n\"\\\\\\\"\"}", `{"hits":{"hits":[{"_id":"`, `[[`} {
		f.Add("é😀\"\\\n", []byte(source))
	}
	f.Fuzz(func(t *testing.T, id string, source []byte) {
		_ = parseReply(t.Context(), bytes.NewReader(source), func(string, []byte) error { return nil })
		source = bytes.TrimSpace(source)
		if id = strings.ToValidUTF8(id, ""); id == "" || !json.Valid(source) || len(source) > 1<<16 {
			return
		}
		quoted, err := json.Marshal(id)
		must(t, err)
		reply := fmt.Sprintf(`{"took":1,"x":%s,"hits":{"hits":[ {"_id":%s,"_source" : %[1]s,"sort":[0]},{"_source":%[1]s,"_id":%[2]s}]}}`, source, quoted)
		visits := 0
		must(t, parseReply(t.Context(), iotest.OneByteReader(strings.NewReader(reply)), func(reference string, fields []byte) error {
			if visits++; reference != id || !bytes.Equal(fields, source) {
				t.Errorf("read %q with %s", reference, fields)
			}
			return nil
		}))
		if visits != 2 {
			t.Errorf("%d visits, want 2", visits)
		}
		cut := strings.NewReader(reply[:len(reply)-1-len(id)%len(reply)])
		if parseReply(t.Context(), cut, func(string, []byte) error { return nil }) == nil {
			t.Error("a reply passed without its end")
		}
	})
}

// cannedScan returns a scan of a stand-in that answers at once with n hits.
func cannedScan(t testing.TB, n int) (scan func(), size int) {
	hit := `{"_index":"i","_id":"product-1","_score":null,"_source":{"id":1,"price":2.50,"tags":["a","b"],"text":"` + strings.Repeat("word ", 100) + `"},"sort":[1]}`
	reply := func(n int) []byte {
		return fmt.Appendf(nil, `{"timed_out":false,"_shards":{"total":1,"successful":1,"failed":0},"hits":{"total":{"value":%d,"relation":"eq"},"hits":[%s]}}`, n, strings.Repeat(hit+",", n-1)+hit)
	}
	short, long := reply(1), reply(n)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("scroll") {
			_, _ = w.Write(long)
		} else {
			_, _ = w.Write(short)
		}
	})
	r := reader(t, Config{URL: []config.Secret{config.Secret(server.URL)}, Index: "i"})
	return func() {
		visits := 0
		must(t, r.Scan(t.Context(), func(string, []byte) error { visits++; return nil }))
		if visits != n {
			t.Fatalf("%d visits, want %d", visits, n)
		}
	}, len(long)
}

func TestScanAllocatesOnlyReferences(t *testing.T) {
	const n = 20000
	scan, _ := cannedScan(t, n)
	if each := testing.AllocsPerRun(1, scan) / n; each > 1.2 {
		t.Errorf("%.2f allocations for each document", each)
	}
}

func BenchmarkScan(b *testing.B) {
	scan, size := cannedScan(b, 100000)
	b.SetBytes(int64(size))
	b.ReportAllocs()
	for b.Loop() {
		scan()
	}
}
