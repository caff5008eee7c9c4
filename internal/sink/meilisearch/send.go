package meilisearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

// send gets each of the writes indexed or refused. They are all removals, or none is.
func (d *delivery) send(ctx context.Context, writes []write) error {
	if len(writes) == 0 {
		return nil
	}
	if err := d.queue.Acquire(ctx, 1); err != nil {
		return err
	}
	err := d.post(ctx, writes)
	if d.queue.Release(1); suspect(err) == nil {
		return err
	}
	// Tasks that the server runs together also fail together, so the bad document
	// may be another call's. With the queue to ourselves, it can only be ours.
	if err := d.queue.Acquire(ctx, wholeQueue); err != nil {
		return err
	}
	defer d.queue.Release(wholeQueue)
	return d.isolate(ctx, writes)
}

// isolate halves the writes until those that fail stand alone.
func (d *delivery) isolate(ctx context.Context, writes []write) error {
	err := d.post(ctx, writes)
	f := suspect(err)
	switch {
	case f == nil:
		return err
	case len(writes) == 1:
		return d.judge(ctx, writes[0], f)
	}
	for half := range slices.Chunk(writes, (len(writes)+1)/2) {
		if err := d.isolate(ctx, half); err != nil {
			return err
		}
	}
	return nil
}

// culprit finds the id in a task's error. The server quotes it in two ways.
var culprit = regexp.MustCompile("document with the id: `\"?([\\w-]+)")

// judge refuses a write that failed alone, unless the fault may lie elsewhere.
func (d *delivery) judge(ctx context.Context, w write, f *fault) error {
	named := culprit.FindStringSubmatch(f.message)
	if w.Op == document.Remove || named != nil && named[1] != idOf(w.Reference) {
		return f
	}
	if named == nil {
		// A proxy may be rejecting everything, or another program's task have failed ours.
		if err := d.client.perform(ctx, http.MethodPost, addPath(d.index), []byte("[]")); err != nil {
			return err
		}
		if err := d.post(ctx, []write{w}); suspect(err) == nil {
			return err
		}
	}
	d.refuse(w, fmt.Sprintf("the server rejects this document of %d bytes: %v", len(w.source), f))
	return nil
}

// fieldOverflow is the internal error of a request with more field names than the server can number.
const fieldOverflow = "keys must be inserted in order"

// suspect returns the fault in err if a single document can have caused it.
func suspect(err error) *fault {
	f, ok := errors.AsType[*fault](err)
	if ok && (f.status == http.StatusRequestEntityTooLarge || strings.HasPrefix(f.message, fieldOverflow) || failedWith(f,
		"malformed_payload", "invalid_document_geo_field", "invalid_vectors_type", "invalid_vector_dimensions", "max_fields_limit_exceeded")) {
		return f
	}
	return nil
}

// post runs the writes as one task.
func (d *delivery) post(ctx context.Context, writes []write) error {
	size := 0
	for _, w := range writes {
		size += len(w.source) + len(w.Reference) + len(`,"_id":"",`)
	}
	body := append(make([]byte, 0, size+1), '[')
	for _, w := range writes {
		if w.Op == document.Remove {
			body = appendID(body, idOf(w.Reference))
		} else {
			body = appendDocument(body, w.Reference, w.source)
		}
		body = append(body, ',')
	}
	body[len(body)-1] = ']'
	if writes[0].Op == document.Remove {
		return d.client.remove(ctx, d.index, body)
	}
	return d.client.perform(ctx, http.MethodPost, addPath(d.index), body)
}

// remove first makes sure of the primary key, since under another one the ids would
// name someone else's documents.
func (c *client) remove(ctx context.Context, index string, ids []byte) error {
	if err := c.checkPrimaryKey(ctx, index); except(err, noIndex) != nil {
		return err
	}
	// Even a missing index needs the task: an earlier one that creates it may be waiting.
	return except(c.perform(ctx, http.MethodPost, removePath(index), ids), noIndex)
}

func (c *client) checkPrimaryKey(ctx context.Context, index string) error {
	about, err := c.get(ctx, indexPath(index), "createdAt")
	if key := about.Get("primaryKey").Str; err == nil && key != "" && key != idField {
		return fmt.Errorf("the index has the primary key %q; %s", key, primaryKeyRemedy)
	}
	return err
}
