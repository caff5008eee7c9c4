package template

import (
	"math"
	"regexp"
	"strings"
)

// An estimate gives the size of a helper's result from its arguments, for helpers
// that could fill the memory in a single call.
type estimate func(args []any) float64

var estimates = map[string]estimate{
	"repeat":    func(a []any) float64 { return amount(a[0]) * amount(a[1]) },
	"until":     func(a []any) float64 { return elementSize * math.Abs(amount(a[0])) },
	"untilStep": func(a []any) float64 { return series(amount(a[0]), amount(a[1]), amount(a[2])) },
	"seq":       estimateSeq,
	"indent":    estimateIndent, "nindent": estimateIndent,
	"replace": func(a []any) float64 { return occurrences(a[2], textOf(a[0])) * amount(a[1]) },
	"join":    func(a []any) float64 { return amount(a[0]) * amount(a[1]) },
	"wrapWith": func(a []any) float64 {
		return 2 * amount(a[2]) / max(1, amount(a[0])) * amount(a[1])
	},
	"split": estimateSplit, "splitList": estimateSplit, "splitn": estimateSplit,
	"regexReplaceAll": estimateRegexReplace, "regexReplaceAllLiteral": estimateRegexReplace,
	"regexSplit": estimateRegexList, "regexFindAll": estimateRegexList,
	"randAlphaNum": estimateRandom, "randAlpha": estimateRandom, "randAscii": estimateRandom,
	"randNumeric": estimateRandom, "randBytes": estimateRandom,
}

// amount returns an integer's value, or the length of a list or a text.
func amount(v any) float64 {
	switch v := v.(type) {
	case int:
		return float64(v)
	case []any:
		return float64(len(v))
	}
	return float64(len(textOf(v)))
}

func occurrences(text any, of string) float64 {
	return float64(strings.Count(textOf(text), of))
}

func series(start, stop, step float64) float64 {
	if max(math.Abs(start), math.Abs(stop), math.Abs(step)) > 1<<53 {
		return math.Inf(1) // Sprig's counter could wrap around and never arrive
	}
	return elementSize * math.Abs(stop-start) / max(1, math.Abs(step))
}

func estimateSeq(a []any) float64 {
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

func estimateIndent(a []any) float64 { return amount(a[0]) * (1 + occurrences(a[1], "\n")) }

func estimateSplit(a []any) float64 {
	return elementSize * occurrences(a[len(a)-1], textOf(a[0]))
}

// estimateRandom counts the time too: each character is drawn by itself.
func estimateRandom(a []any) float64 { return elementSize * amount(a[0]) }

// matches counts without keeping a list. The helper reports a bad pattern.
func matches(pattern, text any) (count float64) {
	if re, err := regexp.Compile(textOf(pattern)); err == nil {
		re.ReplaceAllStringFunc(textOf(text), func(string) string { count++; return "" })
	}
	return count
}

// cheap is a size that is always allowed, so that most matches need no counting.
const cheap = MaxSize

func estimateRegexList(a []any) float64 {
	if elementSize*amount(a[1]) < cheap {
		return 0
	}
	return elementSize * matches(a[0], a[1])
}

func estimateRegexReplace(a []any) float64 {
	groups := occurrences(a[2], "$") * amount(a[1])
	if groups+(1+amount(a[1]))*amount(a[2]) < cheap {
		return 0
	}
	return groups + matches(a[0], a[1])*amount(a[2])
}
