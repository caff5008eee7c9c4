package meilisearch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/sink"
)

const (
	firstPage = 100 // documents, before their size is known
	maxPage   = 50_000
	pageBytes = 4 << 20
	// maxOverlap is how many pages' worth may be read again in one request.
	maxOverlap = 8
	// maxSetbacks is how many pages in a row may bring a scan no further.
	maxSetbacks = 1000
	// everything stands for a number of documents that the server does not tell.
	everything = math.MaxInt32
)

// Scan visits the documents in the server's order.
//
// The server has no cursor, only offsets, and each document that is removed or
// replaced may move those behind it one place forward. Its list of tasks tells how
// many can have gone, so a page counts only if it begins at least that far before
// the end of the last one.
func (r *Reader) Scan(ctx context.Context, visit func(reference string, fields []byte) error) error {
	index, err := r.client.locate(ctx, r.generation)
	if err != nil {
		return err
	}
	if err := r.client.checkPrimaryKey(ctx, index); err != nil {
		return except(err, noIndex)
	}
	created, err := r.client.created(ctx, index)
	if err != nil {
		return err
	}
	s := scan{client: r.client, index: index, visit: visit}
	if err := s.run(ctx); err != nil {
		return err
	}
	if now, err := r.client.created(ctx, index); err != nil || now == created {
		return err
	}
	return fmt.Errorf("index %s was replaced while it was being read; try again", index)
}

type scan struct {
	client *client
	index  string
	filter string // empty for every document
	visit  func(reference string, fields []byte) error
	fields []byte
	// recent and older hold the references last visited, which pages that overlap repeat.
	recent, older map[xxh3.Uint128]bool
}

func (s *scan) run(ctx context.Context) error {
	// Every task up to since had finished before the last page was read, and every
	// task up to settled has by now.
	since, err := s.lastFinished(ctx)
	if err != nil {
		return err
	}
	settled := since
	// As of the last page, the documents before done have been visited or have changed.
	done, furthest, overlap, size := 0, 0, 0, firstPage
	for setbacks := 0; setbacks < maxSetbacks; setbacks++ {
		offset, limit := max(0, done-overlap), size+min(done, overlap)
		page, err := s.fetch(ctx, offset, limit)
		if errors.Is(err, sink.ErrLongReply) && limit > 1 {
			size, overlap = max(1, size/8), overlap/8
			continue
		} else if err != nil {
			return err
		}
		gone, finished, err := s.churn(ctx, since)
		if err != nil {
			return err
		}
		since, settled = settled, finished
		if done = max(0, done-gone); offset <= done {
			n, err := s.visitPage(ctx, page)
			if err != nil || n < limit {
				return err
			}
			done, size = offset+n, min(max(1, pageBytes/(len(page.Raw)/n)), maxPage)
		}
		if overlap = min(2*min(gone, maxPage), maxOverlap*size); done > furthest {
			furthest, setbacks = done, 0
		}
	}
	return fmt.Errorf("index %s changes faster than it can be read; try again when fewer tasks are waiting on the server", s.index)
}

func (s *scan) fetch(ctx context.Context, offset, limit int) (gjson.Result, error) {
	if s.filter == "" {
		return s.client.get(ctx, fmt.Sprintf("%s/documents?offset=%d&limit=%d", indexPath(s.index), offset, limit), "results")
	}
	body := fmt.Appendf(nil, `{"offset":%d,"limit":%d,"filter":%s}`, offset, limit, document.AppendQuoted(nil, s.filter))
	page, err := s.client.call(ctx, http.MethodPost, indexPath(s.index)+"/documents/fetch", body)
	if err == nil && !page.Get("results").IsArray() {
		err = s.client.stranger()
	}
	return page, err
}

func (s *scan) visitPage(ctx context.Context, page gjson.Result) (n int, err error) {
	page.Get("results").ForEach(func(_, stored gjson.Result) bool {
		n++
		var reference string
		reference, s.fields = split(s.fields[:0], stored)
		if err = ctx.Err(); err == nil && s.isNew(reference) {
			err = s.visit(reference, s.fields)
		}
		return err == nil
	})
	return n, err
}

func (s *scan) isNew(reference string) bool {
	key := xxh3.HashString128(reference)
	if s.recent[key] || s.older[key] {
		return false
	}
	if s.recent == nil || len(s.recent) == 2*maxPage {
		s.older, s.recent = s.recent, map[xxh3.Uint128]bool{}
	}
	s.recent[key] = true
	return true
}

// lastFinished returns the uid of the index's newest task that has run, or -1. The
// tasks of one index run in order.
func (s *scan) lastFinished(ctx context.Context) (int64, error) {
	list, err := s.client.get(ctx, "/tasks?limit=1&statuses=succeeded,failed&indexUids="+s.index, "results")
	if uid := list.Get("results.0.uid"); uid.Exists() {
		return uid.Int(), err
	}
	return -1, err
}

// churn returns how many documents the tasks after since can remove or replace, and
// the newest that has run. Waiting tasks count, since the list may lag behind the index.
func (s *scan) churn(ctx context.Context, since int64) (gone int, finished int64, err error) {
	finished = since
	for from := ""; ; {
		list, err := s.client.get(ctx, "/tasks?limit=50&indexUids="+s.index+from, "results")
		if err != nil {
			return 0, 0, err
		}
		for _, task := range list.Get("results").Array() {
			uid := task.Get("uid").Int()
			if uid <= since {
				return gone, finished, nil
			}
			if !unfinished(task) && task.Get("status").Str != "canceled" {
				finished = max(finished, uid)
			}
			gone = int(min(int64(gone)+reach(task), everything))
		}
		next := list.Get("next")
		if next.Type != gjson.Number {
			return gone, finished, nil
		}
		from = "&from=" + next.Raw
	}
}

// reach is the most documents that a task removes or replaces.
func reach(task gjson.Result) int64 {
	details := task.Get("details")
	for _, name := range []string{"receivedDocuments", "deletedDocuments"} {
		if n := details.Get(name); n.Type == gjson.Number {
			return n.Int()
		}
	}
	if n := details.Get("providedIds"); n.Exists() && details.Get("originalFilter").Str == "" {
		return n.Int()
	}
	return everything
}
