package template

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// NullKey stands for NULL in the results of Keys.
const NullKey = "\x00null"

const (
	// maxKeys bounds the keys of one reference.
	maxKeys = 64
	// maxSplits bounds the ways of cutting a reference that are tried.
	maxSplits = 100_000
	// maxAffixBranches bounds the branches of a reference whose routes are compared.
	maxAffixBranches = 10
)

// Keys is the inverse of the reference. It returns every tuple of texts of
// ReferenceColumns that could give this one, which is none if no row can have it.
// Of a JSON string in a template's reference, it gives the text without quotes.
//
// It reports false if it cannot tell: helpers or branches make the reference, it
// leaves out one of ReferenceColumns, or more than 64 tuples fit.
func (r *Renderer) Keys(reference string) (keys [][]string, ok bool) {
	rest, found := strings.CutPrefix(reference, r.options.ReferencePrefix)
	possible := found && rest != "" && utf8.ValidString(rest)
	if r.reference == nil {
		if key := splitKey(rest, len(r.keys)); possible && key != nil {
			keys = append(keys, key)
		}
		return keys, true
	}
	s, ok := r.newSplitter()
	if !ok || !possible {
		return nil, ok
	}
	if !s.split(s.parts, rest) {
		return nil, false
	}
	return s.keys, true
}

var (
	escapeKey   = strings.NewReplacer("%", "%25", "/", "%2F")
	unescapeKey = strings.NewReplacer("%25", "%", "%2F", "/")
)

// splitKey undoes keyReference, or returns nil.
func splitKey(text string, columns int) []string {
	if columns == 1 {
		return []string{text}
	}
	key := strings.SplitN(text, "/", columns+1)
	if len(key) != columns {
		return nil
	}
	for i, escaped := range key {
		if escaped == "%null" {
			key[i] = NullKey
		} else if key[i] = unescapeKey.Replace(escaped); escapeKey.Replace(key[i]) != escaped {
			return nil
		}
	}
	return key
}

// A splitter tries every way to share a reference out among its columns.
type splitter struct {
	parts   []part
	sources []int          // the column of each slot
	columns []int          // ReferenceColumns
	texts   map[int]string // of the columns that the split has reached
	splits  int
	keys    [][]string
}

func (r *Renderer) newSplitter() (*splitter, bool) {
	l := r.reference.flat
	if l == nil || l.reference == nil || r.keys == nil {
		return nil, false
	}
	s := &splitter{parts: l.reference.parts, sources: r.reference.sources, columns: r.keys, texts: map[int]string{}}
	for _, column := range r.keys {
		if !slices.ContainsFunc(s.parts, func(p part) bool { return p.slot != noSlot && s.sources[p.slot] == column }) {
			return nil, false
		}
	}
	return s, true
}

// split matches rest with parts, and reports false on passing a limit.
func (s *splitter) split(parts []part, rest string) bool {
	if s.splits++; s.splits > maxSplits {
		return false
	}
	if len(parts) == 0 {
		return rest != "" || s.record()
	}
	text, known := parts[0].text, true
	if parts[0].slot != noSlot {
		text, known = s.texts[s.sources[parts[0].slot]]
	}
	if known {
		after, found := strings.CutPrefix(rest, strings.TrimPrefix(text, nullText))
		return !found || s.split(parts[1:], after)
	}
	column := s.sources[parts[0].slot]
	defer delete(s.texts, column)
	for end := range len(rest) + 1 {
		if end < len(rest) && (len(parts) == 1 || !utf8.RuneStart(rest[end])) {
			continue
		}
		if s.texts[column] = rest[:end]; !s.split(parts[1:], rest[end:]) {
			return false
		}
	}
	s.texts[column] = nullText
	return s.split(parts[1:], rest)
}

// nullText is NULL in splitter.texts. Unlike NullKey, it can be in no reference.
const nullText = "\xff"

func (s *splitter) record() bool {
	allNull := true
	for _, text := range s.texts {
		allNull = allNull && text == nullText
	}
	key := make([]string, len(s.columns))
	for i, column := range s.columns {
		if key[i] = s.texts[column]; key[i] == nullText {
			key[i] = NullKey
		}
	}
	if !allNull && !slices.ContainsFunc(s.keys, func(other []string) bool { return slices.Equal(key, other) }) {
		s.keys = append(s.keys, key)
	}
	return len(s.keys) <= maxKeys
}

// Affixes returns literal text with which every reference begins and ends. The
// two overlap if a reference has no values. Of a reference that is made in a loop
// or by many branches, it knows only ReferencePrefix.
func (r *Renderer) Affixes() (prefix, suffix string) {
	if r.reference != nil {
		prefix, suffix = r.reference.template.affixes()
	}
	return r.options.ReferencePrefix + prefix, suffix
}

func (t *Template) affixes() (prefix, suffix string) {
	var branches []*node
	for n := range all(t.reference) {
		if n.kind == branch {
			branches = append(branches, n)
		}
		if n.loops() || n.again != nil || len(branches) > maxAffixBranches {
			return "", ""
		}
	}
	first := true
	for sides := range 1 << len(branches) {
		r := route{choose: func(n *node) int { return sides >> slices.Index(branches, n) & 1 }}
		if r.follow(t.reference) != nil {
			continue
		}
		l, err := newSkeleton(t, r.pieces).compile()
		if err != nil || l.reference == nil {
			continue
		}
		texts := strings.Split(l.reference.shape(slotMark), slotMark)
		if first {
			prefix, suffix, first = texts[0], texts[len(texts)-1], false
		}
		prefix, suffix = commonPrefix(prefix, texts[0]), commonSuffix(suffix, texts[len(texts)-1])
	}
	// Routes may part in the middle of a character.
	return strings.ToValidUTF8(prefix, ""), strings.ToValidUTF8(suffix, "")
}

func commonSuffix(a, b string) string {
	n := 0
	for n < len(a) && n < len(b) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return a[len(a)-n:]
}
