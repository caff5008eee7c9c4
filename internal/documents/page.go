package documents

import (
	"context"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
)

// A page is a batch, with the memory behind its events.
type page struct {
	node
	reader *Reader
	keys   document.Rows // that were asked for; removes point into it
	events []fetchtask.Event
	// origins has, for the first events, the event of the source that each stands for.
	origins []*fetchtask.Event
	settle  func(context.Context) error // may be nil
	witness witness                     // the source's batch, if it is one
	partial bool                        // settling it settles nothing in the event table
	aloof   bool
	size    int // the most that it has held
}

// A node holds the rows of one query, and those of its sub-tables.
type node struct {
	database.Chunk
	order  []int   // the rows, parent by parent
	of     [][]int // for each parent, its part of order
	tables []*node
}

func (r *Reader) newPage() *page {
	p := r.pages.Get()
	p.reader, p.settle, p.witness, p.partial, p.aloof = r, nil, nil, false, false
	return p
}

func (p *page) Events() []fetchtask.Event { return p.events }

func (p *page) Partial() bool { return p.partial }
func (p *page) Aloof() bool   { return p.aloof }

// Witness passes on the call from another task's completion of the same batch.
func (p *page) Witness(ctx context.Context, q database.Querier, task *fetchtask.Task) error {
	if p.witness == nil {
		return nil
	}
	return p.witness.Witness(ctx, q, task)
}

// Settle tells the source's events what became of them, since it may go by that.
func (p *page) Settle(ctx context.Context) error {
	for i, origin := range p.origins {
		origin.Reference, origin.Fault = p.events[i].Reference, p.events[i].Fault
	}
	settle := p.settle
	p.release()
	if settle == nil {
		return nil
	}
	return settle(ctx)
}

// release offers the page for reuse, unless a large document has swollen it.
func (p *page) release() {
	clear(p.events)
	clear(p.origins)
	p.events, p.origins, p.settle = p.events[:0], p.origins[:0], nil
	if p.size <= 2*p.reader.settings.BatchBytes {
		p.reader.pages.Put(p)
	}
}

func (n *node) reset(columns []string) {
	n.Rows.Reset()
	n.Keys.Reset()
	n.Rows.Columns = columns
}

// table returns the node of the i-th sub-table.
func (n *node) table(i int) *node {
	for len(n.tables) <= i {
		n.tables = append(n.tables, new(node))
	}
	return n.tables[i]
}
