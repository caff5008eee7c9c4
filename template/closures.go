package template

import (
	"errors"
	"slices"
	"text/template/parse"
)

// A block runs a part of a template, with dot as ".".
type block func(dot any) error

var (
	errBreak    = errors.New("break")
	errContinue = errors.New("continue")
	// errUnknown leaves one row to text/template.
	errUnknown = errors.New("the value is not one that closures know")
)

// A compiler turns a machine's rewritten trees into closures, which do what
// text/template would do with them, but without reflection. The two share
// the machine's instructions, helpers and budget.
type compiler struct {
	*machine
	calls     []string  // the trees that are being compiled
	variables []binding // those in scope, the newest last
	unknown   bool      // the template has something that only text/template can run
}

// A binding needs only one place for its value, because no compiled call is recursive.
type binding struct {
	name  string
	value *any
}

// compile returns nil for a template that it does not wholly know.
func (m *machine) compile() block {
	c := compiler{machine: m}
	if run := c.tree(m.executable.Name()); !c.unknown {
		return run
	}
	return nil
}

// try reports whether b ran to its end. The cause of a failure is text/template's
// to find and to word, as is a helper's panic.
func (b block) try(dot any) (ok bool) {
	defer func() { _ = recover() }()
	return b(dot) == nil
}

func (c *compiler) tree(name string) block {
	if slices.Contains(c.calls, name) {
		c.unknown = true
		return nil
	}
	calls, variables, root := c.calls, c.variables, new(any)
	c.calls, c.variables = append(calls, name), []binding{{"$", root}}
	body := c.list(c.executable.Lookup(name).Root)
	c.calls, c.variables = calls, variables
	return func(dot any) error {
		*root = dot
		return body(dot)
	}
}

func (c *compiler) list(list *parse.ListNode) block {
	var blocks []block
	if outer := c.variables; list != nil {
		for _, n := range list.Nodes {
			blocks = append(blocks, c.node(n))
		}
		c.variables = outer
	}
	if len(blocks) == 1 {
		return blocks[0]
	}
	return func(dot any) error {
		for _, run := range blocks {
			if err := run(dot); err != nil {
				return err
			}
		}
		return nil
	}
}

func (c *compiler) node(n parse.Node) block {
	switch n := n.(type) {
	case *parse.TextNode:
		m := c.machine
		return func(any) error {
			_, err := m.Write(n.Text)
			return err
		}
	case *parse.ActionNode: // once rewritten, every action sets a variable and prints nothing
		return c.with(n.Pipe, func(any) error { return nil })
	case *parse.TemplateNode:
		return c.with(n.Pipe, c.tree(n.Name))
	case *parse.IfNode:
		return c.branch(&n.BranchNode)
	case *parse.WithNode:
		return c.branch(&n.BranchNode)
	case *parse.RangeNode:
		return c.branch(&n.BranchNode)
	case *parse.BreakNode:
		return func(any) error { return errBreak }
	case *parse.ContinueNode:
		return func(any) error { return errContinue }
	}
	c.unknown = true
	return nil
}

// with runs body with the pipeline's value as its dot.
func (c *compiler) with(pipe *parse.PipeNode, body block) block {
	value, _ := c.assignment(pipe)
	return func(dot any) error {
		v, err := value(dot)
		if err != nil {
			return err
		}
		return body(v)
	}
}

func (c *compiler) branch(n *parse.BranchNode) block {
	outer := c.variables
	value, variables := c.assignment(n.Pipe)
	body, otherwise := c.list(n.List), c.list(n.ElseList)
	c.variables = outer
	return func(dot any) error {
		v, err := value(dot)
		switch {
		case err != nil:
			return err
		case n.NodeType == parse.NodeRange:
			// In text/template, a break in the else part ends this range, not the one around it.
			if err = loop(v, variables, body, otherwise, dot); err == nil || errors.Is(err, errBreak) {
				return nil
			}
			return err
		case !truthOf(v):
			return otherwise(dot)
		case n.NodeType == parse.NodeWith:
			return body(v)
		}
		return body(dot)
	}
}

// loop runs body for each item of v, or else otherwise with dot.
func loop(v any, variables []*any, body, otherwise block, dot any) error {
	var (
		count int
		names []string
		items []any
		words []view
	)
	switch v := v.(type) {
	case nil:
	case *view:
		count, words = len(v.words), v.words
	case []any:
		count, items = len(v), v
	case map[string]any:
		count, names, items = len(v), keys(v), values(v)
	case int:
		if count = v; len(variables) > 1 {
			return errUnknown
		}
	default:
		return errUnknown
	}
	if count <= 0 {
		return otherwise(dot)
	}
	for i := range count {
		if len(variables) > 1 && names != nil {
			*variables[0] = names[i]
		} else if len(variables) > 1 {
			*variables[0] = i
		}
		switch {
		case items != nil:
			dot = items[i]
		case words != nil:
			dot = &words[i]
		default:
			dot = i
		}
		if len(variables) > 0 {
			*variables[len(variables)-1] = dot
		}
		if err := body(dot); err != nil && !errors.Is(err, errContinue) {
			return err
		}
	}
	return nil
}
