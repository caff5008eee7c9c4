package statement

import "github.com/tablefeed/tablefeed/internal/database"

// An item is one entry of a select list.
type item struct {
	value []node
	alias *node // nil if it has none
}

func parseItem(d *database.Dialect, nodes []node) item {
	end := len(nodes) - 1
	last, before := at(nodes, end), at(nodes, end-1)
	switch {
	case before.is("AS"):
		return item{nodes[:end-1], last}
	case !before.endsOperand():
	case last.isName() && !suffixWords[last.key], last.kind == text && last.gap != "" && d != database.Postgres:
		return item{nodes[:end], last}
	}
	return item{value: nodes}
}

// column returns the last part of the item's value if that is a bare column.
func (it item) column(d *database.Dialect) *node {
	value := it.value
	for len(value) == 1 && value[0].kind == parens {
		value = value[0].kids
	}
	if len(value) == 0 || dotted(value) != len(value) || isValueWord(d, &value[0]) {
		return nil
	}
	return &value[len(value)-1]
}

func isValueWord(d *database.Dialect, n *node) bool {
	return valueWords[n.key] || vocabularies[d].bareClocks[n.key] || d == database.Postgres && n.is("USER")
}

// name returns what the item is called in the result, or nil if the server chooses.
func (it item) name(d *database.Dialect) *node {
	if it.alias != nil {
		return it.alias
	}
	return it.column(d)
}
