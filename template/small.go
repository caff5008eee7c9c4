package template

import (
	"bytes"
	"cmp"
	"strconv"
)

// A small is a decimal, such as a price, whose arithmetic fits in an int64 and so
// needs none of the allocations of decimal.Decimal.
type small struct {
	units  int64 // of 10^-places, and at most maxUnits either way
	places int   // at most maxPlaces
}

// Within these, neither a product nor the sum of two aligned values can overflow.
const maxUnits, maxPlaces = 3e9, 9

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

func smallOf(v any) (small, bool) {
	switch v := v.(type) {
	case int:
		n := int64(v)
		return small{units: n}, -maxUnits <= n && n <= maxUnits
	case number:
		return parseSmall(v.digits())
	case float64:
		var buf [24]byte
		return parseSmall(strconv.AppendFloat(buf[:0], v, 'f', -1, 64))
	}
	return small{}, false
}

func parseSmall(text []byte) (s small, ok bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	for i, c := range digits {
		if c == '.' {
			s.places = len(digits) - 1 - i
		} else if s.units = 10*s.units + int64(c-'0'); c-'0' > 9 || s.units > maxUnits {
			return s, false
		}
	}
	if negative {
		s.units = -s.units
	}
	return s, s.places <= maxPlaces
}

// smallPair reports whether both values are small.
func smallPair(a, b any) (x, y small, ok bool) {
	if x, ok = smallOf(a); ok {
		y, ok = smallOf(b)
	}
	return x, y, ok
}

// align returns the units of s and t, with as many places as the one that has more.
func (s small) align(t small) (x, y int64, places int) {
	places = max(s.places, t.places)
	return s.units * powersOfTen[places-s.places], t.units * powersOfTen[places-t.places], places
}

func (s small) compare(t small) int {
	x, y, _ := s.align(t)
	return cmp.Compare(x, y)
}

// value drops the zeros that end a fraction, as fromDecimal does.
func (s small) value() any {
	for s.places > 0 && s.units%10 == 0 {
		s.units, s.places = s.units/10, s.places-1
	}
	if s.places == 0 && s.units == int64(int(s.units)) {
		return int(s.units)
	}
	var buf [24]byte
	out, one, size := buf[:0], powersOfTen[s.places], max(s.units, -s.units)
	if s.units < 0 {
		out = append(out, '-')
	}
	out = strconv.AppendInt(out, size/one, 10)
	if point := len(out); s.places > 0 {
		out = strconv.AppendInt(out, one+size%one, 10) // the 1 keeps the zeros after it, and becomes the point
		out[point] = '.'
	}
	return newNumber(string(out))
}

// smallOperations are the helpers' own for two small arguments. They report false
// for what they leave to the helper.
var smallOperations = map[string]func(s, t small) (small, bool){
	"add": func(s, t small) (small, bool) {
		x, y, places := s.align(t)
		return small{x + y, places}, true
	},
	"sub": func(s, t small) (small, bool) {
		x, y, places := s.align(t)
		return small{x - y, places}, true
	},
	"mul": func(s, t small) (small, bool) { return small{s.units * t.units, s.places + t.places}, true },
	"div": func(s, t small) (small, bool) {
		return small{units: s.units / cmp.Or(t.units, 1)}, t.units != 0 && s.places+t.places == 0
	},
	"mod": func(s, t small) (small, bool) {
		return small{units: s.units % cmp.Or(t.units, 1)}, t.units != 0 && s.places+t.places == 0
	},
	"round": func(s, places small) (small, bool) {
		if places.places > 0 || places.units < 0 || places.units > maxPlaces {
			return s, false
		}
		p := min(s.places, int(places.units))
		unit := powersOfTen[s.places-p]
		return small{(s.units + int64(cmp.Compare(s.units, 0))*unit/2) / unit, p}, true
	},
}

// sparing answers for an arithmetic helper when it can, at the same cost to the budget.
func (b *budget) sparing(name string, helper function) function {
	operation := smallOperations[name]
	if operation == nil {
		return helper
	}
	return func(args ...any) (any, error) {
		if len(args) != 2 {
			return helper(args...)
		}
		s, t, ok := smallPair(args[0], args[1])
		if ok {
			s, ok = operation(s, t)
		}
		if !ok {
			return helper(args...)
		}
		result := s.value()
		return result, cmp.Or(b.charge(args[0]), b.charge(args[1]), b.charge(result))
	}
}
