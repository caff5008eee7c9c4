package eventtable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/statement"
)

// A plan is how to read and settle a table, given its schema as it is now.
type plan struct {
	*Table
	target    database.Table // what DeleteEventSql changes; zero if that is unknown
	read      probe          // the task's query
	match     database.Match // for @Clause, without the keys
	plain     bool           // each row of the result is one row of target
	unique    bool           // no two rows of target have the same key
	indexed   bool           // an index finds a key
	collapses bool           // one row of the result may stand for several of target
	limited   bool           // the result may leave out events until others are deleted

	// The rows that the delete would touch, and the query's result, by key.
	// Either is nil where settling does not need it.
	victims, result *probe
}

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

// streams reports whether each row is known to be the only one with its key.
func (p *plan) streams() bool { return p.plain && p.unique }

// compares reports whether settling must look for changes itself, because the
// database cannot delete in the snapshot of the read.
func (p *plan) compares() bool { return p.db.Dialect != database.Postgres }

// counts reports whether the delete's row count means anything.
func (p *plan) counts() bool { return !p.delete.Opaque && !p.target.View }

func (t *Table) plan(ctx context.Context, q database.Querier) (*plan, error) {
	columns, err := t.db.Describe(ctx, q, t.query.SQL)
	if err != nil {
		return nil, t.blame("SQL", err)
	}
	if err := t.requireColumns(columns); err != nil {
		return nil, err
	}
	p := &plan{Table: t}
	ref, err := p.findTarget(ctx, q)
	if err != nil {
		return nil, err
	}
	if p.collapses = t.query.Collapses; ref != nil {
		p.collapses, p.limited = t.query.CollapsesTable(*ref), t.query.LimitsTable(*ref)
	}
	if p.limited && t.settings.OrderColumn != "" {
		return nil, t.wrong("SQL", errors.New("a LIMIT in a subquery could hide the earliest events from OrderColumn; remove it, as the query is read in batches anyway"))
	}
	if err := p.findKeys(columns, ref); err != nil {
		return nil, err
	}
	if err := p.planReads(ctx, q, columns); err != nil {
		return nil, err
	}
	return p, nil
}

func (t *Table) requireColumns(columns []database.Column) error {
	found := names(columns)
	if err := t.Task.Require("PrimaryKeys", found, t.settings.PrimaryKeys...); err != nil {
		return err
	}
	if t.settings.OrderColumn != "" {
		return t.Task.Require("OrderColumn", found, t.settings.OrderColumn)
	}
	return nil
}

// findTarget looks up the delete's table, and returns where the query names it.
func (p *plan) findTarget(ctx context.Context, q database.Querier) (*statement.TableRef, error) {
	if p.delete.Table.Name == nil {
		return nil, nil
	}
	var err error
	switch p.target, err = p.db.Table(ctx, q, p.delete.Table.Name); {
	case errors.Is(err, database.ErrNoTable):
		return nil, p.wrong("DeleteEventSql", fmt.Errorf("there is no table %s, or this user may not see it; name the table that SQL reads the events from", p.delete.Table.Text))
	case err != nil:
		return nil, p.blame("DeleteEventSql", err)
	case !p.target.View && !p.target.Transactional:
		return nil, p.wrong("DeleteEventSql", fmt.Errorf("table %[1]s has no transactions, so a delete could erase unread events; run ALTER TABLE %[1]s ENGINE=InnoDB", p.delete.Table.Text))
	}
	hidden := p.target.View || len(p.query.Tables) == 0
	for _, ref := range p.query.Tables {
		if slices.Equal(ref.Name, p.delete.Table.Name) {
			return &ref, nil
		}
		table, err := p.db.Table(ctx, q, ref.Name)
		if err != nil && !errors.Is(err, database.ErrNoTable) {
			return nil, p.blame("SQL", err)
		}
		if table.Identity == p.target.Identity {
			return &ref, nil
		}
		hidden = hidden || table.View || err != nil
	}
	if !hidden {
		return nil, p.wrong("DeleteEventSql", fmt.Errorf("it changes table %s, which SQL does not read, so the task would make no progress; name the table that holds the events, such as %s",
			p.delete.Table.Text, p.query.Tables[0].Text))
	}
	return nil, nil
}

// findKeys decides what @Clause becomes.
func (p *plan) findKeys(columns []database.Column, ref *statement.TableRef) error {
	direct := !p.delete.Opaque && !p.delete.Nested
	p.plain = p.query.Plain && ref != nil && direct && !p.target.View
	for _, key := range p.settings.PrimaryKeys {
		column := columns[slices.Index(names(columns), key)]
		if p.plain {
			// The delete must not mistake an alias for another column of that name.
			source, ok := p.query.Source(key)
			if !ok {
				return p.wrong("PrimaryKeys", fmt.Errorf("%q is computed, so DeleteEventSql cannot find its rows; select the key column of %s as it is, and use ReferenceColumns for the computed one", key, ref.Text))
			}
			column.Name = source
		}
		if direct {
			at := p.columnOfTarget(column.Name)
			if at < 0 {
				return p.wrong("PrimaryKeys", fmt.Errorf("DeleteEventSql's table %s has no column %q (found %s); select the key under the name that it has there",
					p.delete.Table.Text, column.Name, strings.Join(p.target.Columns, ", ")))
			}
			column.Name = p.target.Columns[at]
		}
		p.match.Columns = append(p.match.Columns, column)
	}
	keys := names(p.match.Columns)
	isKey := func(name string) bool { return slices.Contains(keys, name) }
	for _, index := range p.target.Indexes {
		p.indexed = p.indexed || len(index.Columns) > 0 && isKey(index.Columns[0])
		p.unique = p.unique || direct && index.Unique && !slices.ContainsFunc(index.Columns, func(c string) bool { return !isKey(c) })
	}
	p.match.Unique = p.unique && p.plain
	if direct && ref != nil {
		// Rows that the query cannot return, such as another task's, are not ours to delete.
		p.match.And = p.query.Filter(*ref, p.target.Columns, "")
	}
	if p.delete.Opaque && !p.delete.Nested && p.delete.Table.Name != nil {
		p.match.Qualifier = qualifier(p.delete.Table)
	}
	return nil
}

func (p *plan) columnOfTarget(name string) int {
	return slices.IndexFunc(p.target.Columns, func(c string) bool {
		return c == name || p.db.Dialect != database.Postgres && strings.EqualFold(c, name)
	})
}

func qualifier(ref statement.TableRef) string {
	if ref.Alias != "" {
		return ref.Alias
	}
	return ref.Text
}

// planReads writes the query that is read, and those that guard the delete.
func (p *plan) planReads(ctx context.Context, q database.Querier, columns []database.Column) (err error) {
	keys := p.settings.PrimaryKeys
	var hidden []string
	if p.plain && p.compares() {
		hidden = p.unselected(columns)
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
		selection: database.Selection{Columns: columns, Keys: keys, Hidden: len(hidden), Hash: p.plain && p.compares()},
	}
	if p.plain {
		match := p.match
		match.And = ""
		p.victims = &probe{p.query.Around(hidden), database.Selection{Columns: columns, Keys: keys, Hash: true, NoRows: true}, match}
		p.result = p.victims
		return nil
	}

	match := database.Match{}
	for _, key := range keys {
		match.Columns = append(match.Columns, columns[slices.Index(names(columns), key)])
	}
	if p.result, err = p.describe(ctx, q, []string{"SELECT * FROM (" + p.query.Stable + ") AS q WHERE ", ""}, match); err != nil {
		return p.blame("SQL", err)
	}
	if p.delete.Victims != nil {
		p.victims, err = p.describe(ctx, q, p.delete.Victims, p.match)
	}
	return p.blame("DeleteEventSql", err)
}

func (p *plan) describe(ctx context.Context, q database.Querier, parts []string, match database.Match) (*probe, error) {
	described := &probe{parts: parts, match: match}
	columns, err := p.db.Describe(ctx, q, described.whole().SQL)
	described.selection = database.Selection{Columns: columns, Keys: names(match.Columns), Hash: true, NoRows: true}
	return described, err
}

// unselected returns select items for the table's other columns, in which a
// rewritten event may be all that differs.
func (p *plan) unselected(columns []database.Column) (items []string) {
	selected := make(map[int]bool)
	for _, column := range columns {
		if source, ok := p.query.Source(column.Name); ok {
			selected[p.columnOfTarget(source)] = true
		}
	}
	for i, name := range p.target.Columns {
		if !selected[i] {
			items = append(items, fmt.Sprintf("%s AS tablefeed_%d", p.db.Dialect.Quote(name), i))
		}
	}
	return items
}

func names(columns []database.Column) []string {
	list := make([]string, len(columns))
	for i, column := range columns {
		list[i] = column.Name
	}
	return list
}
