package connector

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/documents"
	"github.com/tablefeed/tablefeed/internal/reconcile"
	"github.com/tablefeed/tablefeed/template"
)

// A corpus is a sync task's documents as the database has them. The task must
// not be a writer's.
type corpus struct {
	task *task
	// noExcuses hides the waiting events, so that every mismatch is a difference.
	noExcuses bool
}

func (c corpus) Name() string { return c.task.Name }

func (c corpus) Scan(ctx context.Context, visit func(reconcile.Document) error) error {
	scan := c.task.reader.Scan(ctx, nil, documents.ScanOptions{})
	defer scan.Close()
	return c.render(ctx, scan, false, visit)
}

func (c corpus) Lookup(ctx context.Context, references []string) (map[string]reconcile.Document, bool, error) {
	var keys [][]string
	for _, reference := range references {
		candidates, ok := c.task.table.Task.Keys(reference)
		if !ok {
			return nil, false, nil
		}
		keys = append(keys, candidates...)
	}
	found, err := c.Refresh(ctx, keys)
	return found, true, err
}

func (c corpus) Refresh(ctx context.Context, keys [][]string) (map[string]reconcile.Document, error) {
	found := make(map[string]reconcile.Document)
	return found, c.render(ctx, c.task.reader.Keys(c.task.keyRows(keys...)), false, func(d reconcile.Document) error {
		d.Key, d.Fields = slices.Clone(d.Key), bytes.Clone(d.Fields)
		found[d.Reference] = d
		return nil
	})
}

func (c corpus) Pending(ctx context.Context, visit func(reference string)) error {
	if c.noExcuses {
		return nil
	}
	events, err := c.task.table.Preview(ctx, 0)
	if err != nil {
		return err
	}
	defer events.Close()
	return c.render(ctx, events, true, func(d reconcile.Document) error {
		visit(d.Reference)
		return nil
	})
}

// render visits either the removes of a source, or all else.
func (c corpus) render(ctx context.Context, source fetchtask.Source, removes bool, visit func(reconcile.Document) error) error {
	var buf []byte
	var bound *document.Rows
	var columns []int
	key := make([]string, len(c.task.ReferenceColumns))
	for {
		batch, err := source.Read(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		bound = nil
		for _, event := range batch.Events() {
			if event.Task.OnlyRemoves() != removes {
				continue
			}
			if event.Row.Rows != bound {
				bound, columns = event.Row.Rows, columns[:0]
				if err := event.Task.Bind(bound.Columns); err != nil {
					return err
				}
				for _, name := range c.task.ReferenceColumns {
					columns = append(columns, bound.Column(name))
				}
			}
			var change document.Change
			if change, buf, err = event.Task.Render(buf[:0], event.Row); err != nil && event.Fault == "" {
				event.Fault = err.Error()
			}
			for i, column := range columns {
				if value := event.Row.Value(column); value.Kind == document.Null {
					key[i] = template.NullKey
				} else {
					key[i] = value.String()
				}
			}
			if err := visit(reconcile.Document{Reference: change.Reference, Key: key, Fields: change.Fields, Fault: event.Fault}); err != nil {
				return err
			}
		}
		if err := batch.Settle(ctx); err != nil {
			return err
		}
	}
}

// keyRows is the inverse of the keys that render gives.
func (t *task) keyRows(keys ...[]string) *document.Rows {
	rows := &document.Rows{Columns: t.ReferenceColumns}
	for _, text := range slices.Concat(keys...) {
		if text == template.NullKey {
			rows.Append(document.Value{})
		} else {
			rows.Append(document.TextValue(text))
		}
	}
	return rows
}
