package statement

import (
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

// Filter returns a condition on t, one of q.Tables, that holds for each of its
// rows that the query can return: those AND terms of the top-level WHERE that
// use only these columns of t, constants and pure functions. The columns are
// quoted, and qualified with qualifier unless that is "".
//
// A term that reads the clock may have another value by the time of the delete,
// so it is kept only for a Plain query, whose rows can be counted. Filter is "" if no term remains, or unless t is in the
// top-level FROM once, where no outer join can make up its rows.
func (q *Query) Filter(t TableRef, columns []string, qualifier string) string {
	if len(q.top.arms) != 1 || !slices.ContainsFunc(q.Tables, t.equal) {
		return ""
	}
	f := filter{d: q.d, from: parseFrom(q.d, q.top.arms[0].from), columns: columns, qualifier: qualifier}
	table := t.Name[len(t.Name)-1]
	namesakes := slices.DeleteFunc(slices.Clone(f.from.sources), func(s source) bool {
		return s.ref.Name == nil || !strings.EqualFold(s.ref.Name[len(s.ref.Name)-1], table)
	})
	if len(namesakes) != 1 {
		return ""
	}
	hidden := slices.ContainsFunc(q.top.ctes, func(c cte) bool { return strings.EqualFold(unquote(c.name), table) })
	if f.source = namesakes[0]; hidden || !f.source.ref.equal(t) || f.source.odd || f.source.nullable {
		return ""
	}
	var kept []string
	for _, term := range terms(q.d, q.top.arms[0].where) {
		s := newSurvey(q.d)
		s.expression(term, place{stage: &stage{}, condition: true})
		f.edits = edits{}
		if !s.subquery && !s.impure && (!s.clock || q.Plain) && f.expression(term) && len(f.edits) > 0 {
			kept = append(kept, "("+render(term, f.edits)+")")
		}
	}
	return strings.Join(kept, " AND ")
}

// A filter moves terms of a WHERE to another statement on one of its tables.
// A word may be a keyword or a column, so it goes by position: operands and
// operators take turns.
type filter struct {
	d         *database.Dialect
	from      from
	source    source
	columns   []string
	qualifier string
	edits     edits
}

// expression requalifies the columns in nodes. It reports whether they all
// belong to the table, and everything else was understood.
func (f *filter) expression(nodes []node) bool {
	for wantOperand := true; len(nodes) > 0; {
		var length int
		if wantOperand {
			length, wantOperand = f.operand(nodes)
		} else {
			length, wantOperand = f.operator(nodes)
		}
		if length == 0 || length > len(nodes) {
			return false
		}
		nodes = nodes[length:]
	}
	return true
}

// operand takes an operand, or a prefix after which one is still wanted. A
// length of 0 means doubt.
func (f *filter) operand(nodes []node) (length int, wantOperand bool) {
	n, next := &nodes[0], at(nodes, 1)
	name := dotted(nodes)
	switch {
	case n.kind == symbol:
		return 1, true
	case n.kind == number, n.kind == text, n.is("NULL", "TRUE", "FALSE"), vocabularies[f.d].bareClocks[n.key] && next.kind != parens:
		return 1, false
	case n.end != nil:
		return f.group(n.kids, 1), false
	case n.is("NOT", "WHEN"), n.is("INTERVAL", "BINARY") && f.d == database.MySQL,
		n.is("ANY", "SOME", "ALL", "ARRAY") && f.d == database.Postgres:
		return 1, true
	case n.kind == word && next.kind == text: // DATE '2000-01-01', x'00'
		return 2, false
	case n.is("CONVERT") && next.kind == parens: // its type could pass for a column
	case name > 0 && at(nodes, name).kind == parens:
		arguments := nodes[name].kids
		if n.is("EXTRACT", "TIMESTAMPDIFF", "TIMESTAMPADD") && len(arguments) > 2 {
			arguments = arguments[2:] // the unit
		}
		return f.group(arguments, name+1), false
	case name > 0 && f.column(nodes[:name]):
		return name, false
	}
	return 0, false
}

func (f *filter) group(nodes []node, length int) int {
	if f.expression(nodes) {
		return length
	}
	return 0
}

// operator takes what may follow an operand.
func (f *filter) operator(nodes []node) (length int, wantOperand bool) {
	n, next := &nodes[0], at(nodes, 1)
	switch {
	case n.is("::", "AS", "COLLATE"):
		if length = 1 + dotted(nodes[1:]); at(nodes, length).kind == parens {
			return f.group(nodes[length].kids, length+1), false
		}
		return length, false
	case n.is(".", "=>", ":="):
		return 0, false
	case n.kind == brackets:
		return f.group(n.kids, 1), false
	case n.is("IS"):
		rest := skip(nodes[1:], "NOT")
		length = len(nodes) - len(rest)
		if at(rest, 0).is("DISTINCT") {
			return length + 2, true
		}
		if f.d == database.SQLite {
			return length, true // its IS compares any two values
		}
		if at(rest, 0).is("NULL", "TRUE", "FALSE", "UNKNOWN") {
			return length + 1, false
		}
	case n.is("AT") && next.is("TIME"):
		return 3, true
	case n.is("SIMILAR") && next.is("TO"), n.is("BETWEEN") && next.is("SYMMETRIC") && f.d == database.Postgres:
		return 2, true
	case n.is("NOT"), suffixWords[n.key]:
		return 1, false
	case n.kind == symbol, operatorWords[n.key], n.is("MOD"):
		return 1, true
	}
	return 0, false
}

// column requalifies a dotted name, if it is surely a column of the table.
func (f *filter) column(nodes []node) bool {
	name := columnName(f.d, &nodes[len(nodes)-1])
	i := slices.IndexFunc(f.columns, func(c string) bool { return sameColumn(f.d, c, name) })
	if i < 0 {
		return false
	}
	switch qualifiers := tableNames(f.d, nodes[:len(nodes)-1]); len(qualifiers) {
	case 0:
		// USING and NATURAL make one column of two.
		if f.from.using[strings.ToLower(name)] || f.from.natural || isValueWord(f.d, &nodes[0]) {
			return false
		}
	case 1:
		if qualifiers[0] != f.source.label {
			return false
		}
	default:
		if f.source.ref.Alias != "" || !slices.Equal(qualifiers, f.source.ref.Name) {
			return false
		}
	}
	quoted := f.d.Quote(f.columns[i])
	if f.qualifier != "" {
		quoted = f.qualifier + "." + quoted
	}
	f.edits.replace(nodes, quoted)
	return true
}
