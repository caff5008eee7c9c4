package statement

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tablefeed/tablefeed/internal/database"
)

// A restriction proves that a statement touches only rows that a @Clause
// selects. Whatever it cannot prove is refused.
type restriction struct {
	d   *database.Dialect
	err error // the first one

	effective map[*node]bool    // each @Clause in a place where it can only narrow the choice
	ctes      map[string][]bool // by name, the innermost last: is it restricted?

	writes     int       // statements that change data
	held, free []*change // those that are restricted, and the others
	feeds      bool      // a restricted query feeds an INSERT or a function
}

func newRestriction(d *database.Dialect) *restriction {
	return &restriction{d: d, effective: make(map[*node]bool), ctes: make(map[string][]bool)}
}

func (r *restriction) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// statement examines the main statement, and returns it if it is a change.
func (r *restriction) statement(nodes []node) *change {
	switch verb := at(nodes, 0); {
	case verb.is("DELETE", "UPDATE"):
		c, _ := r.change(nodes)
		return c
	case verb.is("INSERT"):
		r.insert(nodes)
	case verb.is("CALL"):
		r.fail(errors.New("@Clause is a condition on a table, and a CALL has none; make the procedure a function, as in SELECT settle(id) FROM events WHERE @Clause"))
	case verb.is("SELECT"):
		if r.feeds = r.query(nodes) || r.feeds; r.writes == 0 && !mayWrite(r.d, nodes) {
			r.fail(errors.New("a SELECT removes no events; write DELETE FROM events WHERE @Clause"))
		}
	default:
		r.fail(fmt.Errorf("expected DELETE or UPDATE and found %s; write DELETE FROM events WHERE @Clause", excerpt(verb.text)))
	}
	return nil
}

// mayWrite reports whether a SELECT calls a function that could change data.
func mayWrite(d *database.Dialect, nodes []node) bool {
	s := newSurvey(d)
	s.nested(nodes, nil, place{})
	return s.impure
}

// verdict is nil if the statement is restricted, and by every @Clause.
func (r *restriction) verdict(all []*node) error {
	ok := len(r.held) > 0 || r.feeds && len(r.free) == 0
	for _, c := range r.free {
		// Bookkeeping in another table is the only change that may go without.
		ok = ok && c.update && !slices.ContainsFunc(r.held, func(h *change) bool { return h.tableName() == c.tableName() })
	}
	if ok && !slices.ContainsFunc(all, func(n *node) bool { return !r.effective[n] }) {
		return nil
	}
	return errors.New("@Clause does not restrict the statement, so it could remove events that were not delivered; " +
		"join @Clause to the rest of the WHERE with AND, as in WHERE (a OR b) AND @Clause, and use it nowhere else")
}

func (c *change) tableName() string {
	if name := c.target.ref.Name; name != nil {
		return name[len(name)-1]
	}
	return ""
}

// settling returns the change that most likely settles the events, or nil.
func (r *restriction) settling() *change {
	if len(r.held) == 0 {
		return nil
	}
	return r.held[max(0, slices.IndexFunc(r.held, func(c *change) bool { return countDirect(c.where) > 0 }))]
}

// define examines the CTEs, and makes their names known until forget is called.
func (r *restriction) define(w with) (forget func()) {
	names := make([]string, len(w.ctes))
	for i, c := range w.ctes {
		var restricted bool
		switch verb := at(c.body, 0); {
		case verb.is("DELETE", "UPDATE"):
			_, restricted = r.change(c.body)
		case verb.is("INSERT"):
			restricted = r.insert(c.body)
		default:
			restricted = r.query(c.body)
		}
		names[i] = tableName(r.d, c.name)
		r.ctes[names[i]] = append(r.ctes[names[i]], restricted)
	}
	return func() {
		for _, name := range names {
			r.ctes[name] = r.ctes[name][:len(r.ctes[name])-1]
		}
	}
}

func (r *restriction) change(nodes []node) (c *change, restricted bool) {
	r.writes++
	c, err := parseChange(r.d, nodes)
	if err != nil {
		r.fail(err)
		return nil, false
	}
	if restricted = r.rows([]source{c.target}, c.joined, c.where); restricted {
		r.held = append(r.held, c)
	} else {
		r.free = append(r.free, c)
	}
	return c, restricted
}

// insert reports whether an INSERT takes its rows from a restricted query.
func (r *restriction) insert(nodes []node) bool {
	r.writes++
	end := findClause(r.d, nodes, "RETURNING")
	for i := range nodes[:end] {
		if nodes[i].is("ON") && at(nodes, i+1).is("CONFLICT", "DUPLICATE") {
			end = min(end, i)
		}
	}
	start := slices.IndexFunc(nodes[:end], func(n node) bool { return n.is("SELECT", "WITH", "TABLE") || isQuery(&n) })
	restricted := start >= 0 && r.query(nodes[start:end])
	r.feeds = r.feeds || restricted
	return restricted
}

// query reports whether each row of a query comes from a row that a @Clause selects.
func (r *restriction) query(nodes []node) bool {
	q, err := parseSelection(r.d, nodes)
	if err != nil {
		r.fail(err)
		return false
	}
	defer r.define(q.with)()
	restricted := true
	for _, a := range q.arms {
		if a.nested != nil {
			restricted = r.query(a.nested.kids) && restricted
			continue
		}
		sources := parseFrom(r.d, a.from).sources
		first := min(1, len(sources))
		held := first == 1 && r.source(sources[0])
		restricted = (r.rows(sources[:first], sources[first:], a.where) || held) && restricted
	}
	if restricted && find(q.tail, "LIMIT", "OFFSET", "FETCH") < len(q.tail) {
		r.fail(errLimit)
	}
	return restricted
}

func (r *restriction) source(s source) bool {
	if s.query != nil {
		return r.query(s.query.kids) && !s.nullable
	}
	if len(s.ref.Name) != 1 || s.nullable {
		return false
	}
	scopes := r.ctes[s.ref.Name[0]]
	return len(scopes) > 0 && scopes[len(scopes)-1]
}

// A scope is what a condition can be tied to.
type scope struct {
	subject string          // the label of the table whose rows it chooses
	held    map[string]bool // the labels of the restricted tables joined to it
}

// rows reports whether a WHERE restricts its subject, which may be missing.
func (r *restriction) rows(subject, joined []source, where []node) bool {
	if len(subject) == 0 {
		return false
	}
	in := scope{subject[0].label, make(map[string]bool)}
	for _, s := range joined {
		in.held[s.label] = r.source(s)
	}
	return r.condition(where, in)
}

// condition reports whether nodes can be true only where a @Clause is. It never
// stops early, because it must also find every effective @Clause.
func (r *restriction) condition(nodes []node, in scope) bool {
	every := true
	for _, alternative := range alternatives(r.d, nodes) {
		some := false
		for _, term := range terms(r.d, alternative) {
			some = r.term(term, in) || some
		}
		every = every && some
	}
	return every
}

func (r *restriction) term(nodes []node, in scope) bool {
	if len(alternatives(r.d, nodes)) > 1 {
		return r.condition(nodes, in)
	}
	last := at(nodes, len(nodes)-1)
	if len(nodes) == 1 && last.kind == marker {
		r.effective[last] = true
		return true
	}
	if len(nodes) == 2 && nodes[0].is("EXISTS") && isQuery(last) {
		return r.query(last.kids) && r.correlated(last.kids, in.subject)
	}
	left, right := cutAt(nodes, find(nodes, "IN", "="))
	if !isKey(left) {
		return false
	}
	if isKey(right) && in.held[r.qualifier(left)] != in.held[r.qualifier(right)] {
		return true // a join to a restricted table
	}
	if right = skip(right, "ANY", "SOME"); len(right) == 1 && at(last.kids, 0).is("ARRAY") {
		right = last.kids[1:]
	}
	return len(right) == 1 && isQuery(&right[0]) && r.query(right[0].kids)
}

// isKey reports whether nodes are a column, perhaps cast, or a row of columns.
func isKey(nodes []node) bool {
	if len(nodes) == 1 && nodes[0].kind == parens {
		return !slices.ContainsFunc(split(nodes[0].kids, ","), func(part []node) bool { return !isKey(part) })
	}
	n := dotted(nodes)
	return n > 0 && !valueWords[nodes[0].key] && (n == len(nodes) || n+2 == len(nodes) && nodes[n].is("::"))
}

// qualifier returns the table in a name such as table.column, or else a string
// that is no label.
func (r *restriction) qualifier(nodes []node) string {
	if n := dotted(nodes); n >= 3 && isKey(nodes) {
		return tableName(r.d, &nodes[n-3])
	}
	return hole
}

// correlated reports whether a subquery's WHERE equates something with a column
// of the outer table. Without that, EXISTS is true for every row or for none.
func (r *restriction) correlated(nodes []node, outer string) bool {
	q, err := parseSelection(r.d, nodes)
	if err != nil || len(q.arms) != 1 {
		return false
	}
	a := q.arms[0]
	if slices.ContainsFunc(parseFrom(r.d, a.from).sources, func(s source) bool { return s.label == outer }) {
		return false
	}
	return slices.ContainsFunc(terms(r.d, a.where), func(term []node) bool {
		left, right := cutAt(term, find(term, "=", "<=>"))
		return isKey(left) && isKey(right) && (r.qualifier(left) == outer) != (r.qualifier(right) == outer)
	})
}
