package subscription

import (
	"context"
	"slices"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/state"
)

// Refresh gives each letter the row that its key has in the result now. A letter
// keeps its own if the key has left, or has several rows, of which any may be meant.
func (w *Watch) Refresh(ctx context.Context, letters []state.Letter) error {
	var keyed []*state.Letter
	values := &document.Rows{Columns: w.settings.Keys}
	for i := range letters {
		if appendColumns(values, letters[i].Row.Row(0)) {
			keyed = append(keyed, &letters[i])
		}
	}
	keys, err := state.AppendKeys(nil, values)
	if err != nil {
		return err
	}
	found := make(map[state.Key]*document.Rows)
	for _, key := range keys {
		found[key] = new(document.Rows)
	}
	err = w.lookUp(ctx, values, func(row document.Row) error {
		shown := &document.Rows{Columns: w.settings.Keys}
		appendColumns(shown, row)
		key, err := state.AppendKeys(nil, shown)
		if err != nil {
			return err
		}
		// A collation may also find the rows of other keys.
		if rows := found[key[0]]; rows != nil && rows.Len() < 2 {
			rows.Columns = row.Rows.Columns
			rows.AppendRow(row)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, letter := range keyed {
		if rows := found[keys[i]]; rows.Len() == 1 {
			letter.Row = rows
		}
	}
	return nil
}

// appendColumns adds a row's cells for the columns of to, unless it lacks one.
func appendColumns(to *document.Rows, row document.Row) bool {
	if slices.ContainsFunc(to.Columns, func(name string) bool { return row.Rows.Column(name) < 0 }) {
		return false
	}
	for _, name := range to.Columns {
		to.Append(row.Value(row.Rows.Column(name)))
	}
	return true
}

// lookUp visits the rows whose keys documents would show as these values.
func (w *Watch) lookUp(ctx context.Context, values *document.Rows, visit func(document.Row) error) error {
	tx, err := w.db.BeginRead(ctx)
	if err != nil {
		return w.blame(err)
	}
	defer tx.Rollback()
	columns, err := w.describe(ctx, tx)
	if err != nil {
		return err
	}
	lookup := database.Lookup{Query: w.query.Unordered, Columns: w.keyColumns(columns), Every: true}
	if err := w.db.Convert(ctx, tx, &lookup, values); err != nil {
		return w.blame(err)
	}
	for _, s := range w.db.Dialect.Expand([]string{"SELECT * FROM (" + w.query.Unordered + ") AS q WHERE ", ""}, lookup.Match()) {
		cursor, err := w.db.Select(ctx, tx, s, database.Selection{Columns: columns})
		if err != nil {
			return w.blame(err)
		}
		err = w.eachChunk(cursor, func(chunk *database.Chunk) (err error) {
			for i := 0; i < chunk.Rows.Len() && err == nil; i++ {
				err = visit(chunk.Rows.Row(i))
			}
			return err
		})
		if _ = cursor.Close(); err != nil {
			return err
		}
	}
	return nil
}
