package template

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/tablefeed/tablefeed/document"
)

// A view stands for a value in closures while its bytes stay where they are, in
// the row or the arena. So it costs no allocation, and lasts for one row. Helpers
// never see one: settle gives them the value itself.
type view struct {
	document.Value        // a scalar that is not NULL, unless there are words
	words          []view // a list of text
	settled        any
}

// Shortcuts stop at these sizes, so that a machine keeps little memory and no
// result of theirs can pass budget.largest.
const maxViews, maxViewed, maxArena = 1 << 10, 32 << 10, 1 << 20

func (m *machine) view(v document.Value) *view {
	m.views = append(m.views, view{Value: v})
	return &m.views[len(m.views)-1]
}

func (m *machine) text(data []byte) *view {
	return m.view(document.Value{Kind: document.Text, Data: data})
}

// keep returns a view of what has been appended to the arena.
func (m *machine) keep(arena []byte) *view {
	start := len(m.arena)
	m.arena = arena
	return m.text(arena[start:])
}

// settle returns what v stands for. A machine stands for its row.
func settle(v any) any {
	switch v := v.(type) {
	case *machine:
		return v.object()
	case *view:
		if v.settled == nil && v.words == nil {
			v.settled, _ = load(v.Value) // only JSON can fail
		} else if v.settled == nil {
			list := make([]any, len(v.words))
			for i, word := range v.words {
				list[i] = string(word.Data)
			}
			v.settled = list
		}
		return v.settled
	}
	return v
}

func truthOf(v any) bool {
	switch v := v.(type) {
	case bool:
		return v
	case *view:
		if v.Kind == document.Text || v.Kind == document.Time {
			return len(v.Data) > 0
		}
	}
	return isTrue(settle(v))
}

// A shortcut does a helper's work on its first and last arguments, which are valid
// text. It returns a view or a bool, or nil to leave the work to the helper.
type shortcut func(m *machine, first, last []byte) any

var shortcuts = map[string]shortcut{
	"upper":      func(m *machine, _, s []byte) any { return m.keep(appendCase(m.arena, s, unicode.UpperCase)) },
	"lower":      func(m *machine, _, s []byte) any { return m.keep(appendCase(m.arena, s, unicode.LowerCase)) },
	"trim":       func(m *machine, _, s []byte) any { return m.text(bytes.TrimSpace(s)) },
	"trimPrefix": func(m *machine, prefix, s []byte) any { return m.text(bytes.TrimPrefix(s, prefix)) },
	"trimSuffix": func(m *machine, suffix, s []byte) any { return m.text(bytes.TrimSuffix(s, suffix)) },
	"contains":   func(_ *machine, part, s []byte) any { return bytes.Contains(s, part) },
	"hasPrefix":  func(_ *machine, prefix, s []byte) any { return bytes.HasPrefix(s, prefix) },
	"hasSuffix":  func(_ *machine, suffix, s []byte) any { return bytes.HasSuffix(s, suffix) },
	"eq":         func(_ *machine, a, b []byte) any { return bytes.Equal(a, b) },
	"ne":         func(_ *machine, a, b []byte) any { return !bytes.Equal(a, b) },
	"splitList": func(m *machine, separator, s []byte) any {
		if len(separator) == 0 {
			return nil
		}
		start := len(m.views)
		for word := range bytes.SplitSeq(s, separator) {
			m.text(word)
		}
		list := m.view(document.Value{})
		list.words = m.views[start : len(m.views)-1]
		return list
	},
	"date": func(m *machine, layout, s []byte) any {
		if t, ok := parseTime(string(s)); ok {
			return m.keep(t.AppendFormat(m.arena, string(layout)))
		}
		return nil
	},
}

// appendCase takes unicode.UpperCase or unicode.LowerCase.
func appendCase(out, text []byte, to int) []byte {
	first := byte('a')
	if to == unicode.LowerCase {
		first = 'A'
	}
	out = slices.Grow(out, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c >= utf8.RuneSelf {
			r, size := utf8.DecodeRune(text[i:])
			out, i = utf8.AppendRune(out, unicode.To(to, r)), i+size-1
			continue
		}
		if c-first < 26 {
			c ^= 'a' - 'A'
		}
		out = append(out, c)
	}
	return out
}

// viewing lets a helper take views: through its shortcut, at the same cost to the
// budget, or else by settling them.
func (m *machine) viewing(name string, helper function) function {
	short, takesTime := shortcuts[name], name == "date"
	return func(args ...any) (any, error) {
		if short != nil && len(args) <= 2 && len(m.views) < maxViews && len(m.arena) < maxArena {
			first, _ := args[0].(*view)
			last, _ := args[len(args)-1].(*view)
			if first.holds(document.Text) && (last.holds(document.Text) || takesTime && last.holds(document.Time)) {
				if result := short(m, first.Data, last.Data); result != nil {
					size := weighView(result)
					for _, arg := range args {
						size += weighView(arg)
					}
					return result, m.budget.spend(float64(size))
				}
			}
		}
		for i, arg := range args {
			args[i] = settle(arg)
		}
		return helper(args...)
	}
}

func (v *view) holds(kind document.Kind) bool {
	return v != nil && v.Kind == kind && len(v.Data) <= maxViewed && utf8.Valid(v.Data)
}

// weighView is weigh for what shortcuts take and give.
func weighView(of any) (size int) {
	if v, ok := of.(*view); ok && v.Kind != document.Time {
		size = len(v.Data)
		for i := range v.words {
			size += elementSize + len(v.words[i].Data)
		}
	}
	return size
}
