package statement

import (
	"slices"
	"strings"
)

// Sorted returns the query with a term before and a term after those of its own
// ORDER BY; either may be "". Only a Plain query can take extra select items.
func (q *Query) Sorted(extra []string, first, last string) string {
	terms := []string{first, render(skip(q.top.order, "ORDER", "BY"), nil), last}
	base := render(q.top.unordered, nil)
	switch {
	case first == "" && last == "" && !q.Plain:
		return q.SQL
	case q.Plain:
		base = q.selectList(extra) + " " + render(q.top.unordered[len(q.top.arms[0].head):], nil)
	case q.top.arms[0].distinctOn != nil:
		// Its own order chooses the rows, so it must stay as it is.
		base, terms[1] = "SELECT * FROM ("+q.SQL+") AS q", ""
	}
	if terms = slices.DeleteFunc(terms, func(term string) bool { return term == "" }); len(terms) == 0 {
		return base
	}
	return base + " ORDER BY " + strings.Join(terms, ", ")
}

// LimitsTable reports whether a nested LIMIT may keep rows of t, one of q.Tables,
// out of the result until others are deleted.
func (q *Query) LimitsTable(t TableRef) bool {
	// Another mention counts too, as in WHERE id IN (SELECT id FROM t LIMIT 100).
	return slices.ContainsFunc(q.mentions, func(m *mention) bool {
		return slices.Equal(m.ref.Name, t.Name) && m.stage.limits()
	})
}
