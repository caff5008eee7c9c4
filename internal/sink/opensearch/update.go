package opensearch

import (
	"context"
	"fmt"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

// prepare reads the stored documents of the updates among writes, and merges each
// here. The server's own partial update would merge nested objects, and round
// long decimals.
func (d *delivery) prepare(ctx context.Context, writes []write) error {
	var updates []*write
	var references []string
	for i := range writes {
		if w := &writes[i]; w.change.Op == document.Update {
			updates, references = append(updates, w), append(references, w.change.Reference)
		}
	}
	if len(updates) == 0 {
		return nil
	}
	entries, err := d.client.mget(ctx, d.index, references, maxReply(len(writes)))
	if err != nil {
		return err
	}
	for i, w := range updates {
		if entries[i].found && entries[i].source == "" {
			return fmt.Errorf("read document %q: the index keeps no _source, which an update needs; enable it, or send whole documents with EventTableType=add", w.change.Reference)
		}
		if w.edit != nil {
			w.patch(entries[i])
		} else {
			w.merge(entries[i], d.clock.floor())
		}
	}
	return nil
}

// lineBreaks can stand only between the tokens of a document that someone else
// stored, and would end its line in a bulk request.
var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ")

// merge sets the write's source and guard from the stored document.
func (w *write) merge(stored entry, floor int64) {
	if !stored.found {
		// Like the create action, this fails if the document has appeared meanwhile.
		// Unlike it, it also fails if it arrives late, after a removal.
		w.source, w.guard = w.change.Fields, guard{kind: above, n: max(w.lastVersion+1, floor)}
		return
	}
	w.source = document.Merge([]byte(lineBreaks.Replace(stored.source)), *w.change)
	w.guard = guard{kind: bySequence, n: stored.sequence, term: stored.term}
	if stored.version < floor {
		// The server takes one condition, and by sequence the version rises only by
		// one. Of two updates that both aim at the floor, the second still fails.
		w.guard = guard{kind: above, n: floor}
	}
}
