package template

import (
	"regexp"
	"slices"
	"strconv"
	"text/template/parse"

	"github.com/tablefeed/tablefeed/document"
)

// An expression is a compiled pipeline, or a part of one.
type expression func(dot any) (any, error)

func fixed(v any) expression { return func(any) (any, error) { return v, nil } }

// assignment compiles a pipeline that may set variables, and returns those too.
func (c *compiler) assignment(pipe *parse.PipeNode) (expression, []*any) {
	if pipe == nil {
		return fixed(nil), nil
	}
	value := c.pipeline(pipe)
	if len(pipe.Decl) == 0 {
		return value, nil
	}
	var variables []*any
	for _, declared := range pipe.Decl {
		if !pipe.IsAssign {
			c.variables = append(c.variables, binding{declared.Ident[0], new(any)})
		}
		variables = append(variables, c.variable(declared))
	}
	return func(dot any) (any, error) {
		v, err := value(dot)
		for _, variable := range variables {
			*variable = v
		}
		return v, err
	}, variables
}

func (c *compiler) variable(n *parse.VariableNode) *any {
	for _, b := range slices.Backward(c.variables) {
		if b.name == n.Ident[0] {
			return b.value
		}
	}
	c.unknown = true
	return nil
}

func (c *compiler) pipeline(pipe *parse.PipeNode) (value expression) {
	for _, command := range pipe.Cmds {
		if name, ok := command.Args[0].(*parse.IdentifierNode); ok {
			value = c.call(name.Ident, command.Args[1:], value)
			continue
		}
		// What takes arguments and is no function is a method.
		c.unknown = c.unknown || len(command.Args) > 1 || value != nil
		value = c.word(command.Args[0])
	}
	return value
}

var plainDecimal = regexp.MustCompile(`^-?\d+\.\d+$`)

func (c *compiler) word(word parse.Node) expression {
	switch w := word.(type) {
	case *parse.DotNode:
		return func(dot any) (any, error) { return dot, nil }
	case *parse.VariableNode:
		variable := c.variable(w)
		return func(any) (any, error) { return *variable, nil }
	case *parse.ChainNode: // once rewritten, every field is a chain of its own
		return c.field(c.word(w.Node), w.Field[0])
	case *parse.PipeNode:
		if len(w.Decl) == 0 {
			return c.pipeline(w)
		}
	case *parse.IdentifierNode:
		return c.call(w.Ident, nil, nil)
	case *parse.NilNode:
		return fixed(nil)
	case *parse.BoolNode:
		return fixed(w.True)
	case *parse.StringNode:
		return fixed(&view{Value: document.TextValue(w.Text)})
	case *parse.NumberNode:
		if n, err := strconv.ParseInt(w.Text, 0, 0); err == nil {
			return fixed(int(n))
		} else if plainDecimal.MatchString(w.Text) {
			return fixed(w.Float64)
		}
	}
	c.unknown = true
	return fixed(nil)
}

func (c *compiler) field(of expression, name string) expression {
	column := slices.IndexFunc(c.loaded, func(column int) bool { return c.names[column] == name })
	return func(dot any) (any, error) {
		v, err := of(dot)
		if m, ok := v.(*machine); ok && column >= 0 && !m.settled {
			return m.cells[column], err
		}
		if object, ok := settle(v).(map[string]any); ok {
			return object[name], err
		} else if v != nil {
			return nil, errUnknown
		}
		return nil, err
	}
}

// call compiles a function's call. Unless piped is nil, it gives the last argument.
func (c *compiler) call(name string, words []parse.Node, piped expression) expression {
	args := make([]expression, len(words))
	for i, word := range words {
		args[i] = c.word(word)
	}
	if name == "and" || name == "or" {
		return shortCircuit(name == "or", args, piped)
	}
	f, in := c.function(name), make([]any, len(args))
	if piped != nil {
		in = append(in, nil)
	}
	return func(dot any) (_ any, err error) {
		if piped != nil {
			if in[len(args)], err = piped(dot); err != nil {
				return nil, err
			}
		}
		for i, arg := range args {
			if in[i], err = arg(dot); err != nil {
				return nil, err
			}
		}
		return f(in...)
	}
}

// function relies on checkArity for the number of arguments.
func (c *compiler) function(name string) function {
	switch m := c.machine; name {
	case emitFunction:
		return func(args ...any) (any, error) {
			if v, ok := args[1].(*view); ok && v.Kind == document.Text {
				m.values = append(m.values, v.Value)
				return nil, m.add(uint32(args[0].(int)), len(v.Data))
			}
			return m.emit(args[0].(int), settle(args[1]))
		}
	case rangeFunction:
		return func(args ...any) (any, error) {
			if v, ok := args[0].(*view); ok && v.words != nil {
				return v, nil
			}
			return m.rangeable(settle(args[0]))
		}
	case "not":
		return func(args ...any) (any, error) { return !truthOf(args[0]), nil }
	}
	helper, ok := helpers()[name]
	if !ok {
		c.unknown = true
		return nil
	}
	return c.viewing(name, c.budget.sparing(name, c.guard(name, helper, directly(helper))))
}

// shortCircuit gives the first argument whose truth is decisive, or else the last.
func shortCircuit(decisive bool, args []expression, piped expression) expression {
	return func(dot any) (v any, err error) {
		var last any
		if piped != nil {
			if last, err = piped(dot); err != nil {
				return nil, err
			}
		}
		for _, arg := range args {
			if v, err = arg(dot); err != nil || truthOf(v) == decisive {
				return v, err
			}
		}
		if piped != nil {
			return last, nil
		}
		return v, nil
	}
}
