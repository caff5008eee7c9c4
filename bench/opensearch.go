package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/opensearch"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

// opensearch drains the table into a real server, each time into a new index.
func (m *matrix) opensearch(ctx context.Context, g *group) error {
	if err := g.shape.fill(ctx, m.table, g.rows); err != nil {
		return err
	}
	last, err := m.lastEvents(ctx, g)
	if err != nil {
		return err
	}
	bento := m.peer(g)
	if m.engine == nil {
		if m.engine, err = testserver.Start(ctx, "opensearch", testserver.Options{Durable: true}); err != nil {
			return err
		}
		// The first run would pay for the server's compiler.
		if _, err := m.intoOpenSearch(ctx, g, bento, last); err != nil {
			return fmt.Errorf("warm OpenSearch up: %w", err)
		}
	}
	return m.beside(g, bento, func(e *entry) (result, error) { return m.intoOpenSearch(ctx, g, e, last) })
}

// stopEngine keeps an idle OpenSearch from taking CPU time from the next cases.
func (m *matrix) stopEngine() {
	if m.engine != nil {
		m.engine.Stop()
		m.engine = nil
	}
}

// intoOpenSearch wants every document in the index, and from tablefeed each at its last event.
func (m *matrix) intoOpenSearch(ctx context.Context, g *group, e *entry, last []int) (_ result, err error) {
	const index = `{"settings":{"number_of_replicas":0},"mappings":{"properties":{
		"title":{"type":"text"},"content":{"type":"text"},"price":{"type":"double"},"updated":{"type":"date"}}}}`
	c, reply := client{m.engine.URL}, new(bytes.Buffer)
	if err := c.call(ctx, reply, http.MethodPut, "/events", index); err != nil {
		return result{}, err
	}
	defer func() { err = errors.Join(err, c.call(ctx, reply, http.MethodDelete, "/events", "")) }()
	r, err := m.untilEmpty(ctx, e.contender, c.url)
	if err != nil {
		return r, err
	}
	tally, h := g.shape.tally(m.table, g.rows), newHistory(len(last))
	documents := scanOf(opensearch.OpenReader, opensearch.Config{URL: []config.Secret{config.Secret(c.url)}, Index: "events", Timeout: time.Minute})
	err = tally.audit(ctx, func(ctx context.Context, visit func(string, []byte) error) error {
		return documents(ctx, func(reference string, fields []byte) error {
			if err := visit(reference, fields); err != nil {
				return err
			}
			h.latest[tally.rowOf([]byte(reference))-1] = eventOf(fields)
			return nil
		})
	})
	if err != nil || e.peer {
		return r, err
	}
	return r, h.endsWith(last)
}

// untilEmpty times a drain of a copy of the table into a sink that can only be read afterwards.
func (m *matrix) untilEmpty(ctx context.Context, c contender, sinkURL string) (result, error) {
	return m.onClone(ctx, func(t *table) (result, error) {
		return measure(ctx, c, t.url, sinkURL, func(exited <-chan struct{}) (time.Time, error) {
			return awaitEmpty(ctx, t.empty, new(standIn), exited)
		})
	})
}
