package config

import (
	"regexp"
	"strings"
)

var (
	// An item is in quotes, or else runs to a comma that has no backslash before it.
	listItem     = regexp.MustCompile(`[ \t]*("(?:\\"|[^"\n])*")[ \t]*(?:[,\n]|$)|((?:\\,|[^,\n])+)`)
	escapedQuote = regexp.MustCompile(`^"(?:\\"|[^"])*"$`)
)

// splitList returns the items of a list, without their quotes and escapes.
func splitList(written string) (items []string) {
	for _, m := range listItem.FindAllStringSubmatch(written, -1) {
		if item := unquote(trim(m[1] + strings.ReplaceAll(m[2], `\,`, ","))); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// unquote removes double quotes around a value whose other quotes, if it has any,
// are all written \".
func unquote(value string) string {
	if !strings.HasPrefix(value, `"`) || !escapedQuote.MatchString(value) {
		return value
	}
	return strings.ReplaceAll(value[1:len(value)-1], `\"`, `"`)
}
