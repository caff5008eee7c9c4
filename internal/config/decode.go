package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A status is what the file says about one setting.
type status uint8

const (
	absent  status = iota
	cleared        // written with an empty value
	given
	failed // reported already, so that its absence is no second problem
)

// statuses are by the key's declared spelling.
type statuses map[string]status

func (st statuses) anyFailed() bool {
	for _, status := range st {
		if status == failed {
			return true
		}
	}
	return false
}

// A loader gives the sections of a file their meaning.
type loader struct {
	*file
	path, dir string
	included  []string
	sinkTypes map[string]func() any

	brokers   []*section
	subTables *subTableReader
	// Each section is read once, so that a mistake in it is reported once.
	sinks     map[string]Sink
	documents map[*section]listing

	foreign     bool // the file is an IDOL connector's
	misdirected bool // a problem says already that it needs a sink
}

// report names the section in which the key was written, and the file and line if
// that is an included one.
func (l *loader) report(section, key, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if s := l.section(section); s != nil && len(l.problems) <= maxProblems {
		e, found := s.find(key)
		if !found {
			e.place = s.place
		}
		if section = cmp.Or(e.section, section); e.place.file != "" && !strings.Contains(message, e.place.file) {
			message += fmt.Sprintf(" (%s)", e.place)
		}
	}
	l.problems = append(l.problems, Problem{section, key, message})
}

// setDefaults fills in the struct that target points to.
func (l *loader) setDefaults(section string, target any) {
	for _, s := range settingsOf(target) {
		if _, err := s.set(target, "", l.dir); err != nil {
			l.report(section, s.key, "the default: %v", err)
		}
	}
}

// decode stores a section's entries in the struct that target points to, over
// what it holds. Keys that are not its settings are reported, unless others
// returns true for them.
func (l *loader) decode(from *section, target any, others func(key string) bool) statuses {
	from.used = true
	settings := settingsOf(target)
	st := statuses{}
	afterSQL := false
	for i, e := range from.entries {
		at := slices.IndexFunc(settings, func(s setting) bool { return strings.EqualFold(s.key, e.key) })
		if at < 0 {
			if others == nil || !others(e.key) {
				if meant := l.unknownKey(from, i, keysOf(settings), afterSQL); meant != "" && st[meant] == absent {
					st[meant] = failed
				}
			}
			continue
		}
		s := settings[at]
		afterSQL = strings.Contains(fold(s.key), "sql")
		switch ok, err := s.set(target, e.value, l.dir); {
		case err != nil:
			l.report(from.name, s.key, "%v", err)
			st[s.key] = failed
		case ok:
			st[s.key] = given
		default:
			st[s.key] = cleared
		}
	}
	return st
}

// unknownKey reports entry i of a section, and returns the known key that it is
// a misspelling of, if any.
func (l *loader) unknownKey(in *section, i int, known []string, afterSQL bool) (meant string) {
	in.faulty = true
	if len(l.problems) > maxProblems {
		return ""
	}
	e := in.entries[i]
	if in == l.section(fetchTasks) {
		known = append(known, numberKey)
	}
	best, near := nearest(e.key, known)
	if other, ok := nearest(e.key, idolKeys); ok && !near {
		best, near = other, true
	}
	switch home := l.homeOf(e.key); {
	case home != "":
		l.report(in.name, e.key, "is not a setting of this section; move it to %s", home)
	case near:
		l.report(in.name, e.key, "unknown key; did you mean %s?", best)
		return best
	case strings.Trim(e.value, "=") == "" || i > 0 && in.entries[i-1].value == "":
		// This may be a password or a base64 key that slipped onto a line of its own.
		l.report(in.name, "", "%s", notASetting(e.place))
	case afterSQL:
		l.report(in.name, e.key, `unknown key (the nearest is %s); if %s continues the SQL above it, put the whole statement between """ and """`, best, e.place)
	default:
		l.report(in.name, e.key, "unknown key (the nearest is %s); correct or remove it", best)
	}
	return ""
}

// homeOf names where a key belongs that was found elsewhere, or returns "".
func (l *loader) homeOf(key string) string {
	switch {
	case isListKey(key):
		return "[" + fetchTasks + "]"
	case declares(&Task{}, key), isIDOLSetting(key):
		return "a task's section or [" + fetchTasks + "]"
	case declares(&SubTable{}, key):
		return "a sub-table's section"
	case len(l.brokers) > 0 && declares(&Document{}, key):
		return "a document's section"
	case declares(&Connector{}, key):
		return "[" + connector + "]"
	case strings.EqualFold(key, "AllowUsers"):
		return "the section of a service that [" + services + "] lists"
	case strings.EqualFold(key, "Subscriptions"):
		return "[" + eventHub + "]"
	case strings.EqualFold(key, aclsKey):
		return "a section named after a document type of [" + eventHub + "]"
	}
	var types []string
	for _, name := range sortedTypes(l.sinkTypes) {
		if declares(l.sinkTypes[name](), key) {
			types = append(types, name)
		}
	}
	if len(types) > 0 {
		return "a sink's section with Type=" + alternatives(types)
	}
	return ""
}

func declares(target any, key string) bool {
	return slices.ContainsFunc(settingsOf(target), func(s setting) bool { return strings.EqualFold(s.key, key) })
}

// require reports the required settings of target that have no value.
func (l *loader) require(section string, target any, st statuses) {
	for _, s := range settingsOf(target) {
		if s.required && s.fallback == "" && st[s.key] < given {
			l.report(section, s.key, "%s", strings.TrimSpace("is missing; add it. "+s.help))
			st[s.key] = failed
		}
	}
}

// validate applies the rules of a settings struct's own Validate method.
func (l *loader) validate(section string, target any, st statuses) {
	validator, ok := target.(interface{ Validate() Problems })
	if !ok {
		return
	}
	problems := slices.DeleteFunc(validator.Validate(), func(p Problem) bool { return st[p.Key] == failed })
	for _, p := range problems {
		l.report(section, p.Key, "%s", p.Message)
		st[p.Key] = failed
	}
}
