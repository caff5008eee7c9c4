package document

import (
	"slices"

	"github.com/tidwall/gjson"
)

// A Patch updates the documents that a search by key finds, and creates none.
type Patch struct {
	// Match is what a document must have, all of it. It is never empty. Values are
	// scalars, and equal if their texts are, so that 42 finds "42" but not "042".
	// A field that is an array matches if one of its elements does.
	Match []Field
	// Set is written to each matching document, and Refresh only where it has the field.
	Set, Refresh []Field
}

// A Field is a top-level member of a document.
type Field struct {
	Name  string
	Value []byte // valid JSON, on one line
}

// Text returns what the value is compared by, and whether it is a scalar.
func (f Field) Text() (string, bool) { return scalarText(gjson.ParseBytes(f.Value)) }

func scalarText(value gjson.Result) (string, bool) {
	switch value.Type {
	case gjson.String:
		return value.Str, true
	case gjson.Number, gjson.True, gjson.False:
		return value.Raw, true
	}
	return "", false
}

// Texts returns, for each name, the texts by which a Patch can find that field of
// a document.
func Texts(fields []byte, names []string) [][]string {
	texts := make([][]string, len(names))
	gjson.ParseBytes(fields).ForEach(func(key, value gjson.Result) bool {
		for i, name := range names {
			if name != key.Str {
				continue
			}
			for _, element := range value.Array() {
				if text, ok := scalarText(element); ok {
					texts[i] = append(texts[i], text)
				}
			}
		}
		return true
	})
	return texts
}

// Names returns the name of each field in Match.
func (p Patch) Names() []string {
	names := make([]string, len(p.Match))
	for i, f := range p.Match {
		names[i] = f.Name
	}
	return names
}

// Matches reports whether the patch is for a document with these fields.
func (p Patch) Matches(fields []byte) bool {
	for i, texts := range Texts(fields, p.Names()) {
		if text, ok := p.Match[i].Text(); !ok || !slices.Contains(texts, text) {
			return false
		}
	}
	return len(p.Match) > 0
}

// Apply returns a matching document's fields after the patch, which are the very
// same bytes if no value changes. Fields keep their places, and new ones go last.
// Where a name is given twice the later value wins, and Set wins over Refresh.
func (p Patch) Apply(fields []byte) []byte {
	stored := members(fields)
	list := slices.Clone(stored)
	for n, f := range slices.Concat(p.Refresh, p.Set) {
		i := slices.IndexFunc(list, func(m member) bool { return m.key.Str == f.Name })
		if i < 0 && n >= len(p.Refresh) {
			i, list = len(list), append(list, member{key: gjson.Result{Str: f.Name, Raw: string(AppendQuoted(nil, f.Name))}})
		}
		if i >= 0 {
			list[i].value.Raw = string(f.Value)
		}
	}
	if slices.EqualFunc(list, stored, func(a, b member) bool { return a.value.Raw == b.value.Raw }) {
		return fields
	}
	out := append(make([]byte, 0, len(fields)), '{')
	for _, m := range list {
		out = append(append(append(append(out, m.key.Raw...), ':'), m.value.Raw...), ',')
	}
	out[len(out)-1] = '}'
	return out
}
