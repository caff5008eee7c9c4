package template

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"text/template"
	"time"
	"unicode/utf8"

	"github.com/Masterminds/sprig/v3"
	"github.com/shopspring/decimal"
)

// helpers returns the functions of templates, before guard has wrapped them. One
// whose first parameter is a *budget is given the row's.
var helpers = sync.OnceValue(func() template.FuncMap {
	funcs := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(funcs, name)
	}
	for _, ours := range []map[string]any{numberHelpers(), comparisonHelpers(), timeHelpers(), textHelpers(), collectionHelpers()} {
		maps.Copy(funcs, ours)
	}
	return funcs
})

// family returns the name of a helper without the "must" of its stricter twin.
func family(name string) string {
	if rest, ok := strings.CutPrefix(name, "must"); ok {
		return strings.ToLower(rest[:1]) + rest[1:]
	}
	return name
}

func isOneOf(name, names string) bool { return slices.Contains(strings.Fields(names), family(name)) }

func isMutator(name string) bool { return isOneOf(name, "set unset merge mergeOverwrite") }

// A signature is a helper's type as a template sees it.
type signature struct {
	reflect.Type
	hidden int // 1 if it takes the budget
}

func signatureOf(function any) signature {
	s := signature{Type: reflect.TypeOf(function)}
	if s.NumIn() > 0 && s.In(0) == reflect.TypeFor[*budget]() {
		s.hidden = 1
	}
	return s
}

func (s signature) parameter(i int) reflect.Type {
	if i += s.hidden; s.IsVariadic() && i >= s.NumIn()-1 {
		return s.In(s.NumIn() - 1).Elem()
	}
	return s.In(i)
}

func checkArity(name string, given int) error {
	function, ok := helpers()[name]
	if !ok { // and, or, not and call, which text/template keeps
		function = func(any, ...any) {}
		if name == "not" {
			function = func(any) {}
		}
	}
	switch s := signatureOf(function); {
	case s.IsVariadic() && given < s.NumIn()-s.hidden-1:
		return fmt.Errorf("%s takes at least %d arguments, not %d", name, s.NumIn()-s.hidden-1, given)
	case !s.IsVariadic() && given != s.NumIn()-s.hidden:
		return fmt.Errorf("%s takes %d arguments, not %d", name, s.NumIn()-s.hidden, given)
	}
	return nil
}

// A function is a helper as a template calls it.
type function func(args ...any) (any, error)

// A guarded helper takes columns of any type, and stays within the row's budget.
type guarded struct {
	invoke     invoker
	parameters []reflect.Type // the last stands for all that follow it
	in         []any          // the arguments of the last call, after the budget if that is hidden
	hidden     int
	budget     *budget
	estimate   estimate // nil if the result cannot be much larger than the arguments
	picks      bool     // returns a part of its arguments without reading the rest
	merges     bool
	slow       bool
	anyBytes   bool // gives sound text even for invalid UTF-8
}

func (m *machine) guard(name string, helper any, invoke invoker) function {
	s := signatureOf(helper)
	g := guarded{
		invoke:   invoke,
		in:       []any{&m.budget},
		hidden:   s.hidden,
		budget:   &m.budget,
		estimate: estimates[family(name)],
		picks:    isOneOf(name, "index len get dig hasKey first last default empty coalesce ternary"),
		merges:   isOneOf(name, "merge mergeOverwrite"),
		slow:     strings.HasPrefix(name, "gen") || isOneOf(name, "bcrypt htpasswd derivePassword"),
		anyBytes: isOneOf(name, "b64enc b32enc sha1sum sha256sum sha512sum adler32sum"),
	}
	for i := range s.NumIn() - s.hidden {
		g.parameters = append(g.parameters, s.parameter(i))
	}
	// These take a list, though their types do not say so.
	if isOneOf(name, "append push prepend first rest last initial reverse compact") {
		g.parameters[0] = listType
	} else if isOneOf(name, "chunk") {
		g.parameters[1] = listType
	}
	return g.call
}

// errNullTime makes the result of a date helper NULL.
var errNullTime = errors.New("the time is NULL")

func (g *guarded) call(args ...any) (any, error) {
	in, err := g.arguments(args)
	if errors.Is(err, errNullTime) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if g.estimate != nil && g.estimate(in) > float64(g.budget.largest) {
		return nil, errTooLarge
	}
	if g.slow {
		if err := g.budget.step(maxSteps / 5); err != nil {
			return nil, err
		}
	}
	result, err := g.invoke(in)
	if err != nil {
		return nil, err
	}
	if result = normalize(result); g.picks {
		return result, nil
	}
	if _, isText := result.(string); isText && !g.anyBytes && slices.ContainsFunc(args, isInvalidText) {
		// The helper may have put U+FFFD in place of the bytes, which would hide them.
		return nil, errNotUTF8
	}
	return result, g.budget.charge(result)
}

func isInvalidText(v any) bool {
	text, ok := v.(string)
	return ok && !utf8.ValidString(text)
}

func (g *guarded) arguments(args []any) (in []any, err error) {
	in = g.in[:g.hidden]
	for i, arg := range args {
		want := g.parameters[min(i, len(g.parameters)-1)]
		if !g.picks || want == stringType {
			if err := g.budget.charge(arg); err != nil {
				return nil, err
			}
		}
		if g.merges && i > 0 { // or an object could come to contain itself in mid-merge
			arg = deepCopy(arg)
		}
		if want != anyType && want != reflect.TypeOf(arg) {
			if arg, err = convert(arg, want); err != nil {
				return nil, err
			}
		}
		in = append(in, arg)
	}
	g.in = in
	return in, nil
}

var (
	anyType     = reflect.TypeFor[any]()
	stringType  = reflect.TypeFor[string]()
	intType     = reflect.TypeFor[int]()
	uint32Type  = reflect.TypeFor[uint32]()
	boolType    = reflect.TypeFor[bool]()
	decimalType = reflect.TypeFor[decimal.Decimal]()
	timeType    = reflect.TypeFor[time.Time]()
	listType    = reflect.TypeFor[[]any]()
	objectType  = reflect.TypeFor[map[string]any]()
)

// convert fits a value to a parameter. NULL is empty text, 0, false, or an empty
// list or object, and a single value is a list of one.
func convert(v any, want reflect.Type) (any, error) {
	switch want {
	case stringType:
		return textOf(v), nil
	case intType:
		return intOf(v)
	case uint32Type:
		n, err := intOf(v)
		return uint32(n), err
	case boolType:
		return isTrue(v), nil
	case decimalType:
		return decimalOf(v)
	case timeType:
		if isBlank(v) {
			return nil, errNullTime
		}
		return timeOf(v)
	case listType:
		if list, ok := v.([]any); ok || v == nil {
			return list, nil
		}
		return []any{v}, nil
	case objectType:
		if v == nil {
			return map[string]any{}, nil
		}
		if _, ok := v.([]any); ok {
			return nil, errors.New("a list is not an object")
		} else if !isCollection(v) {
			return nil, fmt.Errorf("%s is not an object; if it is JSON text, use fromJson on it", excerpt(textOf(v)))
		}
	}
	return v, nil
}
