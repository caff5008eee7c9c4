package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	maxChildren = 64
	maxDepth    = 8 // of sub-tables below the root
)

// A node is a table in its place in the document. Its rows belong to those rows
// of the parent whose columns theirs equal its columns own.
type node struct {
	table       *table
	parent      *node
	own, theirs []string
	via         foreignKey
	lookUp      bool     // the parent refers to it, and not it to the parent
	cascade     *cascade // set if it is no part of the document, and only changes the parent's rows

	section string
	fields  map[string]string // by column; its name in the document
}

// A request is one --child.
type request struct {
	written string
	table   *table
	through string // narrows down the foreign key
}

func (p *Plan) request(ctx context.Context, written string) (request, error) {
	t, err := p.find(ctx, written)
	if colon := strings.LastIndexByte(written, ':'); err != nil && colon > 0 {
		t, err = p.find(ctx, written[:colon])
		return request{written[:colon], t, written[colon+1:]}, err
	}
	return request{written, t, ""}, err
}

// relate hangs each child on the tree, as near to the root as a foreign key allows.
func (p *Plan) relate(ctx context.Context, children []string) error {
	if len(children) > maxChildren {
		return refusef("there are %d children and the limit is %d; name fewer", len(children), maxChildren)
	}
	var waiting []request
	var problems []error
	for _, written := range children {
		r, err := p.request(ctx, written)
		if err != nil {
			problems = append(problems, err)
		} else if !slices.ContainsFunc(waiting, func(o request) bool { return o.table == r.table && o.through == r.through }) {
			waiting = append(waiting, r)
		}
	}
	for level, depth := p.nodes, 1; len(level) > 0 && len(problems) == 0; depth++ {
		var next []*node
		waiting = slices.DeleteFunc(waiting, func(r request) bool {
			places := r.places(level)
			if len(places) > 1 {
				problems = append(problems, p.ambiguous(r, places))
			} else if len(places) == 1 && depth > maxDepth {
				problems = append(problems, refusef("%s would be nested more than %d deep; leave it out", r.written, maxDepth))
			}
			next = append(next, places...)
			return len(places) > 0
		})
		p.nodes, level = append(p.nodes, next...), next
	}
	if len(problems) == 0 {
		problems = each(waiting, p.unrelated)
	}
	return errors.Join(problems...)
}

// places returns each way in which r could hang on one of the parents.
func (r request) places(parents []*node) (places []*node) {
	add := func(n *node) {
		k := n.via
		meant := r.through == "" || strings.EqualFold(r.through, k.label()) || strings.EqualFold(r.through, k.name) ||
			slices.ContainsFunc(k.columns, func(c string) bool { return strings.EqualFold(c, r.through) })
		known := slices.ContainsFunc(places, func(o *node) bool { return o.parent == n.parent && o.via.label() == k.label() })
		if meant && !known {
			places = append(places, n)
		}
	}
	for _, parent := range parents {
		for _, k := range r.table.foreignKeys {
			// A table that refers to itself is taken as a look-up.
			if k.refersTo(parent.table) && r.table != parent.table {
				add(&node{table: r.table, parent: parent, own: k.columns, theirs: k.targets, via: k})
			}
		}
		for _, k := range parent.table.foreignKeys {
			if k.refersTo(r.table) {
				add(&node{table: r.table, parent: parent, own: k.targets, theirs: k.columns, via: k, lookUp: true})
			}
		}
	}
	return places
}

func (p *Plan) ambiguous(r request, places []*node) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s is related through %d foreign keys; name the one that you mean, or several:", r.written, len(places))
	for _, n := range places {
		fmt.Fprintf(&b, "\n  --child %s  (%s)", ShellWord(r.written+":"+n.via.label()), p.relation(n))
	}
	return Refusal(b.String())
}

func (p *Plan) relation(n *node) string {
	kind := "child of"
	if n.lookUp {
		kind = "look-up for"
	}
	return fmt.Sprintf("%s %s, on %s", kind, p.show(n.parent.table), strings.Join(n.via.columns, ", "))
}

// Outline describes the document, one table a line.
func (p *Plan) Outline() []string {
	root := p.root()
	lines := []string{fmt.Sprintf("%s, by %s", p.show(root.table), strings.Join(root.table.key, ", "))}
	var walk func(parent *node, indent string)
	walk = func(parent *node, indent string) {
		for _, n := range p.childrenOf(parent) {
			name := n.section
			if name != n.table.name {
				name += " from " + p.show(n.table)
			}
			lines = append(lines, indent+name+": "+p.relation(n))
			walk(n, indent+"  ")
		}
	}
	walk(root, "  ")
	return lines
}

func (p *Plan) childrenOf(parent *node) []*node {
	return slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool { return n.parent != parent || n.cascade != nil })
}

// link returns the columns that lead from a row of n towards its documents.
func (n *node) link() []string {
	if n.parent == nil {
		return n.table.key
	}
	return n.own
}

// A route is the query that leads from a row to the keys of its documents.
type route struct {
	keys       []string
	from       []string
	conditions []string
	joined     []*node // those whose parent's table is in from
}

// route starts from values, the expressions for n.link(). It reads a table only
// where those at hand do not already hold what the next step needs.
func (p *Plan) route(n *node, values []string) route {
	var r route
	for ; n.parent != nil; n = n.parent {
		needed := n.parent.link()
		if !slices.ContainsFunc(needed, func(c string) bool { return !slices.Contains(n.theirs, c) }) {
			values = each(needed, func(c string) string { return values[slices.Index(n.theirs, c)] })
			continue
		}
		alias := fmt.Sprintf("t%d", len(r.from)+1)
		r.from, r.joined = append(r.from, p.sqlName(n.parent.table)+" AS "+alias), append(r.joined, n)
		for i, name := range n.theirs {
			c, _ := n.parent.table.column(name)
			r.conditions = append(r.conditions, fmt.Sprintf("%s.%s %s %s", alias, p.quote(name), c.equals, values[i]))
		}
		values = p.columnsOf(alias, needed)
	}
	if r.keys = values; len(r.from) == 0 {
		r.conditions = each(values, func(v string) string { return v + " IS NOT NULL" })
	}
	return r
}

func (r route) query() string {
	where := " WHERE " + strings.Join(r.conditions, " AND ")
	if len(r.from) == 0 {
		return "SELECT " + list(r.keys) + where
	}
	return "SELECT DISTINCT " + list(r.keys) + " FROM " + list(r.from) + where
}

// routeFrom starts from OLD or NEW in a row trigger.
func (p *Plan) routeFrom(n *node, row string) route { return p.route(n, p.columnsOf(row, n.link())) }

// insertEvents begins the statement that adds events.
func (p *Plan) insertEvents() string {
	return fmt.Sprintf("INSERT INTO %s (%s)", p.sqlName(p.events), list(each(p.events.columnNames(), p.quote)))
}
