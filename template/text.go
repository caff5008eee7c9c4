package template

import (
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"text/template"
	"unicode/utf8"
)

// textHelpers replaces those of Sprig and text/template that print NULL as <nil>,
// or that cut text in the middle of a character.
func textHelpers() map[string]any {
	return map[string]any{
		"print":    concatenate,
		"println":  func(v ...any) string { return strings.Join(texts(v), " ") + "\n" },
		"printf":   printf,
		"html":     func(v ...any) string { return template.HTMLEscapeString(concatenate(v...)) },
		"js":       func(v ...any) string { return template.JSEscapeString(concatenate(v...)) },
		"urlquery": func(v ...any) string { return url.QueryEscape(concatenate(v...)) },

		"toString":  textOf,
		"toStrings": texts,
		"cat":       func(v ...any) string { return strings.Join(texts(v), " ") },
		"join":      func(separator string, v []any) string { return strings.Join(texts(v), separator) },
		"sortAlpha": func(v []any) []string { return slices.Sorted(slices.Values(texts(v))) },
		"quote":     quote,
		"squote":    func(v ...any) string { return joinEach(v, func(s string) string { return "'" + s + "'" }) },

		"trunc":      trunc,
		"substr":     substr,
		"abbrev":     func(width int, s string) string { return abbreviate(0, width, s) },
		"abbrevboth": abbreviate,
		"nospace":    func(s string) string { return strings.Join(strings.Fields(s), "") },
		"initials":   initials,
	}
}

// texts leaves NULLs out.
func texts(list []any) []string {
	out := make([]string, 0, len(list))
	for _, v := range list {
		if v != nil {
			out = append(out, textOf(v))
		}
	}
	return out
}

// concatenate puts a space between two values that are not text, as fmt.Sprint does.
func concatenate(values ...any) string {
	var out []byte
	previous := false
	for _, v := range values {
		spaced := isNumeric(v)
		if spaced && previous {
			out = append(out, ' ')
		}
		out, _ = appendValue(out, v)
		previous = spaced
	}
	return string(out)
}

func joinEach(values []any, f func(string) string) string {
	list := texts(values)
	for i, s := range list {
		list[i] = f(s)
	}
	return strings.Join(list, " ")
}

// quote gives a JSON string, so that {"a": {{quote .a}}} is not quoted twice.
func quote(values ...any) any {
	text := joinEach(values, func(s string) string { return string(toJSON(s)) })
	switch {
	case text == "":
		return nil
	case len(values) == 1:
		return encoded(text)
	}
	return text
}

// offset returns where character n of s begins, or the nearer end of s.
func offset(s string, n int) int {
	for i := range s {
		if n--; n < 0 {
			return i
		}
	}
	return len(s)
}

func trunc(n int, s string) string {
	if n < 0 {
		return s[offset(s, max(0, utf8.RuneCountInString(s)+n)):]
	}
	return s[:offset(s, n)]
}

func substr(start, end int, s string) string {
	if end >= 0 {
		s = trunc(end, s)
	}
	return s[offset(s, max(0, start)):]
}

// abbreviate gives at most width characters, from about skip on, with dots for the rest.
func abbreviate(skip, width int, s string) string {
	length := utf8.RuneCountInString(s)
	if width < 4 || skip > 0 && width < 7 || length <= width {
		return s
	}
	if skip = min(skip, length-width+3); skip <= 4 {
		return trunc(width-3, s) + "..."
	}
	return "..." + abbreviate(0, width-3, substr(skip, -1, s))
}

func initials(s string) string {
	words := strings.Fields(s)
	for i, word := range words {
		words[i] = trunc(1, word)
	}
	return strings.Join(words, "")
}

// printf lets any verb take any value for which it makes sense.
func printf(b *budget, format string, values ...any) (string, error) {
	p := printing{room: b.largest}
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = printed{&p, v}
	}
	text := fmt.Sprintf(format, args...)
	if p.err == nil && strings.Count(text, "%!") > p.marks+strings.Count(format, "%%!") {
		return "", fmt.Errorf("the format %s does not fit its %d values", excerpt(format), len(values))
	}
	return text, p.err
}

// printing is the state of one printf.
type printing struct {
	room  int
	marks int // how often the values hold "%!", with which fmt begins a complaint
	err   error
}

type printed struct {
	*printing
	value any
}

func (p printed) Format(f fmt.State, verb rune) {
	if p.err != nil {
		return
	}
	var text string
	text, p.err = formatValue(f, verb, p.value)
	if p.room -= len(text); p.room < 0 {
		p.err = errTooLarge
	}
	if p.marks += strings.Count(text, "%!"); strings.HasPrefix(text, "!") || strings.HasSuffix(text, "%") {
		p.marks += 2 // one may form with a neighbour
	}
	_, _ = io.WriteString(f, text) // a fmt.State never fails
}

func formatValue(f fmt.State, verb rune, v any) (string, error) {
	width, _ := f.Width()
	switch {
	case v == nil && verb != 'q':
		return strings.Repeat(" ", width), nil
	case verb == 'v', verb == 't':
		return fmt.Sprintf(fmt.FormatString(f, 's'), textOf(v)), nil
	case verb == 's', verb == 'q', (verb == 'x' || verb == 'X') && !isNumeric(v):
		return fmt.Sprintf(fmt.FormatString(f, verb), textOf(v)), nil
	}
	d, err := decimalOf(v)
	if err != nil {
		return "", err
	}
	switch verb {
	case 'd', 'b', 'o', 'O', 'x', 'X':
		return fmt.Sprintf(fmt.FormatString(f, verb), d.BigInt()), nil
	case 'c', 'U':
		return fmt.Sprintf(fmt.FormatString(f, verb), d.IntPart()), nil
	case 'e', 'E', 'g', 'G':
		return fmt.Sprintf(fmt.FormatString(f, verb), d.InexactFloat64()), nil
	case 'f', 'F':
		places, ok := f.Precision()
		if !ok {
			places = 6
		} else if places > maxDigits {
			return "", errDigits
		}
		return padNumber(f, d.StringFixed(int32(places))), nil
	}
	return "", fmt.Errorf("%%%c is not a verb", verb)
}

func padNumber(f fmt.State, text string) string {
	sign := ""
	digits, negative := strings.CutPrefix(text, "-")
	switch {
	case negative:
		sign = "-"
	case f.Flag('+'):
		sign = "+"
	case f.Flag(' '):
		sign = " "
	}
	width, _ := f.Width()
	gap := max(0, width-len(sign)-len(digits))
	switch {
	case f.Flag('-'):
		return sign + digits + strings.Repeat(" ", gap)
	case f.Flag('0'):
		return sign + strings.Repeat("0", gap) + digits
	}
	return strings.Repeat(" ", gap) + sign + digits
}
