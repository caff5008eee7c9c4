package eventtable

import (
	"context"
	"fmt"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

// A probe is a query whose rows are grouped by key.
type probe struct {
	parts     []string // the text around each condition on the keys
	selection database.Selection
	match     database.Match
}

// whole returns the probe's statement for every key.
func (p *probe) whole() database.Statement {
	condition := "(1=1)"
	if p.match.And != "" {
		condition = "(" + p.match.And + ")"
	}
	return database.Statement{SQL: strings.Join(p.parts, condition)}
}

// each calls visit with the key and the hash of each row of a statement.
func (p *probe) each(ctx context.Context, db *database.DB, q database.Querier, s database.Statement, visit func(keyID, uint64) error) error {
	cursor, err := db.Select(ctx, q, s, p.selection)
	if err != nil {
		return err
	}
	defer cursor.Close()
	var chunk database.Chunk
	for more := true; more; {
		if more, err = cursor.Read(&chunk, 4096, 1<<20); err != nil {
			return err
		}
		for i, hash := range chunk.Hashes {
			if err := visit(idOf(chunk.Keys.Row(i)), hash); err != nil {
				return err
			}
		}
	}
	return nil
}

// planProbes writes the query that is read, and those that guard the delete.
func (p *plan) planProbes(ctx context.Context, q database.Querier) (err error) {
	columns := p.columns
	var hidden []string
	if p.plain && p.compares() {
		hidden = p.unselected()
	}
	if len(hidden) > 0 {
		if columns, err = p.db.Describe(ctx, q, p.query.With(hidden)); err != nil {
			return p.blame("SQL", err)
		}
	}
	query, err := p.sorted(ctx, q, hidden)
	if err != nil {
		return err
	}
	p.read = probe{
		parts:     []string{query},
		selection: database.Selection{Columns: columns, Keys: p.keys, Hidden: len(hidden), Hash: p.plain && p.compares()},
	}
	if !p.plain {
		return p.planWitnesses(ctx, q)
	}
	match := p.match
	match.And = ""
	p.victims = &probe{p.query.Around(hidden), database.Selection{Columns: columns, Keys: p.keys, Hash: true, NoRows: true}, match}
	p.result = p.victims
	return nil
}

// planWitnesses is for a query whose rows are not those of the event table.
func (p *plan) planWitnesses(ctx context.Context, q database.Querier) (err error) {
	var match database.Match
	for _, key := range p.keys {
		match.Columns = append(match.Columns, p.column(key))
	}
	if p.result, err = p.describe(ctx, q, []string{"SELECT * FROM (" + p.query.Stable + ") AS q WHERE ", ""}, match); err != nil {
		return p.blame("SQL", err)
	}
	if p.victims, err = p.describe(ctx, q, p.delete.Victims, p.match); err != nil {
		return p.blame("DeleteEventSql", err)
	}
	if p.delete.Unmarked != "" && !p.unique && !p.collapses {
		p.unmarked = new(*p.victims)
		p.unmarked.match.And = strings.TrimSuffix("("+p.delete.Unmarked+") AND "+p.match.And, " AND ")
	}
	return nil
}

func (p *plan) describe(ctx context.Context, q database.Querier, parts []string, match database.Match) (*probe, error) {
	described := &probe{parts: parts, match: match}
	columns, err := p.db.Describe(ctx, q, described.whole().SQL)
	described.selection = database.Selection{Columns: columns, Keys: names(match.Columns), Hash: true, NoRows: true}
	return described, err
}

// unselected returns select items for the table's other columns, in which a
// rewritten event may be all that differs.
func (p *plan) unselected() (items []string) {
	selected := make(map[string]bool)
	for _, column := range p.columns {
		if source, ok := p.source(column.Name); ok {
			selected[source] = true
		}
	}
	for i, name := range p.target.Columns {
		if !selected[name] {
			items = append(items, fmt.Sprintf("%s AS tablefeed_%d", p.db.Dialect.Quote(name), i))
		}
	}
	return items
}
