package subscription

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/state"
)

// How much of a result is in memory at once while it is scanned.
const (
	chunkRows  = 2048
	chunkBytes = 1 << 20
)

func (w *Watch) describe(ctx context.Context, tx *database.Tx) ([]database.Column, error) {
	columns, err := w.db.Describe(ctx, tx, w.query.SQL)
	if err != nil {
		return nil, w.blame(err)
	}
	return columns, w.task.Require("PrimaryKeys", names(columns), w.settings.Keys...)
}

func names(columns []database.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

func (w *Watch) keyColumns(all []database.Column) (keys []database.Column) {
	for _, key := range w.settings.Keys {
		keys = append(keys, all[slices.Index(names(all), key)])
	}
	return keys
}

// keysSQL has no DISTINCT, by which a collation could hide one key behind another.
func (w *Watch) keysSQL() string {
	list := make([]string, len(w.settings.Keys))
	for i, key := range w.settings.Keys {
		list[i] = fmt.Sprintf("q.%s AS %[1]s", w.db.Dialect.Quote(key))
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM (" + w.query.Unordered + ") AS q"
}

// start runs the query, or with keysOnly its cheaper form, in a read-only
// transaction that lasts until end. A limit of zero means all rows.
func (w *Watch) start(ctx context.Context, keysOnly bool, limit int) (cursor *database.Cursor, end func(), err error) {
	tx, err := w.db.BeginRead(ctx)
	if err != nil {
		return nil, nil, w.blame(err)
	}
	if cursor, err = w.selectIn(ctx, tx, keysOnly, limit); err != nil {
		_ = tx.Rollback()
		return nil, nil, err
	}
	return cursor, func() { _ = cursor.Close(); _ = tx.Rollback() }, nil
}

func (w *Watch) selectIn(ctx context.Context, tx *database.Tx, keysOnly bool, limit int) (*database.Cursor, error) {
	columns, err := w.describe(ctx, tx)
	if err != nil {
		return nil, err
	}
	query, selection := w.query.SQL, database.Selection{Columns: columns, Keys: w.settings.Keys, NoRows: keysOnly}
	if keysOnly {
		query, selection.Columns = w.keysSQL(), w.keyColumns(columns)
	}
	if limit > 0 {
		query += fmt.Sprintf(" LIMIT %d", limit)
	}
	cursor, err := w.db.Select(ctx, tx, database.Statement{SQL: query}, selection)
	return cursor, w.blame(err)
}

// scan shows the whole result to visit, a chunk at a time, with the key of each row.
func (w *Watch) scan(ctx context.Context, keysOnly bool, visit func(*database.Chunk, []state.Key) error) error {
	cursor, end, err := w.start(ctx, keysOnly, 0)
	if err != nil {
		return err
	}
	defer end()
	var keys []state.Key
	return w.eachChunk(cursor, func(chunk *database.Chunk) (err error) {
		if keys, err = state.AppendKeys(keys[:0], &chunk.Keys); err != nil {
			return err
		}
		return visit(chunk, keys)
	})
}

func (w *Watch) eachChunk(cursor *database.Cursor, visit func(*database.Chunk) error) (err error) {
	var chunk database.Chunk
	for more := true; more && err == nil; {
		if more, err = cursor.Read(&chunk, chunkRows, chunkBytes); err != nil {
			return w.blame(err)
		}
		err = visit(&chunk)
	}
	return err
}

// Preview gives the first rows of the result, or with limit zero all, whether or
// not they were sent. It remembers nothing, and its read is open until end.
func (w *Watch) Preview(ctx context.Context, limit int) (source fetchtask.Source, end func(), err error) {
	cursor, end, err := w.start(ctx, false, limit)
	if err != nil {
		return nil, nil, err
	}
	return &preview{watch: w, cursor: cursor}, end, nil
}

type preview struct {
	watch  *Watch
	cursor *database.Cursor
}

func (p *preview) Read(context.Context) (fetchtask.Batch, error) {
	var chunk database.Chunk
	if _, err := p.cursor.Read(&chunk, p.watch.settings.BatchSize, p.watch.settings.BatchBytes); err != nil {
		return nil, p.watch.blame(err)
	}
	if chunk.Rows.Len() == 0 {
		return nil, io.EOF
	}
	events := make(previewBatch, chunk.Rows.Len())
	for i := range events {
		events[i] = fetchtask.Event{Task: p.watch.task, Row: chunk.Rows.Row(i)}
	}
	return events, nil
}

type previewBatch []fetchtask.Event

func (b previewBatch) Events() []fetchtask.Event  { return b }
func (previewBatch) Settle(context.Context) error { return nil }
