package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync"
)

// A history follows which event each document is at.
type history struct {
	mu       sync.Mutex
	latest   []int // by document - 1: the key of its event
	request  []int // by document - 1: the unanswered request that holds it, or 0
	requests int
	disorder error // the first breach
}

func newHistory(documents int) *history {
	return &history{latest: make([]int, documents), request: make([]int, documents)}
}

// apply takes one request, which stays unanswered during wait. Two of those must not
// share a document, as a real sink could apply them in either order.
func (h *history) apply(arrivals []arrival, wait func()) {
	h.mu.Lock()
	h.requests++
	for _, a := range arrivals {
		i, event := a.id-1, eventOf(a.document)
		switch {
		case h.disorder != nil:
		case event < h.latest[i]:
			h.disorder = fmt.Errorf("document %d went back from event %d to %d", a.id, h.latest[i], event)
		case h.request[i] != 0 && h.request[i] != h.requests:
			h.disorder = fmt.Errorf("document %d was in two requests at once", a.id)
		}
		h.latest[i], h.request[i] = event, h.requests
	}
	h.mu.Unlock()
	wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, a := range arrivals {
		h.request[a.id-1] = 0
	}
}

// endsWith is an error unless the order was kept, and each document is at its last event.
func (h *history) endsWith(last []int) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, event := range last {
		if h.latest[i] != event {
			return cmp.Or(h.disorder, fmt.Errorf("document %d is at event %d, and its last is %d", i+1, h.latest[i], event))
		}
	}
	return h.disorder
}

func eventOf(document []byte) int {
	_, rest, _ := bytes.Cut(document, []byte(`"id":`))
	return number(rest[:max(bytes.IndexAny(rest, ",}"), 0)])
}

// lastEvents asks the table for the key of each document's last event.
func (m *matrix) lastEvents(ctx context.Context, g *group) ([]int, error) {
	return column[int](ctx, m.table, fmt.Sprintf("SELECT max(id) FROM event_adds GROUP BY %[1]s ORDER BY %[1]s", cmp.Or(g.shape.job().References, "id")))
}
