package embedded

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// appendWords turns every control character of a value into a space, so these
// come only from us. To the tokenizer they are separators.
const (
	matchStart = "\x01"
	matchEnd   = "\x02"
	wordBreak  = "\x03" // separates words where the text has no space
)

// appendText appends the searchable text of a JSON document: its strings,
// numbers and booleans at any depth. It is one pass, however deep the nesting.
func appendText(dst, fields []byte) []byte {
	for rest := string(fields); rest != ""; {
		switch rest[0] {
		case '{', '}', '[', ']', ',', ':', ' ', '\t', '\r', '\n':
			rest = rest[1:]
			continue
		}
		token := gjson.Parse(rest)
		rest = rest[max(len(token.Raw), 1):]
		switch {
		case token.Type == gjson.Null, strings.HasPrefix(strings.TrimLeft(rest, " \t\r\n"), ":"):
		case token.Type == gjson.String:
			dst = append(appendWords(dst, token.Str), ' ')
		default:
			dst = append(append(dst, token.Raw...), ' ')
		}
	}
	return bytes.TrimRight(dst, " ")
}

// appendWords prepares text for the tokenizer, which splits only at spaces and
// punctuation. In scripts that are written without spaces each character becomes
// a word, so that any run of them can be found as a phrase.
func appendWords(dst []byte, text string) []byte {
	start := 0
	for i := 0; i < len(text); {
		if ' ' <= text[i] && text[i] < 0x7f {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		switch {
		case unicode.IsControl(r), size == 1:
			dst = append(append(dst, text[start:i]...), ' ')
			start = i + size
		case standsAlone(r):
			dst = append(append(dst, text[start:i]...), wordBreak...)
			dst = append(utf8.AppendRune(dst, r), wordBreak...)
			start = i + size
		}
		i += size
	}
	return append(dst, text[start:]...)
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
		phrase := `"` + string(appendWords(nil, strings.ReplaceAll(term, `"`, " "))) + `"`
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
