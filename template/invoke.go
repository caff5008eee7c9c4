package template

import (
	"reflect"
	"slices"
	"time"
)

// An invoker calls a helper with arguments that have its parameters' types. The
// caller reuses the slice.
type invoker func(in []any) (any, error)

// reflectively calls a helper of any type.
func reflectively(helper any) invoker {
	function := reflect.ValueOf(helper)
	return func(in []any) (any, error) {
		args := make([]reflect.Value, len(in))
		for i, arg := range in {
			if args[i] = reflect.ValueOf(arg); arg == nil {
				args[i] = reflect.Zero(signature{Type: function.Type()}.parameter(i))
			}
		}
		out := function.Call(args)
		if len(out) == 2 {
			if err, _ := out[1].Interface().(error); err != nil {
				return nil, err
			}
		}
		return out[0].Interface(), nil
	}
}

// directly spares the helpers of the common types the cost of reflection.
func directly(helper any) invoker {
	switch f := helper.(type) {
	case func(string) string: // upper, lower, trim, title
		return ofOne(f)
	case func(any) string: // toString
		return ofOne(f)
	case func(any) bool: // empty
		return ofOne(f)
	case func(any) any: // first, last
		return ofOne(f)
	case func(any) encoded: // toJson
		return ofOne(f)
	case func(string, string) string: // trimPrefix, trimSuffix
		return ofTwo(f)
	case func(string, string) bool: // contains, hasPrefix
		return ofTwo(f)
	case func(string, string) []string: // splitList
		return ofTwo(f)
	case func(int, string) string: // trunc, abbrev
		return ofTwo(f)
	case func(string, time.Time) string: // date
		return ofTwo(f)
	case func(string, []any) string: // join
		return ofTwo(f)
	case func(any, any) bool: // ne
		return ofTwo(f)
	case func(any, []any) bool: // has
		return ofTwo(f)
	case func(string, string, string) string: // replace
		return ofThree(f)
	case func(int, int, string) string: // substr
		return ofThree(f)
	case func(any, any, bool) any: // ternary
		return ofThree(f)
	case func(any, any) (bool, error): // lt, le, gt, ge
		return func(in []any) (any, error) { return f(in[0], in[1]) }
	case func(any, any, ...any) bool: // eq
		return func(in []any) (any, error) { return f(in[0], in[1], in[2:]...), nil }
	case func(any, ...any) any: // default
		return func(in []any) (any, error) { return f(in[0], in[1:]...), nil }
	case func(any, ...any) (any, error): // index
		return func(in []any) (any, error) { return f(in[0], in[1:]...) }
	case func(...any) any: // coalesce, quote
		return func(in []any) (any, error) { return f(in...), nil }
	case func(...any) string: // print, cat
		return func(in []any) (any, error) { return f(in...), nil }
	case func(...any) []any: // list, which keeps its arguments
		return func(in []any) (any, error) { return f(slices.Clone(in)...), nil }
	case func(string) (any, error): // fromJson
		return func(in []any) (any, error) { return f(as[string](in[0])) }
	case func(*budget, any) (int, error): // len
		return func(in []any) (any, error) { return f(as[*budget](in[0]), in[1]) }
	case func(*budget, string, ...any) (string, error): // printf
		return func(in []any) (any, error) { return f(as[*budget](in[0]), as[string](in[1]), in[2:]...) }
	}
	return reflectively(helper)
}

// as gives the zero value for nil.
func as[T any](v any) (t T) {
	if v == nil {
		return t
	}
	return v.(T)
}

func ofOne[A, R any](f func(A) R) invoker {
	return func(in []any) (any, error) { return f(as[A](in[0])), nil }
}

func ofTwo[A, B, R any](f func(A, B) R) invoker {
	return func(in []any) (any, error) { return f(as[A](in[0]), as[B](in[1])), nil }
}

func ofThree[A, B, C, R any](f func(A, B, C) R) invoker {
	return func(in []any) (any, error) { return f(as[A](in[0]), as[B](in[1]), as[C](in[2])), nil }
}
