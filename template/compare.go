package template

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

var errUnordered = errors.New("cannot be put in order")

// compare orders two values that are not NULL. Beside a number or a time, text
// is read as one too.
func compare(a, b any) (int, error) {
	if x, ok := a.(int); ok {
		if y, ok := b.(int); ok {
			return cmp.Compare(x, y), nil
		}
	}
	if x, y, ok := smallPair(a, b); ok {
		return x.compare(y), nil
	}
	switch {
	case isTime(a) || isTime(b):
		x, errX := timeOf(a)
		y, errY := timeOf(b)
		if errX == nil && errY == nil {
			return x.Compare(y), nil
		}
	case isNumeric(a) || isNumeric(b):
		x, errX := decimalOf(a)
		y, errY := decimalOf(b)
		if errX == nil && errY == nil {
			return x.Cmp(y), nil
		}
	default:
		return strings.Compare(textOf(a), textOf(b)), nil
	}
	return 0, fmt.Errorf("%s and %s %w", excerpt(textOf(a)), excerpt(textOf(b)), errUnordered)
}

func isTime(v any) bool {
	switch v.(type) {
	case instant, time.Time:
		return true
	}
	return false
}

func isBlank(v any) bool { return v == nil || v == "" }

// equal takes NULL and empty text, which print alike, as equal.
func equal(a, b any) bool {
	if isBlank(a) || isBlank(b) {
		return isBlank(a) && isBlank(b)
	}
	order, err := compare(a, b)
	if err != nil {
		return textOf(a) == textOf(b)
	}
	return order == 0
}

func among(v any, list []any) bool {
	return slices.ContainsFunc(list, func(item any) bool { return equal(v, item) })
}

// ordered makes a comparison that is false for NULL, as in SQL.
func ordered(holds func(order int) bool) func(a, b any) (bool, error) {
	return func(a, b any) (bool, error) {
		if a == nil || b == nil {
			return false, nil
		}
		order, err := compare(a, b)
		return holds(order), err
	}
}

func comparisonHelpers() map[string]any {
	return map[string]any{
		"eq":  func(a, b any, more ...any) bool { return equal(a, b) || among(a, more) },
		"ne":  func(a, b any) bool { return !equal(a, b) },
		"lt":  ordered(func(order int) bool { return order < 0 }),
		"le":  ordered(func(order int) bool { return order <= 0 }),
		"gt":  ordered(func(order int) bool { return order > 0 }),
		"ge":  ordered(func(order int) bool { return order >= 0 }),
		"has": among, "mustHas": among,
	}
}
