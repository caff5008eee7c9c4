package torture

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A product is a row of the table, and the same fields of a document.
type product struct {
	ID, Stamp int64
	Name      string
	Tags      []tag // by id; only where init made the layout
}

// A tag is a row of the child table.
type tag struct {
	ID    int64
	Label string
}

func (p product) equal(other product) bool {
	return p.ID == other.ID && p.Stamp == other.Stamp && p.Name == other.Name && slices.Equal(p.Tags, other.Tags)
}

// A change is a committed insert, update or delete of some product.
type change struct {
	op    string
	stamp int64 // 0 for a remove, which reaches the sink without fields
}

// A verdict lists the differences between the database and the sink.
type verdict struct {
	lost  []string // a row without a document, or an event that never arrived in its turn
	wrong []string // a document that differs from its row
	extra []string // a document without a row, or an event that was never committed
}

func (v verdict) String() string {
	var text strings.Builder
	for _, kind := range []struct {
		name string
		list []string
	}{{"lost", v.lost}, {"wrong", v.wrong}, {"extra", v.extra}} {
		fmt.Fprintf(&text, "%d %s\n", len(kind.list), kind.name)
		for _, item := range kind.list[:min(len(kind.list), 5)] {
			fmt.Fprintf(&text, "    %s\n", item)
		}
	}
	return text.String()
}

// differences counts the findings.
func (v verdict) differences() int { return len(v.lost) + len(v.wrong) + len(v.extra) }

// audit compares the sink with the database. It reads that through the plain driver.
func (tr *trial) audit() (v verdict) {
	var p product
	table := make(map[string]product)
	tr.shop.each(tr.t, "SELECT id, stamp, name FROM products", []any{&p.ID, &p.Stamp, &p.Name}, func() {
		table[strconv.FormatInt(p.ID, 10)] = p
	})
	var id string
	if tr.layout.stock > 0 {
		var child tag
		tr.shop.each(tr.t, "SELECT product_id, id, label FROM tags ORDER BY id", []any{&id, &child.ID, &child.Label}, func() {
			if parent, found := table[id]; found {
				parent.Tags = append(parent.Tags, child)
				table[id] = parent
			}
		})
	}
	var c change
	history := make(map[string][]change)
	tr.shop.each(tr.t, "SELECT id, op, CASE WHEN op = 'remove' THEN 0 ELSE stamp END FROM history ORDER BY seq", []any{&id, &c.op, &c.stamp}, func() {
		history[id] = append(history[id], c)
	})

	v.compareDocuments(table, tr.sink.documents(tr.t), history)
	if f, ok := tr.sink.(file); ok {
		v.compareEvents(history, f.lines(tr.t), tr.layout.keepsAll)
	}
	if b := tr.broker; b != nil {
		b.collect(tr.t)
		v.compareMessages(history, b.witnessed)
		var seq string
		rows := make(map[string]string)
		tr.shop.each(tr.t, "SELECT seq, id FROM history", []any{&seq, &id}, func() { rows[seq] = id })
		v.compareWatched(rows, b.watched)
	}
	return v
}

// compareDocuments uses history only to explain what it finds.
func (v *verdict) compareDocuments(table, documents map[string]product, history map[string][]change) {
	latest := func(id string) []change { return history[id][max(0, len(history[id])-4):] }
	for _, id := range slices.Sorted(maps.Keys(table)) {
		switch document, found := documents[id]; {
		case !found:
			v.lost = append(v.lost, fmt.Sprintf("product %s has no document; its last changes were %v", id, latest(id)))
		case !document.equal(table[id]):
			v.wrong = append(v.wrong, fmt.Sprintf("product %s is %v, but has the document %v; its last changes were %v", id, table[id], document, latest(id)))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(documents)) {
		if _, found := table[id]; !found {
			v.extra = append(v.extra, fmt.Sprintf("product %s is gone, but has the document %v; its last changes were %v", id, documents[id], latest(id)))
		}
	}
}

// compareEvents sees what the final state hides. Only committed values may arrive.
// If the layout keeps all changes, each product's must arrive in order, with any
// repeats between them.
func (v *verdict) compareEvents(history map[string][]change, lines []line, all bool) {
	committed := make(map[int64]string)
	for id, changes := range history {
		for _, c := range changes {
			committed[c.stamp] = id
		}
	}
	arrived := make(map[string][]change)
	for _, l := range lines {
		arrived[l.Reference] = append(arrived[l.Reference], change{l.Op, l.Fields.Stamp})
		if l.Op != "remove" && committed[l.Fields.Stamp] != l.Reference {
			v.extra = append(v.extra, fmt.Sprintf("product %s got %v, which was never committed", l.Reference, l.Fields))
		}
	}
	if !all {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(history)) {
		rest := arrived[id]
		for _, c := range history[id] {
			at := slices.Index(rest, c)
			if rest = rest[at+1:]; at < 0 {
				v.lost = append(v.lost, fmt.Sprintf("product %s did not get %v in its turn", id, c))
			}
		}
	}
}
