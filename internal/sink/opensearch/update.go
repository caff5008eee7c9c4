package opensearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
)

// prepare reads the stored documents of the updates among writes, and merges each
// here. The server's own partial update would merge nested objects, and round
// long decimals.
func (d *delivery) prepare(ctx context.Context, writes []write) error {
	var updates []*write
	d.body = append(d.body[:0], `{"ids":[`...)
	for i := range writes {
		if w := &writes[i]; w.change.Op == document.Update {
			updates = append(updates, w)
			d.body = append(document.AppendQuoted(d.body, w.change.Reference), ',')
		}
	}
	if len(updates) == 0 {
		return nil
	}
	d.body = append(d.body[:len(d.body)-1], "]}"...)
	// No filter_path here: filtering parses each _source, and rounds its numbers.
	reply, err := d.client.do(ctx, request{
		method: http.MethodPost, path: indexPath(d.index) + "/_mget?realtime=true",
		contentType: "application/json", body: d.body, maxReply: maxReply(len(writes)),
	})
	if err != nil {
		return err
	}
	docs := gjson.Get(reply, "docs").Array()
	if len(docs) != len(updates) || !gjson.Valid(reply) {
		return errUnreadable
	}
	for i, w := range updates {
		if err := w.merge(docs[i], d.clock.floor()); err != nil {
			return fmt.Errorf("read document %q: %w", w.change.Reference, err)
		}
	}
	return nil
}

// lineBreaks can stand only between the tokens of a document that someone else
// stored, and would end its line in a bulk request.
var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ")

// merge sets the write's source and guard from an entry of an _mget reply.
func (w *write) merge(doc gjson.Result, floor int64) error {
	entry := doc.Map()
	found, source := entry["found"], entry["_source"]
	sequence, term := entry["_seq_no"], entry["_primary_term"]
	f := parseFault(0, entry["error"])
	switch {
	case entry["_id"].Str != w.change.Reference:
		return errUnreadable
	case found.Type == gjson.False, f.kind == "index_not_found_exception":
		// Like the create action, this fails if the document has appeared meanwhile.
		// Unlike it, it also fails if it arrives late, after a removal.
		w.source, w.guard = w.change.Fields, guard{kind: above, n: max(w.lastVersion+1, floor)}
		return nil
	case entry["error"].Exists():
		return errors.New(f.String())
	case found.Type != gjson.True, sequence.Type != gjson.Number, term.Type != gjson.Number:
		return errUnreadable
	case !source.IsObject():
		return errors.New("the index keeps no _source, which an update needs; enable it, or send whole documents with EventTableType=add")
	}
	w.source = document.Merge([]byte(lineBreaks.Replace(source.Raw)), *w.change)
	w.guard = guard{kind: bySequence, n: sequence.Int(), term: term.Int()}
	if entry["_version"].Int() < floor {
		// The server takes one condition, and by sequence the version rises only by
		// one. Of two updates that both aim at the floor, the second still fails.
		w.guard = guard{kind: above, n: floor}
	}
	return nil
}
