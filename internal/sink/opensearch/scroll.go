package opensearch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/sink"
)

const (
	// keepAlive is how long the server keeps a scroll between two requests.
	keepAlive = "10m"
	// A scroll's replies have a fixed number of hits, which a sample sets so that
	// they come to about replyBytes. Longer ones cost only the server more memory.
	sampleHits, maxHits, replyBytes = 10, 5000, 4 << 20
)

// A scroll reads the hits of a query into pages. Scrolling is the one way to do so that
// OpenSearch and Elasticsearch have in common.
type scroll struct {
	client *client
	index  string
	query  string
	id     string
	in     jsonStream

	page       *sink.Page
	full, free chan *sink.Page
	sampling   bool // hits are only measured
}

// A result is the account that one reply gives.
type result struct {
	hits, bytes   int64
	total, shards gjson.Result
	timedOut      bool
}

func (s *scroll) run(ctx context.Context) error {
	defer s.release(ctx)
	// No filter_path here: filtering parses each _source, and rounds its numbers.
	path := indexPath(s.index) + "/_search?allow_partial_search_results=false"
	const query = `{"size":%d,"sort":["_doc"],"track_total_hits":%t,"query":%s}`
	s.sampling = true
	sample, err := s.fetch(ctx, path, fmt.Appendf(nil, query, sampleHits, false, s.query))
	if err != nil {
		return err
	}
	s.sampling = false
	size := min(max(replyBytes*sample.hits/max(sample.bytes, 1), 1), maxHits)
	reply, err := s.fetch(ctx, path+"&scroll="+keepAlive, fmt.Appendf(nil, query, size, true, s.query))
	if err != nil {
		return err
	}
	if reply.total.Get("relation").Str != "eq" {
		return errUnreadable
	}
	total, seen := reply.total.Get("value").Int(), reply.hits
	for seen < total && reply.hits > 0 {
		// If the client has to repeat this, a reply may be skipped. The count tells.
		body := append(document.AppendQuoted([]byte(`{"scroll":"`+keepAlive+`","scroll_id":`), s.id), '}')
		if reply, err = s.fetch(ctx, "/_search/scroll", body); err != nil {
			return fmt.Errorf("the scroll broke off after %d of %d documents: %w", seen, total, err)
		}
		seen += reply.hits
	}
	if seen != total {
		return fmt.Errorf("the scroll gave %d of %d documents; try again", seen, total)
	}
	return s.turnPage(ctx)
}

// release frees the server's snapshot. Should that fail, it expires.
func (s *scroll) release(ctx context.Context) {
	if s.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	body := append(document.AppendQuoted([]byte(`{"scroll_id":`), s.id), '}')
	_, _ = s.client.call(ctx, http.MethodDelete, "/_search/scroll", body)
}

// turnPage takes a free page first, so that there is room for the full one.
func (s *scroll) turnPage(ctx context.Context) error {
	select {
	case next := <-s.free:
		s.full <- s.page
		s.page = next
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// fetch sends one search, and adds its hits to the pages as they arrive.
func (s *scroll) fetch(ctx context.Context, path string, body []byte) (result, error) {
	var reply result
	var broken error
	r := jsonRequest(http.MethodPost, path, body)
	r.stream = func(body io.Reader) { reply, broken = s.parse(ctx, body) }
	_, err := s.client.do(ctx, r)
	switch shards := reply.shards; {
	case err != nil:
		return reply, err
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case sink.IsTimeout(broken):
		return reply, fmt.Errorf("the server went silent in mid-reply; check it, or raise Timeout from %s", s.client.http.Timeout())
	case broken != nil:
		return reply, broken
	case reply.timedOut:
		return reply, errors.New("the search timed out on the server; try again, or raise search.default_search_timeout")
	case shards.Get("failed").Raw != "0", shards.Get("successful").Int() != shards.Get("total").Int():
		return reply, shardError(shards)
	}
	return reply, nil
}

func shardError(shards gjson.Result) error {
	if !shards.IsObject() {
		return errUnreadable
	}
	text := fmt.Sprintf("only %d of %d shards answered", shards.Get("successful").Int(), shards.Get("total").Int())
	if reason := shards.Get("failures.0.reason"); reason.Exists() {
		text += ": " + parseFault(0, reason).String()
	}
	return errors.New(text + "; check the cluster's health, and try again")
}

func (s *scroll) parse(ctx context.Context, body io.Reader) (reply result, err error) {
	in := &s.in
	in.reset(body)
	for key := range in.members {
		switch string(key) {
		case "_scroll_id":
			if id := in.text(); id != "" {
				s.id = id
			}
		case "timed_out":
			reply.timedOut = string(in.value()) != "false"
		case "_shards":
			reply.shards = gjson.ParseBytes(in.value())
		case "hits":
			s.parseHits(ctx, &reply)
		default:
			in.value()
		}
	}
	return reply, in.finish()
}

func (s *scroll) parseHits(ctx context.Context, reply *result) {
	in := &s.in
	for key := range in.members {
		switch string(key) {
		case "total":
			reply.total = gjson.ParseBytes(in.value())
		case "hits":
			for more := in.open('[', ']'); more; more = in.more(']') {
				reply.bytes += int64(s.parseHit())
				if reply.hits++; in.err == nil && s.page.Full() {
					in.fail(s.turnPage(ctx))
				}
			}
		default:
			in.value()
		}
	}
}

// parseHit returns the size of the hit's _source.
func (s *scroll) parseHit() (size int) {
	in := &s.in
	var reference string
	for key := range in.members {
		switch string(key) {
		case "_id":
			reference = in.text()
		case "_source":
			source := in.value()
			if size = len(source); !s.sampling {
				s.page.Write(source)
			}
		default:
			in.value()
		}
	}
	switch {
	case reference == "":
		in.fail(errUnreadable)
	case size == 0:
		in.fail(errNoSource)
	case !s.sampling:
		s.page.End(reference)
	}
	return size
}
