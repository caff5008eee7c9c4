package template

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"
)

var errNotJSON = errors.New("the text is not valid JSON")

// collectionHelpers replaces those that fail on NULL, lose digits or have no fixed order.
func collectionHelpers() map[string]any {
	return map[string]any{
		"len": length, "index": index, "slice": slice, "mustSlice": slice, "dig": dig, "dict": dict,
		"keys": keys, "values": values, "deepCopy": deepCopy, "mustDeepCopy": deepCopy,
		"uniq": uniq, "mustUniq": uniq, "without": without, "mustWithout": without,
		"concat": func(lists ...[]any) []any { return slices.Concat(lists...) },

		"toJson": toJSON, "mustToJson": toJSON, "toRawJson": toJSON, "mustToRawJson": toJSON,
		"toPrettyJson": toPrettyJSON, "mustToPrettyJson": toPrettyJSON,
		"fromJson": fromJSON, "mustFromJson": mustFromJSON,
	}
}

func isCollection(v any) bool {
	switch v.(type) {
	case []any, map[string]any:
		return true
	}
	return false
}

func fromJSON(text string) (any, error) {
	v, err := mustFromJSON(text)
	if errors.Is(err, errNotJSON) {
		return nil, nil
	}
	return v, err
}

func length(b *budget, v any) (int, error) {
	switch v := v.(type) {
	case []any:
		return len(v), nil
	case map[string]any:
		return len(v), nil
	}
	text := textOf(v)
	return utf8.RuneCountInString(text), b.spend(float64(len(text)))
}

// index gives NULL for what is not there.
func index(v any, path ...any) (any, error) {
	for _, key := range path {
		if isCollection(key) {
			return nil, errors.New("a list or an object cannot be a key")
		}
		switch within := v.(type) {
		case nil:
		case map[string]any:
			v = within[textOf(key)]
		case []any:
			i, err := intOf(key)
			if err != nil {
				return nil, err
			}
			if v = nil; key != nil && i >= 0 && i < len(within) {
				v = within[i]
			}
		default:
			return nil, fmt.Errorf("%s is not a list or an object; if it is JSON text, use fromJson on it", excerpt(textOf(v)))
		}
	}
	return v, nil
}

// dig takes keys, a default and an object, in that order.
func dig(first, second, third any, more ...any) (any, error) {
	args := append([]any{first, second, third}, more...)
	last := len(args) - 1
	v, err := index(args[last], args[:last-1]...)
	if v == nil {
		return args[last-1], err
	}
	return v, err
}

// slice cuts a list or text, and stops at its ends.
func slice(v any, bounds ...int) any {
	start, end := 0, -1
	if len(bounds) > 0 {
		start = max(0, bounds[0])
	}
	if len(bounds) > 1 {
		end = max(0, bounds[1])
	}
	switch v := v.(type) {
	case nil:
		return nil
	case []any:
		if end >= 0 {
			v = v[:min(end, len(v))]
		}
		return slices.Clip(v[min(start, len(v)):])
	}
	return substr(start, end, textOf(v))
}

func dict(pairs ...any) map[string]any {
	object := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		if object[textOf(pair[0])] = ""; len(pair) == 2 {
			object[textOf(pair[0])] = pair[1]
		}
	}
	return object
}

func keys(objects ...map[string]any) (names []string) {
	for _, object := range objects {
		names = append(names, slices.Sorted(maps.Keys(object))...)
	}
	return names
}

func values(object map[string]any) (list []any) {
	for _, key := range keys(object) {
		list = append(list, object[key])
	}
	return list
}

func deepCopy(v any) any {
	switch v := v.(type) {
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = deepCopy(item)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, item := range v {
			object[key] = deepCopy(item)
		}
		return object
	}
	return v
}

func uniq(list []any) (kept []any) {
	seen := map[encoded]bool{}
	for _, item := range list {
		if key := toJSON(item); !seen[key] {
			seen[key], kept = true, append(kept, item)
		}
	}
	return kept
}

func without(b *budget, list []any, omitted ...any) ([]any, error) {
	if err := b.step(len(list) * len(omitted)); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(list), func(item any) bool { return among(item, omitted) }), nil
}
