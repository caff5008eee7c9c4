package config

import (
	"fmt"
	"slices"
	"strings"
)

const (
	subTablesKey = "SubTables"
	joinOnKey    = "JoinOn"

	maxSubTableDepth = 8
	// maxSubTables bounds the queries for one batch. It counts every level, and a
	// section once for each place where it is used.
	maxSubTables = 100
)

// A SubTable is a section that a task or another sub-table names in SubTables.
// Tasks that name the same section share its slices, which must not be changed.
type SubTable struct {
	Name string // as the section's header spells it

	SQL       string     `ini:"SQL" required:"true" help:"The SELECT that returns the child rows of all parents. tablefeed restricts it to the parents of each batch. Give it an ORDER BY to fix the order of a parent's rows."`
	JoinOn    []Join     `ini:"JoinOn" required:"true" help:"A column of this SQL and the parent's column that it must equal, as in product_id=id. Separate several pairs with commas. Case-sensitive."`
	Template  Path       `ini:"Template" help:"The template for each child row. Without one, the rows become an array."`
	SubTables []SubTable `ini:"SubTables" help:"The sections that give each of these rows child rows of its own."`
}

// UnmarshalText takes one item of a SubTables list: the name of a section, from
// which Load fills in the rest.
func (s *SubTable) UnmarshalText(name []byte) error {
	*s = SubTable{Name: string(name)}
	return nil
}

// Validate refuses a JoinOn that ties one child column to several of the parent's.
func (s *SubTable) Validate() Problems {
	seen := map[string]bool{}
	for _, j := range s.JoinOn {
		if seen[j.Child] {
			return Problems{{Key: joinOnKey, Message: "names a child column twice; name each once"}}
		}
		seen[j.Child] = true
	}
	return nil
}

// A Join pairs a column of a sub-table with a column of its parent.
type Join struct{ Child, Parent string }

// UnmarshalText reads child=parent.
func (j *Join) UnmarshalText(text []byte) error {
	child, parent, _ := strings.Cut(string(text), "=")
	*j = Join{unquote(trim(child)), unquote(trim(parent))}
	if j.Child == "" || j.Parent == "" || strings.Contains(parent, "=") {
		return fmt.Errorf("%q is not a pair of columns; write child=parent, as in product_id=id, with commas between pairs", text)
	}
	return nil
}

// A forest is a SubTables list whose sections have been read.
type forest struct {
	tables       []SubTable
	count, depth int
	broken       bool
}

// A subTableReader reads each sub-table's section once, so that a mistake in it is
// reported once however many tasks use it.
type subTableReader struct {
	*loader
	tasks []*section
	read  map[*section]forest // each of one table
	path  []*section          // the sections being read, outermost first
}

// resolve replaces the names that a section has set in SubTables by their sections.
func (r *subTableReader) resolve(in *section, tables *[]SubTable, own statuses) forest {
	if own[subTablesKey] != given {
		return forest{}
	}
	var all forest
	seen := map[*section]bool{}
	for _, named := range *tables {
		s := r.find(in, named.Name)
		if s != nil && seen[s] {
			r.report(in.name, subTablesKey, "names %s twice; name each once", s.name)
			s = nil
		}
		if s == nil {
			all.broken = true
			continue
		}
		seen[s] = true
		one := r.subTable(s)
		all.tables = append(all.tables, one.tables...)
		all.count, all.depth, all.broken = all.count+one.count, max(all.depth, one.depth), all.broken || one.broken
	}
	switch {
	case all.broken:
	case all.depth > maxSubTableDepth:
		r.report(in.name, subTablesKey, "nests %d levels deep and the limit is %d; join some of the levels in SQL", all.depth, maxSubTableDepth)
		all.broken = true
	case all.count > maxSubTables:
		r.report(in.name, subTablesKey, "has %d sub-tables over all levels and the limit is %d; join some of them in SQL", all.count, maxSubTables)
		all.broken = true
	}
	if all.broken {
		all, own[subTablesKey] = forest{broken: true}, failed
	}
	*tables = all.tables
	return all
}

// find returns the section with this name if it can be a sub-table of in. If not,
// it reports why and returns nil.
func (r *subTableReader) find(in *section, name string) *section {
	e, _ := in.find(subTablesKey)
	switch s := r.named(in.name, subTablesKey, name, e.written(name)); {
	case s == nil:
	case slices.Contains(r.tasks, s):
		r.report(in.name, subTablesKey, "[%s] is a task; give the sub-table a section of its own, with SQL and JoinOn", s.name)
	case s.has(typeKey) && !s.has(joinOnKey):
		r.report(in.name, subTablesKey, "[%s] is a sink; give the sub-table a section of its own, with SQL and JoinOn", s.name)
	case slices.Contains(r.path, s):
		r.report(in.name, subTablesKey, "[%s] would contain itself; for a table that refers to itself, write one section for each level", s.name)
	default:
		return s
	}
	return nil
}

func (r *subTableReader) subTable(s *section) forest {
	if one, done := r.read[s]; done {
		return one
	}
	table := SubTable{Name: s.name}
	st := r.decode(s, &table, nil)
	r.require(s.name, &table, st)
	r.validate(s.name, &table, st)

	r.path = append(r.path, s)
	below := r.resolve(s, &table.SubTables, st)
	r.path = r.path[:len(r.path)-1]

	r.read[s] = forest{[]SubTable{table}, below.count + 1, below.depth + 1, s.faulty || st.anyFailed()}
	return r.read[s]
}
