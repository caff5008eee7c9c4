package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
)

// indexName is the Index in settings/sync.ini.
const indexName = "products"

// An archive keeps what a stand-in was sent, and answers the requests that read an index
// back. Its scratch file holds the documents as finished hits, so that a page of a
// scroll is one range of the file. It takes 12 bytes of memory for a document.
type archive struct {
	mu      sync.RWMutex
	file    *os.File
	offsets []int64 // where each hit starts, with a comma, and then the end of the file
	numbers []int32 // by id - 1: the number of its hit, from 1, or 0
	scratch []byte
}

func newArchive(rows int) (*archive, error) {
	file, err := os.CreateTemp("", "tablefeed-bench-")
	return &archive{file: file, offsets: make([]int64, 1, rows+1), numbers: make([]int32, rows)}, err
}

func (a *archive) remove() {
	_ = a.file.Close()
	_ = os.Remove(a.file.Name())
}

func (a *archive) add(arrivals []arrival) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	hits, start := a.scratch[:0], a.offsets[len(a.offsets)-1]
	for _, d := range arrivals {
		if a.numbers[d.id-1] != 0 {
			return fmt.Errorf("document %d arrived twice, and the stand-in cannot replace it", d.id)
		}
		a.numbers[d.id-1] = int32(len(a.offsets))
		hits = strconv.AppendInt(append(hits, `,{"_index":"`+indexName+`","_id":"`...), int64(d.id), 10)
		hits = append(append(hits, `","_score":null,"_source":`...), d.document...)
		hits = append(strconv.AppendInt(append(hits, `,"sort":[`...), int64(len(a.offsets)-1), 10), "]}"...)
		a.offsets = append(a.offsets, start+int64(len(hits)))
	}
	a.scratch = hits
	_, err := a.file.Write(hits)
	return err
}

// A query has the members of every request that the archive knows.
type query struct {
	Size     int      `json:"size"`
	Sort     []string `json:"sort"`
	Total    bool     `json:"track_total_hits"`
	Scroll   string   `json:"scroll"`
	ScrollID string   `json:"scroll_id"`
	IDs      []string `json:"ids"`
	Query    struct {
		MatchAll struct{} `json:"match_all"`
	} `json:"query"`
}

func (a *archive) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	w.Header().Set("Content-Type", "application/json")
	if err := a.answer(w, r); err != nil {
		http.Error(w, fmt.Sprintf("the stand-in cannot answer %s %s: %v", r.Method, r.URL, err), http.StatusBadRequest)
	}
}

func (a *archive) answer(w http.ResponseWriter, r *http.Request) error {
	var q query
	body := json.NewDecoder(r.Body)
	body.DisallowUnknownFields()
	err := body.Decode(&q)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch r.Method + " " + r.URL.Path {
	case "POST /" + indexName + "/_refresh":
		_, err = io.WriteString(w, `{"_shards":{"total":1,"successful":1,"failed":0}}`)
	case "POST /" + indexName + "/_search":
		err = a.page(w, 0, q.Size)
	case "POST /_search/scroll":
		var from, size int
		if _, err = fmt.Sscanf(q.ScrollID, "%d-%d", &from, &size); err == nil {
			err = a.page(w, from, size)
		}
	case "DELETE /_search/scroll":
		_, err = io.WriteString(w, `{"succeeded":true,"num_freed":1}`)
	case "POST /" + indexName + "/_mget":
		err = a.get(w, q.IDs)
	default:
		err = errors.New("it knows no such request")
	}
	return err
}

// page sends size hits. The scroll's id says where the next page starts.
func (a *archive) page(w http.ResponseWriter, from, size int) error {
	total := len(a.offsets) - 1
	if from < 0 || from > total || size < 0 {
		return errors.New("the page is out of range")
	}
	to := from + min(size, total-from)
	start := min(a.offsets[from]+1, a.offsets[to]) // without the first comma
	// With a file of its own and a known length, net/http lets the kernel do the copying.
	file, err := os.Open(a.file.Name())
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(start, io.SeekStart); err != nil {
		return err
	}
	const tail = "]}}"
	head := fmt.Sprintf(`{"_scroll_id":"%d-%d","took":0,"timed_out":false,"_shards":{"total":1,"successful":1,"skipped":0,"failed":0},`+
		`"hits":{"total":{"value":%d,"relation":"eq"},"max_score":null,"hits":[`, to, size, total)
	w.Header().Set("Content-Length", strconv.FormatInt(int64(len(head)+len(tail))+a.offsets[to]-start, 10))
	// The client notices a reply that is cut short.
	_, _ = io.WriteString(w, head)
	if _, err := io.CopyN(w, file, a.offsets[to]-start); err != nil {
		panic(http.ErrAbortHandler)
	}
	_, _ = io.WriteString(w, tail)
	return nil
}

func (a *archive) get(w io.Writer, ids []string) error {
	reply := []byte(`{"docs":[`)
	for i, text := range ids {
		if i > 0 {
			reply = append(reply, ',')
		}
		id, _ := strconv.Atoi(text)
		if id < 1 || id > len(a.numbers) || a.numbers[id-1] == 0 {
			quoted, _ := json.Marshal(text)
			reply = fmt.Appendf(reply, `{"_index":%q,"_id":%s,"found":false}`, indexName, quoted)
			continue
		}
		n := a.numbers[id-1]
		start := a.offsets[n-1] + int64(len(",{"))
		members := make([]byte, a.offsets[n]-start)
		if _, err := a.file.ReadAt(members, start); err != nil {
			return err
		}
		reply = fmt.Appendf(reply, `{"_version":1,"_seq_no":%d,"_primary_term":1,"found":true,%s`, n-1, members)
	}
	_, err := w.Write(append(reply, "]}"...))
	return err
}
