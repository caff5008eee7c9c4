package template

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"text/template/parse"
)

const (
	// routesPerArm is how many routes through an arm are tried before giving it up.
	routesPerArm = 64
	// fewBranches is the most for which that many routes leave none untried.
	fewBranches = 3
	// maxSurvey bounds the bytes of skeletons that a survey compiles.
	maxSurvey = 64 << 20
)

// A survey compiles a skeleton through every arm of every branch, without a row.
// That finds malformed templates, the names of all fields, and the reference.
type survey struct {
	*Template
	random   *rand.Rand
	covered  map[arm]bool
	names    map[string]bool
	branches int
	compiled int
}

// An arm is one side of a branch. The zero arm is the whole template.
type arm struct {
	branch *node
	side   int
}

func (t *Template) survey() error {
	s := survey{Template: t, random: rand.New(rand.NewPCG(1, 1)), covered: map[arm]bool{}, names: map[string]bool{}}
	arms := []arm{{}}
	for n := range all(t.body) {
		if n.kind != branch {
			continue
		}
		s.branches++
		for side, nodes := range n.arms {
			if len(nodes) > 0 {
				arms = append(arms, arm{n, side})
			}
		}
	}
	for _, a := range arms {
		if s.covered[a] {
			continue
		}
		if err := s.cover(a); err != nil {
			return err
		}
	}
	t.fields = slices.Sorted(maps.Keys(s.names))
	return nil
}

// cover looks for a well-formed route through the arm. Conditions may depend on
// each other, so a malformed route alone proves nothing: no row need take it.
func (s *survey) cover(target arm) error {
	forced := map[*node]int{}
	for n, side := target.branch, target.side; n != nil; n, side = n.parent, n.side {
		forced[n] = side
	}
	var first error
	alike, endless := true, 0
	for try := range routesPerArm {
		r := route{choose: func(n *node) int {
			if side, ok := forced[n]; ok {
				return side
			} else if try < 2 {
				return try
			}
			return s.random.IntN(2)
		}}
		end := r.follow(s.body)
		sk := newSkeleton(s.Template, r.pieces)
		if s.compiled += sk.weight(); s.compiled > maxSurvey && first != nil {
			return first
		} else if s.compiled > maxSurvey {
			return errors.New(s.name + ": the template has too many branches for its size to be checked; move some of the choices into the query")
		}
		if end != nil {
			if end.again != nil {
				endless++
			}
			if endless == routesPerArm && s.branches == 0 {
				return s.errorf(end.line, "template %q calls itself without end", end.text)
			}
			continue
		}
		l, err := sk.compile()
		if err == nil {
			s.record(r, sk, l)
			return nil
		}
		if first == nil {
			first = err
		}
		alike = alike && err.Error() == first.Error()
	}
	if alike || s.branches <= fewBranches {
		return first
	}
	return nil
}

func (s *survey) record(r route, sk *skeleton, l *layout) {
	for _, a := range r.arms {
		s.covered[a] = true
		if !a.branch.hasUsual {
			a.branch.usual, a.branch.hasUsual = a.side, true
		}
	}
	for _, m := range l.root.members {
		s.names[m.name] = true
	}
	if l.reference == nil {
		return
	}
	for i, piece := range sk.pieces {
		if sk.starts[i] < l.referenceEnd && sk.starts[i+1] > l.referenceStart {
			piece.inReference = true
		}
	}
	if s.shape == "" {
		var shape strings.Builder
		for _, p := range l.reference.parts {
			if shape.WriteString(p.text); p.slot != noSlot {
				shape.WriteString("{}")
			}
		}
		s.shape = shape.String()
	}
}

// A route is one way through a template, with each loop run at most once.
type route struct {
	choose func(*node) int
	pieces []*node
	arms   []arm
}

// follow returns the node at which the route breaks off, or nil.
func (r *route) follow(nodes []*node) *node {
	for _, n := range nodes {
		var end *node
		switch {
		case n.kind == jump, n.again != nil, n.fails():
			return n
		case n.kind == literal, n.kind == action:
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
