package statement

import (
	"maps"
	"slices"

	"github.com/tablefeed/tablefeed/internal/database"
)

// A survey walks a query at every depth, and collects what it does.
type survey struct {
	d   *database.Dialect
	err error // the first one

	tables []*mention
	ctes   map[string][]*definition // by name, the innermost last

	subquery bool // anywhere
	impure   bool // a call that is not known to be pure, other than the clock in a condition
	clock    bool // in a condition
	limited  bool // a nested query leaves rows out

	outputs []*output
	tested  map[label]bool // every name in a condition
}

// A mention is a table and the place where a query names it.
type mention struct {
	ref   TableRef
	stage *stage
	arm   int // of the outermost query, from 1; 0 in its WITH
}

// A stage is a step that rows pass on their way to the result.
type stage struct {
	collapses bool
	limited   bool
	aside     bool // a subquery outside any condition, which decides a value and no row
	next      *stage
}

// limits reports whether a LIMIT from this stage on decides the result's rows.
func (s *stage) limits() (limited bool) {
	for ; s != nil; s = s.next {
		if s.aside {
			return false
		}
		limited = limited || s.limited
	}
	return limited
}

// A definition is a CTE.
type definition struct {
	stage      stage
	driver     *mention
	done, used bool
}

// A label is a name, in lower case, by which one part of a query may use an
// item of a select list.
type label struct {
	name      string
	outermost bool // the item is in the outermost list
}

// An output is an item of a select list, as far as Stable is concerned.
type output struct {
	label     label   // without a name if it has none
	mentions  []label // the names that it is made from
	constants edits   // for its calls that differ on every read
	clock     bool
}

// A place is where in a query the walk is.
type place struct {
	stage     *stage
	arm       int
	nested    bool // inside a subquery or a CTE
	condition bool
	aliases   bool    // the condition may use the aliases of the outermost list
	output    *output // nil outside select lists
}

func newSurvey(d *database.Dialect) *survey {
	return &survey{d: d, ctes: make(map[string][]*definition), tested: make(map[label]bool)}
}

func (s *survey) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// nested walks a query inside another. See selection.
func (s *survey) nested(nodes, columns []node, p place) *mention {
	s.subquery, p.nested = true, true
	q, err := parseSelection(s.d, nodes)
	if err != nil {
		s.fail(err)
		return nil
	}
	if limits(q.tail) {
		s.limited, p.stage = true, &stage{limited: true, next: p.stage}
	}
	return s.selection(q, columns, p)
}

// selection walks a query whose columns may be renamed by a list. It returns
// the table that drives it: the first in its first FROM, or nil.
func (s *survey) selection(q selection, columns []node, p place) (driver *mention) {
	defer s.define(q.with, p)()
	var names []*node
	for i := 0; i < len(columns); i += 2 {
		names = append(names, &columns[i])
	}
	if columns == nil {
		for _, nodes := range split(q.arms[0].list, ",") {
			names = append(names, parseItem(s.d, nodes).name(s.d))
		}
	}
	next := p.stage
	for i, a := range q.arms {
		p.stage = &stage{collapses: q.distinct || a.distinct || len(a.group) > 0, next: next}
		if !p.nested {
			p.arm = i + 1
		}
		if first := s.arm(a, names, p); driver == nil {
			driver = first
		}
	}
	s.expression(q.order, place{stage: p.stage, arm: p.arm, nested: p.nested})
	return driver
}

// define walks the CTEs, and makes their names known until forget is called.
func (s *survey) define(w with, p place) (forget func()) {
	definitions := make([]definition, len(w.ctes))
	declare := func(i int) {
		name := tableName(s.d, w.ctes[i].name)
		s.ctes[name] = append(s.ctes[name], &definitions[i])
	}
	recursive := w.recursive || s.d == database.SQLite
	for i := range w.ctes {
		if recursive {
			declare(i)
		}
	}
	for i, c := range w.ctes {
		p.stage = &definitions[i].stage
		definitions[i].driver = s.nested(c.body, c.columns, p)
		definitions[i].done = true
		if !recursive {
			declare(i)
		}
	}
	return func() {
		for _, c := range w.ctes {
			name := tableName(s.d, c.name)
			s.ctes[name] = s.ctes[name][:len(s.ctes[name])-1]
		}
	}
}

func (s *survey) arm(a arm, names []*node, p place) (driver *mention) {
	s.limited, p.stage.limited = s.limited || a.limited, a.limited
	if a.nested != nil {
		return s.nested(a.nested.kids, nil, p)
	}
	neutral := place{stage: p.stage, arm: p.arm, nested: p.nested}
	s.expression(a.distinctOn, neutral)
	for i, nodes := range split(a.list, ",") {
		var name *node
		if i < len(names) {
			name = names[i]
		}
		s.item(parseItem(s.d, nodes), name, p)
	}
	f := parseFrom(s.d, a.from)
	for _, source := range f.sources {
		if first := s.source(source, p); driver == nil {
			driver = first
		}
	}
	condition := neutral
	condition.condition, condition.aliases = true, s.d == database.SQLite
	for _, nodes := range append(f.conditions, a.where) {
		s.expression(nodes, condition)
	}
	condition.aliases = s.d != database.Postgres
	s.expression(a.having, condition)
	// GROUP BY may repeat an item, and must then change as the item does.
	s.expression(a.group, s.enter(p, nil))
	s.expression(a.window, neutral)
	return driver
}

// enter begins a new output, unless the walk is inside one or in a condition.
func (s *survey) enter(p place, name *node) place {
	if p.output == nil && !p.condition {
		p.output = &output{constants: edits{}}
		if name != nil {
			p.output.label = label{lower(unquote(name)), !p.nested}
		}
		s.outputs = append(s.outputs, p.output)
	}
	return p
}

func (s *survey) item(it item, name *node, p place) {
	p = s.enter(p, name)
	s.expression(it.value, p)
	if p.output == nil || it.alias != nil || len(it.value) == 0 {
		return
	}
	// A bare call keeps its name: equal constants would give two columns one.
	first := &it.value[0]
	bare := len(it.value) == 1 || len(it.value) == 2 && it.value[1].kind == parens
	if constant := p.output.constants[first]; bare && constant != "" {
		name := render(it.value, nil)
		if s.d == database.Postgres {
			name = lower(first.text)
		}
		p.output.constants[first] = constant + " AS " + s.d.Quote(name)
	}
}

func (s *survey) source(src source, p place) *mention {
	switch name := src.ref.Name; {
	case src.query != nil:
		return s.nested(src.query.kids, src.columns, p)
	case name == nil:
		return nil
	case len(name) == 1 && len(s.ctes[name[0]]) > 0:
		c := s.ctes[name[0]][len(s.ctes[name[0]])-1]
		if c.used { // to use a CTE twice is to name its tables twice
			c.stage.collapses = true
			c.stage.limited = c.stage.limited || p.stage.limits()
		} else if c.done {
			c.stage.next = p.stage
		}
		c.used = c.done
		return c.driver
	}
	m := &mention{src.ref, p.stage, p.arm}
	s.tables = append(s.tables, m)
	return m
}

// constants returns the edits that make the select lists stable. An item that
// a condition depends on stays, because a constant would select other rows; if
// it reads the clock, so does the condition.
func (s *survey) constants() edits {
	byName := make(map[label][]*output)
	for _, o := range s.outputs {
		byName[o.label] = append(byName[o.label], o)
	}
	for queue := slices.Collect(maps.Keys(s.tested)); len(queue) > 0; queue = queue[1:] {
		for _, o := range byName[queue[0]] {
			s.clock = s.clock || o.clock
			queue = append(queue, o.mentions...)
		}
		delete(byName, queue[0])
	}
	all := edits{}
	for _, outputs := range byName {
		for _, o := range outputs {
			maps.Copy(all, o.constants)
		}
	}
	return all
}
