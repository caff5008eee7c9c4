package embedded

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// appendRune turns every control character of a value into a space, so these
// come only from us. To the tokenizer they are separators.
const (
	matchStart = "\x01"
	matchEnd   = "\x02"
	wordBreak  = "\x03" // separates words where the text has no space
)

// appendText appends the searchable text of a JSON document: its strings,
// numbers and booleans at any depth. It is one pass, however deep the nesting.
func appendText(dst, fields []byte) []byte {
	for rest := fields; len(rest) > 0; {
		switch rest[0] {
		case '{', '}', '[', ']', ',', ':', ' ', '\t', '\r', '\n':
			rest = rest[1:]
		case '"':
			before := len(dst)
			dst, rest = appendString(dst, rest[1:])
			if dst = append(dst, ' '); bytes.HasPrefix(bytes.TrimLeft(rest, " \t\r\n"), []byte(":")) {
				dst = dst[:before]
			}
		default:
			end := bytes.IndexAny(rest, ",]} \t\r\n")
			if end < 0 {
				end = len(rest)
			}
			if string(rest[:end]) != "null" {
				dst = append(append(dst, rest[:end]...), ' ')
			}
			rest = rest[end:]
		}
	}
	return bytes.TrimRight(dst, " ")
}

// verbatim marks the bytes of a JSON string that are indexed as they are.
var verbatim = func() (table [256]bool) {
	for c := ' '; c < 0x7f; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// appendString takes the inside of a JSON string, and also returns what follows its closing quote.
func appendString(dst, text []byte) (_, rest []byte) {
	for {
		n := 0
		for n < len(text) && verbatim[text[n]] {
			n++
		}
		dst, text = append(dst, text[:n]...), text[n:]
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '"', size == 0:
			return dst, text[size:]
		case r == '\\':
			r, size = unescape(text)
		}
		dst, text = appendRune(dst, r), text[size:]
	}
}

// unescape reads one escape sequence, or two that make a surrogate pair.
func unescape(text []byte) (r rune, size int) {
	r, ok := codeUnit(text)
	switch {
	case ok && utf16.IsSurrogate(r):
		low, _ := codeUnit(text[6:])
		if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
			return r, 12
		}
		return r, 6
	case ok:
		return r, 6
	case len(text) > 1 && strings.IndexByte(`"\/`, text[1]) >= 0:
		return rune(text[1]), 2
	}
	return ' ', min(2, len(text)) // The others are control characters.
}

func codeUnit(text []byte) (r rune, ok bool) {
	if len(text) < 6 || string(text[:2]) != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(n), err == nil
}

// appendRune prepares text for the tokenizer, which splits only at spaces and
// punctuation. In scripts that are written without spaces each character becomes
// a word, so that any run of them can be found as a phrase.
func appendRune(dst []byte, r rune) []byte {
	switch {
	case unicode.IsControl(r), r == utf8.RuneError:
		return append(dst, ' ')
	case standsAlone(r):
		return append(utf8.AppendRune(append(dst, wordBreak...), r), wordBreak...)
	}
	return utf8.AppendRune(dst, r)
}

// standsAlone includes symbols, since the tokenizer takes recent emoji and
// currency signs for letters and would join them to the word beside them.
func standsAlone(r rune) bool {
	const firstThai, longVowelMark = 0x0e00, 'ー'
	return r >= firstThai && (r == longVowelMark || unicode.In(r,
		unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.S))
}

// phrases turns each word or "quoted phrase" that a user typed into an FTS5
// string, so that nothing but a closing * is syntax.
func phrases(words string) (list []string) {
	for rest := strings.TrimSpace(words); rest != ""; rest = strings.TrimSpace(rest) {
		var term string
		term, rest = nextTerm(rest)
		var text []byte
		for _, r := range strings.ReplaceAll(term, `"`, " ") {
			text = appendRune(text, r)
		}
		phrase := `"` + string(text) + `"`
		if strings.HasSuffix(term, "*") {
			phrase += "*"
		}
		list = append(list, phrase)
	}
	return list
}

// nextTerm cuts the first word or phrase from text. A quote that opens no phrase
// is punctuation, as in 27" monitor.
func nextTerm(text string) (term, rest string) {
	if text[0] == '"' {
		if phrase, after, closed := strings.Cut(text[1:], `"`); closed {
			if after, star := strings.CutPrefix(after, "*"); star {
				return phrase + "*", after
			}
			return phrase, after
		}
	}
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}
