package broker

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

// declaration's only group is the name of the encoding.
var declaration = regexp.MustCompile(`^<\?xml\s+version\s*=\s*(?:"1\.\d"|'1\.\d')` +
	`(?:\s+encoding\s*=\s*["']([\w.:-]{1,40})["'])?(?:\s+standalone\s*=\s*(?:"yes"|"no"|'yes'|'no'))?\s*\?>`)

// inUTF8 returns an XML document as UTF-8 without a byte order mark, and with a
// declaration that agrees, if it has one. start is where that ends.
func inUTF8(body []byte) (text []byte, start int, err error) {
	text, marked := bytes.CutPrefix(body, byteOrderMark)
	if wide := utf16Of(body); wide != nil {
		if text, err = wide.NewDecoder().Bytes(body); err != nil {
			return nil, 0, err
		}
		marked = true
	}
	if at := declaration.FindSubmatchIndex(text); at != nil && at[2] < 0 {
		start = at[1]
	} else if at != nil {
		name, rest := string(text[at[2]:at[3]]), text[at[1]:]
		// A declaration that could be read as ASCII is mistaken if it says UTF-16.
		if !marked && !strings.HasPrefix(strings.ToUpper(name), "UTF") {
			if rest, err = fromCharset(name, rest); err != nil {
				return nil, 0, err
			}
		}
		if !strings.EqualFold(name, "UTF-8") {
			text = slices.Concat(text[:at[2]], []byte("UTF-8"), text[at[3]:at[1]], rest)
		}
		start = len(text) - len(rest)
	}
	if !utf8.Valid(text) {
		return nil, 0, errors.New("the body is not UTF-8; have the sender name its encoding in the XML declaration")
	}
	return text, start, nil
}

// utf16Of knows UTF-16 by its byte order mark or by its first <. It is nil for any other.
func utf16Of(body []byte) encoding.Encoding {
	switch string(body[:min(2, len(body))]) {
	case "\xff\xfe", "<\x00":
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case "\xfe\xff", "\x00<":
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

func fromCharset(name string, raw []byte) ([]byte, error) {
	charset, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("the encoding %s is not supported; have the sender use UTF-8", name)
	}
	text, err := charset.NewDecoder().Bytes(raw)
	if err != nil || bytes.ContainsRune(text, utf8.RuneError) {
		return nil, fmt.Errorf("the body is not in the encoding %s that it declares", name)
	}
	return text, nil
}
