package config

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const tripleQuote = `"""`

var (
	// Anything else before an equals sign may be the start of a URL with its
	// password, so it never becomes a key that an error could name.
	keyName      = regexp.MustCompile(`^[\pL\pN_][\pL\pN_. -]*$`)
	includeStart = regexp.MustCompile(`(?i)^<\s*("|\S+\.(cfg|ini)\b)`)
	header       = regexp.MustCompile(`^\[([^\[\]]{1,200})\](.*)$`)
)

// A tidier rewrites a file as people save it into the plain form that the INI
// library reads without surprises: no indents, every value between triple quotes,
// and before each header and key a comment that holds its line number. Lines that
// the library would refuse, quoting them in its error, become problems instead.
type tidier struct {
	lines []string
	read  int // the number of the last line taken from lines
	out   strings.Builder

	file     string          // as in place
	includes map[int]include // by line
	ends     map[int]int     // the last line of each setting, by its first
	section  string
	problems Problems
	lastBad  int // the last line that was neither a header nor a setting
}

// tidy's error is a fault after which the rest of the file has no clear meaning.
func tidy(file, text string) (*tidier, error) {
	t := &tidier{lines: strings.Split(text, "\n"), file: file, includes: map[int]include{}, ends: map[int]int{}, lastBad: -1}
	for t.read < len(t.lines) {
		line := trim(t.take())
		var err error
		switch {
		case isComment(line):
		case line[0] == '[':
			err = t.header(line)
		case line[0] == '<' && includeStart.MatchString(line):
			err = t.include(line, "")
		default:
			err = t.setting(line)
		}
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *tidier) take() string {
	t.read++
	return t.lines[t.read-1]
}

func (t *tidier) header(line string) error {
	match := header.FindStringSubmatch(line)
	if match == nil || trim(match[1]) == "" || !isComment(trim(match[2])) && trim(match[2])[0] != '<' {
		return Problems{{Message: fmt.Sprintf("%s starts with [ but is not a section header; write [Name] on a line of its own", place{t.file, t.read})}}
	}
	t.section = trim(match[1])
	fmt.Fprintf(&t.out, ";%d\n[%s]\n", t.read, t.section)
	if rest := trim(match[2]); !isComment(rest) {
		return t.include(rest, t.section)
	}
	return nil
}

// include leaves a key that no file can have, to mark the place.
func (t *tidier) include(text, header string) error {
	inc, ok := parseInclude(text, header)
	if !ok {
		return Problems{{Message: fmt.Sprintf(`%s is not an include; write < "file", < "file" [Section] or < "file" [Section] Key`, place{t.file, t.read})}}
	}
	t.includes[t.read] = inc
	fmt.Fprintf(&t.out, ";%d\n<%[1]d=\n", t.read)
	return nil
}

func (t *tidier) setting(line string) error {
	number := t.read
	key, value, found := strings.Cut(line, "=")
	key, value = trim(key), trim(value)
	if !found || !keyName.MatchString(key) || utf8.RuneCountInString(key) > 64 {
		if t.lastBad != number-1 {
			t.problems = append(t.problems, Problem{Section: t.section, Message: notASetting(place{t.file, number})})
		}
		t.lastBad = number
		return nil
	}
	if rest, ok := strings.CutPrefix(value, tripleQuote); !ok {
		if !isOneAction(key, value) {
			value = unquote(value)
		}
	} else if value, ok = t.quoted(rest); !ok {
		message := fmt.Sprintf(`the """ on %s is not closed; end the value with """ at the end of a line`, place{t.file, number})
		return Problems{{t.section, key, message}}
	}
	t.ends[number] = t.read
	fmt.Fprintf(&t.out, ";%d\n%s=%s\n", number, key, tripleQuote+value+tripleQuote)
	return nil
}

func notASetting(line place) string {
	return fmt.Sprintf(`%s is not a setting; write Key=value, start a comment with ;, or put a value of several lines between """ and """`, line)
}

// quoted reads a value up to its closing triple quote, given the rest of the line
// that opens it.
func (t *tidier) quoted(line string) (value string, closed bool) {
	var lines []string
	for !strings.Contains(line, tripleQuote) {
		if t.read == len(t.lines) {
			return "", false
		}
		lines = append(lines, line)
		line = t.take()
	}
	end := strings.LastIndex(line, tripleQuote)
	last, after := line[:end], trim(line[end+len(tripleQuote):])
	if len(lines) == 0 {
		return last, isComment(after)
	}
	// Quotes that follow an equals sign open another setting's value.
	before, _, _ := strings.Cut(line, tripleQuote)
	if strings.HasSuffix(trim(before), "=") || strings.Contains(last, tripleQuote) || !isComment(after) {
		return "", false
	}
	return dedent(append(lines, last)), true
}

// dedent joins the lines of a value, without the indent that all but the first
// share and without blanks at their ends.
func dedent(lines []string) string {
	indent := func(line string) int {
		return len([]rune(line[:len(line)-len(strings.TrimLeftFunc(line, isBlank))]))
	}
	shared := maxFileSize
	for _, line := range lines[1:] {
		if trim(line) != "" {
			shared = min(shared, indent(line))
		}
	}
	for i, line := range lines {
		if lines[i] = trim(line); i > 0 && lines[i] != "" {
			lines[i] = strings.Repeat(" ", indent(line)-shared) + lines[i]
		}
	}
	return trim(strings.Join(lines, "\n"))
}

// isComment reports whether a trimmed line holds nothing to read.
func isComment(line string) bool {
	return line == "" || line[0] == ';' || line[0] == '#' || strings.HasPrefix(line, "//")
}

// isBlank includes the invisible characters that text from a web page brings.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }

func trim(s string) string { return strings.TrimFunc(s, isBlank) }
