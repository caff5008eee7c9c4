package idol

import (
	"encoding/xml"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
)

const databaseField = "DREDBNAME"

// eachValue visits a field's values: the items of an array, or else the one. Null is none.
func eachValue(field gjson.Result, visit func(gjson.Result)) {
	if !field.IsArray() {
		if field.Type != gjson.Null {
			visit(field)
		}
		return
	}
	for _, item := range field.ForEach {
		if item.Type != gjson.Null {
			visit(item)
		}
	}
}

// text gives anything but a string as JSON, so a number keeps its digits.
func text(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}

func fromXML(change document.Change) bool {
	return change.Origin != nil && change.Origin.Format == document.FormatXML
}

// needsXML reports whether the document's template is XML, or IDX would alter the
// document. It is an error if the document names another database.
func needsXML(change document.Change, database string) (needs bool, err error) {
	needs = fromXML(change) || hasMark(change.Reference) || strings.TrimSpace(change.Reference) != change.Reference
	for key, field := range gjson.ParseBytes(change.Fields).ForEach {
		naming := strings.EqualFold(key.Str, databaseField)
		needs = needs || !naming && (fieldName(key.Str) != key.Str || strings.HasPrefix(strings.ToUpper(key.Str), "TABLEFEED_"))
		eachValue(field, func(value gjson.Result) {
			switch v := text(value); {
			case naming && v != "" && !strings.EqualFold(v, database):
				err = fmt.Errorf("the document %.100q has DREDBNAME %.100q, but Database is %q: %w", change.Reference, v, database, errOtherDatabase)
			case naming:
				needs = needs || v == "" || field.IsArray()
			case key.Str == document.ContentField:
				needs = needs || hasMark(v)
			default:
				// A quote at the end of a line would close a field, and most directives take one line.
				closing := strings.Contains(v, `"`) || strings.HasPrefix(key.Str, "DRE")
				needs = needs || hasMark(v) || closing && strings.ContainsFunc(v, isControl)
			}
		})
	}
	return needs, err
}

// hasMark reports whether text holds "#DRE" in any case.
func hasMark(text string) bool {
	for found := true; found; {
		if _, text, found = strings.Cut(text, "#"); found && opensDirective(text) {
			return true
		}
	}
	return false
}

func opensDirective(afterHash string) bool {
	return len(afterHash) >= 3 && strings.EqualFold(afterHash[:3], "DRE")
}

// isControl includes all that ends a line, and all that XML cannot hold.
func isControl(r rune) bool {
	return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' || r == '\ufffe' || r == '\uffff'
}

// fieldName makes a key a name of XML, as IDOL wants in every format, and keeps it
// from posing as a document, its reference or its database.
func fieldName(key string) string {
	var foreign bool
	name := strings.Map(func(r rune) rune {
		switch {
		case 'a' <= r|0x20 && r|0x20 <= 'z', '0' <= r && r <= '9', r == '-', r == '.':
			return r
		case r >= utf8.RuneSelf && unicode.In(r, unicode.L, unicode.M):
			foreign = true
			return r
		}
		return '_'
	}, key)
	if name == "" || name[0] <= '9' || strings.EqualFold(name, "DOCUMENT") || strings.EqualFold(name, "DREREFERENCE") || strings.EqualFold(name, databaseField) {
		name = "_" + name
	}
	if foreign {
		// XML does not take every letter.
		if _, err := xml.NewDecoder(strings.NewReader("<" + name + "/>")).RawToken(); err != nil {
			return "_" + strings.ReplaceAll(string(appendEscaped(nil, key)), "%", "_")
		}
	}
	return name
}
