package eventtable

import (
	"context"
	"fmt"
	"io"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
)

// A Preview is a fetchtask.Source for a dry run. It reads in a read-only
// transaction, and reports the delete statements instead of running them.
type Preview struct {
	// Selects says which events the statements are for. Nil selects none.
	Selects func(fetchtask.Event) bool
	// OnDelete hears of each statement that would have run.
	OnDelete func(database.Statement)

	plan   *plan
	cursor *database.Cursor
	done   bool
	close  func()
}

// Preview starts to read the table: its first rows, or with limit zero all.
func (t *Table) Preview(ctx context.Context, limit int) (_ *Preview, err error) {
	ctx, cancel := context.WithCancel(ctx)
	p := &Preview{close: cancel}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	tx, err := t.db.BeginRead(ctx)
	if err != nil {
		return nil, t.blame("SQL", err)
	}
	p.close = func() { cancel(); _ = tx.Rollback() }
	if p.plan, err = t.plan(ctx, tx); err != nil {
		return nil, err
	}
	query := p.plan.read.whole()
	if limit > 0 {
		query.SQL += fmt.Sprintf(" LIMIT %d", limit)
	}
	if p.cursor, err = t.db.Select(ctx, tx, query, p.plan.read.selection); err != nil {
		return nil, t.blame("SQL", err)
	}
	return p, nil
}

// Read implements fetchtask.Source.
func (p *Preview) Read(context.Context) (fetchtask.Batch, error) {
	if p.done {
		return nil, io.EOF
	}
	b := &previewBatch{preview: p}
	more, err := p.cursor.Read(&b.chunk, p.plan.settings.BatchSize, p.plan.settings.BatchBytes)
	if err != nil {
		return nil, p.plan.blame("SQL", err)
	}
	p.done = !more
	for i := range b.chunk.Rows.Len() {
		b.events = append(b.events, fetchtask.Event{Task: p.plan.Task, Row: b.chunk.Rows.Row(i)})
	}
	return b, nil
}

// Close ends the transaction.
func (p *Preview) Close() {
	p.close()
	if p.cursor != nil {
		_ = p.cursor.Close()
	}
}

type previewBatch struct {
	preview *Preview
	chunk   database.Chunk
	events  []fetchtask.Event
}

func (b *previewBatch) Events() []fetchtask.Event { return b.events }

func (b *previewBatch) Settle(context.Context) error {
	selected := share{plan: b.preview.plan}
	for i, event := range b.events {
		if b.preview.Selects != nil && b.preview.Selects(event) {
			selected.claims = append(selected.claims, &claim{key: b.chunk.Keys.Row(i)})
		}
	}
	if len(selected.claims) > 0 {
		for _, statement := range selected.statements(selected.delete.Parts, selected.match) {
			b.preview.OnDelete(statement)
		}
	}
	return nil
}
