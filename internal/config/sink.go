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

func (l *loader) sinks(tasks []Task) map[string]Sink {
	sinks := map[string]Sink{}
	for _, t := range tasks {
		if _, done := sinks[t.Sink]; t.Sink != "" && !done {
			sinks[t.Sink] = l.sink(l.section(t.Sink))
		}
	}
	return sinks
}

func (l *loader) sink(s *section) Sink {
	s.used = true
	sink := Sink{Name: s.name, Broken: true}
	var head sinkHead
	written, _ := s.find(typeKey)
	if _, err := typeSetting(l.sinkTypes).set(&head, written.value, l.dir); err != nil {
		l.report(s.name, typeKey, "%v", err)
		return sink
	}
	newSettings, ok := l.sinkTypes[head.Type]
	if !ok {
		l.report(s.name, typeKey, "is missing; set it to %s", alternatives(sortedTypes(l.sinkTypes)))
		return sink
	}

	sink.Type, sink.Settings = head.Type, newSettings()
	l.setDefaults(s.name, sink.Settings)
	st := l.decode(s, sink.Settings, func(key string) bool { return strings.EqualFold(key, typeKey) })
	l.require(s.name, sink.Settings, st)
	l.validate(s.name, sink.Settings, st)
	sink.Broken = s.faulty || st.anyFailed()
	return sink
}
