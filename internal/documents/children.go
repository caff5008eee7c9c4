package documents

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/database"
)

// attach reads the sub-tables of the rows in a node, to any depth.
func (l *loader) attach(ctx context.Context, s *shape, parent *node) error {
	for i, table := range s.tables {
		n := parent.table(i)
		l.collect(s, table, &parent.Rows)
		if err := l.join(ctx, table, n, false); err != nil {
			return err
		}
		if err := l.attach(ctx, table, n); err != nil {
			return err
		}
		parent.Rows.SubTables = append(parent.Rows.SubTables, document.SubTable{Name: table.section, Rows: &n.Rows, Of: n.of})
	}
	return nil
}

// collect puts the distinct values that a table is joined on in l.values, and for
// each parent its row of them, or -1, in l.parents.
func (l *loader) collect(parent, table *shape, rows *document.Rows) {
	l.values.Reset()
	l.texts.reset()
	l.values.Columns, l.parents = table.keys, l.parents[:0]
	columns := positions(nil, rows, table.parents)
	for i := range rows.Len() {
		row := rows.Row(i)
		if l.oversize || hasNull(row, columns) {
			l.parents = append(l.parents, -1)
			continue
		}
		l.key = appendText(l.key[:0], row, columns)
		for _, column := range columns {
			l.key = append(l.key, byte(row.Value(column).Kind))
		}
		n, isNew := l.texts.add(l.key)
		l.parents = append(l.parents, n)
		for j := 0; isNew && j < len(columns); j++ {
			v := row.Value(columns[j])
			if parent.columns != nil && parent.columns[columns[j]].Type == "BPCHAR" {
				v.Data = bytes.TrimRight(v.Data, " ") // as PostgreSQL joins char(n) to text
			}
			l.values.Append(v)
		}
	}
}

// join reads the rows of s for what collect found, and shares them out.
func (l *loader) join(ctx context.Context, s *shape, n *node, every bool) error {
	n.reset(s.names)
	d := l.db.Dialect
	if err := l.convert(ctx, s, &l.values, every || d == database.SQLite); err != nil {
		return err
	}
	joined := every || !l.cellsDecide(s)
	list, keep := s.children(d, joined)
	order := s.totalOrder(d, joined)
	var statements []database.Statement
	if joined {
		statements = d.Join(list, &l.lookup)
	} else if between := l.neighbours(s); between != "" {
		statements = []database.Statement{{SQL: s.selecting(list) + between + order}}
	} else {
		statements = d.Expand([]string{s.selecting(list), order}, l.lookup.Match())
	}
	for _, statement := range statements {
		if err := l.read(ctx, s, statement, keep, n, nil); err != nil {
			return err
		}
	}
	if joined {
		l.groups = l.groups[:0]
		for i := range n.Rows.Len() {
			l.groups = append(l.groups, l.lookup.Origins[integer(n.Keys.Row(i).Value(0))])
		}
	} else {
		l.groupByCells(n, leading(len(s.keys)))
	}
	l.shareOut(n, order != "", order == "" && len(s.nested.Order) > 0)
	return nil
}

// cellsDecide reports whether the keys equal only rows with the very same cells.
// Otherwise the database must say which rows each key equals.
func (l *loader) cellsDecide(s *shape) bool {
	d := l.db.Dialect
	for i, column := range s.keyColumns {
		if !d.OneSpelling(column) {
			return false
		}
		for row := 0; d == database.SQLite && row < l.lookup.Keys.Len(); row++ {
			if l.lookup.Keys.Row(row).Value(i).Kind != document.Integer {
				return false
			}
		}
	}
	return true
}

// neighbours returns a range round the integer keys of a page, if they fill half
// of it. That is faster to read than a list, though some rows find no parent.
func (l *loader) neighbours(s *shape) string {
	if !l.paged || len(s.keys) > 1 || len(l.lookup.Which) == 0 {
		return ""
	}
	least, most := int64(math.MaxInt64), int64(math.MinInt64)
	for _, row := range l.lookup.Which {
		n, err := strconv.ParseInt(string(l.lookup.Keys.Row(row).Value(0).Data), 10, 64)
		if err != nil {
			return ""
		}
		least, most = min(least, n), max(most, n)
	}
	if uint64(most-least) >= 2*uint64(len(l.lookup.Which)) {
		return ""
	}
	return fmt.Sprintf("%s BETWEEN %d AND %d", s.keyList(l.db.Dialect), least, most)
}

// groupByCells sets l.groups, and renumbers l.parents to match: values such as
// "42" and "042" have one cell.
func (l *loader) groupByCells(n *node, columns []int) {
	l.cells.reset()
	l.groups = slices.Grow(l.groups[:0], l.values.Len())[:l.values.Len()]
	for i := range l.groups {
		l.groups[i] = -1
	}
	for _, row := range l.lookup.Which {
		l.key = appendText(l.key[:0], l.lookup.Keys.Row(row), columns)
		l.groups[l.lookup.Origins[row]], _ = l.cells.add(l.key)
	}
	for i, value := range l.parents {
		if value >= 0 {
			l.parents[i] = l.groups[value]
		}
	}
	l.groups = l.groups[:0]
	for i := range n.Rows.Len() {
		l.key = appendText(l.key[:0], n.Keys.Row(i), columns)
		l.groups = append(l.groups, l.cells.find(l.key))
	}
}

// shareOut gives each of l.parents the rows that l.groups puts in its group. Unless
// they came sorted, they are ordered by rank and then by their values, so that no
// read differs from another.
func (l *loader) shareOut(n *node, sorted, ranked bool) {
	starts := slices.Grow(l.starts[:0], l.values.Len()+2)[:l.values.Len()+2]
	clear(starts)
	l.starts, l.ranks = starts, l.ranks[:0]
	for i, group := range l.groups {
		if group >= 0 {
			starts[group+2]++
		}
		if ranked {
			l.ranks = append(l.ranks, integer(n.Keys.Row(i).Value(len(n.Keys.Columns)-1)))
		}
	}
	for i := 2; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	n.order = slices.Grow(n.order[:0], len(l.groups))[:len(l.groups)]
	for i, group := range l.groups { // this moves each start one place down, to its group's own
		if group >= 0 {
			n.order[starts[group+1]] = i
			starts[group+1]++
		}
	}
	compare := func(a, b int) int {
		if ranked && l.ranks[a] != l.ranks[b] {
			return cmp.Compare(l.ranks[a], l.ranks[b])
		}
		return compareRows(n.Rows.Row(a), n.Rows.Row(b))
	}
	for group := 0; !sorted && group < l.values.Len(); group++ {
		slices.SortFunc(n.order[starts[group]:starts[group+1]], compare)
	}
	n.of = slices.Grow(n.of[:0], len(l.parents))[:len(l.parents)]
	for i, group := range l.parents {
		if n.of[i] = nil; group >= 0 {
			n.of[i] = slices.Clip(n.order[starts[group]:starts[group+1]])
		}
	}
}

// integer reads a count that the database made.
func integer(v document.Value) (n int) {
	for _, digit := range v.Data {
		n = 10*n + int(digit-'0')
	}
	return n
}

// compareRows orders by each column in turn: integers by size, and all else by
// bytes. Changing it would make every stored array look stale.
func compareRows(a, b document.Row) int {
	for column := range a.Rows.Columns {
		x, y := a.Value(column), b.Value(column)
		if x.Kind != y.Kind {
			return cmp.Compare(x.Kind, y.Kind)
		}
		order := bytes.Compare(x.Data, y.Data)
		if order == 0 {
			continue
		}
		if x.Kind != document.Integer || (x.Data[0] == '-') != (y.Data[0] == '-') {
			return order
		}
		if order = cmp.Or(cmp.Compare(len(x.Data), len(y.Data)), order); x.Data[0] == '-' {
			return -order
		}
		return order
	}
	return 0
}
