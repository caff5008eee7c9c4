package document

import (
	"slices"

	"github.com/tidwall/gjson"
)

// Merge returns the fields of a document after an update. Stored is nil for a
// missing document.
//
// A missing document, or content that differs from the stored content, is
// replaced. Otherwise each of the update's fields is set whole or cleared, and
// all others stay, byte for byte.
func Merge(stored []byte, update Change) []byte {
	if stored == nil {
		return update.Fields
	}
	if given, ok := content(update.Fields); ok {
		if had, _ := content(stored); had != given {
			return update.Fields
		}
	}
	return overlay(stored, update)
}

// content returns a document's content, and whether it has any.
func content(fields []byte) (string, bool) {
	value := gjson.GetBytes(fields, ContentField)
	if value.Type == gjson.Number {
		return value.Raw, true // String would round it to a float64
	}
	text := value.String()
	return text, text != ""
}

func overlay(stored []byte, update Change) []byte {
	replaced := make(map[string]bool)
	for _, name := range update.Clear {
		replaced[name] = true
	}
	given := members(update.Fields)
	if _, ok := content(update.Fields); !ok {
		given = slices.DeleteFunc(given, func(m member) bool { return m.key.Str == ContentField })
		delete(replaced, ContentField)
	}
	for _, m := range given {
		replaced[m.key.Str] = true
	}
	kept := slices.DeleteFunc(members(stored), func(m member) bool { return replaced[m.key.Str] })

	out := append(make([]byte, 0, len(stored)+len(update.Fields)), '{')
	for i, m := range append(kept, given...) {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, m.key.Raw...), ':'), m.value.Raw...)
	}
	return append(out, '}')
}

type member struct{ key, value gjson.Result }

func members(object []byte) (list []member) {
	gjson.ParseBytes(object).ForEach(func(key, value gjson.Result) bool {
		list = append(list, member{key, value})
		return true
	})
	return list
}

// Fold returns one change that has the effect of first and then second, whatever
// the index holds. Two updates do not always have one; then ok is false.
func Fold(first, second Change) (folded Change, ok bool) {
	if second.Op != Update {
		return second, true
	}
	if first.Op != Update {
		return Change{Op: Add, Reference: second.Reference, Fields: Merge(first.Fields, second)}, true
	}
	before, hadContent := content(first.Fields)
	after, hasContent := content(second.Fields)
	switch {
	case hasContent && !hadContent:
		// Whether the first one's fields survive depends on the stored content.
		return Change{}, false
	case hasContent && before != after:
		return Change{Op: Add, Reference: second.Reference, Fields: second.Fields}, true
	}
	fields := overlay(first.Fields, second)
	cleared := slices.Compact(slices.Sorted(slices.Values(slices.Concat(first.Clear, second.Clear))))
	// No field is both set and cleared, so a sink may do the two in either order.
	for _, m := range members(fields) {
		if i, ok := slices.BinarySearch(cleared, m.key.Str); ok {
			cleared = slices.Delete(cleared, i, i+1)
		}
	}
	return Change{Op: Update, Reference: second.Reference, Fields: fields, Clear: cleared}, true
}
