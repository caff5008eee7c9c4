package statement

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

// A lexer cuts SQL into tokens, as the server does under its default settings.
type lexer struct {
	d    *database.Dialect
	rest string
}

// longSymbols are the operators that must not be mistaken for a shorter one.
var longSymbols = []string{"<=>", "::", ":=", "||", "&&", "<=", ">=", "<>", "!=", "==", "=>"}

func tokenize(d *database.Dialect, sql string) ([]node, error) {
	if len(sql) > maxLength {
		return nil, fmt.Errorf("the statement has %d bytes, and the limit is %d; move part of it into a view", len(sql), maxLength)
	}
	if strings.Contains(sql, "\x00") {
		return nil, errors.New("the statement holds a NUL byte; remove it")
	}
	l := lexer{d, sql}
	var tokens []node
	for {
		gap, err := l.gap()
		if err != nil {
			return nil, err
		}
		if l.rest == "" {
			markKeywords(tokens)
			return tokens, nil
		}
		kind, length, err := l.token()
		if err != nil {
			return nil, err
		}
		n := node{kind: kind, gap: gap, text: l.rest[:length]}
		l.rest = l.rest[length:]
		if gap == "" && n.text == "-" && at(tokens, len(tokens)-1).text == "-" {
			n.gap = " " // in MySQL a space after the pair would start a comment
		}
		tokens = append(tokens, n)
	}
}

// markKeywords sets the key of each token that could be part of the grammar.
// A word beside a dot or after AS is a name, however it is spelt.
func markKeywords(tokens []node) {
	for i := range tokens {
		n, before := &tokens[i], at(tokens, i-1)
		switch {
		case n.kind == symbol:
			n.key = n.text
		case n.kind == word && before.text != "." && at(tokens, i+1).text != ".":
			n.key = upper(n.text)
			if before.is("AS") && !n.is("NOT", "MATERIALIZED") {
				n.key = ""
			}
		}
	}
}

// gap consumes white space and comments, and returns them with a space for each
// comment. MySQL's optimizer hints stay.
func (l *lexer) gap() (string, error) {
	var gap strings.Builder
	for l.rest != "" {
		length, keep := 1, " "
		switch {
		case isSpace(l.rest[0]):
			keep = l.rest[:1]
		case l.atLineComment():
			length = span(l.rest, 0, func(c byte) bool { return c != '\n' && (c != '\r' || l.d != database.Postgres) })
		case l.d == database.MySQL && (strings.HasPrefix(l.rest, "/*!") || strings.HasPrefix(l.rest, "/*M!")):
			return "", fmt.Errorf("the comment at %s is run by some servers and skipped by others; remove it, or write its content as plain SQL", excerpt(l.rest))
		case strings.HasPrefix(l.rest, "/*"):
			if length = l.blockComment(); length < 0 {
				return "", l.unclosed("comment", "*/")
			}
			if l.d == database.MySQL && l.rest[2] == '+' {
				keep = l.rest[:length]
			}
		default:
			return gap.String(), nil
		}
		gap.WriteString(keep)
		l.rest = l.rest[length:]
	}
	return "", nil
}

func (l *lexer) atLineComment() bool {
	dashes := strings.HasPrefix(l.rest, "--")
	if l.d == database.MySQL {
		return l.rest[0] == '#' || dashes && (l.peek(2) <= ' ' || l.peek(2) == 0x7f)
	}
	return dashes
}

func (l *lexer) blockComment() int {
	for i, depth := 2, 1; i+1 < len(l.rest); i++ {
		switch pair := l.rest[i : i+2]; {
		case pair == "*/":
			if i, depth = i+1, depth-1; depth == 0 {
				return i + 1
			}
		case pair == "/*" && l.d == database.Postgres:
			i, depth = i+1, depth+1
		}
	}
	return -1
}

// token returns the kind and the length of the next token.
func (l *lexer) token() (kind, int, error) {
	c := l.rest[0]
	postgres, mysql, sqlite := l.d == database.Postgres, l.d == database.MySQL, l.d == database.SQLite
	nameEnd := func() int { return span(l.rest, 1, isNamePart) }
	switch {
	case c == '\'' || c == '"' && mysql:
		return l.quoted(text, 0, mysql)
	case c == '"' || c == '`' && !postgres:
		return l.quoted(quotedName, 0, false)
	case postgres && (c == 'E' || c == 'e') && l.peek(1) == '\'':
		return l.quoted(text, 1, true)
	case sqlite && c == '[':
		if end := strings.IndexByte(l.rest, ']'); end >= 0 {
			return quotedName, end + 1, nil
		}
		return 0, 0, l.unclosed("name", "]")
	case c == '@' && strings.EqualFold(l.rest[:nameEnd()], "@Clause"):
		return marker, nameEnd(), nil
	case c == '@' && mysql:
		return variable, nameEnd(), nil
	case c == '?' && !postgres, c == '$' && postgres && isDigit(l.peek(1)), sqlite && strings.IndexByte("@:$", c) >= 0 && nameEnd() > 1:
		return 0, 0, fmt.Errorf("the placeholder %s would have no value; write the value into the statement (only @Clause, in DeleteEventSql, is filled in)", excerpt(l.rest[:nameEnd()]))
	case c == '$' && postgres:
		return l.dollarQuoted()
	case isDigit(c) || c == '.' && isDigit(l.peek(1)):
		kind, length := l.number()
		return kind, length, nil
	case isNamePart(c):
		return word, nameEnd(), nil
	}
	for _, long := range longSymbols {
		if strings.HasPrefix(l.rest, long) {
			return symbol, len(long), nil
		}
	}
	return symbol, 1, nil
}

// quoted reads a string or a name whose opening quote is at start.
func (l *lexer) quoted(k kind, start int, backslashes bool) (kind, int, error) {
	quote := l.rest[start]
	for i := start + 1; i < len(l.rest); i++ {
		switch c := l.rest[i]; {
		case c == '\\' && backslashes, c == quote && l.peek(i+1) == quote:
			i++
		case c == quote:
			// PostgreSQL continues a string on the next line, with the same escapes.
			next := span(l.rest, i+1, isSpace)
			if l.d != database.Postgres || k != text || l.peek(next) != quote || !strings.ContainsAny(l.rest[i:next], "\r\n") {
				return k, i + 1, nil
			}
			i = next
		}
	}
	if k == text {
		return 0, 0, l.unclosed("string", string(quote))
	}
	return 0, 0, l.unclosed("name", string(quote))
}

func (l *lexer) dollarQuoted() (kind, int, error) {
	end := span(l.rest, 1, func(c byte) bool { return c != '$' && isNamePart(c) })
	if l.peek(end) != '$' {
		return symbol, 1, nil
	}
	tag := l.rest[:end+1]
	if length := strings.Index(l.rest[len(tag):], tag); length >= 0 {
		return text, length + 2*len(tag), nil
	}
	return 0, 0, l.unclosed("string", tag)
}

func (l *lexer) number() (kind, int) {
	if strings.HasPrefix(l.rest, "0x") {
		return number, span(l.rest, 0, isNamePart)
	}
	whole := span(l.rest, 0, isDigit)
	end := whole
	if l.peek(end) == '.' {
		end = span(l.rest, end+1, isDigit)
	}
	if c := l.peek(end); c == 'e' || c == 'E' {
		digits := end + 1
		if c := l.peek(digits); c == '+' || c == '-' {
			digits++
		}
		if isDigit(l.peek(digits)) {
			end = span(l.rest, digits, isDigit)
		}
	}
	if l.d == database.MySQL && end == whole && isNamePart(l.peek(end)) {
		return word, span(l.rest, end, isNamePart) // such as 2nd_name
	}
	return number, end
}

func (l *lexer) unclosed(what, closer string) error {
	return fmt.Errorf("the %s that begins at %s never ends; close it with %s", what, excerpt(l.rest), closer)
}

func (l *lexer) peek(i int) byte {
	if i >= len(l.rest) {
		return 0
	}
	return l.rest[i]
}

// span returns the first position from start on whose byte is not accepted.
func span(s string, start int, accept func(byte) bool) int {
	for start < len(s) && accept(s[start]) {
		start++
	}
	return start
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isNamePart(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || isDigit(c) || c == '_' || c == '$' || c >= 0x80
}

// excerpt quotes the beginning of s for an error message.
func excerpt(s string) string { return fmt.Sprintf("%.30q", s) }
