package statement

import (
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

// SourceIn returns the column of t, one of q.Tables, that a column of the result
// is, untouched. Unlike Source it knows joins, but only columns that are listed.
func (q *Query) SourceIn(t TableRef, column string) (string, bool) {
	if q.Plain {
		return q.Source(column)
	}
	sources := parseFrom(q.d, q.top.arms[0].from).sources
	at := slices.IndexFunc(sources, func(s source) bool { return s.ref.equal(t) && !s.odd })
	if len(q.top.arms) != 1 || at < 0 {
		return "", false
	}
	for _, nodes := range split(q.top.arms[0].list, ",") {
		it := parseItem(q.d, nodes)
		name, source := it.name(q.d), it.column(q.d)
		if source == nil || dotted(it.value) == 0 || !sameColumn(q.d, columnName(q.d, name), column) {
			continue
		}
		qualifiers := tableNames(q.d, it.value[:len(it.value)-1])
		if len(qualifiers) == 0 && len(sources) == 1 || len(qualifiers) > 0 && qualifiers[len(qualifiers)-1] == sources[at].label {
			return columnName(q.d, source), true
		}
	}
	return "", false
}

// Chooses reports whether a query that collapses t may pick some of its rows and
// hide the others, as one that wants each document's latest event does. Grouping
// by all of the keys hides nothing.
func (q *Query) Chooses(t TableRef, keys []string) bool {
	first := q.top.arms[0]
	if first.distinctOn != nil || slices.ContainsFunc(q.Tables, func(other TableRef) bool { return !other.equal(t) && slices.Equal(other.Name, t.Name) }) {
		return true
	}
	mentions := 0
	for _, other := range q.Tables {
		if other.equal(t) {
			mentions++
		}
	}
	grouped := names(first.group)
	return mentions > 1 || slices.ContainsFunc(keys, func(key string) bool {
		source, ok := q.SourceIn(t, key)
		byPosition := slices.ContainsFunc(first.group, func(n node) bool { return n.kind == number })
		return !ok || len(first.group) > 0 && !byPosition && !grouped[lower(source)] && !grouped[lower(key)]
	})
}

// Untold returns those of the columns that the query's conditions name, and
// that neither the delete's conditions nor the filter do. An argument of max or
// min is left out, since it only picks one row of several.
func (q *Query) Untold(columns []string, del *Delete, filter string) (untold []string) {
	told := names(del.where)
	if nodes, err := parse(q.d, filter); err == nil {
		for name := range names(nodes) {
			told[name] = true
		}
	}
	var previous *node
	each(q.top.all, func(n *node) {
		if n.kind == parens && previous != nil && previous.is("MAX", "MIN") {
			for name := range names(n.kids) {
				told[name] = true
			}
		}
		previous = n
	})
	for _, column := range columns {
		if q.tested[label{lower(column), false}] && !told[lower(column)] {
			untold = append(untold, column)
		}
	}
	return untold
}

// names returns the names in nodes, in lower case.
func names(nodes []node) map[string]bool {
	found := make(map[string]bool)
	each(nodes, func(n *node) {
		if n.isName() {
			found[lower(unquote(n))] = true
		}
	})
	return found
}

// unmarked returns a condition for the rows that an UPDATE with these
// assignments has not yet been run on: they lack a constant that it sets, or
// where it sets none, one of its columns is NULL.
func unmarked(d *database.Dialect, set []node) string {
	var constants, others []string
	for _, assignment := range split(set, ",") {
		left, right := cutAt(assignment, find(assignment, "="))
		if len(left) == 0 || dotted(left) != len(left) {
			return ""
		}
		column := left[len(left)-1].text
		if value := at(right, 0); len(right) == 1 && (value.kind == number || value.kind == text || value.is("TRUE", "FALSE")) {
			constants = append(constants, "("+column+" = "+value.text+") IS NOT TRUE")
		} else if len(right) == 1 && value.is("NULL") {
			constants = append(constants, column+" IS NOT NULL")
		} else {
			others = append(others, column+" IS NULL")
		}
	}
	if len(constants) == 0 {
		constants = others
	}
	return strings.Join(constants, " OR ")
}
