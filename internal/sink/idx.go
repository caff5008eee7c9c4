package sink

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
)

const (
	// IDXOpening starts the first line of a document.
	IDXOpening = "#DREREFERENCE "
	// IDXClosing is its last line.
	IDXClosing = "#DREENDDOC"

	directiveMark = "#DRE"

	// IDX has no word for an update or a removal, so these fields say it.
	opField    = "TABLEFEED_OP"
	clearField = "TABLEFEED_CLEAR"
)

// AppendIDX appends a change as one document, in which no value can pose as a
// directive. An error is a fault of that change.
func AppendIDX(dst []byte, change document.Change) ([]byte, error) {
	// An altered reference would name another document.
	if strings.ContainsFunc(change.Reference, isControl) || strings.Contains(change.Reference, directiveMark) {
		return nil, errors.New("IDX cannot hold a reference with a line break, a control character or #DRE; build the reference from other columns")
	}
	dst = append(append(append(dst, IDXOpening...), change.Reference...), '\n')
	if change.Op != document.Add {
		dst = appendField(dst, opField, change.Op.String())
	}
	updating := change.Op == document.Update
	if updating {
		for _, name := range change.Clear {
			dst = appendField(dst, clearField, fieldName(name))
		}
	}
	gjson.ParseBytes(change.Fields).ForEach(func(key, value gjson.Result) bool {
		name, before := fieldName(key.Str), len(dst)
		if value.IsArray() {
			value.ForEach(func(_, item gjson.Result) bool {
				dst = appendMember(dst, name, item)
				return true
			})
		} else {
			dst = appendMember(dst, name, value)
		}
		if updating && len(dst) == before && name != document.ContentField {
			dst = appendField(dst, clearField, name)
		}
		return true
	})
	return append(dst, IDXClosing+"\n"...), nil
}

// appendMember writes one value, as a directive if its name is that of one.
func appendMember(dst []byte, name string, value gjson.Result) []byte {
	text := value.Raw
	switch value.Type {
	case gjson.Null:
		return dst
	case gjson.String:
		text = value.Str
	}
	separator := byte(' ')
	switch name {
	case document.ContentField:
		separator = '\n'
	case "DRETITLE":
	case "DREDATE", "DREDBNAME", "DRESECTION", "DRESTORECONTENT":
		text = strings.Join(strings.FieldsFunc(text, isControl), " ")
	default:
		return appendField(dst, name, text)
	}
	dst = append(append(append(dst, '#'), name...), separator)
	return append(appendInert(dst, text), '\n')
}

func appendField(dst []byte, name, text string) []byte {
	dst = append(append(append(dst, "#DREFIELD "...), name...), `="`...)
	return append(appendInert(dst, text), "\"\n"...)
}

// appendInert appends text so that no reader finds a directive in it. A space is
// put after the # of every "#DRE", and at the start of a line also of "#dre" in
// any case. NUL becomes a space.
func appendInert(dst []byte, text string) []byte {
	for start := 0; ; {
		i := strings.IndexAny(text[start:], "#\x00")
		if i < 0 {
			return append(dst, text[start:]...)
		}
		i += start
		dst = append(dst, text[start:i]...)
		word := text[i:min(i+len(directiveMark), len(text))]
		switch {
		case text[i] == 0:
			dst = append(dst, ' ')
		case word == directiveMark, strings.EqualFold(word, directiveMark) && endsAtLineStart(text[:i]):
			dst = append(dst, "# "...)
		default:
			dst = append(dst, '#')
		}
		start = i + 1
	}
}

// endsAtLineStart reports whether the last line of text is blank.
func endsAtLineStart(text string) bool {
	text = strings.TrimRightFunc(text, func(r rune) bool { return unicode.In(r, unicode.Zs, unicode.Cf) })
	last, _ := utf8.DecodeLastRuneInString(text)
	return text == "" || isControl(last)
}

// isControl includes everything that some reader takes for the end of a line.
func isControl(r rune) bool { return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' }

// fieldName makes a key fit to stand before the = of a field, and keeps it from
// posing as the reference or as one of our own fields.
func fieldName(key string) string {
	name := strings.Map(func(r rune) rune {
		if isControl(r) || unicode.IsSpace(r) || r == '=' || r == '"' || r == '#' {
			return '_'
		}
		return r
	}, key)
	for _, reserved := range [...]string{"", "DREREFERENCE", opField, clearField} {
		if strings.EqualFold(name, reserved) {
			return "_" + name
		}
	}
	return name
}
