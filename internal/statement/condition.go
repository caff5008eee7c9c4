package statement

import "github.com/tablefeed/tablefeed/internal/database"

// alternatives cuts a condition into parts of which at least one is true
// whenever the whole is.
func alternatives(d *database.Dialect, nodes []node) [][]node {
	if d == database.MySQL {
		return split(nodes, "OR", "XOR", "||")
	}
	return split(nodes, "OR")
}

// terms cuts a condition into parts that are all true whenever the whole is.
// It looks through parentheses.
func terms(d *database.Dialect, nodes []node) (all [][]node) {
	if len(alternatives(d, nodes)) > 1 || find(nodes, ":=", ",") < len(nodes) {
		return [][]node{nodes}
	}
	start, betweens := 0, 0
	for i := 0; i <= len(nodes); i++ {
		switch n := at(nodes, i); {
		case n.is("BETWEEN"):
			betweens++
		case n.is("AND") && betweens > 0:
			betweens--
		case n.is("AND"), n.is("&&") && d == database.MySQL, i == len(nodes):
			term := nodes[start:i]
			if start = i + 1; len(term) == 1 && term[0].kind == parens && !isQuery(&term[0]) {
				all = append(all, terms(d, term[0].kids)...)
			} else {
				all = append(all, term)
			}
		}
	}
	return all
}
