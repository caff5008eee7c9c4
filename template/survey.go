package template

import (
	"cmp"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"text/template/parse"
)

const (
	// routesPerPiece is how many routes through a piece are tried before giving it up.
	routesPerPiece = 64
	// maxSurvey bounds the work of a survey, in bytes of skeletons.
	maxSurvey = 256 << 20
	// stepWeight is what passing a node counts for in that work.
	stepWeight = 32
)

// A survey compiles a skeleton for every piece of every branch, without a row.
// That finds malformed templates, the names of all fields, and the reference.
type survey struct {
	*Template
	random  *rand.Rand
	covered map[*node]bool
	names   map[string]bool
	work    int
	// empty is the error for a reference with nothing in it, which stands unless
	// another route gives it something.
	empty error
}

func (t *Template) survey() error {
	t.outlook, t.roots = outlook{}, nil // a bound copy must not share them
	s := survey{Template: t, random: rand.New(rand.NewPCG(1, 1)), covered: map[*node]bool{}, names: map[string]bool{}}
	if err := s.cover(nil); err != nil {
		return err
	}
	for n := range all(t.body) {
		if n.kind != literal && n.kind != action || s.covered[n] {
			continue
		}
		if err := s.cover(n); err != nil {
			return err
		}
	}
	if t.shape == "" && s.empty != nil {
		return s.empty
	}
	t.fields = slices.Sorted(maps.Keys(s.names))
	return nil
}

// cover looks for a well-formed route that prints the target, or any if that is
// nil. Conditions may depend on each other, so one malformed route proves nothing:
// no row need take it.
func (s *survey) cover(target *node) error {
	var first error
	var end *node
	for try := range routesPerPiece {
		if s.work > maxSurvey {
			return cmp.Or(first, errors.New(s.name+": the template has too many branches for its size to be checked; move some of the choices into the query"))
		}
		r := s.route(target, try)
		end = r.follow(s.body)
		s.work += r.steps
		if end != nil || target != nil && !slices.Contains(r.pieces, target) {
			continue
		}
		sk := newSkeleton(s.Template, r.pieces)
		s.work += sk.weight()
		l, err := sk.compile()
		if err == nil {
			s.record(r, sk, l)
			return s.fragments(l)
		}
		first = cmp.Or(first, err)
	}
	switch {
	case first != nil, target != nil:
		return first
	case end.again != nil:
		return s.errorf(end.line, "template %q calls itself without end", end.text)
	}
	return s.errorf(end.line, "the template fails for every row")
}

// route returns a route towards the target. The first two tries take every other
// condition as true, and as false. Later ones choose at random, and half of those
// need not answer a repeated condition in the same way.
func (s *survey) route(target *node, try int) *route {
	forced, answers := map[*node]int{}, map[string]int{}
	for n := target; n != nil && n.parent != nil; n = n.parent {
		if n.parent.kind == branch {
			question, negated := n.parent.condition()
			forced[n.parent], answers[question] = n.side, n.side^negated
		}
	}
	r := &route{}
	r.choose = func(n *node) int {
		if side, ok := forced[n]; ok && r.recursions == 0 {
			return side
		}
		for side, nodes := range n.arms {
			if slices.ContainsFunc(nodes, (*node).fails) {
				return 1 - side
			}
		}
		if r.recursions > 0 || try >= routesPerPiece/2 {
			return s.random.IntN(2)
		}
		question, negated := n.condition()
		if _, ok := answers[question]; !ok && try < 2 {
			answers[question] = try ^ negated
		} else if !ok {
			answers[question] = s.random.IntN(2)
		}
		return answers[question] ^ negated
	}
	return r
}

// condition returns what a branch asks, and 1 if it asks the opposite.
func (n *node) condition() (question string, negated int) {
	question = n.pipe.String()
	if rest, ok := strings.CutPrefix(question, "ne "); ok {
		return "eq " + rest, 1
	}
	for _, prefix := range []string{"not ", "empty "} {
		if rest, ok := strings.CutPrefix(question, prefix); ok {
			return strings.Trim(rest, "()"), 1
		}
	}
	return strings.Trim(question, "()"), 0
}

func (s *survey) record(r *route, sk *skeleton, l *layout) {
	for _, piece := range r.pieces {
		s.covered[piece] = true
	}
	for _, a := range r.arms {
		if !a.branch.hasUsual {
			a.branch.usual, a.branch.hasUsual = a.side, true
		}
	}
	for _, m := range l.root.members {
		if m.kind != spliceElement {
			s.names[m.name] = true
		}
	}
	s.outlook.add(&l.root)
	if l.xmlRoot != "" && !slices.Contains(s.roots, l.xmlRoot) {
		s.roots = append(s.roots, l.xmlRoot)
	}
	s.guessed = s.guessed || sk.guessed
	if l.reference == nil {
		return
	}
	if len(l.reference.parts) == 0 {
		s.empty = sk.errorf(l.referenceStart, "the reference is empty; give it a column, as in {{.id}}")
	}
	for i, piece := range sk.pieces {
		if sk.starts[i] < l.referenceEnd && sk.starts[i+1] > l.referenceStart {
			piece.inReference = true
		}
	}
	if s.shape == "" {
		s.shape = l.reference.shape("{}")
	}
}

// fragments compiles those of a layout, and takes in their top-level fields.
func (s *survey) fragments(l *layout) error {
	for i, h := range l.holes {
		if h.role == asRows {
			continue
		}
		p, err := h.table.program(h.role)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(l.root.members, func(m member) bool { return m.kind == spliceElement && m.hole == i }) {
			for _, name := range p.template.fields {
				s.names[name] = true
			}
		}
	}
	return nil
}

// A route is one way through a template, with each loop and each recursive call
// run at most once.
type route struct {
	choose func(*node) int
	pieces []*node
	arms   []arm

	steps      int
	recursions int // how many recursive calls it is inside
}

// An arm is one side of a branch.
type arm struct {
	branch *node
	side   int
}

// follow returns the node at which the route breaks off, or nil.
func (r *route) follow(nodes []*node) *node {
	for _, n := range nodes {
		r.steps += stepWeight
		var end *node
		switch {
		case n.kind == jump, n.fails(), n.again != nil && (r.recursions > 0 || r.steps > stepWeight*maxNodes):
			return n
		case n.again != nil:
			r.recursions++
			end = r.follow(n.again.arms[0])
			r.recursions--
		case n.kind == literal, n.kind == action, n.kind == blank:
			r.pieces = append(r.pieces, n)
		case n.kind == call:
			end = r.follow(n.arms[0])
		case n.kind == branch:
			side := r.choose(n)
			r.arms = append(r.arms, arm{n, side})
			if end = r.follow(n.arms[side]); end != nil && end.kind == jump && n.loops() {
				end = nil
			}
		}
		if end != nil {
			return end
		}
	}
	return nil
}

// fails reports whether the node always calls the helper "fail".
func (n *node) fails() bool {
	return n.pipe != nil && slices.ContainsFunc(n.pipe.Cmds, func(c *parse.CommandNode) bool {
		function, ok := c.Args[0].(*parse.IdentifierNode)
		return ok && function.Ident == "fail"
	})
}
