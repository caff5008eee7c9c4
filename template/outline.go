package template

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/tablefeed/tablefeed/document"
)

type nodeKind uint8

const (
	literal   nodeKind = iota // text of the template
	action                    // prints a value, which fills a slot
	blank                     // an action that is not evaluated; its slot is NULL
	statement                 // sets a variable
	branch                    // if, with or range
	call                      // template or block
	jump                      // break or continue
)

// A node is a part of a template's outline: its parse tree, with each call
// holding its own copy of the template that it calls. What is known about a node
// therefore holds for one place in the document.
type node struct {
	kind   nodeKind
	id     int
	line   int
	text   string // of a literal; for a call, the name that it calls
	source parse.Node
	pipe   *parse.PipeNode
	uses
	table *table // the sub-table that a plain action prints

	arms   [2][]*node // the body and the else part; a call has only a body
	parent *node
	side   int   // the arm of parent that holds this node
	again  *node // for a recursive call, the enclosing call whose body it runs
	passes dot   // what a call passes on

	inReference bool
	// usual is an arm of a branch with which the document is well formed.
	usual    int
	hasUsual bool
}

// all yields the nodes and all that they contain, in the order of the source.
func all(nodes []*node) iter.Seq[*node] {
	return func(yield func(*node) bool) { visit(nodes, yield) }
}

func visit(nodes []*node, yield func(*node) bool) bool {
	for _, n := range nodes {
		if !yield(n) || !visit(n.arms[0], yield) || !visit(n.arms[1], yield) {
			return false
		}
	}
	return true
}

func (n *node) loops() bool { return n.kind == branch && n.source.Type() == parse.NodeRange }

type outliner struct {
	*Template
	parsed   *template.Template
	lineEnds []int
	nodes    int
	detected bool
	// misspelt is the first column that a sub-table lacks, unless a helper adds it.
	misspelt error
}

// A place is where in the outline a node goes.
type place struct {
	parent      *node
	side, depth int
}

const formatHint = "a template begins with #DREREFERENCE (IDX), { (JSON) or < (XML)"

func (t *Template) outline() error {
	parsed, err := t.parse()
	if err != nil {
		return err
	}
	t.tree = parsed.Tree
	o := outliner{Template: t, parsed: parsed, detected: t.role != asDocument}
	for i := range len(t.source) {
		if t.source[i] == '\n' {
			o.lineEnds = append(o.lineEnds, i)
		}
	}
	if parsed.Tree != nil {
		t.body, err = o.list(parsed.Root, place{}, newScope(dotRow))
	}
	switch {
	case err != nil:
		return err
	case !o.detected:
		return t.errorf(1, "the template has no text of its own; %s", formatHint)
	case o.misspelt != nil && !t.mutates:
		return o.misspelt
	}
	return t.placeTables()
}

func (o *outliner) line(pos parse.Pos) int {
	before, _ := slices.BinarySearch(o.lineEnds, int(pos))
	return before + 1
}

func (o *outliner) node(kind nodeKind, source parse.Node, at place) *node {
	o.nodes++
	return &node{kind: kind, id: o.nodes, line: o.line(source.Position()), source: source, parent: at.parent, side: at.side}
}

func (o *outliner) list(list *parse.ListNode, at place, s scope) (nodes []*node, err error) {
	if list == nil {
		return nil, nil
	}
	if at.depth > maxDepth {
		return nil, o.errorf(at.parent.line, "blocks and calls are %w", errTooDeep)
	}
	for _, written := range list.Nodes {
		sources := []parse.Node{written}
		if text, ok := written.(*parse.TextNode); ok {
			if err := o.detect(text); err != nil {
				return nil, err
			}
			sources = splitPlaceholders(text, o.format)
		}
		for _, source := range sources {
			n, err := o.convert(source, at, &s)
			if err != nil {
				return nil, err
			}
			if o.nodes > maxNodes {
				return nil, o.errorf(n.line, "the template has more than %d parts, counting each call's", maxNodes)
			}
			nodes = append(nodes, n)
		}
	}
	return nodes, nil
}

func (o *outliner) convert(source parse.Node, at place, s *scope) (*node, error) {
	switch source := source.(type) {
	case *parse.TextNode:
		n := o.node(literal, source, at)
		n.text = string(source.Text)
		return n, nil
	case *parse.ActionNode:
		n := o.node(action, source, at)
		if len(source.Pipe.Decl) > 0 {
			n.kind = statement
		}
		result, err := o.analyse(n, source.Pipe, s)
		n.wholeRow = n.wholeRow || result == dotRow
		return n, err
	case *parse.IfNode:
		return o.branch(o.node(branch, source, at), &source.BranchNode, at, *s)
	case *parse.WithNode:
		return o.branch(o.node(branch, source, at), &source.BranchNode, at, *s)
	case *parse.RangeNode:
		return o.branch(o.node(branch, source, at), &source.BranchNode, at, *s)
	case *parse.TemplateNode:
		return o.call(source, at, s)
	default:
		return o.node(jump, source, at), nil
	}
}

func (o *outliner) branch(n *node, source *parse.BranchNode, at place, s scope) (*node, error) {
	result, err := o.analyse(n, source.Pipe, &s)
	if err != nil {
		return nil, err
	}
	n.wholeRow = n.wholeRow || result == dotRow
	inner := s
	switch source.NodeType {
	case parse.NodeWith:
		inner.dot = result
	case parse.NodeRange:
		inner.dot = result.item()
	}
	if n.arms[0], err = o.list(source.List, place{n, 0, at.depth + 1}, inner); err != nil {
		return nil, err
	}
	// A chain of "else if" is not nesting to the person who wrote it.
	if source.ElseList == nil || len(source.ElseList.Nodes) > 1 {
		at.depth++
	}
	n.arms[1], err = o.list(source.ElseList, place{n, 1, at.depth}, s)
	return n, err
}

func (o *outliner) call(source *parse.TemplateNode, at place, s *scope) (n *node, err error) {
	n = o.node(call, source, at)
	n.text, n.passes = source.Name, dotNone
	called := o.parsed.Lookup(source.Name)
	if called == nil || called.Tree == nil {
		return nil, o.errorf(n.line, "template %q is not defined", source.Name)
	}
	if source.Pipe != nil {
		if n.passes, err = o.analyse(n, source.Pipe, s); err != nil {
			return nil, err
		}
	}
	for outer := at.parent; outer != nil; outer = outer.parent {
		if outer.kind == call && outer.text == n.text && outer.passes == n.passes {
			n.again = outer
			return n, nil
		}
	}
	n.arms[0], err = o.list(called.Root, place{n, 0, at.depth + 1}, newScope(n.passes))
	return n, err
}

// detect sets the format from the first text that the template prints.
func (o *outliner) detect(source *parse.TextNode) error {
	if o.detected {
		return nil
	}
	text := strings.TrimLeft(string(source.Text), space)
	switch {
	case text == "":
		return nil
	case strings.HasPrefix(text, "#DRE"):
		o.format = document.FormatIDX
	case text[0] == '{':
		o.format = document.FormatJSON
	case text[0] == '<':
		o.format = document.FormatXML
	default:
		line := o.line(source.Pos + parse.Pos(len(source.Text)-len(text)))
		return o.errorf(line, "the format is unknown at %s; %s", excerpt(text), formatHint)
	}
	o.detected = true
	return nil
}

var placeholder = regexp.MustCompile(`<!--([^<>\n]+?)-->`)

// splitPlaceholders turns each <!--Column--> into the action {{.Column}}. In XML,
// a space after the opening marks a real comment.
func splitPlaceholders(source *parse.TextNode, format document.Format) (nodes []parse.Node) {
	done := 0
	keep := func(end int) {
		if end > done {
			nodes = append(nodes, &parse.TextNode{NodeType: parse.NodeText, Pos: source.Pos + parse.Pos(done), Text: source.Text[done:end]})
		}
	}
	for _, m := range placeholder.FindAllSubmatchIndex(source.Text, -1) {
		inside := string(source.Text[m[2]:m[3]])
		name := strings.Trim(inside, space)
		if name == "" || format == document.FormatXML && !strings.HasPrefix(inside, name) {
			continue
		}
		keep(m[0])
		pos := source.Pos + parse.Pos(m[0])
		field := &parse.FieldNode{NodeType: parse.NodeField, Pos: pos, Ident: []string{name}}
		nodes = append(nodes, &parse.ActionNode{NodeType: parse.NodeAction, Pos: pos, Pipe: pipeOf(field)})
		done = m[1]
	}
	keep(len(source.Text))
	return nodes
}

// isPlaceholder relies on the parser's giving a line to every action that it makes.
func (n *node) isPlaceholder() bool {
	source, ok := n.source.(*parse.ActionNode)
	return ok && source.Line == 0
}

// excerpt quotes the start of text for an error message.
func excerpt(text string) string {
	text, _, _ = strings.Cut(text, "\n")
	return fmt.Sprintf("%.30q", strings.ReplaceAll(text, slotMark, "{{…}}"))
}
