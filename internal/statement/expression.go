package statement

import "github.com/tablefeed/tablefeed/internal/database"

// expression walks the operands and calls of an expression, or of a list of them.
func (s *survey) expression(nodes []node, p place) {
	// However many rows a subquery reads, the expression has one value.
	inner := func() place {
		inner := p
		inner.stage = &stage{collapses: true, aside: !p.condition, next: p.stage}
		return inner
	}
	for i := range nodes {
		n, before, next := &nodes[i], at(nodes, i-1), at(nodes, i+1)
		switch {
		case isQuery(n):
			s.nested(n.kids, nil, inner())
		case n.end != nil:
			s.expression(n.kids, p)
		case n.kind == variable, n.is("VALUE") && next.is("FOR"): // NEXT VALUE FOR sequence
			s.impure = true
		case n.is("IN") && s.d == database.SQLite && next.isName():
			s.subquery = true
			name := nodes[i+1:][:dotted(nodes[i+1:])]
			if at(nodes, i+1+len(name)).kind != parens {
				s.source(source{ref: TableRef{Name: tableNames(s.d, name), Text: render(name, nil)}}, inner())
			}
		case n.is("OVER") && before.kind == parens && (next.kind == parens || next.isName()):
			s.impure, p.stage.collapses = true, true
		case n.isName() && next.kind == parens && !isQuery(next) && !operatorWords[n.key]:
			s.call(nodes, i, p)
		case vocabularies[s.d].bareClocks[n.key]:
			s.unstable(nodes[i:i+1], vocabularies[s.d].clocks[n.key], true, p)
		case n.kind == text && s.d == database.Postgres && postgresNow[lower(unquote(n))]:
			s.postgresNow(nodes, i, p)
		case n.isName() && p.condition:
			s.tested[label{lower(unquote(n)), false}] = true
			s.tested[label{lower(unquote(n)), p.aliases && !before.is(".")}] = true
		case n.isName() && p.output != nil:
			p.output.mentions = append(p.output.mentions, label{lower(unquote(n)), false})
		}
	}
}

// call notes what the function named by nodes[i] does.
func (s *survey) call(nodes []node, i int, p place) {
	v, name, whole := vocabularies[s.d], upper(nodes[i].text), nodes[i:i+2]
	if at(nodes, i-1).is(".") {
		if s.d != database.Postgres || lower(at(nodes, i-2).text) != "pg_catalog" {
			s.impure = true
			return
		}
		whole = nodes[i-2 : i+2]
	}
	var arguments [][]node
	if kids := nodes[i+1].kids; len(kids) > 0 {
		arguments = split(kids, ",")
	}
	// A pure function that is also a clock reads it when it is given no time.
	timeless := len(arguments) == 0 || name == "STRFTIME" && len(arguments) == 1
	switch {
	case v.aggregates[name] && (!v.pure[name] || len(arguments) < 2): // SQLite's max(a, b) is pure
		s.impure, p.stage.collapses = true, true
	case v.clocks[name] != "" && (timeless || !v.pure[name]):
		s.unstable(whole, v.clocks[name], true, p)
	case v.volatile[name] != "":
		s.unstable(whole, v.volatile[name], false, p)
	case s.d == database.SQLite && sqliteTimeFunctions[name]:
		s.sqliteNow(name, arguments, p)
	case name == "AGE" && v.pure[name] && len(arguments) == 1:
		s.unstable(nil, "", true, p)
	case !v.pure[name]:
		s.impure = true
	}
}

// sqliteNow finds 'now' among the arguments of a time function.
func (s *survey) sqliteNow(name string, arguments [][]node, p place) {
	if name == "STRFTIME" {
		arguments = arguments[1:]
	}
	if name != "TIMEDIFF" {
		arguments = arguments[:min(1, len(arguments))]
	}
	var search func([]node)
	search = func(nodes []node) {
		for i := range nodes {
			switch n := &nodes[i]; {
			case (n.kind == text || n.kind == quotedName) && sqliteNow[lower(unquote(n))]:
				s.unstable(nodes[i:i+1], someInstant, true, p)
			case !isQuery(n) && !sqliteTimeFunctions[at(nodes, i-1).key]:
				search(n.kids)
			}
		}
	}
	for _, argument := range arguments {
		search(argument)
	}
}

// postgresNow handles a string such as 'now', which is the clock if its type is
// one of time. In a condition it may take its type from the other side.
func (s *survey) postgresNow(nodes []node, i int, p place) {
	isTime := func(n *node) bool {
		switch upper(n.text) {
		case "DATE", "TIME", "TIMETZ", "TIMESTAMP", "TIMESTAMPTZ", "ZONE":
			return true
		}
		return false
	}
	if p.condition || isTime(at(nodes, i-1)) || at(nodes, i+1).is("::", "AS") && isTime(at(nodes, i+2)) {
		s.unstable(nodes[i:i+1], someInstant, true, p)
	}
}

// unstable notes a value that differs on every read, and the constant that can
// take the place of its nodes.
func (s *survey) unstable(nodes []node, constant string, clock bool, p place) {
	if clock && p.condition {
		s.clock = true
		return
	}
	s.impure = true
	if p.output != nil {
		p.output.constants.replace(nodes, constant)
		p.output.clock = p.output.clock || clock
	}
}
