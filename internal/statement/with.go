package statement

import "fmt"

// A with is a WITH clause.
type with struct {
	ctes      []cte
	recursive bool
}

type cte struct {
	name    *node
	columns []node
	body    []node
}

// cutWith takes a WITH clause, if there is one, off the front of a statement.
func cutWith(nodes []node) (w with, rest []node, err error) {
	if !at(nodes, 0).is("WITH") {
		return w, nodes, nil
	}
	w.recursive = at(nodes, 1).is("RECURSIVE")
	rest = skip(nodes[1:], "RECURSIVE")
	for {
		c, after, ok := cutCTE(rest)
		if !ok {
			return w, nil, fmt.Errorf("WITH is not understood at %s; write WITH name AS (query)", excerpt(render(rest, nil)))
		}
		w.ctes, rest = append(w.ctes, c), after
		if at(rest, 0).is("SEARCH", "CYCLE") {
			rest = skipSearch(rest)
		}
		if !at(rest, 0).is(",") {
			return w, rest, nil
		}
		rest = rest[1:]
	}
}

func cutCTE(nodes []node) (c cte, rest []node, ok bool) {
	if c.name = at(nodes, 0); !c.name.isName() {
		return c, nil, false
	}
	if rest = nodes[1:]; at(rest, 0).kind == parens {
		c.columns, rest = rest[0].kids, rest[1:]
	}
	if !at(rest, 0).is("AS") {
		return c, nil, false
	}
	if rest = skip(rest[1:], "NOT", "MATERIALIZED"); at(rest, 0).kind != parens {
		return c, nil, false
	}
	c.body = rest[0].kids
	return c, rest[1:], true
}

// skipSearch drops the SEARCH and CYCLE options of a recursive CTE.
func skipSearch(nodes []node) []node {
	for i := range nodes {
		n := &nodes[i]
		if _, _, next := cutCTE(nodes[i+1:]); next && n.is(",") || n.kind == parens || n.is(queryVerbs...) || n.is(writeVerbs...) {
			return nodes[i:]
		}
	}
	return nil
}
