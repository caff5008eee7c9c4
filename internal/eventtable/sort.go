package eventtable

import (
	"context"
	"slices"

	"github.com/tablefeed/tablefeed/internal/database"
)

// repeats reports whether two rows may be events of one document whose order matters.
func (p *plan) repeats() bool {
	return !p.Task.OnlyRemoves() && !p.keyNamesDocument()
}

// keyNamesDocument reports whether each row of the table has ReferenceColumns of its own.
func (p *plan) keyNamesDocument() bool {
	uses := p.Task.ReferenceColumns()
	return p.unique && !slices.ContainsFunc(p.keys, func(key string) bool { return !slices.Contains(uses, key) })
}

// orderless reports whether the rows have the same effect in any order.
func (p *plan) orderless() bool {
	// A template may give one reference for two keys, and the user's order then counts.
	merges := p.Task.Template != nil && p.Task.Template.HasReference() && (p.query.Ordered || p.settings.OrderColumn != "")
	return p.streams() && (p.Task.OnlyRemoves() || p.keyNamesDocument() && !merges)
}

// keyCounts reports whether the key is a unique integer, as a counter of events is.
func (p *plan) keyCounts() bool {
	return p.unique && len(p.match.Columns) == 1 && p.db.Dialect.IsInteger(p.match.Columns[0])
}

// sorted returns the query to read. OrderColumn goes before the query's own order.
// Where that leaves ties, the database could give a document's events in any
// order, so the table's counter comes last, if it has one.
func (p *plan) sorted(ctx context.Context, q database.Querier, hidden []string) (string, error) {
	var first, last string
	if p.settings.OrderColumn != "" {
		first = p.db.Dialect.Quote(p.settings.OrderColumn)
	}
	switch {
	case !p.repeats():
	case p.keyCounts():
		last = p.db.Dialect.Quote(p.keys[0])
	case p.plain:
		var err error
		if last, err = p.counter(ctx, q); err != nil {
			return "", p.blame("SQL", err)
		}
	}
	return p.query.Sorted(hidden, first, last), nil
}

// counter returns a plain query's unique integer column, or "".
func (p *plan) counter(ctx context.Context, q database.Querier) (string, error) {
	table := p.query.Tables[0]
	for _, index := range p.target.Indexes {
		if !index.Unique || len(index.Columns) != 1 {
			continue
		}
		column := qualifier(table) + "." + p.db.Dialect.Quote(index.Columns[0])
		described, err := p.db.Describe(ctx, q, "SELECT "+column+" FROM "+table.Text+" "+table.Alias)
		if err != nil {
			return "", err
		}
		if p.db.Dialect.IsInteger(described[0]) {
			return column, nil
		}
	}
	return "", nil
}
