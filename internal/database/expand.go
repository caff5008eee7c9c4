package database

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tablefeed/tablefeed/document"
)

// A Match names rows by their keys.
type Match struct {
	Columns   []Column       // from Describe, in the order of the columns of Keys
	Qualifier string         // "" or an already quoted table alias
	Keys      *document.Rows // from Chunk.Keys
	Which     []int          // rows of Keys; may repeat a key
	// Unique says that a unique index covers Columns, so that each column's own
	// collation is enough. Otherwise text must match byte for byte.
	Unique bool
	// ShortRanges leaves the last of some consecutive integers to the list. InnoDB
	// locks the record after a range too, and that is then one of the keys.
	ShortRanges bool
	And         string // a condition to AND inside the parentheses
}

const (
	// maxStatementBytes of keys stay well below MySQL's max_allowed_packet.
	maxStatementBytes = 1 << 20
	// A run of minRun consecutive integers becomes a range. Only the longest
	// maxRanges do, since a chain of ORs is slower than a list.
	minRun    = 8
	maxRanges = 16
)

// Expand joins parts, the SQL round each @Clause, with a condition that is true
// for exactly the keys of m. It returns as many statements as the database's
// limits call for, with no key in two of them, and none for no keys.
func (d *Dialect) Expand(parts []string, m Match) []Statement {
	var statements []Statement
	add := func(nulls string, write func(*clause)) {
		c := &clause{numbered: d == Postgres, between: d.between}
		c.WriteString(parts[0])
		for _, part := range parts[1:] {
			c.WriteByte('(')
			c.terms = 0
			write(c)
			for i := range nulls {
				if nulls[i] == isNull {
					c.and(d.isNull(d.keyColumn(m, i)))
				}
			}
			if m.And != "" {
				c.and("(" + m.And + ")")
			}
			c.WriteString(")" + part)
		}
		statements = append(statements, Statement{c.String(), c.args})
	}
	copies := max(1, len(parts)-1)

	if integers, ok := d.integerKeys(m); ok {
		for chunk := range slices.Chunk(integers, d.maxKeys) {
			add("", func(c *clause) { c.integers(d.keyColumn(m, 0).name, chunk, m.ShortRanges) })
		}
		return statements
	}
	for _, g := range groupKeys(m) {
		var columns []keyColumn
		for i := range g.nulls {
			if g.nulls[i] != isNull {
				columns = append(columns, d.keyColumn(m, i))
			}
		}
		// A cell is bound at most twice in each copy of the condition.
		limit := max(1, min(d.maxKeys, d.maxArgs/(2*copies*len(m.Columns))))
		for rest := g.keys; len(rest) > 0; {
			keys := takeKeys(rest, limit, maxStatementBytes/(2*copies))
			rest = rest[len(keys):]
			add(g.nulls, func(c *clause) {
				if len(columns) > 0 {
					d.match(c, columns, keys)
				}
			})
		}
	}
	return statements
}

// A keyColumn is one column of a Match.
type keyColumn struct {
	traits
	name     string // quoted and qualified
	typeName string
	position int // in Match.Keys
	unique   bool
	cast     string // a format for each placeholder, or ""
}

func (d *Dialect) keyColumn(m Match, i int) keyColumn {
	c := m.Columns[i]
	name := d.Quote(c.Name)
	if m.Qualifier != "" {
		name = m.Qualifier + "." + name
	}
	return keyColumn{traits: d.traitsOf(c), name: name, typeName: c.Type, position: i, unique: m.Unique}
}

// needsText reports whether = alone could match a key that was not named.
func (k keyColumn) needsText() bool { return k.equality == byText || k.equality == loose && !k.unique }

// integerKeys returns the distinct keys in order, if they are a single column of integers.
func (d *Dialect) integerKeys(m Match) ([]int64, bool) {
	if len(m.Columns) != 1 || d.traitsOf(m.Columns[0]).equality != counted {
		return nil, false
	}
	integers := make([]int64, len(m.Which))
	for i, row := range m.Which {
		v := m.Keys.Row(row).Value(0)
		n, err := strconv.ParseInt(string(v.Data), 10, 64)
		if v.Kind != document.Integer || err != nil {
			return nil, false
		}
		integers[i] = n
	}
	slices.Sort(integers)
	return slices.Compact(integers), true
}

const isNull = 1

// A keyGroup holds the distinct keys that are NULL in the same columns. No list
// can match a NULL, so each group gets statements of its own.
type keyGroup struct {
	nulls string // a byte for each column
	keys  []document.Row
}

func groupKeys(m Match) []keyGroup {
	var groups []keyGroup
	groupOf := map[string]int{}
	seen := make(map[xxh3.Uint128]bool, len(m.Which))
	var id []byte
	nulls := make([]byte, len(m.Columns))
	for _, row := range m.Which {
		key := m.Keys.Row(row)
		id = id[:0]
		clear(nulls)
		for i := range nulls {
			v := key.Value(i)
			id = append(binary.AppendUvarint(append(id, byte(v.Kind)), uint64(len(v.Data))), v.Data...)
			if v.Kind == document.Null {
				nulls[i] = isNull
			}
		}
		hash := xxh3.Hash128(id)
		if seen[hash] {
			continue
		}
		seen[hash] = true
		g, ok := groupOf[string(nulls)]
		if !ok {
			g, groupOf[string(nulls)] = len(groups), len(groups)
			groups = append(groups, keyGroup{nulls: string(nulls)})
		}
		groups[g].keys = append(groups[g].keys, key)
	}
	return groups
}

// takeKeys returns the first keys that fit the limits, and at least one.
func takeKeys(keys []document.Row, maxKeys, maxBytes int) []document.Row {
	keys = keys[:min(len(keys), maxKeys)]
	for n, key := range keys {
		for i := range key.Rows.Columns {
			maxBytes -= len(key.Value(i).Data)
		}
		if maxBytes < 0 {
			return keys[:max(1, n)]
		}
	}
	return keys
}

// A clause is a statement being written.
type clause struct {
	strings.Builder
	numbered bool // PostgreSQL's $1, which can be an array
	between  string
	args     []any
	terms    int // in the current condition
}

// and starts a term of the condition.
func (c *clause) and(text string) {
	if c.terms++; c.terms > 1 {
		c.WriteString(" AND ")
	}
	c.WriteString(text)
}

// bind returns the placeholder for a new argument.
func (c *clause) bind(arg any) string {
	c.args = append(c.args, arg)
	if c.numbered {
		return "$" + strconv.Itoa(len(c.args))
	}
	return "?"
}

// rangeWithGaps names the integers that are missing, if those are few. PostgreSQL
// then walks its index once, and not once for each key. InnoDB would lock the gaps' rows.
func (c *clause) rangeWithGaps(name string, keys []int64) bool {
	first, last := keys[0], keys[len(keys)-1]
	if missing := uint64(last-first) - uint64(len(keys)-1); len(keys) < minRun || missing == 0 || missing > uint64(len(keys)/2) {
		return false
	}
	var gaps []byte
	for i := 1; i < len(keys); i++ {
		for n := keys[i-1] + 1; n < keys[i]; n++ {
			gaps = strconv.AppendInt(append(gaps, ','), n, 10)
		}
	}
	c.and(fmt.Sprintf(c.between, name, first, last) + " AND " + name + " <> ALL(" + c.bind("{"+string(gaps[1:])+"}") + ")")
	return true
}

// integers matches a column against sorted, distinct integers.
func (c *clause) integers(name string, keys []int64, short bool) {
	if c.numbered && c.rangeWithGaps(name, keys) {
		return
	}
	var runs [][]int64
	for start, i := 0, 1; i <= len(keys); i++ {
		if i == len(keys) || keys[i] != keys[i-1]+1 {
			if i-start >= minRun && short {
				runs = append(runs, keys[start:i-1])
			} else if i-start >= minRun {
				runs = append(runs, keys[start:i])
			}
			start = i
		}
	}
	slices.SortStableFunc(runs, func(a, b []int64) int { return cmp.Compare(len(b), len(a)) })
	runs = runs[:min(len(runs), maxRanges)]
	slices.SortFunc(runs, func(a, b []int64) int { return cmp.Compare(a[0], b[0]) })

	var terms []string
	var list []byte
	for i := 0; i < len(keys); i++ {
		if len(runs) > 0 && runs[0][0] == keys[i] {
			i += len(runs[0]) - 1
			terms = append(terms, fmt.Sprintf(c.between, name, runs[0][0], keys[i]))
			runs = runs[1:]
		} else {
			list = strconv.AppendInt(append(list, ','), keys[i], 10)
		}
	}
	if len(list) > 0 && c.numbered {
		terms = append(terms, name+" = ANY("+c.bind("{"+string(list[1:])+"}")+")")
	} else if len(list) > 0 {
		terms = append(terms, name+" IN ("+string(list[1:])+")")
	}
	if len(terms) == 1 {
		c.and(terms[0])
	} else {
		c.and("(" + strings.Join(terms, " OR ") + ")")
	}
}
