package main

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
	"github.com/tablefeed/tablefeed/internal/sink/meilisearch"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

// withMeilisearch gives each run a new server, so that none inherits another's files.
func withMeilisearch(ctx context.Context, run func(meilisearch.Config) (result, error)) (result, error) {
	server, err := testserver.Start(ctx, "meilisearch", testserver.Options{Durable: true})
	if err != nil {
		return result{}, err
	}
	defer server.Stop()
	address, key, err := testserver.MeilisearchKey(server.URL)
	if err != nil {
		return result{}, err
	}
	return run(meilisearch.Config{URL: config.Secret(address), APIKey: config.Secret(key), Index: "events"})
}

func (b *sinkBench) meilisearch(ctx context.Context, t *trial) (result, error) {
	return withMeilisearch(ctx, func(c meilisearch.Config) (result, error) {
		settings := "Type=meilisearch\nURL=" + string(c.URL) + "\nAPIKey=" + string(c.APIKey) + "\nIndex=" + c.Index
		return b.readBack(ctx, t, settings, scanOf(meilisearch.OpenReader, c))
	})
}

func (b *sinkBench) direct(ctx context.Context, t *trial) (result, error) {
	if b.batches == nil {
		if err := b.makeBatches(ctx, t); err != nil {
			return result{}, fmt.Errorf("make the batches: %w", err)
		}
		flushDisks()
	}
	return withMeilisearch(ctx, func(c meilisearch.Config) (result, error) {
		start := time.Now()
		if err := postBatches(ctx, c, b.batches); err != nil {
			return result{}, err
		}
		r := result{seconds: time.Since(start).Seconds()}
		return r, b.audit(ctx, t, scanOf(meilisearch.OpenReader, c))
	})
}

// makeBatches records a drain, so that the documents and their batches are tablefeed's own.
func (b *sinkBench) makeBatches(ctx context.Context, t *trial) error {
	var mu sync.Mutex
	tally := newStandIn(t.rows, b.articles)
	tally.keep = func(arrivals []arrival) error {
		batch := []byte{'['}
		for _, a := range arrivals {
			batch = fmt.Appendf(batch, `%s,"_id":"%d"},`, a.document[:len(a.document)-1], a.id)
		}
		batch[len(batch)-1] = ']'
		mu.Lock()
		defer mu.Unlock()
		b.batches = append(b.batches, batch)
		return nil
	}
	_, err := b.intoBulk(ctx, t, tally)
	return err
}

// postBatches enqueues them all before it waits, which lets the server index them together.
func postBatches(ctx context.Context, c meilisearch.Config, batches [][]byte) error {
	client, err := sink.NewHTTPClient("", stallLimit)
	if err != nil {
		return err
	}
	defer client.Close()
	header := http.Header{"Content-Type": {"application/json"}}
	sink.Token("Bearer", c.APIKey).Authorize(header)
	call := func(method, path string, body []byte) (gjson.Result, error) {
		reply, err := client.Do(ctx, sink.Request{Method: method, URL: string(c.URL) + path, Header: header, Body: body})
		if err == nil && !reply.OK() {
			err = fmt.Errorf("%s %s: %d: %.1000s", method, path, reply.Status, reply.Body)
		}
		return gjson.Parse(reply.Body), err
	}

	var tasks []string
	for _, batch := range batches {
		reply, err := call(http.MethodPost, "/indexes/"+c.Index+"/documents?primaryKey=_id", batch)
		if err != nil {
			return err
		}
		tasks = append(tasks, reply.Get("taskUid").Raw)
	}
	for len(tasks) > 0 {
		task, err := call(http.MethodGet, "/tasks/"+tasks[0], nil)
		switch status := task.Get("status").Str; {
		case err != nil:
			return err
		case status == "succeeded":
			tasks = tasks[1:]
		case status == "enqueued", status == "processing":
			time.Sleep(20 * time.Millisecond)
		default:
			return fmt.Errorf("a task ended as %.1000s", task.Raw)
		}
	}
	return nil
}
