package config

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

var (
	looksSecret   = regexp.MustCompile(`(?i):.*@|pwd|passw`)
	inlineComment = regexp.MustCompile(`\s(;|#|//)`)
	separators    = strings.NewReplacer("_", "", "-", "", " ", "", ".", "")
)

// show quotes a value as it was written, never as the environment expands it,
// unless it could be a connection string that was given to the wrong key.
func show(written string) (shown string, quotable bool) {
	switch {
	case len(written) > 80 || strings.Contains(written, "\n") || looksSecret.MatchString(written):
		return "the value", false
	case strings.Contains(written, "${"):
		return "the value of " + written, false
	}
	return strconv.Quote(written), true
}

func commentHint(written string) string {
	if inlineComment.MatchString(written) {
		return " (a comment needs a line of its own)"
	}
	return ""
}

// nearest returns the candidate that is most like name, and whether it is near
// enough for name to be a slip of the hand.
func nearest(name string, candidates []string) (best string, near bool) {
	name = separators.Replace(fold(name))
	least := -1
	for _, candidate := range candidates {
		distance := levenshtein.ComputeDistance(name, separators.Replace(fold(candidate)))
		if least < 0 || distance < least {
			best, least = candidate, distance
		}
	}
	return best, least >= 0 && least <= max(1, min(2, len(best)/2))
}

// alternatives writes "a, b or c".
func alternatives(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}
