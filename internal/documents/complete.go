package documents

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
)

// Complete gives the task's events their current rows, and lets all others pass.
//
// For a sync task, it replaces the events of Remover by an add for each row that
// DocumentSQL has for their keys, and a remove for each key that has none. For
// any other, it attaches the sub-tables. A batch whose rows outgrow BatchBytes
// becomes several, the last of which settles it.
//
// The source has no goroutine of its own; ReadAhead adds one.
func (r *Reader) Complete(events fetchtask.Source) fetchtask.Source {
	if !r.syncs() && len(r.root.children) == 0 {
		return events
	}
	return &completion{Reader: r, source: events}
}

type completion struct {
	*Reader
	source fetchtask.Source

	batch  fetchtask.Batch
	events []fetchtask.Event // what is left of batch
	roles  []role            // one for each event of batch
	wanted int               // how many of events are
	seen   keySet

	suited *shape // has been checked against the templates
}

// A role is what becomes of an event.
type role uint8

const (
	passed   role = iota // it is another task's, or needs no rows
	wanted               // its rows are read
	repeated             // an earlier event of the batch has its key
)

func (c *completion) Read(ctx context.Context) (fetchtask.Batch, error) {
	if c.wanted == 0 {
		batch, err := c.source.Read(ctx)
		if err != nil {
			return nil, err
		}
		if err := c.begin(batch); err != nil {
			return nil, err
		}
		if c.wanted == 0 {
			return batch, nil
		}
	}
	var events, keys int
	p, err := c.fill(ctx, c.wanted, func(l *loader, p *page, n int) error {
		if err := c.testify(ctx, l); err != nil {
			return err
		}
		events, keys = c.extent(n), n
		if p.events, p.origins = p.events[:0], p.origins[:0]; c.syncs() {
			return c.replace(ctx, l, p, events)
		}
		return c.extend(ctx, l, p, events)
	})
	if err != nil {
		return nil, err
	}
	p.witness, _ = c.batch.(witness)
	if c.events, c.wanted = c.events[events:], c.wanted-keys; c.wanted == 0 {
		p.settle, p.aloof = c.batch.Settle, fetchtask.IsAloof(c.batch)
	}
	p.partial = c.wanted > 0 || fetchtask.IsPartial(c.batch)
	return p, nil
}

// A witness is a batch that wants to see the snapshot in which its events are completed.
type witness interface {
	Witness(ctx context.Context, q database.Querier, task *fetchtask.Task) error
}

func (c *completion) testify(ctx context.Context, l *loader) error {
	if batch, ok := c.batch.(witness); ok {
		return batch.Witness(ctx, l.tx, cmp.Or(c.remover, c.task))
	}
	return nil
}

// begin gives each event of a batch its role.
func (c *completion) begin(batch fetchtask.Batch) error {
	c.batch, c.events, c.roles = batch, batch.Events(), c.roles[:0]
	c.seen.reset()
	var rows *document.Rows
	var columns []int
	var key []byte
	for _, event := range c.events {
		role := passed
		switch {
		case event.Fault != "" || event.Covered:
		case c.syncs() && event.Task == c.remover:
			if event.Row.Rows != rows {
				rows = event.Row.Rows
				if err := c.pattern.Require("ReferenceColumns", rows.Columns, c.root.keys...); err != nil {
					return err
				}
				columns = positions(columns[:0], rows, c.root.keys)
			}
			role, key = repeated, appendText(key[:0], event.Row, columns)
			if _, isNew := c.seen.add(key); isNew {
				role = wanted
			}
		case !c.syncs() && event.Task == c.task && !c.pattern.Removes(event.Row):
			role = wanted
		}
		if c.roles = append(c.roles, role); role == wanted {
			c.wanted++
		}
	}
	return nil
}

func (c *completion) role(event int) role { return c.roles[len(c.roles)-len(c.events)+event] }

// extent returns how many of the events go with the next n wanted ones.
func (c *completion) extent(n int) int {
	for i := range c.events {
		if c.role(i) == wanted {
			if n--; n < 0 {
				return i
			}
		}
	}
	return len(c.events)
}

// replace makes a sync task's page. What it reads is newer than any event that
// passes, and so comes after them.
func (c *completion) replace(ctx context.Context, l *loader, p *page, events int) error {
	p.keys.Reset()
	p.keys.Columns = c.root.keys
	var rows *document.Rows
	var columns []int
	for i, event := range c.events[:events] {
		switch c.role(i) {
		case passed:
			p.events, p.origins = append(p.events, event), append(p.origins, &c.events[i])
		case wanted:
			if event.Row.Rows != rows {
				rows, columns = event.Row.Rows, positions(columns[:0], event.Row.Rows, c.root.keys)
			}
			for _, column := range columns {
				p.keys.Append(event.Row.Value(column))
			}
		}
	}
	if err := l.find(ctx, p); err != nil {
		return err
	}
	return l.announce(p)
}

// extend makes the page of a task that is not sync. It copies the events' rows,
// because an earlier batch may be rendering from the same Rows.
func (c *completion) extend(ctx context.Context, l *loader, p *page, events int) error {
	p.reset(nil)
	for i, event := range c.events[:events] {
		if c.role(i) == wanted {
			if p.Rows.Len() > 0 && !slices.Equal(p.Rows.Columns, event.Row.Rows.Columns) {
				return errFull // they must go in separate batches
			}
			p.Rows.Columns = event.Row.Rows.Columns
			p.Rows.AppendRow(event.Row)
			if event.Row = p.Rows.Row(p.Rows.Len() - 1); l.oversize {
				event.Fault = l.tooLarge()
			}
		}
		p.events, p.origins = append(p.events, event), append(p.origins, &c.events[i])
	}
	if err := l.current.joins(p.Rows.Columns); err != nil {
		return err
	}
	if c.suited != l.current {
		if err := c.suits(l.current, p.Rows.Columns); err != nil {
			return err
		}
		c.suited = l.current
	}
	return l.attach(ctx, l.current, &p.node)
}

// Keys is Complete for a sync task, over keys that have no events. Their cells are
// as documents show them, or the text of that.
func (r *Reader) Keys(keys *document.Rows) fetchtask.Source {
	return r.Complete(&keySource{reader: r, keys: keys})
}

type keySource struct {
	reader *Reader
	keys   *document.Rows
	next   int
}

func (s *keySource) Read(context.Context) (fetchtask.Batch, error) {
	if s.keys == nil || s.next == s.keys.Len() {
		return nil, io.EOF
	}
	events := make(keyBatch, min(s.reader.settings.BatchSize, s.keys.Len()-s.next))
	for i := range events {
		events[i] = fetchtask.Event{Task: s.reader.remover, Row: s.keys.Row(s.next + i)}
	}
	s.next += len(events)
	return events, nil
}

type keyBatch []fetchtask.Event

func (b keyBatch) Events() []fetchtask.Event  { return b }
func (keyBatch) Settle(context.Context) error { return nil }
