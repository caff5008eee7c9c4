package template

import (
	"fmt"
	"slices"
	"text/template/parse"
)

// uses is what a node's pipeline depends on.
type uses struct {
	columns   []string
	wholeRow  bool // the row goes where its columns cannot be followed
	plain     bool // the pipeline is just columns[0]
	variables []*variable
	functions []string
}

// A dot says what is known of a value before any row is seen.
type dot struct {
	kind  dotKind
	table *table // of a list or a child
}

type dotKind uint8

const (
	unknownDot dotKind = iota
	rowDot
	noDot    // a template was called without an argument
	listDot  // rows of a sub-table
	childDot // one of them
)

var dotOther, dotRow, dotNone = dot{kind: unknownDot}, dot{kind: rowDot}, dot{kind: noDot}

// item returns what ranging over the value gives.
func (d dot) item() dot {
	if d.kind == listDot {
		return dot{childDot, d.table}
	}
	return dotOther
}

type variable struct {
	name    string
	holds   dot
	writers []*node
	outer   *variable // the one declared before it
}

type scope struct {
	dot    dot
	newest *variable
}

func newScope(d dot) scope { return scope{d, &variable{name: "$", holds: d}} }

// An analysis fills in the uses of one node.
type analysis struct {
	*outliner
	node  *node
	scope *scope
	err   error
}

func (o *outliner) analyse(n *node, pipe *parse.PipeNode, s *scope) (dot, error) {
	a := analysis{outliner: o, node: n, scope: s}
	n.pipe = pipe
	result := a.pipe(pipe)
	if n.kind == action && len(n.columns) == 1 && len(pipe.Cmds) == 1 {
		switch args := pipe.Cmds[0].Args; first := args[0].(type) {
		case *parse.FieldNode:
			n.plain = len(args) == 1 && len(first.Ident) == 1
		case *parse.VariableNode:
			n.plain = len(args) == 1 && len(first.Ident) == 2 && first.Ident[0] == "$"
		case *parse.IdentifierNode:
			n.plain = first.Ident == "index" && len(args) == 3 && s.dot == dotRow &&
				args[1].Type() == parse.NodeDot && args[2].Type() == parse.NodeString
		}
	}
	if a.err != nil {
		return result, o.errorf(n.line, "%w", a.err)
	}
	return result, nil
}

func (a *analysis) pipe(pipe *parse.PipeNode) (result dot) {
	var piped parse.Node
	for i, command := range pipe.Cmds {
		if i == 1 && len(pipe.Cmds[0].Args) == 1 {
			piped = pipe.Cmds[0].Args[0]
		} else if i > 0 {
			piped = pipe
		}
		a.escape(result)
		result = a.command(command.Args, piped, result)
	}
	for i, declared := range pipe.Decl {
		a.escape(result)
		name := declared.Ident[0]
		if pipe.IsAssign {
			v := a.variable(name)
			v.holds, v.writers = dotOther, append(v.writers, a.node)
			a.mutates = a.mutates || name == "$"
			continue
		}
		v := &variable{name: name, holds: result, writers: []*node{a.node}, outer: a.scope.newest}
		if a.node.loops() {
			v.holds = result.item()
		}
		if i < len(pipe.Decl)-1 || name == "$" {
			v.holds = dotOther
		}
		a.scope.newest = v
	}
	return result
}

func (a *analysis) escape(d dot) { a.node.wholeRow = a.node.wholeRow || d == dotRow }

// command takes the last argument from piped, which gave subject, unless it is nil.
func (a *analysis) command(words []parse.Node, piped parse.Node, subject dot) dot {
	function, ok := words[0].(*parse.IdentifierNode)
	if !ok {
		for _, arg := range words[1:] {
			a.escape(a.operand(arg))
		}
		if words[0].Type() == parse.NodeNil {
			a.err = fmt.Errorf("%s is not a command", words[0])
		}
		return a.operand(words[0])
	}
	args := words[1:]
	if piped != nil {
		args = append(slices.Clip(args), piped)
	}
	a.node.functions = append(a.node.functions, function.Ident)
	a.mutates = a.mutates || isMutator(function.Ident)
	if err := checkArity(function.Ident, len(args)); err != nil {
		a.err = err
	}
	for i, arg := range words[1:] {
		d := a.operand(arg)
		if i == 0 && len(args) > 1 && (function.Ident == "index" || function.Ident == "get") {
			d = a.path(d, args[1:])
		}
		if a.escape(d); i == 0 {
			subject = d
		}
	}
	switch {
	case subject.table == nil:
	case isOneOf(function.Ident, "first last"):
		return subject.item()
	case isOneOf(function.Ident, "index get reverse rest initial slice uniq compact"):
		return subject
	}
	return dotOther
}

// path follows the keys of index.
func (a *analysis) path(of dot, keys []parse.Node) dot {
	for _, key := range keys {
		if name, ok := key.(*parse.StringNode); ok && of.kind != listDot {
			of = a.fields(of, []string{name.Text})
		} else {
			a.escape(of)
			of = of.item()
		}
	}
	return of
}

func (a *analysis) operand(word parse.Node) dot {
	switch word := word.(type) {
	case *parse.DotNode:
		return a.scope.dot
	case *parse.FieldNode:
		return a.fields(a.scope.dot, word.Ident)
	case *parse.VariableNode:
		return a.fields(a.variable(word.Ident[0]).holds, word.Ident[1:])
	case *parse.ChainNode:
		return a.fields(a.operand(word.Node), word.Field)
	case *parse.PipeNode:
		return a.pipe(word)
	case *parse.IdentifierNode:
		return a.command([]parse.Node{word}, nil, dotOther)
	}
	return dotOther
}

func (a *analysis) fields(of dot, names []string) dot {
	switch {
	case len(names) == 0:
		return of
	case of == dotRow:
		a.node.columns = append(a.node.columns, names[0])
		if t := findTable(a.tables, names[0]); t != nil {
			return a.fields(dot{listDot, t}, names[1:])
		}
	case of.kind == listDot:
		a.suspect(fmt.Errorf("%s is a list of rows, so it has no .%s; use range or first on it", of.table.name, names[0]))
	case of.kind == childDot:
		if t := findTable(of.table.tables, names[0]); t != nil {
			return a.fields(dot{listDot, t}, names[1:])
		}
		if _, err := findColumn(withTables(of.table.columns, of.table.tables), names[0]); err != nil {
			a.suspect(of.table.blame(err))
		}
	case of == dotNone:
		a.err = fmt.Errorf(`.%s has no row to come from; pass one, as in {{template "name" .}}`, names[0])
	}
	return dotOther
}

func (a *analysis) suspect(err error) {
	if a.misspelt == nil {
		a.misspelt = a.errorf(a.node.line, "%w", err)
	}
}

func (a *analysis) variable(name string) *variable {
	for v := a.scope.newest; v != nil; v = v.outer {
		if v.name == name {
			a.node.variables = append(a.node.variables, v)
			return v
		}
	}
	a.err = fmt.Errorf("variable %s is not declared here; declare it with :=", name)
	return &variable{}
}
