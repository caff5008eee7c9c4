package template

import "slices"

// prune returns a template that gives the same reference and evaluates nothing
// else. It keeps the document's literal text, so that the same parser finds the
// reference in the same context.
func prune(body []*node) []*node {
	needed := nodeSet{}
	for n := range all(body) {
		if n.inReference {
			needed.add(n)
		}
	}
	for size := -1; size != len(needed); {
		size = len(needed)
		for n := range all(body) {
			if needed.affectedBy(n) {
				needed.add(n)
			}
		}
	}
	return needed.filter(body)
}

type nodeSet map[*node]bool

// add takes in the blocks around n too, and whatever sets the variables it reads.
func (s nodeSet) add(n *node) {
	if n == nil || s[n] {
		return
	}
	s[n] = true
	s.add(n.parent)
	for _, v := range n.variables {
		for _, writer := range v.writers {
			s.add(writer)
		}
	}
	if n.again != nil {
		for inner := range all(n.again.arms[0]) {
			s.add(inner)
		}
	}
}

// affectedBy reports whether n can change what the nodes of s print, other than
// by setting a variable.
func (s nodeSet) affectedBy(n *node) bool {
	switch {
	case s[n]:
		return false
	case n.kind == jump:
		loop := n
		for loop.parent != nil && (!loop.parent.loops() || loop.side != 0) {
			loop = loop.parent
		}
		return s[loop.parent]
	case n.again != nil:
		return s[n.again]
	case slices.ContainsFunc(n.functions, isMutator):
		// An object has many names, so any change to one may reach any but a plain column.
		for other := range s {
			if other.pipe != nil && (!other.plain || n.wholeRow) {
				return true
			}
		}
	}
	return false
}

func (s nodeSet) filter(nodes []*node) (kept []*node) {
	for _, n := range nodes {
		switch {
		case s[n]:
			c := *n
			c.arms = [2][]*node{s.filter(n.arms[0]), s.filter(n.arms[1])}
			kept = append(kept, &c)
		case n.kind == literal:
			kept = append(kept, n)
		case n.kind == action, n.again != nil:
			kept = append(kept, &node{kind: blank, line: n.line, source: n.source})
		case n.kind == branch && !n.hasUsual:
			kept = append(kept, s.filter(n.arms[1])...)
		case n.kind == branch, n.kind == call:
			arm := n.arms[n.usual]
			if end := slices.IndexFunc(arm, func(n *node) bool { return n.kind == jump }); end >= 0 {
				arm = arm[:end]
			}
			kept = append(kept, s.filter(arm)...)
		}
	}
	return kept
}
