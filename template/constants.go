package template

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
)

// A Constant is a field with a fixed text.
type Constant struct{ Name, Value string }

// constants are Options.Constants, ready to be written.
type constants struct {
	fields []constantField
	xml    []byte
}

// A constantField holds all the values of one name.
type constantField struct {
	name   string
	key    []byte   // the name as JSON, with its colon
	values []string // as JSON
	whole  string   // the only value, or the array of them
	field  int      // its place in Template.fields, or -1
}

var errNoEnclosure = errors.New("the XML has no element that could take constant fields; put <DOCUMENT> around the reference")

// newConstants returns nil if there is nothing to write. t may be nil.
func newConstants(list []Constant, t *Template, fields []string) (*constants, error) {
	if len(list) == 0 {
		return nil, nil
	}
	c := &constants{}
	for _, one := range list {
		switch name := one.Name; {
		case !utf8.ValidString(name) || !utf8.ValidString(one.Value):
			return nil, fmt.Errorf("the constant field %q is %w", name, errNotUTF8)
		case name == "" || name == idField || strings.EqualFold(name, referenceName) || strings.EqualFold(name, document.ContentField):
			return nil, fmt.Errorf("a constant field cannot be named %q; the reference and the content come from the row", name)
		case t != nil && t.format == document.FormatXML && (xmlName.FindString(name) != name || name == "DOCUMENT"):
			return nil, fmt.Errorf("the constant field %q cannot be an element of an XML document; rename it", name)
		}
		at := slices.IndexFunc(c.fields, func(f constantField) bool { return f.name == one.Name })
		if at < 0 {
			at = len(c.fields)
			c.fields = append(c.fields, constantField{name: one.Name, key: []byte(jsonKey(one.Name)), field: slices.Index(fields, one.Name)})
		}
		f := &c.fields[at]
		f.values = append(f.values, string(document.AppendQuoted(nil, one.Value)))
		if f.whole = f.values[0]; len(f.values) > 1 {
			f.whole = jsonArray(f.values)
		}
		c.xml = fmt.Appendf(c.xml, "<%s>%s</%[1]s>", one.Name, appendXML(nil, one.Value, inText))
	}
	return c, nil
}

func jsonArray(items []string) string { return "[" + strings.Join(items, ",") + "]" }

// addTo adds the fields to the object out[start:], and marks them in written.
func (c *constants) addTo(out []byte, start int, written []byte) []byte {
	for i := range c.fields {
		f := &c.fields[i]
		if f.field >= 0 {
			written[f.field] = 1
		}
		// The search is far quicker than parsing, and nearly always finds nothing.
		if bytes.Contains(out[start:], f.key) {
			if joined, ok := f.join(out, start); ok {
				out = joined
				continue
			}
		}
		if out = out[:len(out)-1]; len(out) > start+1 {
			out = append(out, ',')
		}
		out = append(append(append(out, f.key...), f.whole...), '}')
	}
	return out
}

// join puts f's values after those of the field of that name in the object
// out[start:], if it has one.
func (f *constantField) join(out []byte, start int) (joined []byte, found bool) {
	for key, value := range gjson.ParseBytes(out[start:]).ForEach {
		if key.Str != f.name {
			continue
		}
		all := f.whole
		if value.Type != gjson.Null {
			var items []string
			for _, item := range value.Array() {
				items = append(items, item.Raw)
			}
			all = jsonArray(append(items, f.values...))
		}
		from := start + value.Index
		return slices.Replace(out, from, from+len(value.Raw), []byte(all)...), true
	}
	return nil, false
}

// addToXML writes the fields at the end of the document's element. If that has
// just been written as <name/>, emptyElement is its name.
func (c *constants) addToXML(out []byte, emptyElement string) []byte {
	if emptyElement == "" {
		return append(out, c.xml...)
	}
	return fmt.Appendf(out[:len(out)-len("/>")], ">%s</%s>", c.xml, emptyElement)
}
