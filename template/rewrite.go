package template

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"text/template"
	"text/template/parse"
)

// Functions that only rewritten templates can call: Parse does not know them.
const (
	emitFunction  = "output"
	rangeFunction = "range"
)

// A rewriter builds the parse trees that a machine executes.
type rewriter struct {
	*machine
	trees map[string]*parse.ListNode
	funcs template.FuncMap
}

func (m *machine) rewrite(body []*node) (*template.Template, error) {
	r := rewriter{m, map[string]*parse.ListNode{}, template.FuncMap{emitFunction: m.emit, rangeFunction: m.rangeable}}
	name := m.template.name
	r.trees[name] = r.list(body)
	root := template.New(name).Funcs(r.funcs)
	for name, list := range r.trees {
		tree := *m.template.tree
		tree.Name, tree.Root = name, list
		if _, err := root.AddParseTree(name, &tree); err != nil {
			return nil, err
		}
	}
	return root, nil
}

func (r *rewriter) number(in instruction) int {
	r.instructions = append(r.instructions, in)
	return len(r.instructions) - 1
}

// print adds an instruction to the end of list.
func (r *rewriter) print(list *parse.ListNode, in instruction) {
	var text *parse.TextNode
	if len(list.Nodes) > 0 {
		text, _ = list.Nodes[len(list.Nodes)-1].(*parse.TextNode)
	}
	if text == nil {
		text = &parse.TextNode{NodeType: parse.NodeText}
		list.Nodes = append(list.Nodes, text)
	}
	text.Text = binary.LittleEndian.AppendUint32(text.Text, uint32(r.number(in)))
}

func (r *rewriter) list(nodes []*node, first ...instruction) *parse.ListNode {
	list := &parse.ListNode{NodeType: parse.NodeList}
	for _, in := range first {
		r.print(list, in)
	}
	for _, n := range nodes {
		if n.kind == literal || n.kind == blank || r.template.direct(n) {
			r.print(list, instruction{piece: n, column: r.source(n)})
			continue
		}
		for _, name := range n.functions {
			if function, ok := helpers()[name]; ok {
				r.funcs[name] = r.guard(name, function, reflectively(function))
			}
		}
		list.Nodes = append(list.Nodes, r.node(n))
	}
	return list
}

func (r *rewriter) node(n *node) parse.Node {
	pipe := rewritePipe(n.pipe)
	switch source := n.source.(type) {
	case *parse.ActionNode:
		c := *source
		if c.Pipe = pipe; n.kind == action {
			number := r.number(instruction{piece: n})
			then(pipe, emitFunction, &parse.NumberNode{NodeType: parse.NodeNumber, Pos: c.Pos, IsInt: true, Int64: int64(number), Text: strconv.Itoa(number)})
			// An action that declares a variable prints nothing.
			pipe.Decl = []*parse.VariableNode{{NodeType: parse.NodeVariable, Pos: c.Pos, Ident: []string{"$ "}}}
		}
		return &c
	case *parse.IfNode:
		return &parse.IfNode{BranchNode: r.branch(n, source.BranchNode, pipe)}
	case *parse.WithNode:
		return &parse.WithNode{BranchNode: r.branch(n, source.BranchNode, pipe)}
	case *parse.RangeNode:
		then(pipe, rangeFunction)
		return &parse.RangeNode{BranchNode: r.branch(n, source.BranchNode, pipe)}
	case *parse.TemplateNode:
		c := *source
		if c.Pipe = pipe; n.again != nil {
			c.Name = n.again.treeName()
			return &c
		}
		c.Name = n.treeName()
		body := r.list(n.arms[0], instruction{steps: cost(n.arms[0]), depth: 1})
		r.print(body, instruction{depth: -1})
		r.trees[c.Name] = body
		return &c
	default:
		return source
	}
}

func (n *node) treeName() string { return fmt.Sprintf("%s (call %d)", n.text, n.id) }

func (r *rewriter) branch(n *node, c parse.BranchNode, pipe *parse.PipeNode) parse.BranchNode {
	c.Pipe = pipe
	c.List = r.list(n.arms[0], instruction{steps: cost(n.arms[0])})
	if c.ElseList = nil; len(n.arms[1]) > 0 {
		c.ElseList = r.list(n.arms[1], instruction{steps: cost(n.arms[1])})
	}
	return c
}

// cost returns the steps in one pass over nodes. Their arms count for themselves.
func cost(nodes []*node) int {
	steps := 1
	for _, n := range nodes {
		steps += 1 + len(n.functions)
	}
	return steps
}

func commandOf(words ...parse.Node) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: words[0].Position(), Args: words}
}

func pipeOf(word parse.Node) *parse.PipeNode {
	return &parse.PipeNode{NodeType: parse.NodePipe, Pos: word.Position(), Cmds: []*parse.CommandNode{commandOf(word)}}
}

// then pipes the pipeline's value into a function.
func then(pipe *parse.PipeNode, function string, args ...parse.Node) {
	name := parse.NewIdentifier(function).SetPos(pipe.Pos)
	pipe.Cmds = append(pipe.Cmds, commandOf(slices.Insert(args, 0, parse.Node(name))...))
}

// rewritePipe returns a copy in which a field of NULL is NULL. To text/template
// that is an error, unless the NULL has come out of parentheses.
func rewritePipe(pipe *parse.PipeNode) *parse.PipeNode {
	if pipe == nil {
		return nil
	}
	c := *pipe
	c.Cmds = nil
	for _, command := range pipe.Cmds {
		words := slices.Clone(command.Args)
		for i, word := range words {
			words[i] = rewriteWord(word)
		}
		c.Cmds = append(c.Cmds, commandOf(words...))
	}
	return &c
}

func rewriteWord(word parse.Node) parse.Node {
	var fields []string
	switch w := word.(type) {
	case *parse.PipeNode:
		return rewritePipe(w)
	case *parse.FieldNode:
		word, fields = &parse.DotNode{NodeType: parse.NodeDot, Pos: w.Pos}, w.Ident
	case *parse.VariableNode:
		word, fields = &parse.VariableNode{NodeType: parse.NodeVariable, Pos: w.Pos, Ident: w.Ident[:1]}, w.Ident[1:]
	case *parse.ChainNode:
		word, fields = rewriteWord(w.Node), w.Field
	}
	for _, field := range fields {
		word = &parse.ChainNode{NodeType: parse.NodeChain, Pos: word.Position(), Node: pipeOf(word), Field: []string{field}}
	}
	return word
}

// rangeable passes on what range can go over.
func (m *machine) rangeable(v any) (any, error) {
	switch v := v.(type) {
	case string:
		if v == "" {
			return nil, nil
		}
		return nil, errors.New("the value is text, not a list; use fromJson or splitList on it")
	case map[string]any:
		return v, m.budget.step(len(v)) // for sorting the keys, even if the loop breaks at once
	case number:
		return nil, errors.New("the value is a decimal, not a list")
	}
	return v, nil
}
