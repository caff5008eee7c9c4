package torture

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// A mishap is what happens to one request on its way to OpenSearch.
type mishap int

const (
	unharmed    mishap = iota
	tooMany            // 429
	serverError        // 500
	failedItems        // 200, but some items are not applied and say 503
	dropped            // the connection closes, and nothing is applied
	replyLost          // the connection closes after everything is applied
	slow               // it is applied and answered after a pause
	overtaken          // the connection closes, and it is applied much later, after newer ones
	unanswered         // likewise, but the client is left to time out
	mishaps
)

// An openSearch is an index of a real server, behind a proxy that harms requests.
type openSearch struct {
	server, index string
	network       *testserver.Proxy
	client        http.Client
	// underWay is read-locked by each request until the server has had it.
	underWay sync.RWMutex

	mu      sync.Mutex
	random  *rand.Rand
	harmful bool
	harmed  int
	writes  map[string]int64 // by process
	hold    func()           // if set, the next write waits for it
}

func newOpenSearch(t *testing.T) *openSearch {
	o := &openSearch{random: newRandom(t, "sink"), writes: make(map[string]int64)}
	o.server, o.index = testserver.OpenSearch(t)
	o.client = http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}, Timeout: patience}
	t.Cleanup(o.client.CloseIdleConnections)
	o.ask(t, http.MethodPut, "/"+o.index, `{"settings": {"number_of_shards": 1, "number_of_replicas": 0}}`, new(struct{}))
	front := httptest.NewServer(o)
	t.Cleanup(front.Close)
	o.network = testserver.NewProxy(t, front.URL)
	return o
}

// The server ignores Username, which only tells the proxy who is writing.
func (o *openSearch) settings() string {
	return "Type=opensearch\nURL=" + o.network.URL + "\nIndex=" + o.index + "\nTimeout=${TIMEOUT}\nUsername=${PROCESS}\nPassword=unused"
}

func (o *openSearch) activity(process string) int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.writes[process]
}

// misbehave starts or ends the mishaps, and returns how many there have been.
// On a nil openSearch it does nothing.
func (o *openSearch) misbehave(on bool) int {
	if o == nil {
		return 0
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.harmful = on
	return o.harmed
}

// holdNextWrite keeps the next bulk request from the server until release is called.
func (o *openSearch) holdNextWrite(t *testing.T) (held <-chan struct{}, release func()) {
	arrived := make(chan struct{})
	ctx, release := context.WithCancel(t.Context())
	o.mu.Lock()
	defer o.mu.Unlock()
	o.hold = func() {
		close(arrived)
		<-ctx.Done()
	}
	return arrived, release
}

// draw decides the fate of a request. One in eight is harmed.
func (o *openSearch) draw(r *http.Request) (m mishap, own *rand.Rand) {
	hold := func() {}
	defer func() { hold() }() // after the unlock
	o.mu.Lock()
	defer o.mu.Unlock()
	process, _, _ := r.BasicAuth()
	bulk := strings.HasSuffix(r.URL.Path, "/_bulk")
	if bulk {
		o.writes[process]++
	}
	if bulk && o.hold != nil {
		hold, o.hold = o.hold, nil
	}
	m, own = mishap(o.random.IntN(8*int(mishaps))), rand.New(rand.NewPCG(o.random.Uint64(), 0))
	if !o.harmful || m == unharmed || m >= mishaps || m == failedItems && !bulk {
		return unharmed, own
	}
	o.harmed++
	return m, own
}

func (o *openSearch) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.underWay.RLock()
	defer o.underWay.RUnlock()
	body, err := io.ReadAll(r.Body)
	if err != nil {
		hangUp(w)
		return
	}
	// A request that has left goes on, whatever becomes of its sender.
	forward := func(body []byte) (int, []byte, error) {
		return o.send(context.Background(), r.Method, r.URL.RequestURI(), r.Header.Get("Content-Type"), body)
	}
	var status int
	var reply []byte
	switch m, random := o.draw(r); m {
	case tooMany:
		status, reply = http.StatusTooManyRequests, []byte(`{"error":{"type":"rejected_execution_exception","reason":"the queue is full"},"status":429}`)
	case serverError:
		status, reply = http.StatusInternalServerError, []byte(`{"error":{"type":"exception","reason":"out of order"},"status":500}`)
	case failedItems:
		status, reply, err = failItems(random, body, forward)
	case dropped:
		err = io.EOF
	case replyLost:
		_, _, _ = forward(body)
		err = io.EOF
	case slow:
		time.Sleep(spread(random, 10*time.Millisecond, timeout/2))
		status, reply, err = forward(body)
	case overtaken, unanswered:
		if m == overtaken {
			hangUp(w)
		}
		time.Sleep(spread(random, timeout, 3*timeout))
		if status, reply, err = forward(body); m == overtaken {
			return
		}
	default:
		status, reply, err = forward(body)
	}
	if err != nil {
		hangUp(w)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(reply) // The client may be dead.
}

func hangUp(w http.ResponseWriter) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		conn.Close()
	}
}

// failItems keeps about a third of a bulk request from the server, and reports
// those items as failed among the server's own answers for the others.
func failItems(random *rand.Rand, body []byte, forward func([]byte) (int, []byte, error)) (int, []byte, error) {
	type bulkReply struct {
		Items []json.RawMessage `json:"items"`
	}
	var kept []byte
	var ours, theirs bulkReply
	for len(body) > 0 {
		action, lines := "index", 2
		if bytes.HasPrefix(body, []byte(`{"delete"`)) {
			action, lines = "delete", 1
		}
		parts := bytes.SplitAfterN(body, []byte("\n"), lines+1)
		var item json.RawMessage
		if body = parts[lines]; random.IntN(3) == 0 {
			item = fmt.Appendf(nil, `{%q:{"status":503,"error":{"type":"unavailable_shards_exception","reason":"the primary shard is not active"}}}`, action)
		} else {
			kept = append(kept, bytes.Join(parts[:lines], nil)...)
		}
		ours.Items = append(ours.Items, item)
	}
	if len(kept) > 0 {
		status, reply, err := forward(kept)
		if err != nil || status != http.StatusOK {
			return status, reply, err
		}
		if err := json.Unmarshal(reply, &theirs); err != nil {
			return 0, nil, err
		}
	}
	for i, item := range ours.Items {
		if item == nil {
			ours.Items[i], theirs.Items = theirs.Items[0], theirs.Items[1:]
		}
	}
	reply, err := json.Marshal(ours)
	return http.StatusOK, reply, err
}

// documents reads the server directly, once every delayed request has reached it.
func (o *openSearch) documents(t *testing.T) map[string]product {
	o.underWay.Lock()
	defer o.underWay.Unlock()
	o.ask(t, http.MethodPost, "/"+o.index+"/_refresh", "", new(struct{}))
	documents := make(map[string]product)
	for after := int64(-1); ; {
		var page struct {
			Hits struct {
				Hits []struct {
					ID     string  `json:"_id"`
					Source product `json:"_source"`
					Sort   [1]int64
				}
			}
		}
		o.ask(t, http.MethodPost, "/"+o.index+"/_search?allow_partial_search_results=false",
			fmt.Sprintf(`{"size": 5000, "sort": "_seq_no", "search_after": [%d]}`, after), &page)
		if len(page.Hits.Hits) == 0 {
			return documents
		}
		for _, hit := range page.Hits.Hits {
			documents[hit.ID], after = hit.Source, hit.Sort[0]
		}
	}
}

func (o *openSearch) ask(t *testing.T, method, path, body string, into any) {
	t.Helper()
	status, reply, err := o.send(t.Context(), method, path, "application/json", []byte(body))
	check(t, err)
	if status != http.StatusOK {
		t.Fatalf("%s %s: %d %.500s", method, path, status, reply)
	}
	check(t, json.Unmarshal(reply, into))
}

func (o *openSearch) send(ctx context.Context, method, path, contentType string, body []byte) (status int, reply []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, o.server+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := o.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}
