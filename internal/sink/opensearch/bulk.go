package opensearch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// A write is a change on its way to the server.
type write struct {
	change *document.Change
	index  int // of the change, for a refusal
	round  int
	source []byte // the document to store
	guard  guard
	// lastVersion is the latest version seen of a document that an update found missing.
	lastVersion int64
	// edit, if set, makes the source from the stored document in place of a merge.
	edit *sink.Edit
}

// A failure is an item of a reply that confirms nothing.
type failure struct {
	position int
	fault
}

// Without status, the items that succeeded would vanish and the others shift.
const bulkPath = "/_bulk?filter_path=error,items.*.status,items.*.error"

// maxReply bounds the memory for a reply about n documents. A request whose
// reply is longer is split.
func maxReply(n int) int64 {
	if n == 1 {
		return 256 << 20
	}
	return 4 << 20
}

// bulk sends the writes once, and returns those that were not confirmed.
func (d *delivery) bulk(ctx context.Context, writes []write) ([]failure, error) {
	d.body = appendBulk(d.body[:0], writes, d.clock.next())
	reply, err := d.client.do(ctx, request{
		method: http.MethodPost, path: indexPath(d.index) + bulkPath,
		contentType: "application/x-ndjson", body: d.body, maxReply: maxReply(len(writes)),
	})
	if err != nil {
		return nil, err
	}
	failures, err := scanReply(reply, writes)
	for _, f := range failures {
		// The node that holds the shard has a limit of its own.
		if f.oversize() {
			return nil, &statusError{"the shard", f.fault}
		}
	}
	return failures, err
}

func appendBulk(dst []byte, writes []write, version int64) []byte {
	const actionSize = 80
	size := 0
	for i := range writes {
		size += actionSize + len(writes[i].change.Reference) + len(writes[i].source)
	}
	if size > cap(dst) {
		dst = slices.Grow(dst, size+size/16) // the next batch is seldom quite the same size
	}
	var scratch [actionSize]byte
	clocked := guard{kind: above, n: version}.appendTo(scratch[:0])
	for i := range writes {
		w := &writes[i]
		if w.change.Op == document.Remove {
			dst = append(dst, `{"delete":{"_id":`...)
		} else {
			dst = append(dst, `{"index":{"_id":`...)
		}
		dst = document.AppendQuoted(dst, w.change.Reference)
		if w.guard.kind == byClock {
			dst = append(dst, clocked...)
		} else {
			dst = w.guard.appendTo(dst)
		}
		if w.change.Op != document.Remove {
			dst = append(append(dst, w.source...), '\n')
		}
	}
	return dst
}

var errUnreadable = errors.New("the reply is not a search server's; check URL, and any proxy on the way")

// scanReply checks every item, whatever the reply's own "errors" says.
func scanReply(reply string, writes []write) (failures []failure, err error) {
	if allStored(reply, len(writes)) {
		return nil, nil
	}
	items := gjson.Get(reply, "items")
	if !items.IsArray() || !gjson.Valid(reply) {
		return nil, errUnreadable
	}
	count := 0
	items.ForEach(func(_, item gjson.Result) bool {
		position := count
		if count++; position >= len(writes) {
			return true
		}
		var status, description gjson.Result
		item.ForEach(func(_, result gjson.Result) bool {
			result.ForEach(func(key, value gjson.Result) bool {
				switch key.Str {
				case "status":
					status = value
				case "error":
					description = value
				}
				return true
			})
			return false
		})
		switch code, clean := int(status.Num), description.Type == gjson.Null; {
		case status.Type != gjson.Number:
			err = errUnreadable
		case clean && (code == http.StatusOK || code == http.StatusCreated):
		case clean && code == http.StatusNotFound && writes[position].change.Op == document.Remove:
		default:
			failures = append(failures, failure{position, parseFault(code, description)})
		}
		return err == nil
	})
	switch {
	case err != nil:
		return nil, err
	case count != len(writes):
		return nil, fmt.Errorf("the reply has %d items for %d documents; check any proxy on the way", count, len(writes))
	}
	return failures, nil
}

// allStored knows the usual reply by its bytes: n documents, each created or replaced.
func allStored(reply string, n int) bool {
	const created, replaced = `{"index":{"status":201}}`, `{"index":{"status":200}}`
	for before := `{"items":[`; n > 0; n, before = n-1, "," {
		item, ok := strings.CutPrefix(reply, before)
		if !ok || !strings.HasPrefix(item, created) && !strings.HasPrefix(item, replaced) {
			return false
		}
		reply = item[len(created):]
	}
	return reply == "]}"
}

// probe proves that the server takes requests with the form and guard of w, by
// deleting a document that does not exist.
func (d *delivery) probe(ctx context.Context, w write) error {
	w.change, w.source = &document.Change{Op: document.Remove, Reference: "tablefeed-probe-" + rand.Text()}, nil
	failures, err := d.bulk(ctx, []write{w})
	switch {
	case divisible(err):
		// Not wrapped, or the caller would take it for a fault of its own documents.
		return errors.New("even a harmless request fails, so check URL and any proxy on the way: " + err.Error())
	case err == nil && len(failures) > 0 && !failures[0].conflict():
		return errors.New(failures[0].String())
	}
	return err
}
