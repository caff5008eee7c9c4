package documents

import (
	"context"
	"slices"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
)

const severalRows = "DocumentSQL gives several rows for this reference; make it give one, and move what a join repeats into SubTables"

// find reads the documents that have the keys in p.keys.
func (l *loader) find(ctx context.Context, p *page) error {
	s := l.current
	if err := l.convert(ctx, s, &p.keys, true); err != nil {
		return err
	}
	if len(s.keys) == 1 { // a lone NULL is no reference, and perhaps in very many rows
		l.lookup.Which = slices.DeleteFunc(l.lookup.Which, func(row int) bool { return l.lookup.Keys.Row(row).Value(0).Kind == document.Null })
	}
	return l.documents(ctx, &p.node, l.db.Dialect.Expand([]string{"", ""}, l.lookup.Match()), nil)
}

// documents reads the rows of DocumentSQL that pass any of the conditions, with
// their sub-tables. It keeps the key cells of the columns named in cells.
func (l *loader) documents(ctx context.Context, n *node, conditions []database.Statement, cells []string) error {
	s := l.current
	n.reset(s.names)
	columns := positions(nil, &n.Rows, s.keys)
	l.texts.reset()
	// Keys that a collation takes for one may find the same row in two statements.
	known := func(row document.Row) bool {
		l.key = appendText(l.key[:0], row, columns)
		return l.texts.find(l.key) >= 0
	}
	noted := 0
	for _, condition := range conditions {
		for ; noted < n.Rows.Len(); noted++ {
			l.key = appendText(l.key[:0], n.Rows.Row(noted), columns)
			l.texts.add(l.key)
		}
		var err error
		if l.oversize {
			err = l.keysAlone(ctx, n, condition)
		} else {
			condition.SQL = s.selecting("q.*") + condition.SQL
			err = l.read(ctx, s, condition, database.Selection{Columns: s.columns, Keys: cells}, n, known)
		}
		if err != nil {
			return err
		}
	}
	return l.attach(ctx, s, n)
}

// keysAlone adds a row for each distinct key, with NULL in every other column.
func (l *loader) keysAlone(ctx context.Context, n *node, condition database.Statement) error {
	s, columns := l.current, leading(len(l.current.keys))
	condition.SQL = s.selecting(s.keyList(l.db.Dialect)) + condition.SQL
	return l.stream(ctx, s, condition, database.Selection{Columns: s.keyColumns}, &l.spare, 64<<10, func() error {
		for i := range l.spare.Rows.Len() {
			key := l.spare.Rows.Row(i)
			l.key = appendText(l.key[:0], key, columns)
			if _, isNew := l.texts.add(l.key); !isNew {
				continue
			}
			for _, name := range s.names {
				var v document.Value
				if column := slices.Index(s.keys, name); column >= 0 {
					v = key.Value(column)
				}
				n.Rows.Append(v)
			}
		}
		return nil
	})
}

// announce appends an add for each document in the page, and a remove for each
// of its keys that has none.
func (l *loader) announce(p *page) error {
	s, first := l.current, len(p.events)
	columns := positions(nil, &p.Rows, s.keys)
	l.texts.reset()
	l.groups = l.groups[:0] // for each of texts, its event
	for i := range p.Rows.Len() {
		event := fetchtask.Event{Task: l.task, Row: p.Rows.Row(i)}
		if l.oversize {
			event.Fault = l.tooLarge()
		}
		// Rows without a reference are no duplicates; rendering faults each of them.
		if len(columns) > 1 || !hasNull(event.Row, columns) {
			l.key = appendText(l.key[:0], event.Row, columns)
			if n, isNew := l.texts.add(l.key); !isNew {
				p.events[l.groups[n]].Fault = severalRows
				continue
			}
			l.groups = append(l.groups, len(p.events))
		}
		p.events = append(p.events, event)
	}
	adds, columns := len(p.events), leading(len(s.keys))
	for i := range p.keys.Len() {
		if l.key = appendText(l.key[:0], p.keys.Row(i), columns); l.texts.find(l.key) < 0 {
			p.events = append(p.events, fetchtask.Event{Task: l.remover, Row: p.keys.Row(i)})
		}
	}
	// A template can give two keys one reference. Rendering each twice is spared
	// where that is far-fetched and could remove nothing.
	t := l.pattern.Template
	if t == nil || !t.HasReference() || adds == len(p.events) && len(s.keys) == 1 && l.db.Dialect.OneSpelling(s.keyColumns[0]) {
		return nil
	}
	return l.foldReferences(p, first)
}

// foldReferences keeps the first event for each reference, from p.events[first] on.
func (l *loader) foldReferences(p *page, first int) error {
	if l.namer == nil {
		l.namer = l.newRemover()
	}
	l.texts.reset()
	l.groups = l.groups[:0]
	kept := p.events[:first]
	for _, event := range p.events[first:] {
		if err := l.namer.Bind(event.Row.Rows.Columns); err != nil {
			return err
		}
		if change, _, err := l.namer.Render(nil, event.Row); err == nil {
			l.key = append(l.key[:0], change.Reference...)
			if n, isNew := l.texts.add(l.key); !isNew {
				if event.Task == l.task {
					kept[l.groups[n]].Fault = severalRows
				}
				continue
			}
			l.groups = append(l.groups, len(kept))
		}
		kept = append(kept, event)
	}
	p.events = kept
	return nil
}
