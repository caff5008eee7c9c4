package idol

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
)

// replacementOf returns the DREREPLACE text that sets each of an update's
// fields whole and deletes the cleared ones, or nil if there are neither.
func replacementOf(update document.Change) (_ []byte, err error) {
	var lines []byte
	prefix := ""
	if fromXML(update) {
		prefix = "DOCUMENT/"
	}
	stays := func(key string) bool { return key == document.ContentField || strings.EqualFold(key, databaseField) }
	fields := gjson.ParseBytes(update.Fields)
	// All deletes come first, since two keys may give one name.
	erase := func(key string) {
		if !stays(key) {
			lines = fmt.Appendf(lines, "#DREDELETEFIELD %s%s\n", prefix, fieldName(key))
		}
	}
	for _, key := range update.Clear {
		erase(key)
	}
	for key := range fields.ForEach {
		erase(key.Str)
	}
	for key, field := range fields.ForEach {
		eachValue(field, func(value gjson.Result) {
			if fromXML(update) && (value.IsObject() || strings.HasPrefix(key.Str, "@") || key.Str == "#text") {
				err = errors.New("DREREPLACE cannot set attributes or nested elements; give the update DRECONTENT, or use an add or sync task")
			}
			if !stays(key.Str) {
				lines = fmt.Appendf(lines, "#DREFIELDNAME %s%s\n#DREFIELDVALUE %s\n", prefix, fieldName(key.Str), oneLine(text(value)))
			}
		})
	}
	if err != nil || len(lines) == 0 {
		return nil, err
	}
	return fmt.Appendf(nil, "#DREDOCREF %s\n%s", appendEscaped(nil, update.Reference), lines), nil
}

// oneLine makes text safe for DREREPLACE, which has no escape and no XML form.
func oneLine(text string) string {
	parts := strings.Split(strings.Map(func(r rune) rune {
		if isControl(r) && r != '\t' {
			return ' '
		}
		return r
	}, text), "#")
	for i := 1; i < len(parts); i++ {
		if opensDirective(parts[i]) {
			parts[i] = " " + parts[i]
		}
	}
	return strings.Join(parts, "#")
}
