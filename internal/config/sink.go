package config

import (
	"maps"
	"slices"
	"strings"
)

const typeKey = "Type"

// sinkHead is the setting that every sink has. Its choices come from the caller.
type sinkHead struct {
	Type string `ini:"Type" required:"true" help:"The kind of sink, which decides its other settings."`
}

func typeSetting(sinkTypes map[string]func() any) setting {
	s := settingsOf(&sinkHead{})[0]
	s.oneOf = sortedTypes(sinkTypes)
	return s
}

func sortedTypes(sinkTypes map[string]func() any) []string {
	return slices.Sorted(maps.Keys(sinkTypes))
}

// readSinks reads the sinks that tasks and read documents name.
func (l *loader) readSinks(tasks []Task) {
	var names []string
	for _, t := range tasks {
		names = append(names, t.Sinks...)
	}
	for _, s := range l.sections {
		if d := l.documents[s]; d.Read {
			names = append(names, d.Sinks...)
		}
	}
	for _, name := range names {
		l.sink(l.section(name))
	}
}

// sinkNames returns the items of a section's Sink setting as their headers spell
// them, or nil if it has reported one.
func (l *loader) sinkNames(in *section, items []string, tasks []*section) []string {
	e, _ := in.find(sinkKey)
	if whole, _ := Expand(e.value, l.dir); l.section(whole) != nil {
		items = []string{whole} // a name may hold a comma
	}
	var names []string
	for _, item := range items {
		switch sink := l.named(in.name, sinkKey, item, e.written(item)); {
		case sink == nil:
		case slices.Contains(tasks, sink):
			l.report(in.name, sinkKey, "[%s] is a task; give the sink a section of its own, with a Type", sink.name)
		case slices.Contains(names, sink.name):
			l.report(in.name, sinkKey, "names %s twice; name each once", sink.name)
		default:
			names = append(names, sink.name)
		}
	}
	if len(names) < len(items) {
		return nil
	}
	return names
}

// typeOf returns a section's Type, or "" if it has none that is known.
func (l *loader) typeOf(s *section) (string, error) {
	var head sinkHead
	written, _ := s.find(typeKey)
	_, err := typeSetting(l.sinkTypes).set(&head, written.value, l.dir)
	return head.Type, err
}

func (l *loader) sink(s *section) Sink {
	if _, done := l.sinks[s.name]; !done {
		l.sinks[s.name] = l.readSink(s)
	}
	return l.sinks[s.name]
}

func (l *loader) readSink(s *section) Sink {
	s.used = true
	sink := Sink{Name: s.name, Broken: true}
	name, err := l.typeOf(s)
	if err != nil {
		l.report(s.name, typeKey, "%v", err)
		return sink
	}
	newSettings, ok := l.sinkTypes[name]
	if !ok {
		l.report(s.name, typeKey, "is missing; set it to %s", alternatives(sortedTypes(l.sinkTypes)))
		return sink
	}

	sink.Type, sink.Settings = name, newSettings()
	l.setDefaults(s.name, sink.Settings)
	st := l.decode(s, sink.Settings, func(key string) bool { return strings.EqualFold(key, typeKey) })
	l.require(s.name, sink.Settings, st)
	if broker, ok := sink.Settings.(router); ok {
		l.resolveDocuments(s, broker, st)
	}
	l.validate(s.name, sink.Settings, st)
	sink.Broken = s.faulty || st.anyFailed()
	return sink
}
