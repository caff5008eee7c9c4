package eventhub

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	// A name has no punctuation of the grammar or of a search, and nothing invisible.
	nameRune = `[^:,;={}\[\]"'\pZ\pC\x{FFFD}]`
	// blank includes what text from a web page brings.
	blank = `[\t\r\p{Zs}\x{200B}\x{FEFF}]`
	// maxName leaves room for two names in an event type, which has 255 bytes.
	maxName = 120
)

var (
	layout = regexp.MustCompile(`^(?:` + blank + `|\n|(?:#|//).*)*`)
	word   = regexp.MustCompile(`^` + nameRune + `+`)
	// words are also the text of an ACL map, which may begin with a space after a key.
	words   = regexp.MustCompile(`^(?:` + nameRune + `| )+`)
	comment = regexp.MustCompile(` +(?:#|//)`)
)

// A scanner walks through a Subscriptions value. After a mistake it takes nothing
// more until err is reset, so that the grammar need not check each step.
type scanner struct {
	text string
	at   int
	err  error
}

func (s *scanner) rest() string { return s.text[s.at:] }

// skip passes over spaces, line breaks and comments, and returns the new position.
func (s *scanner) skip() int {
	if s.err == nil {
		s.at += len(layout.FindString(s.rest()))
	}
	return s.at
}

// startsLine reports whether only blanks are before the position on its line.
func (s *scanner) startsLine() bool {
	before := strings.TrimRight(s.text[:s.at], " \t\r\u00a0")
	return before == "" || strings.HasSuffix(before, "\n")
}

func (s *scanner) sees(mark string) bool {
	s.skip()
	return s.err == nil && strings.HasPrefix(s.rest(), mark)
}

func (s *scanner) take(mark string) bool {
	seen := s.sees(mark)
	if seen {
		s.at += len(mark)
	}
	return seen
}

// need takes a mark, which is to be followed by what.
func (s *scanner) need(mark, what string) {
	if !s.take(mark) {
		s.expected(fmt.Sprintf("%q and %s", mark, what))
	}
}

// name takes one word.
func (s *scanner) name(what string) string {
	s.skip()
	return s.accept(word.FindString(s.rest()), what)
}

// phrase takes the words up to a mark, a comment or the end of the line.
func (s *scanner) phrase(what string) string {
	s.skip()
	return s.accept(strings.TrimRight(s.words(), " "), what)
}

func (s *scanner) words() string { return comment.Split(words.FindString(s.rest()), 2)[0] }

func (s *scanner) accept(name, what string) string {
	if name == "" {
		s.expected(what)
	} else if len(name) > maxName {
		s.fail(s.at, "expected a name of at most %d bytes, found one of %d", maxName, len(name))
	}
	if s.err != nil {
		return ""
	}
	s.at += len(name)
	return name
}

func (s *scanner) expected(what string) {
	if s.err != nil {
		return
	}
	found := "the end"
	if line, _, _ := strings.Cut(s.rest(), "\n"); s.rest() != "" {
		found = fmt.Sprintf("%.30q", line)
	}
	s.fail(s.at, "expected %s, found %s", what, found)
}

// fail keeps the first mistake, with its place in the value.
func (s *scanner) fail(at int, format string, args ...any) {
	if s.err != nil {
		return
	}
	before := s.text[:at]
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
	place := fmt.Sprintf("position %d", column)
	if strings.Contains(s.text, "\n") {
		place = fmt.Sprintf("%s on line %d of the value", place, strings.Count(before, "\n")+1)
	}
	s.err = fmt.Errorf("%s: %s", place, fmt.Sprintf(format, args...))
}
