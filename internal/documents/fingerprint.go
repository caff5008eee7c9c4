package documents

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/database"
)

// Fingerprints returns for each event's row a hash of what DocumentSQL and the
// sub-tables give for it through q. Volatile columns are left out, and the order
// of rows counts only as far as a query has one. All documents that are too
// large to be read have the same fingerprint.
func (r *Reader) Fingerprints(ctx context.Context, q database.Querier, rows []document.Row) ([]uint64, error) {
	l, p := r.newLoader(), r.newPage()
	defer r.loaders.Put(l)
	defer p.release()
	sums := make([]uint64, 0, len(rows))
	fitting := min(r.settings.BatchSize, int(r.fitting.Load()))
	for len(sums) < len(rows) {
		part := r.alike(rows[len(sums):min(len(sums)+fitting, len(rows))])
		l.reading = reading{tx: q, borrowed: true, budget: r.budgetFor(len(part))}
		more, err := l.fingerprints(ctx, p, part, sums)
		p.size = max(p.size, l.used)
		switch {
		case err == nil:
			if sums = more; l.used < r.settings.BatchBytes/3 {
				fitting = min(2*fitting, r.settings.BatchSize)
			}
		case errors.Is(err, errFull) && len(part) == 1:
			sums = append(sums, 0)
		case errors.Is(err, errFull):
			fitting = len(part) / 2
		default:
			// After an error of its own, PostgreSQL takes no more statements.
			if r.stableShape.Store(nil); !l.outdated(err) || !errors.Is(err, database.ErrColumnsChanged) {
				return nil, err
			}
		}
	}
	return sums, nil
}

// alike returns the first rows that can be read together. A composite key with a
// NULL goes alone, because no join finds its document.
func (r *Reader) alike(rows []document.Row) []document.Row {
	first := rows[0].Rows
	columns := positions(nil, first, r.root.keys)
	for i, row := range rows {
		if !slices.Equal(row.Rows.Columns, first.Columns) {
			return rows[:i]
		}
		if len(columns) > 1 && !slices.Contains(columns, -1) && hasNull(row, columns) {
			return rows[:max(i, 1)]
		}
	}
	return rows
}

// fingerprints treats the rows as parents, and DocumentSQL as their sub-table.
func (l *loader) fingerprints(ctx context.Context, p *page, rows []document.Row, sums []uint64) ([]uint64, error) {
	if err := l.recall(ctx, &l.stableShape); err != nil {
		return nil, err
	}
	p.reset(rows[0].Rows.Columns)
	for _, row := range rows {
		p.Rows.AppendRow(row)
	}
	parent := l.current
	if l.syncs() {
		parent = &shape{query: l.root, tables: []*shape{l.current}}
	}
	err := parent.joins(p.Rows.Columns)
	if err == nil && l.syncs() {
		err = l.attachDocuments(ctx, parent, p)
	} else if err == nil {
		err = l.attach(ctx, parent, &p.node)
	}
	if err != nil {
		return nil, err
	}
	return append(sums, l.sums(&p.Rows, false)...), nil
}

func (l *loader) attachDocuments(ctx context.Context, parent *shape, p *page) error {
	s, n := l.current, p.table(0)
	l.collect(parent, s, &p.Rows)
	if len(s.keys) == 1 || l.parents[0] >= 0 {
		if err := l.join(ctx, s, n, true); err != nil {
			return err
		}
		p.Rows.SubTables = []document.SubTable{{Rows: &n.Rows, Of: n.of}}
		return l.attach(ctx, s, n)
	}
	for _, column := range positions(nil, &p.Rows, s.keys) {
		l.values.Append(p.Rows.Row(0).Value(column))
	}
	if err := l.convert(ctx, s, &l.values, true); err != nil {
		return err
	}
	if err := l.documents(ctx, n, l.db.Dialect.Expand([]string{"", ""}, l.lookup.Match()), nil); err != nil {
		return err
	}
	order := leading(n.Rows.Len())
	slices.SortFunc(order, func(a, b int) int { return compareRows(n.Rows.Row(a), n.Rows.Row(b)) })
	p.Rows.SubTables = []document.SubTable{{Rows: &n.Rows, Of: [][]int{order}}}
	return nil
}

// sums hashes each row's children, and with cells the row itself too.
func (l *loader) sums(rows *document.Rows, cells bool) []uint64 {
	children := make([][]uint64, len(rows.SubTables))
	for i, table := range rows.SubTables {
		children[i] = l.sums(table.Rows, true)
	}
	sums, word := make([]uint64, rows.Len()), binary.LittleEndian.AppendUint64
	for row := range sums {
		text := l.key[:0]
		for column := 0; cells && column < len(rows.Columns); column++ {
			v := rows.Row(row).Value(column)
			text = word(append(text, byte(v.Kind)), xxh3.Hash(v.Data))
		}
		for i, table := range rows.SubTables {
			text = word(text, uint64(len(table.Of[row])))
			for _, child := range table.Of[row] {
				text = word(text, children[i][child])
			}
		}
		l.key, sums[row] = text, xxh3.Hash(text)
	}
	return sums
}
