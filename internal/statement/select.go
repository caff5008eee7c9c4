package statement

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tablefeed/tablefeed/internal/database"
)

// A selection is a query, cut into its clauses.
type selection struct {
	with
	arms     []arm // joined by UNION, INTERSECT or EXCEPT
	distinct bool  // by a UNION without ALL
	order    []node
	tail     []node // LIMIT, OFFSET, FETCH and locking
	// all is everything before the tail, and unordered before ORDER BY.
	all, unordered []node
}

// An arm is one SELECT.
type arm struct {
	nested *node // a query in parentheses; nothing else is set

	selects    bool // false for VALUES and TABLE
	distinct   bool
	distinctOn []node
	limited    bool
	// head runs from SELECT to the end of the list.
	head, list, from, where, group, having, window []node
}

var (
	queryVerbs = []string{"SELECT", "WITH", "VALUES", "TABLE"}
	writeVerbs = []string{"DELETE", "UPDATE", "INSERT", "REPLACE", "MERGE"}
	setWords   = []string{"UNION", "INTERSECT", "EXCEPT"}
)

// isQuery reports whether n is a query in parentheses.
func isQuery(n *node) bool {
	if n.kind != parens {
		return false
	}
	first, second := at(n.kids, 0), at(n.kids, 1)
	if first.kind == parens {
		return (second.kind == nothing || second.is(setWords...) || second.is("ORDER", "LIMIT", "OFFSET", "FETCH", "FOR")) && isQuery(first)
	}
	return first.is(queryVerbs...)
}

// clauseAt returns the keyword of the clause that begins at nodes[i], or "".
func clauseAt(d *database.Dialect, nodes []node, i int) string {
	n, before, next := &nodes[i], at(nodes, i-1), at(nodes, i+1)
	var begins bool
	switch n.key {
	case "SELECT", "INTO", "WHERE", "HAVING", "LIMIT":
		begins = true
	case "FROM":
		operator := before.is("DISTINCT") && at(nodes, i-2).is("IS", "NOT")
		begins = !operator && (!before.is("ROWS") || next.kind != parens || !at(nodes, i-2).is("FROM", "JOIN", "LATERAL", ","))
	case "GROUP", "ORDER":
		begins = next.is("BY") && !before.is("FOR") // USE INDEX FOR ORDER BY
	case "WINDOW":
		begins = next.isName() && at(nodes, i+2).is("AS")
	case "OFFSET":
		begins = d == database.Postgres || next.kind == number && at(nodes, i+2).is("ROW", "ROWS")
	case "RETURNING": // MySQL lets a column have this name
		begins = d != database.MySQL || before.endsOperand() && !before.is("WHERE", "SET", "MOD")
	case "FETCH":
		begins = next.is("FIRST", "NEXT")
	case "FOR":
		begins = next.is("UPDATE", "SHARE", "NO", "KEY", "READ")
	case "LOCK":
		begins = next.is("IN") && at(nodes, i+2).is("SHARE")
	}
	if begins {
		return n.key
	}
	return ""
}

// findClause returns where the first of these clauses begins, or len(nodes).
func findClause(d *database.Dialect, nodes []node, keys ...string) int {
	for i := range nodes {
		if nodes[i].is(keys...) && clauseAt(d, nodes, i) != "" {
			return i
		}
	}
	return len(nodes)
}

func findTail(d *database.Dialect, nodes []node) int {
	return findClause(d, nodes, "LIMIT", "OFFSET", "FETCH", "FOR", "LOCK")
}

// limits reports whether a query's tail leaves rows out.
func limits(tail []node) bool { return find(tail, "LIMIT", "OFFSET", "FETCH", "SKIP") < len(tail) }

// parseSelection cuts up a query, and leaves those inside it as they are.
func parseSelection(d *database.Dialect, nodes []node) (s selection, err error) {
	var body []node
	if s.with, body, err = cutWith(nodes); err != nil {
		return s, err
	}
	if verb := at(body, 0); verb.is(writeVerbs...) {
		return s, fmt.Errorf("%s changes data, and a query may only read; write a SELECT, and leave the change to DeleteEventSql", verb.key)
	}
	if find(body, "INTO") < len(body) {
		return s, errors.New("SELECT … INTO stores its rows and returns none; remove the INTO")
	}
	arms := split(body, setWords...)
	last := arms[len(arms)-1]
	tail := findTail(d, last)
	order := findClause(d, last[:tail], "ORDER")
	s.order, s.tail = last[order:tail], last[tail:]
	s.all = nodes[:len(nodes)-len(s.tail)]
	s.unordered = s.all[:len(s.all)-len(s.order)]
	arms[len(arms)-1] = last[:order]
	for i := range body {
		s.distinct = s.distinct || body[i].is("UNION") && !at(body, i+1).is("ALL")
	}
	for _, nodes := range arms {
		a, err := parseArm(d, skip(nodes, "ALL", "DISTINCT"))
		if err != nil {
			return s, err
		}
		s.arms = append(s.arms, a)
	}
	return s, nil
}

func parseArm(d *database.Dialect, nodes []node) (a arm, err error) {
	tail := findTail(d, nodes)
	a.limited, nodes = limits(nodes[tail:]), nodes[:tail]
	switch first := at(nodes, 0); {
	case len(nodes) == 1 && isQuery(first):
		a.nested = first
		return a, nil
	case first.is("VALUES"):
		a.list = nodes[1:]
		return a, nil
	case first.is("TABLE"):
		a.from = nodes[1:]
		return a, nil
	case !first.is("SELECT"):
		return a, fmt.Errorf("expected a query and found %s; begin it with SELECT or WITH", excerpt(render(nodes, nil)))
	}

	// Each clause, with its keyword, in the order that they must have.
	order := []string{"SELECT", "FROM", "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER"}
	clauses := make([][]node, len(order))
	current, start := 0, 0
	for i := 1; i < len(nodes); i++ {
		key := clauseAt(d, nodes, i)
		if key == "" {
			continue
		}
		next := slices.Index(order, key)
		if next <= current {
			return a, misplaced(nodes[i:])
		}
		clauses[current], current, start = nodes[start:i], next, i
	}
	clauses[current] = nodes[start:]
	content := func(i int) []node { return clauses[i][min(1, len(clauses[i])):] }
	a.selects, a.head = true, clauses[0]
	a.from, a.where, a.group, a.having, a.window = content(1), content(2), content(3), content(4), content(5)
	a.cutModifiers(d, content(0))
	return a, nil
}

var mysqlModifiers = set(`HIGH_PRIORITY STRAIGHT_JOIN SQL_SMALL_RESULT SQL_BIG_RESULT SQL_BUFFER_RESULT SQL_CACHE
	SQL_NO_CACHE SQL_CALC_FOUND_ROWS`)

// cutModifiers sets the list to what follows DISTINCT and its like.
func (a *arm) cutModifiers(d *database.Dialect, list []node) {
	for ; ; list = list[1:] {
		switch n := at(list, 0); {
		case n.is("DISTINCT"), n.is("DISTINCTROW") && d == database.MySQL:
			a.distinct = true
			if at(list, 1).is("ON") && at(list, 2).kind == parens {
				a.distinctOn, list = list[2].kids, list[2:]
			}
		case !n.is("ALL") && (d != database.MySQL || !mysqlModifiers[n.key]):
			a.list = list
			return
		}
	}
}

func misplaced(nodes []node) error {
	return fmt.Errorf("%s is out of place; write one query, in the order SELECT, FROM, WHERE, GROUP BY, HAVING, ORDER BY, LIMIT", excerpt(render(nodes, nil)))
}

var tailWords = set(`LIMIT ALL NULL OFFSET FETCH FIRST NEXT ROW ROWS ONLY WITH TIES FOR UPDATE SHARE NO KEY READ OF NOWAIT
	WAIT SKIP LOCKED LOCK IN MODE`)

// checkTail makes sure that the outermost tail can be dropped. The server will
// never see it, so a mistake there would otherwise go unnoticed.
func checkTail(tail []node) error {
	isZero := func(i int) bool { return at(tail, i).text == "0" }
	tables := false
	for i := range tail {
		n := &tail[i]
		tables = tables || n.is("OF")
		comma := n.is("LIMIT") && at(tail, i+2).is(",")
		switch {
		case (n.is("OFFSET") || comma) && !isZero(i+1):
			return errors.New("an offset would skip the same events for ever; remove it, and use BatchSize to size the batches")
		case n.is("LIMIT", "FIRST", "NEXT") && !comma && isZero(i+1), comma && isZero(i+3):
			return errors.New("a limit of 0 reads nothing; remove it, and use BatchSize to size the batches")
		case n.isName() && !tailWords[n.key] && (!tables || !at(tail, i-1).is("OF", ",", ".")):
			return misplaced(tail[i:])
		}
	}
	return nil
}
