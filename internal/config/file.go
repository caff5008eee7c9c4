package config

import (
	"fmt"
	"strconv"
	"strings"

	"gopkg.in/ini.v1"
)

// A file is the sections of a configuration, before any has a meaning.
type file struct {
	sections []*section
	byName   map[string]*section // by folded name
	problems Problems
}

type section struct {
	name    string
	line    int
	entries []entry
	used    bool // it has been given a meaning
	faulty  bool // it has a line that could not be read, or a repeat
}

type entry struct {
	key, value string
	line       int
}

// written returns what an error may quote for one item of e's list: never text
// from the environment, nor a piece of a connection string.
func (e entry) written(item string) string {
	if strings.Contains(e.value, "${") || looksSecret.MatchString(e.value) {
		return e.value
	}
	return item
}

func fold(name string) string { return strings.ToLower(name) }

// parse returns an error only for a file that cannot be split into sections.
func parse(text string) (*file, error) {
	text, problems, err := tidy(text)
	if err != nil {
		return nil, err
	}
	parsed, err := ini.LoadSources(ini.LoadOptions{
		IgnoreInlineComment: true, IgnoreContinuation: true, KeyValueDelimiters: "=",
		PreserveSurroundedQuote: true, ChildSectionDelimiter: "\x00",
		// Repeats are kept so that they can be reported.
		AllowShadows: true, AllowDuplicateShadowValues: true, PreserveEmptyShadowValues: true,
		AllowNonUniqueSections: true,
	}, []byte(text))
	if err != nil {
		// The library's message quotes the line, which may hold a password.
		return nil, Problems{{Message: "the file is not in INI form; write [Section] headers and Key=value lines"}}
	}

	f := &file{byName: map[string]*section{}, problems: problems}
	sections := parsed.Sections()
	if outside := sections[0].Keys(); len(outside) > 0 {
		f.report("", "", "the setting on line %d comes before any section; put it under [Connector], [FetchTasks] or a task's header", lineOf(outside[0].Comment))
	}
	for _, s := range sections[1:] {
		f.add(s)
	}
	for _, p := range f.problems {
		if s := f.section(p.Section); s != nil {
			s.faulty = true
		}
	}
	return f, nil
}

// add merges a repeated section into the first, so that the repeat is the only
// problem that it causes.
func (f *file) add(from *ini.Section) {
	line := lineOf(from.Comment)
	s := f.section(from.Name())
	if s == nil {
		s = &section{name: from.Name(), line: line}
		f.sections = append(f.sections, s)
		f.byName[fold(s.name)] = s
	} else {
		f.report(s.name, "", "the section starts on line %d and again on line %d; merge the two, or rename one", s.line, line)
	}
	seen := map[string]bool{}
	for _, key := range from.Keys() {
		e := entry{key.Name(), key.Value(), lineOf(key.Comment)}
		if seen[fold(e.key)] || len(key.ValueWithShadows()) > 1 {
			f.report(s.name, e.key, "is set again on line %d; keep one of the lines", e.line)
		}
		if !seen[fold(e.key)] {
			s.entries = append(s.entries, e)
		}
		seen[fold(e.key)] = true
	}
}

// section returns the section with this name in any letter case, or nil.
func (f *file) section(name string) *section { return f.byName[fold(name)] }

func (f *file) report(section, key, format string, args ...any) {
	f.problems = append(f.problems, Problem{section, key, fmt.Sprintf(format, args...)})
}

// lineOf reads the line number that tidy leaves in a comment.
func lineOf(comment string) int {
	line, _ := strconv.Atoi(strings.TrimPrefix(comment, ";"))
	return line
}

func (s *section) find(key string) (entry, bool) {
	for _, e := range s.entries {
		if strings.EqualFold(e.key, key) {
			return e, true
		}
	}
	return entry{}, false
}

func (s *section) has(key string) bool {
	_, ok := s.find(key)
	return ok
}
