package statement

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

// Limited reports whether the query's text had a top-level LIMIT or FETCH, which
// SQL lacks.
func Limited(d *database.Dialect, sql string) bool {
	nodes, err := parse(d, sql)
	for err == nil {
		var top selection
		if top, err = parseSelection(d, nodes); limits(top.tail) {
			return true
		}
		if err != nil || len(top.all) != 1 || top.arms[0].nested == nil {
			break
		}
		nodes = top.all[0].kids
	}
	return false
}

// Compound reports whether the query has a top-level UNION, INTERSECT or EXCEPT.
func (q *Query) Compound() bool { return len(q.top.arms) > 1 }

// A Nested is a query made fit to be a subquery called q, where its own ORDER BY
// would be lost.
type Nested struct {
	SQL string
	// Hidden counts the columns that SQL has after the query's own, for Order.
	Hidden int
	// Order is the terms of the ORDER BY, as the enclosing query must write them.
	Order []string
}

// Nested takes the names of the query's columns. With stable, it builds on Stable.
func (q *Query) Nested(columns []string, stable bool) (Nested, error) {
	n := Nested{SQL: q.Unordered}
	if stable {
		n.SQL = q.Stable
	}
	if !q.Ordered {
		return n, nil
	}
	var extra []string
	for _, term := range split(skip(q.top.order, "ORDER", "BY"), ",") {
		end := len(term)
		if i := find(term, "ASC", "DESC", "USING"); i < end {
			end = i
		} else if at(term, end-2).is("NULLS") {
			end -= 2
		}
		value, ok := q.outputOf(term[:end], columns)
		switch {
		case ok:
		case q.Compound() || !q.top.arms[0].selects:
			value = render(term[:end], nil) // it can name only the result's columns
		default:
			value = fmt.Sprint("tablefeed_o", len(extra))
			extra = append(extra, q.withoutAliases(term[:end])+" AS "+value)
		}
		n.Order = append(n.Order, strings.TrimSpace(value+" "+render(term[end:], nil)))
	}
	if n.Hidden = len(extra); n.Hidden == 0 {
		return n, nil
	}
	nodes, err := parse(q.d, n.SQL)
	if err != nil {
		return n, err
	}
	_, body, err := cutWith(nodes)
	if err != nil {
		return n, err
	}
	end := len(nodes) - len(body) + findClause(q.d, body, "FROM", "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER")
	n.SQL = render(nodes[:end], nil) + ", " + strings.Join(extra, ", ") + " " + render(nodes[end:], nil)
	return n, nil
}

// outputOf returns the column of the result that a term is, by position or by name.
func (q *Query) outputOf(term []node, columns []string) (string, bool) {
	if len(term) != 1 && (len(term) != 3 || !term[1].is("COLLATE") || q.d != database.SQLite) {
		return "", false
	}
	i := -1
	if position, err := strconv.Atoi(term[0].text); err == nil && term[0].kind == number {
		i = position - 1
	} else if term[0].isName() {
		i = slices.IndexFunc(columns, func(c string) bool { return sameColumn(q.d, c, columnName(q.d, &term[0])) })
	}
	if i < 0 || i >= len(columns) {
		return "", false
	}
	return "q." + q.d.Quote(columns[i]) + " " + render(term[1:], nil), true
}

// withoutAliases writes a term for the select list. MySQL and SQLite let an
// ORDER BY compute with the list's aliases, but not the list itself.
func (q *Query) withoutAliases(term []node) string {
	values := map[string]string{}
	for _, nodes := range split(q.top.arms[0].list, ",") {
		if it := parseItem(q.d, nodes); q.d != database.Postgres && it.alias != nil && !names(it.value)[lower(unquote(it.alias))] {
			values[lower(unquote(it.alias))] = "(" + render(it.value, nil) + ")"
		}
	}
	replaced := map[*node]string{}
	var visit func([]node)
	visit = func(nodes []node) {
		for i := range nodes {
			n, next := &nodes[i], at(nodes, i+1)
			visit(n.kids)
			if n.isName() && !at(nodes, i-1).is(".", "AS", "COLLATE") && !next.is(".") && next.kind != parens {
				if value, ok := values[lower(unquote(n))]; ok {
					replaced[n] = value
				}
			}
		}
	}
	visit(term)
	return render(term, replaced)
}
