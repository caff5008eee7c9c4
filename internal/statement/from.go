package statement

import (
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

// A TableRef is one mention of a table.
type TableRef struct {
	Name  []string // unquoted; in lower case for SQLite, and for PostgreSQL unless quoted
	Text  string   // as written
	Alias string   // as written, or ""
}

// A source is one table, subquery or function in a FROM clause.
type source struct {
	ref     TableRef // without a Name unless it is a table or a CTE
	query   *node    // a subquery
	label   string   // what its columns are qualified with
	columns []node   // the list that renames its columns
	// odd marks one whose columns or rows may not be those of the table: it is
	// renamed, sampled, or has something that we do not understand.
	odd      bool
	nullable bool // an outer join may make up its rows
}

// A from is a FROM clause, with its joins flattened.
type from struct {
	sources    []source
	conditions [][]node // ON, USING, the arguments of functions, and what is not understood
	natural    bool
	using      map[string]bool // the columns that USING merges, in lower case
}

func parseFrom(d *database.Dialect, nodes []node) (f from) {
	f.using = make(map[string]bool)
	if d != database.MySQL || len(nodes) != 1 || !nodes[0].is("DUAL") {
		f.add(d, nodes)
	}
	return f
}

var joinModifiers = []string{"NATURAL", "INNER", "CROSS", "LEFT", "RIGHT", "FULL", "OUTER"}

func (f *from) add(d *database.Dialect, nodes []node) {
	first := len(f.sources)
	leftEnd := first // the sources before it are to the left of a RIGHT or FULL JOIN
	var join []node  // the words before the current source
	for len(nodes) > 0 {
		end, next := findJoin(nodes)
		start := len(f.sources)
		on := find(nodes[:end], "ON", "USING")
		f.addSource(d, nodes[:on])
		f.conditions = append(f.conditions, nodes[on:end])
		if at(nodes, on).is("USING") {
			each(at(nodes, on+1).kids, func(n *node) { f.using[strings.ToLower(unquote(n))] = true })
		}
		f.natural = f.natural || find(join, "NATURAL") < len(join)
		if find(join, "LEFT", "FULL") < len(join) {
			markNullable(f.sources[start:])
		}
		if find(join, "RIGHT", "FULL") < len(join) {
			leftEnd = start
		}
		if len(split(nodes[on:end], "ON", "USING")) > 2 {
			leftEnd = len(f.sources) // joins nested without parentheses: assume the worst
		}
		join, nodes = nodes[end:next], nodes[next:]
	}
	markNullable(f.sources[first:leftEnd])
}

func markNullable(sources []source) {
	for i := range sources {
		sources[i].nullable = true
	}
}

// findJoin returns the bounds of the first comma or join phrase.
func findJoin(nodes []node) (start, end int) {
	for i := range nodes {
		if nodes[i].is(",") {
			return i, i + 1
		}
		if nodes[i].is("JOIN", "STRAIGHT_JOIN") && !at(nodes, i-1).is("FOR") { // USE INDEX FOR JOIN
			start = i
			for at(nodes, start-1).is(joinModifiers...) {
				start--
			}
			return start, i + 1
		}
	}
	return len(nodes), len(nodes)
}

func (f *from) addSource(d *database.Dialect, nodes []node) {
	if d == database.Postgres {
		nodes = skip(nodes, "ONLY")
	}
	if first := at(nodes, 0); first.is("LATERAL") && (d == database.Postgres || isQuery(at(nodes, 1))) {
		nodes = nodes[1:]
	}
	var s source
	switch first, n := at(nodes, 0), dotted(nodes); {
	case isQuery(first):
		s.query, nodes = first, nodes[1:]
	case first.kind == parens:
		start := len(f.sources)
		f.add(d, first.kids)
		for i := start; i < len(f.sources) && len(nodes) > 1; i++ {
			f.sources[i].odd = true // an alias hides the names inside
		}
		return
	case n > 0 && at(nodes, n).kind == parens:
		f.conditions = append(f.conditions, nodes[:n+1])
		s.label, nodes = tableName(d, &nodes[n-1]), nodes[n+1:]
	case n > 0 && !at(nodes, n).is("FROM"): // ROWS FROM (…)
		s.ref = TableRef{Name: tableNames(d, nodes[:n]), Text: render(nodes[:n], nil)}
		s.label, nodes = tableName(d, &nodes[n-1]), skip(nodes[n:], "*")
	}
	if nodes = skipHints(s.cutAlias(d, skipHints(nodes))); len(nodes) > 0 {
		s.odd = true
		f.conditions = append(f.conditions, nodes)
	}
	f.sources = append(f.sources, s)
}

func (s *source) cutAlias(d *database.Dialect, nodes []node) []node {
	nodes = skip(nodes, "AS")
	alias := at(nodes, 0)
	if !alias.isName() || alias.is("TABLESAMPLE", "FOR", "WITH", "FROM") {
		return nodes
	}
	s.ref.Alias, s.label = alias.text, tableName(d, alias)
	if columns := at(nodes, 1); columns.kind == parens {
		s.columns, s.odd = columns.kids, true
		return nodes[2:]
	}
	return nodes[1:]
}

// skipHints drops index hints and a choice of partitions.
func skipHints(nodes []node) []node {
	for {
		switch first, second := at(nodes, 0), at(nodes, 1); {
		case first.is("PARTITION") && second.kind == parens, first.is("NOT") && second.is("INDEXED"):
			nodes = nodes[2:]
		case first.is("INDEXED") && second.is("BY") && len(nodes) > 2:
			nodes = nodes[3:]
		case first.is("USE", "FORCE", "IGNORE") && second.is("INDEX", "KEY"):
			end := slices.IndexFunc(nodes, func(n node) bool { return n.kind == parens })
			if end < 0 {
				return nodes
			}
			nodes = nodes[end+1:]
		default:
			return nodes
		}
	}
}
