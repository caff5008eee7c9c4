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
	columns []database.Column   // of the result
	target  database.Table      // what DeleteEventSql changes
	ref     *statement.TableRef // where the query names target; nil behind a view
	keys    []string            // columns of the result
	match   database.Match      // for @Clause, without the keys' values

	plain     bool   // each row of the result is one row of target
	collapses bool   // one row of the result may stand for several of target
	limited   bool   // the result may leave out events until others are deleted
	unique    bool   // no two rows of target have the same key
	indexed   bool   // an index finds a key
	index     string // the best one for that

	read     probe  // the task's query
	victims  *probe // the rows that the delete would touch
	unmarked *probe // those of them that an UPDATE would change; nil if not needed
	result   *probe // the query's rows
}

// streams reports whether each row is known to be the only one with its key.
func (p *plan) streams() bool { return p.plain && p.unique }

// compares reports whether settling must look for changes itself, because the
// database cannot delete in the snapshot of the read.
func (p *plan) compares() bool { return p.db.Dialect != database.Postgres }

// replaceable reports whether the comparison would overlook an event that is
// replaced by an identical one. A counter of events differs in the new row.
func (p *plan) replaceable() bool {
	counter := p.target.Counter
	return p.compares() && (counter == "" || slices.ContainsFunc(p.Task.ReferenceColumns(), func(c string) bool {
		source, ok := p.source(c)
		return ok && source == counter
	}))
}

// counts reports whether the delete's row count means anything.
func (p *plan) counts() bool { return !p.delete.Opaque && !p.target.View }

func (t *Table) plan(ctx context.Context, q database.Querier) (p *plan, err error) {
	p = &plan{Table: t, keys: t.settings.PrimaryKeys}
	if p.columns, err = t.db.Describe(ctx, q, t.query.SQL); err != nil {
		return nil, t.blame("SQL", err)
	}
	for _, step := range []func() error{
		p.requireColumns,
		func() error { return p.findTarget(ctx, q) },
		p.findShape,
		p.findKeys,
		p.refuseDoubts,
		func() error { return p.planProbes(ctx, q) },
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *plan) requireColumns() error {
	found := names(p.columns)
	if err := p.Task.Require("PrimaryKeys", found, p.keys...); err != nil || p.settings.OrderColumn == "" {
		return err
	}
	return p.Task.Require("OrderColumn", found, p.settings.OrderColumn)
}

// findTarget looks up the delete's table, and where the query names it.
func (p *plan) findTarget(ctx context.Context, q database.Querier) (err error) {
	switch p.target, err = p.db.Table(ctx, q, p.delete.Table.Name); {
	case errors.Is(err, database.ErrNoTable):
		return p.wrong("DeleteEventSql", fmt.Errorf("there is no table %s, or this user may not see it; name the table that SQL reads the events from", p.delete.Table.Text))
	case err != nil:
		return p.blame("DeleteEventSql", err)
	case !p.target.View && !p.target.Transactional:
		return p.wrong("DeleteEventSql", fmt.Errorf("table %[1]s has no transactions, so a delete could erase unread events; run ALTER TABLE %[1]s ENGINE=InnoDB", p.delete.Table.Text))
	}
	if at := slices.IndexFunc(p.query.Tables, func(ref statement.TableRef) bool { return slices.Equal(ref.Name, p.delete.Table.Name) }); at >= 0 {
		p.ref = &p.query.Tables[at]
		return nil
	}
	hidden := p.target.View || len(p.query.Tables) == 0
	for _, ref := range p.query.Tables {
		table, err := p.db.Table(ctx, q, ref.Name)
		if err != nil && !errors.Is(err, database.ErrNoTable) {
			return p.blame("SQL", err)
		}
		if table.Identity == p.target.Identity {
			p.ref = &ref
			return nil
		}
		hidden, p.limited = hidden || table.View || err != nil, p.limited || table.Limited || p.query.LimitsTable(ref)
	}
	if !hidden {
		return p.wrong("DeleteEventSql", fmt.Errorf("it changes table %s, which SQL does not read, so the task would make no progress; name the table that holds the events, such as %s",
			p.delete.Table.Text, p.query.Tables[0].Text))
	}
	return nil
}

func (p *plan) findShape() error {
	if p.ref != nil {
		p.plain = p.query.Plain && !p.delete.Nested && p.counts()
		p.collapses, p.limited = p.query.CollapsesTable(*p.ref), p.query.LimitsTable(*p.ref)
	}
	if p.limited && p.settings.OrderColumn != "" {
		return p.wrong("SQL", errors.New("a LIMIT in a subquery or view could hide the earliest events from OrderColumn; remove it, as the query is read in batches anyway"))
	}
	return nil
}

// source returns the column of target that a column of the result is known to be.
func (p *plan) source(column string) (string, bool) {
	if p.ref == nil {
		return "", false
	}
	name, ok := p.query.SourceIn(*p.ref, column)
	if at := p.columnOfTarget(name); ok && at >= 0 {
		return p.target.Columns[at], true
	}
	return name, ok
}

// findKeys decides what @Clause becomes.
func (p *plan) findKeys() error {
	for _, key := range p.keys {
		if err := p.addKey(key); err != nil {
			return err
		}
	}
	p.findIndex()
	// A key's rows are deleted together, which must not span another table's event.
	if order := p.settings.OrderColumn; order != "" && !p.unique && !p.collapses && !slices.Contains(p.keys, order) {
		if _, own := p.source(order); own && !p.delete.Nested {
			p.keys = append(slices.Clip(p.keys), order)
			if err := p.addKey(order); err != nil {
				return err
			}
			p.findIndex()
		}
	}
	p.match.Unique = p.unique && p.plain
	p.match.ShortRanges = p.db.Dialect == database.MySQL && p.indexed
	if p.delete.Opaque && !p.delete.Nested {
		p.match.Qualifier = qualifier(p.delete.Table)
	}
	if !p.delete.Nested && p.ref != nil {
		// Rows that the query cannot return, such as another task's, are not ours to delete.
		p.match.And = p.query.Filter(*p.ref, p.target.Columns, p.match.Qualifier)
	}
	return nil
}

func (p *plan) addKey(key string) error {
	column := p.column(key)
	if !p.delete.Nested {
		// The delete must not mistake an alias for another column of that name.
		if source, ok := p.source(key); ok {
			column.Name = source
		} else if p.plain {
			return p.wrong("PrimaryKeys", fmt.Errorf("%q is computed, so DeleteEventSql cannot find its rows; select the key column of %s as it is, and use ReferenceColumns for the computed one", key, p.ref.Text))
		}
		at := p.columnOfTarget(column.Name)
		if at < 0 {
			return p.wrong("PrimaryKeys", fmt.Errorf("DeleteEventSql's table %s has no column %q (found %s); select the key under the name that it has there",
				p.delete.Table.Text, column.Name, strings.Join(p.target.Columns, ", ")))
		}
		column.Name = p.target.Columns[at]
	}
	p.match.Columns = append(p.match.Columns, column)
	return nil
}

// findIndex prefers a unique index, and then the one that has most of the key.
func (p *plan) findIndex() {
	keys, longest := names(p.match.Columns), 0
	for _, index := range p.target.Indexes {
		used := 0
		for used < len(index.Columns) && slices.Contains(keys, index.Columns[used]) {
			used++
		}
		unique := !p.delete.Nested && index.Unique && used == len(index.Columns)
		if !p.unique && (unique || used > longest) {
			p.index, p.indexed, p.unique, longest = index.Name, true, unique, used
		}
	}
}

// refuseDoubts is for queries that collapse, where counting rows proves nothing.
func (p *plan) refuseDoubts() error {
	if !p.collapses {
		return nil
	}
	if p.unique {
		if p.repeats() && p.query.Chooses(*p.ref, p.keys) {
			return p.wrong("SQL", errors.New("it picks some events and hides others, which would be delivered once those are deleted, and overwrite them; return every event, as they are folded anyway, or set PrimaryKeys to the document's id"))
		}
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(p.target.Columns), func(c string) bool { return slices.Contains(names(p.match.Columns), c) })
	if untold := p.query.Untold(others, p.delete, p.match.And); len(untold) > 0 {
		return p.wrong("DeleteEventSql", fmt.Errorf("SQL chooses events by %s and this does not, so it could take unread events of the same key; repeat that condition here, or use a key that is unique to each event",
			strings.Join(untold, ", ")))
	}
	return nil
}

func (p *plan) column(name string) database.Column {
	return p.columns[slices.Index(names(p.columns), name)]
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

func names(columns []database.Column) []string {
	list := make([]string, len(columns))
	for i, column := range columns {
		list[i] = column.Name
	}
	return list
}
