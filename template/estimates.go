package template

import (
	"math"
	"reflect"
	"regexp"
	"strings"
)

// An estimate gives the size of a helper's result from its arguments, for helpers
// that could fill the memory in a single call.
type estimate func(args []reflect.Value) float64

var estimates = map[string]estimate{
	"repeat":    func(a []reflect.Value) float64 { return amount(a[0]) * amount(a[1]) },
	"until":     func(a []reflect.Value) float64 { return elementSize * math.Abs(amount(a[0])) },
	"untilStep": func(a []reflect.Value) float64 { return series(amount(a[0]), amount(a[1]), amount(a[2])) },
	"seq":       estimateSeq,
	"indent":    estimateIndent, "nindent": estimateIndent,
	"replace": func(a []reflect.Value) float64 { return occurrences(a[2], a[0].String()) * amount(a[1]) },
	"join":    func(a []reflect.Value) float64 { return amount(a[0]) * amount(a[1]) },
	"wrapWith": func(a []reflect.Value) float64 {
		return 2 * amount(a[2]) / max(1, amount(a[0])) * amount(a[1])
	},
	"split": estimateSplit, "splitList": estimateSplit, "splitn": estimateSplit,
	"regexReplaceAll": estimateRegexReplace, "regexReplaceAllLiteral": estimateRegexReplace,
	"regexSplit": estimateRegexList, "regexFindAll": estimateRegexList,
	"randAlphaNum": estimateRandom, "randAlpha": estimateRandom, "randAscii": estimateRandom,
	"randNumeric": estimateRandom, "randBytes": estimateRandom,
}

// amount returns an integer's value, or the length of anything else.
func amount(v reflect.Value) float64 {
	if v.CanInt() {
		return float64(v.Int())
	}
	return float64(v.Len())
}

func occurrences(text reflect.Value, of string) float64 {
	return float64(strings.Count(text.String(), of))
}

func series(start, stop, step float64) float64 {
	if max(math.Abs(start), math.Abs(stop), math.Abs(step)) > 1<<53 {
		return math.Inf(1) // Sprig's counter could wrap around and never arrive
	}
	return elementSize * math.Abs(stop-start) / max(1, math.Abs(step))
}

func estimateSeq(a []reflect.Value) float64 {
	switch len(a) {
	case 1:
		return series(1, amount(a[0]), 1)
	case 2:
		return series(amount(a[0]), amount(a[1]), 1)
	case 3:
		return series(amount(a[0]), amount(a[2]), amount(a[1]))
	}
	return 0
}

func estimateIndent(a []reflect.Value) float64 { return amount(a[0]) * (1 + occurrences(a[1], "\n")) }

func estimateSplit(a []reflect.Value) float64 {
	return elementSize * occurrences(a[len(a)-1], a[0].String())
}

// estimateRandom counts the time too: each character is drawn by itself.
func estimateRandom(a []reflect.Value) float64 { return elementSize * amount(a[0]) }

// matches counts without keeping a list. The helper reports a bad pattern.
func matches(pattern, text reflect.Value) (count float64) {
	if re, err := regexp.Compile(pattern.String()); err == nil {
		re.ReplaceAllStringFunc(text.String(), func(string) string { count++; return "" })
	}
	return count
}

// cheap is a size that is always allowed, so that most matches need no counting.
const cheap = MaxSize

func estimateRegexList(a []reflect.Value) float64 {
	if elementSize*amount(a[1]) < cheap {
		return 0
	}
	return elementSize * matches(a[0], a[1])
}

func estimateRegexReplace(a []reflect.Value) float64 {
	groups := occurrences(a[2], "$") * amount(a[1])
	if groups+(1+amount(a[1]))*amount(a[2]) < cheap {
		return 0
	}
	return groups + matches(a[0], a[1])*amount(a[2])
}
