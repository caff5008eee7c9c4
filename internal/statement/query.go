package statement

import (
	"errors"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

// A Query is a statement that reads events.
type Query struct {
	// SQL lacks the comments, the closing semicolon, and any top-level LIMIT,
	// FETCH FIRST or FOR UPDATE.
	SQL string
	// Unordered is SQL without its top-level ORDER BY, unless DISTINCT ON needs it.
	Unordered string
	// Stable is Unordered with a constant for each call in a select list that
	// differs on every read, such as NOW(). It gives the same rows. A column
	// without an alias may have another name.
	Stable string
	// Ordered reports a top-level ORDER BY.
	Ordered bool
	// Tables lists every mention of a table, at any depth. CTEs are left out.
	Tables []TableRef
	// Plain means one result row for each matching row of one table, made from
	// that row alone by functions known to be pure. Only the WHERE may read the clock.
	Plain bool
	// Collapses is CollapsesTable for the first table of the FROM clause, looking
	// through subqueries and CTEs.
	Collapses bool
	// Partial means that the query may give more of a key's rows later, because
	// of a nested LIMIT or of the clock in a condition.
	Partial bool

	d        *database.Dialect
	top      selection
	mentions []*mention
	tested   map[label]bool
}

// ParseQuery reads a query. It refuses one that is not a single statement that
// only reads, or that has an offset or a placeholder.
func ParseQuery(d *database.Dialect, sql string) (*Query, error) {
	nodes, err := parse(d, sql)
	if err != nil {
		return nil, err
	}
	if len(markers(nodes)) > 0 {
		return nil, errors.New("@Clause has no meaning in a query; remove it, and keep it in DeleteEventSql")
	}
	top, err := parseOutermost(d, nodes)
	if err != nil {
		return nil, err
	}
	s := newSurvey(d)
	driver := s.selection(top, nil, place{})
	if s.err != nil {
		return nil, s.err
	}
	first, unordered := top.arms[0], top.unordered
	if len(top.arms) == 1 && first.distinctOn != nil {
		unordered = top.all
	}
	q := &Query{
		SQL:       render(top.all, nil),
		Unordered: render(unordered, nil),
		Stable:    render(unordered, s.constants()),
		Ordered:   len(top.order) > 0,
		d:         d,
		top:       top,
		mentions:  s.tables,
		tested:    s.tested,
	}
	q.Partial = s.limited || s.clock
	q.Collapses = driver != nil && q.collapses(driver)
	for _, m := range s.tables {
		q.Tables = append(q.Tables, m.ref)
	}
	q.Plain = len(top.arms) == 1 && len(s.tables) == 1 && !s.subquery && !s.impure && isPlain(d, first)
	return q, nil
}

// parseOutermost looks through any parentheses around the whole query.
func parseOutermost(d *database.Dialect, nodes []node) (selection, error) {
	for {
		top, err := parseSelection(d, nodes)
		if err != nil {
			return top, err
		}
		if err := checkTail(top.tail); err != nil || len(top.all) != 1 || top.arms[0].nested == nil {
			return top, err
		}
		nodes = top.all[0].kids
	}
}

func isPlain(d *database.Dialect, a arm) bool {
	if !a.selects || a.distinct || len(a.list) == 0 || len(a.group)+len(a.having)+len(a.window) > 0 {
		return false
	}
	sources := parseFrom(d, a.from).sources
	return len(sources) == 1 && sources[0].ref.Name != nil && !sources[0].odd
}

// CollapsesTable reports whether the query may, on purpose, give fewer rows
// than it reads of t, one of q.Tables: they pass through DISTINCT, GROUP BY, an
// aggregate, a window or a UNION without ALL, or t is inside an expression such
// as IN (…), or one SELECT names it twice.
func (q *Query) CollapsesTable(t TableRef) bool {
	i := slices.IndexFunc(q.mentions, func(m *mention) bool { return m.ref.equal(t) })
	return i >= 0 && q.collapses(q.mentions[i])
}

func (q *Query) collapses(m *mention) bool {
	for s := m.stage; s != nil; s = s.next {
		if s.collapses {
			return true
		}
	}
	return slices.ContainsFunc(q.mentions, func(other *mention) bool {
		return other != m && slices.Equal(other.ref.Name, m.ref.Name) && (other.arm == m.arm || other.arm == 0 || m.arm == 0)
	})
}

func (t TableRef) equal(other TableRef) bool {
	return slices.Equal(t.Name, other.Name) && t.Alias == other.Alias
}

// Source returns the column of the table that a column of a Plain query's
// result is, untouched. For MySQL and SQLite its letter case is the query's.
func (q *Query) Source(column string) (string, bool) {
	if !q.Plain {
		return "", false
	}
	var star, computed bool
	var sources []string
	for _, nodes := range split(q.top.arms[0].list, ",") {
		it := parseItem(q.d, nodes)
		switch name, source := it.name(q.d), it.column(q.d); {
		case isStar(nodes):
			star = true
		case name == nil:
			computed = computed || q.mayBeCalled(nodes, column)
		case !sameColumn(q.d, columnName(q.d, name), column):
		case source == nil:
			return "", false
		default:
			sources = append(sources, columnName(q.d, source))
		}
	}
	switch {
	case len(sources) == 1:
		return sources[0], true
	case len(sources) == 0 && star && !computed:
		return column, true
	}
	return "", false
}

// isStar reports whether an item is * or table.*.
func isStar(nodes []node) bool {
	n := dotted(nodes)
	return at(nodes, len(nodes)-1).is("*") && (len(nodes) == 1 || n > 0 && len(nodes) == n+2)
}

// mayBeCalled reports whether the server might give this name to an expression
// without an alias.
func (q *Query) mayBeCalled(nodes []node, column string) bool {
	first, last := at(nodes, 0), at(nodes, len(nodes)-1)
	named := func(n *node) bool { return strings.EqualFold(unquote(n), column) }
	switch {
	case column == "?column?", column == render(nodes, nil):
		return true
	case q.d == database.Postgres && at(nodes, 1).kind == parens && named(first): // after its function
		return true
	}
	// A lone constant, or an alias such as day that looked like part of the expression.
	return named(last) && (len(nodes) == 1 || at(nodes, len(nodes)-2).endsOperand())
}

// With returns a Plain query's SQL with more select items, and else "".
func (q *Query) With(extra []string) string {
	if !q.Plain {
		return ""
	}
	return q.selectList(extra) + " " + render(q.top.all[len(q.top.arms[0].head):], nil)
}

// Around returns With(extra) without its ORDER BY, in two parts. A condition in
// parentheses between them is ANDed to the WHERE. It is nil unless q is Plain.
func (q *Query) Around(extra []string) []string {
	if !q.Plain {
		return nil
	}
	a := q.top.arms[0]
	before := q.selectList(extra) + " FROM " + render(a.from, nil) + " WHERE "
	if len(a.where) > 0 {
		before += "(" + render(a.where, nil) + ") AND "
	}
	return []string{before, ""}
}

func (q *Query) selectList(extra []string) string {
	return strings.Join(append([]string{render(q.top.arms[0].head, nil)}, extra...), ", ")
}
