package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
)

// The scroll's settings are those of tablefeed's own reader.
const sampleHits, maxHits, replyBytes = 10, 5000, 4 << 20

// A client sends JSON to one search server.
type client struct{ url string }

// transport asks for no compression, as tablefeed's does not.
var transport = &http.Transport{DisableCompression: true}

func (c client) call(ctx context.Context, reply *bytes.Buffer, method, path, body string) error {
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reply.Reset()
	if _, err = reply.ReadFrom(resp.Body); err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %.1000s", method, path, resp.Status, reply)
	}
	return err
}

// A page is one reply to a search. head and hits point into its buffer.
type page struct {
	bytes.Buffer
	head, hits gjson.Result
}

func (c client) search(ctx context.Context, p *page, path, body string) error {
	if err := c.call(ctx, &p.Buffer, http.MethodPost, path, body); err != nil {
		return err
	}
	// A copy, or a second pass over the hits, would slow the yardstick and so flatter verify.
	text := unsafe.String(unsafe.SliceData(p.Bytes()), p.Len())
	at := strings.Index(text, `"hits":[`)
	if at < 0 {
		return fmt.Errorf("the reply has no hits: %.1000s", text)
	}
	p.head, p.hits = gjson.Parse(text[:at]+`"hits":[]}}`), gjson.Parse(text[at+len(`"hits":`):])
	return nil
}

// readOut is the bare client. It scrolls through the first wanted of the index's rows
// documents, and only finds where each hit ends, while the next page is on its way.
func readOut(ctx context.Context, url string, rows, wanted int) error {
	const (
		search = "/" + indexName + "/_search?allow_partial_search_results=false"
		query  = `{"size":%d,"sort":["_doc"],"track_total_hits":%t}`
	)
	c, now, next := client{url}, new(page), new(page)
	if err := c.call(ctx, &now.Buffer, http.MethodPost, "/"+indexName+"/_refresh", ""); err != nil {
		return err
	}
	if err := c.search(ctx, now, search, fmt.Sprintf(query, sampleHits, false)); err != nil {
		return err
	}
	sample, sampleBytes := now.hits.Array(), 0
	for _, hit := range sample {
		sampleBytes += len(hit.Get("_source").Raw)
	}
	size := min(max(replyBytes*len(sample)/max(sampleBytes, 1), 1), maxHits)
	if err := c.search(ctx, now, search+"&scroll=10m", fmt.Sprintf(query, size, true)); err != nil {
		return err
	}
	if total := now.head.Get("hits.total.value").Int(); total != int64(rows) {
		return fmt.Errorf("the index has %d documents, not %d", total, rows)
	}
	for seen := 0; ; now, next = next, now {
		id, due := now.head.Get("_scroll_id").Raw, min(seen+size, rows)
		var ahead errgroup.Group
		if due < wanted {
			ahead.Go(func() error { return c.search(ctx, next, "/_search/scroll", `{"scroll":"10m","scroll_id":`+id+`}`) })
		}
		now.hits.ForEach(func(_, _ gjson.Result) bool { seen++; return true })
		switch err := ahead.Wait(); {
		case err != nil:
			return err
		case seen != due:
			return fmt.Errorf("the scroll gave %d documents where %d were due", seen, due)
		case seen >= wanted:
			return c.call(ctx, &next.Buffer, http.MethodDelete, "/_search/scroll", `{"scroll_id":`+id+`}`)
		}
	}
}
