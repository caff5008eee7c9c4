package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/ini.v1"
)

// A file is the sections of a configuration, before any has a meaning.
type file struct {
	sections []*section
	byName   map[string]*section // by folded name
	problems Problems

	name    string   // as in place
	loose   *section // the settings that come before any header
	current *section // the one that is being filled
	taken   int      // the number of settings that includes gave
}

// A place is a line of a file. Only an included file is named.
type place struct {
	file string
	line int
}

func (p place) String() string {
	if p.file == "" {
		return fmt.Sprintf("line %d", p.line)
	}
	return fmt.Sprintf("line %d of %s", p.line, p.file)
}

type section struct {
	name    string
	place   place
	entries []entry
	index   map[string]int // of entries by folded key, while the file is read
	used    bool           // it has been given a meaning
	faulty  bool           // it has a line that could not be read, or a repeat
}

type entry struct {
	key, value string
	place      place
	last       int    // the line on which its value ends
	base       bool   // a later entry overrides it
	borrowed   bool   // it was a base in some file, so it is another section's line
	section    string // where it was written, if it has been moved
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

// parse reads the file at path and those that it includes. It returns an error only
// if they cannot be split into sections.
func (lib *library) parse(path, text string) (*file, error) {
	f := &file{byName: map[string]*section{}, loose: &section{index: map[string]int{}}}
	if f.current = f.loose; len(lib.open) > 0 {
		f.name = path
	}
	lib.open = append(lib.open, path)
	defer func() { lib.open = lib.open[:len(lib.open)-1] }()

	tidied, err := tidy(f.name, text)
	if err != nil {
		return nil, err
	}
	parsed, err := ini.LoadSources(ini.LoadOptions{
		IgnoreInlineComment: true, IgnoreContinuation: true, KeyValueDelimiters: "=",
		PreserveSurroundedQuote: true, ChildSectionDelimiter: "\x00",
		// Repeats are kept so that they can be reported.
		AllowShadows: true, AllowDuplicateShadowValues: true, PreserveEmptyShadowValues: true,
		AllowNonUniqueSections: true,
	}, []byte(tidied.out.String()))
	if err != nil {
		// The library's message quotes the line, which may hold a password.
		return nil, Problems{{Message: "the file is not in INI form; write [Section] headers and Key=value lines"}}
	}

	f.problems = tidied.problems
	for i, s := range parsed.Sections() {
		if i > 0 {
			f.enter(s.Name(), place{f.name, lineOf(s.Comment)})
		}
		for _, key := range s.Keys() {
			e := entry{key: key.Name(), value: key.Value(), place: place{f.name, lineOf(key.Comment)}}
			e.last = tidied.ends[e.place.line]
			if inc, ok := tidied.includes[e.place.line]; ok {
				if err := lib.include(f, inc, e.place); err != nil {
					return nil, err
				}
			} else if f.put(e); len(key.ValueWithShadows()) > 1 {
				f.repeated(e)
			}
		}
	}
	if outside := f.loose.entries; len(outside) > 0 && f.name == "" {
		f.report("", "", "the setting on %s comes before any section; put it under [Connector], [FetchTasks] or a task's header", outside[0].place)
	}
	for _, p := range f.problems {
		if s := f.section(p.Section); s != nil {
			s.faulty = true
		}
	}
	return f, nil
}

// enter starts a section. A repeated one is merged into the first, so that the
// repeat is the only problem that it causes, and none if it is in another file.
func (f *file) enter(name string, at place) {
	if f.current = f.section(name); f.current == nil {
		f.current = &section{name: name, place: at, index: map[string]int{}}
		f.sections = append(f.sections, f.current)
		f.byName[fold(name)] = f.current
	} else if first := f.current.place; first.file == at.file && first != at {
		f.report(f.current.name, "", "the section starts on %s and again on %s; merge the two, or rename one", first, at)
	}
}

// put adds entries to the current section.
func (f *file) put(entries ...entry) {
	s := f.current
	for _, e := range entries {
		switch i, seen := s.index[fold(e.key)]; {
		case !seen:
			s.index[fold(e.key)] = len(s.entries)
			s.entries = append(s.entries, e)
		case s.entries[i].base:
			s.entries[i] = e
		case s.entries[i].place != e.place: // else one file was included twice
			f.repeated(e)
		}
	}
}

func (f *file) repeated(e entry) {
	f.report(f.current.name, e.key, "is set again on %s; keep one of the lines", e.place)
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

func (s *section) remove(keys []string) {
	gone := map[string]bool{}
	for _, key := range keys {
		gone[key] = true
	}
	s.entries = slices.DeleteFunc(s.entries, func(e entry) bool { return gone[e.key] })
}

func (s *section) has(key string) bool {
	_, ok := s.find(key)
	return ok
}
