package broker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// space is the white space of both JSON and XML.
const space = " \t\r\n"

var byteOrderMark = []byte("\ufeff")

// parseJSON decodes no value. In the usual case its result is the body itself.
func parseJSON(body []byte) (content, error) {
	body = bytes.Trim(bytes.TrimPrefix(body, byteOrderMark), space)
	switch {
	case !utf8.Valid(body):
		return content{}, errors.New("the body is not UTF-8, as JSON must be")
	case tooDeep(body): // before the recursive check of syntax
		return content{}, errTooDeep
	case !gjson.ValidBytes(body):
		return content{}, syntaxError(body)
	case body[0] != '{':
		return content{}, errors.New("the body is JSON, but not an object; send each document as one {…}")
	case bytes.IndexByte(body, '\n') >= 0 || bytes.IndexByte(body, '\r') >= 0:
		body = []byte(gjson.GetBytes(body, "@ugly").Raw)
	}

	c := content{whole: body, fields: body}
	object := gjson.ParseBytes(body)
	names := make([]string, 0, 64)
	var id gjson.Result
	object.ForEach(func(key, value gjson.Result) bool {
		if names = append(names, nameOf(key)); key.Str == idField {
			id = value
		}
		return true
	})
	// Readers disagree on which of two values counts, so neither is chosen.
	slices.Sort(names)
	for i := 1; i < len(names); i++ {
		if names[i] == names[i-1] {
			return content{}, fmt.Errorf("the body has the field %.100q twice", names[i])
		}
	}
	if id.Exists() {
		c.fields, c.reference = withoutID(object), textOf(id)
	}
	return c, nil
}

// nameOf reads a key as the sinks will. Half a surrogate pair makes gjson skip
// the escape that follows it.
func nameOf(key gjson.Result) string {
	if !strings.Contains(key.Raw, `\u`) {
		return key.Str
	}
	var name string
	_ = json.Unmarshal([]byte(key.Raw), &name) // the syntax has been checked
	return name
}

func withoutID(object gjson.Result) []byte {
	out := append(make([]byte, 0, len(object.Raw)), '{')
	for key, value := range object.ForEach {
		if key.Str != idField {
			out = append(append(append(append(out, key.Raw...), ':'), value.Raw...), ',')
		}
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}

func tooDeep(body []byte) bool {
	if bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("[")) <= maxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(body) && depth <= maxDepth; i++ {
		switch c := body[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > maxDepth
}

// syntaxError asks the slower parser, which can say what is wrong.
func syntaxError(body []byte) error {
	if cause, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(body, new(json.RawMessage))); ok {
		return fmt.Errorf("the body is not valid JSON: %w, at byte %d", cause, cause.Offset)
	}
	return errors.New("the body is not valid JSON")
}
