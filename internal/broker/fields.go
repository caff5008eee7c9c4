package broker

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// textField holds the text of an XML element that also has attributes or children.
const textField = "#text"

// A path names a field, outermost first.
type path []string

func (p path) String() string { return strings.Join(p, ".") }

func paths(written []string) []path {
	all := make([]path, len(written))
	for i, text := range written {
		all[i] = strings.Split(text, ".")
	}
	return all
}

// answersTo reports whether a key is the field of this name. Each sender of XML
// chooses its own prefixes, so a name need not have one.
func (k *kind) answersTo(key, name string) bool {
	return key == name || k.root != "" && localName(key) == name
}

func (k *kind) child(parent gjson.Result, name string) (child gjson.Result) {
	if k.root != "" && name == textField && parent.Type == gjson.String {
		return parent
	}
	if parent.IsObject() {
		parent.ForEach(func(key, value gjson.Result) bool {
			if k.answersTo(key.Str, name) {
				child = value
			}
			return key.Str != name
		})
	}
	return child
}

// lookup returns the field at p, or the list in which p gets stuck. Of an XML
// element with attributes it returns the text.
func (k *kind) lookup(root gjson.Result, p path) gjson.Result {
	field := root
	for i := 0; i < len(p) && !field.IsArray(); i++ {
		field = k.child(field, p[i])
	}
	if !field.Exists() {
		field = k.child(root, p.String()) // a name may hold a dot
	}
	if text := k.child(field, textField); k.root != "" && text.Exists() {
		return text
	}
	return field
}

func (k *kind) checkRequired(object []byte) error {
	if len(k.required) == 0 {
		return nil
	}
	root := gjson.ParseBytes(object)
	for _, p := range k.required {
		if !k.supplies(root, p) && !k.supplies(root, path{p.String()}) {
			return fmt.Errorf("the required field %q is missing, null or empty", p)
		}
	}
	return nil
}

// supplies reports whether there is a value at p. A list on the way must have it
// in every item.
func (k *kind) supplies(field gjson.Result, p path) bool {
	switch {
	case isEmpty(field):
		return false
	case len(p) == 0 && (k.root == "" || !field.IsArray()):
		return k.root == "" || hasContent(field)
	case !field.IsArray():
		return k.supplies(k.child(field, p[0]), p[1:])
	}
	for _, item := range field.ForEach {
		if !k.supplies(item, p) {
			return false
		}
	}
	return true
}

// hasContent reports whether an XML element has more than attributes, which a
// template writes around a NULL too.
func hasContent(element gjson.Result) bool {
	for key := range element.ForEach {
		if !strings.HasPrefix(key.Str, "@") {
			return true
		}
	}
	return false
}

func isEmpty(field gjson.Result) bool {
	if field.Type == gjson.JSON {
		return strings.Trim(field.Raw[1:len(field.Raw)-1], space) == ""
	}
	return textOf(field) == ""
}

// textOf returns a number with every digit, and "" for null.
func textOf(field gjson.Result) string {
	if field.Type == gjson.Number {
		return field.Raw
	}
	return field.String()
}
