package template

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"
)

// A number is a decimal, or an integer too long for an int, with every digit.
//
// text/template and Sprig judge truth by reflection, and to them a slice is false
// when its length is 0. So the digits fill the capacity, and a zero such as 0.00
// has no length.
type number []byte

// newNumber returns a JSON number as an int if that prints the same, else as a number.
func newNumber(digits string) any {
	if len(digits) <= 20 && digits != "-0" && !strings.Contains(digits, ".") {
		if n, err := strconv.Atoi(digits); err == nil {
			return n
		}
	}
	n := make(number, len(digits))
	copy(n, digits)
	if rest := strings.TrimLeft(digits, "-0."); rest == "" || rest[0] == 'e' || rest[0] == 'E' {
		return n[:0]
	}
	return n
}

func (n number) digits() []byte { return n[:cap(n)] }
func (n number) String() string { return string(n.digits()) }

var (
	errDigits       = fmt.Errorf("a number has more than %d digits", maxDigits)
	errDivideByZero = errors.New("division by zero")
)

func isNumeric(v any) bool {
	switch v.(type) {
	case int, number, float64, bool:
		return true
	}
	r := reflect.ValueOf(v)
	return r.CanInt() || r.CanUint()
}

// decimalOf takes NULL, empty text and false as 0, and true as 1.
func decimalOf(v any) (decimal.Decimal, error) {
	switch r := reflect.ValueOf(v); {
	case r.CanInt():
		return decimal.NewFromInt(r.Int()), nil
	case r.Kind() == reflect.Bool && r.Bool():
		return decimal.NewFromInt(1), nil
	case r.Kind() == reflect.Bool:
		return decimal.Zero, nil
	}
	text := cmp.Or(strings.TrimSpace(textOf(v)), "0")
	if len(text) > maxDigits {
		return decimal.Zero, errDigits
	}
	d, err := decimal.NewFromString(text)
	if err != nil {
		return d, fmt.Errorf("%s is not a number", excerpt(text))
	}
	if d.Exponent() > maxDigits || d.Exponent() < -maxDigits {
		return d, errDigits
	}
	return d, nil
}

// intOf drops any fraction.
func intOf(v any) (int, error) {
	if n, ok := v.(int); ok {
		return n, nil
	}
	d, err := decimalOf(v)
	if err != nil {
		return 0, err
	}
	n, err := strconv.Atoi(d.Truncate(0).String())
	if err != nil {
		return 0, fmt.Errorf("%s is too large here", excerpt(d.String()))
	}
	return n, nil
}

type operation func(a, b decimal.Decimal) (decimal.Decimal, error)

func always(f func(a, b decimal.Decimal) decimal.Decimal) operation {
	return func(a, b decimal.Decimal) (decimal.Decimal, error) { return f(a, b), nil }
}

func dividing(f func(a, b decimal.Decimal) decimal.Decimal) operation {
	return func(a, b decimal.Decimal) (decimal.Decimal, error) {
		if b.IsZero() {
			return b, errDivideByZero
		}
		return f(a, b), nil
	}
}

// apply folds the operation over its arguments from the left.
func (op operation) apply(first decimal.Decimal, rest ...decimal.Decimal) (result any, err error) {
	for _, next := range rest {
		if first, err = op(first, next); err != nil {
			return nil, err
		}
		if first.NumDigits() > maxDigits || first.Exponent() > maxDigits || first.Exponent() < -maxDigits {
			return nil, errDigits
		}
	}
	return fromDecimal(first), nil
}

func fromDecimal(d decimal.Decimal) any { return newNumber(d.String()) }

// divide drops the remainder if both numbers are written without a fraction.
func divide(a, b decimal.Decimal) decimal.Decimal {
	if a.Exponent() < 0 || b.Exponent() < 0 {
		return a.Div(b)
	}
	quotient, _ := a.QuoRem(b, 0)
	return quotient
}

// round goes away from zero when the dropped fraction is at least one half, or at
// least the threshold if one is given.
func round(d decimal.Decimal, places int, threshold ...decimal.Decimal) (any, error) {
	if places > maxDigits || places < -maxDigits {
		return nil, errDigits
	}
	p := int32(places)
	switch {
	case len(threshold) == 0:
		return fromDecimal(d.Round(p)), nil
	case d.Sub(d.RoundDown(p)).Abs().Shift(p).LessThan(threshold[0]):
		return fromDecimal(d.RoundDown(p)), nil
	}
	return fromDecimal(d.RoundUp(p)), nil
}

// numberHelpers replaces Sprig's arithmetic, which goes through int64 or float64.
func numberHelpers() map[string]any {
	type D = decimal.Decimal
	add, sub, mul := always(D.Add).apply, always(D.Sub).apply, always(D.Mul).apply
	most := always(func(a, b D) D { return decimal.Max(a, b) }).apply
	least := always(func(a, b D) D { return decimal.Min(a, b) }).apply
	add1 := func(d D) (any, error) { return add(d, decimal.NewFromInt(1)) }
	whole := func(d D) any { return fromDecimal(d.Truncate(0)) }
	return map[string]any{
		"add": add, "addf": add, "sub": sub, "subf": sub, "mul": mul, "mulf": mul, "add1": add1, "add1f": add1,
		"div": dividing(divide).apply, "divf": dividing(D.Div).apply, "mod": dividing(D.Mod).apply,
		"max": most, "maxf": most, "biggest": most, "min": least, "minf": least,
		"int": whole, "int64": whole, "float64": fromDecimal, "round": round,
		"ceil":  func(d D) any { return fromDecimal(d.Ceil()) },
		"floor": func(d D) any { return fromDecimal(d.Floor()) },
	}
}
