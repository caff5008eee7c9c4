package template

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"text/template"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
)

// In a pipeline, a column is nil, a string, an int, a bool, a number, an instant,
// a []any or a map[string]any. Binary data is its base64, as in documents.

// encoded is valid JSON that a helper made. Only this type is written into a JSON
// document unquoted, and any helper that alters it returns a plain string.
type encoded string

// unwrap turns JSON's null and strings into NULL and text.
func unwrap(v document.Value) document.Value {
	if v.Kind != document.JSON {
		return v
	}
	switch data := bytes.TrimSpace(v.Data); {
	case string(data) == "null":
		return document.Value{}
	case bytes.HasPrefix(data, []byte(`"`)):
		return document.TextValue(gjson.ParseBytes(data).Str)
	}
	return v
}

// load returns a cell as a value for pipelines.
func load(v document.Value) (any, error) {
	switch v.Kind {
	case document.Null:
		return nil, nil
	case document.Integer, document.Number:
		return newNumber(string(v.Data)), nil
	case document.Bool:
		return string(v.Data) == "true", nil
	case document.Time:
		if t, ok := parseTime(string(v.Data)); ok {
			return instant{t, string(v.Data)}, nil
		}
	case document.JSON:
		return decodeJSON(gjson.ParseBytes(v.Data), 0)
	}
	return v.String(), nil
}

func decodeJSON(r gjson.Result, depth int) (v any, err error) {
	switch {
	case r.Type == gjson.Number:
		return newNumber(r.Raw), nil
	case r.Type != gjson.JSON:
		return r.Value(), nil
	case depth >= maxDepth:
		return nil, errTooDeep
	case r.IsArray():
		list := []any{}
		r.ForEach(func(_, item gjson.Result) bool {
			v, err = decodeJSON(item, depth+1)
			list = append(list, v)
			return err == nil
		})
		return list, err
	}
	object := map[string]any{}
	r.ForEach(func(key, item gjson.Result) bool {
		object[key.Str], err = decodeJSON(item, depth+1)
		return err == nil
	})
	return object, err
}

// appendValue appends a pipeline's value as the bytes of a cell.
func appendValue(out []byte, v any) ([]byte, document.Kind) {
	switch v := v.(type) {
	case nil:
		return out, document.Null
	case string:
		return append(out, v...), document.Text
	case encoded:
		return append(out, v...), document.JSON
	case bool:
		return strconv.AppendBool(out, v), document.Bool
	case int:
		return strconv.AppendInt(out, int64(v), 10), document.Integer
	case number:
		return append(out, v.digits()...), document.Number
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return out, document.Null
		}
		return strconv.AppendFloat(out, v, 'f', -1, 64), document.Number
	case instant:
		return append(out, v.text...), document.Time
	case time.Time:
		return v.UTC().AppendFormat(out, time.RFC3339Nano), document.Time
	case []any:
		out = append(out, '[')
		for i, item := range v {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendJSON(out, item)
		}
		return append(out, ']'), document.JSON
	case map[string]any:
		out = append(out, '{')
		for i, key := range slices.Sorted(maps.Keys(v)) {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendJSON(append(document.AppendQuoted(out, key), ':'), v[key])
		}
		return append(out, '}'), document.JSON
	case fmt.Stringer:
		return append(out, v.String()...), document.Text
	}
	if r := reflect.ValueOf(v); r.CanInt() || r.CanUint() {
		return fmt.Append(out, v), document.Integer
	}
	return fmt.Append(out, v), document.Text
}

func appendJSON(out []byte, v any) []byte {
	if e, ok := v.(encoded); ok { // inside a list or an object it is text, as in Sprig
		v = string(e)
	}
	start := len(out)
	out, kind := appendValue(out, v)
	switch kind {
	case document.Null:
		return append(out, "null"...)
	case document.Text, document.Time:
		return document.AppendQuoted(out[:start], string(out[start:]))
	}
	return out
}

// textOf returns v as it prints.
func textOf(v any) string {
	if s, ok := v.(string); ok {
		return s
	}
	text, _ := appendValue(nil, v)
	return string(text)
}

func isTrue(v any) bool {
	truth, _ := template.IsTrue(v)
	return truth
}

// normalize brings a helper's result down to the types that columns have.
func normalize(v any) any {
	switch typed := v.(type) {
	case nil, string, int, bool, number, []any, map[string]any:
		return v
	case int64:
		return newNumber(strconv.FormatInt(typed, 10))
	case []string:
		list := make([]any, len(typed))
		for i, item := range typed {
			list[i] = item
		}
		return list
	}
	switch r := reflect.ValueOf(v); r.Kind() {
	case reflect.Slice:
		list := make([]any, r.Len())
		for i := range list {
			list[i] = normalize(r.Index(i).Interface())
		}
		return list
	case reflect.Map:
		object := map[string]any{}
		for key, item := range r.Seq2() {
			object[key.String()] = normalize(item.Interface())
		}
		return object
	}
	return v
}

func toJSON(v any) encoded { return encoded(appendJSON(nil, v)) }

func toPrettyJSON(v any) (encoded, error) {
	var out bytes.Buffer
	err := json.Indent(&out, appendJSON(nil, v), "", "  ")
	return encoded(out.String()), err
}

// mustFromJSON keeps every digit, and gives NULL for NULL.
func mustFromJSON(text string) (any, error) {
	switch {
	case text == "":
		return nil, nil
	case !utf8.ValidString(text):
		return nil, errNotUTF8
	case !json.Valid([]byte(text)):
		return nil, errNotJSON
	}
	return decodeJSON(gjson.Parse(text), 0)
}
