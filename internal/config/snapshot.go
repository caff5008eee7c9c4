package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
)

// A snapshot is a configuration that has no problem, with the bytes that it came from.
type snapshot struct {
	*loader
	contents contents
	config   *Config
	// written has every value as it stands in the files, before loading moves any.
	written map[address]string
	// candidates are the sections that a broker could list.
	candidates []*section
}

// An address is a section and a key, both folded.
type address struct{ section, key string }

func newSnapshot(path string, sinkTypes map[string]func() any, known contents) (*snapshot, error) {
	l, err := newLoader(path, sinkTypes, known)
	if err != nil {
		return nil, err
	}
	s := &snapshot{loader: l, contents: known, written: map[address]string{}}
	for _, in := range l.sections {
		for _, e := range in.entries {
			s.written[address{fold(in.name), fold(e.key)}] = e.value
		}
	}
	if s.config, err = l.load(); err != nil {
		return nil, err
	}
	for _, in := range l.sections {
		_, listed := l.documents[in]
		alien := slices.ContainsFunc(in.entries, func(e entry) bool { return !declares(&Document{}, e.key) })
		if listed || !in.used && !alien && !reservedName.MatchString(in.name) {
			s.candidates = append(s.candidates, in)
		}
	}
	return s, nil
}

func (s *snapshot) describe(broker *section) BrokerDocuments {
	settings := s.sinks[broker.name].Settings
	b := settings.(router).Routing()
	_, writesOnly := settings.(interface{ WritesOnly() })
	all := BrokerDocuments{
		Broker: broker.name, DefaultWriteQueue: b.DefaultWriteQueue, DefaultReadQueue: b.DefaultReadQueue,
		CanRead: !writesOnly, UseDefaultQueue: b.UseDefaultQueue,
		Documents: []Route{}, Available: []Route{}, Revision: s.contents.revision(),
	}
	for _, d := range b.Documents {
		all.Documents = append(all.Documents, routeOf(d))
	}
	for _, in := range s.candidates {
		if _, listed := b.Document(in.name); !listed {
			all.Available = append(all.Available, routeOf(s.document(in).Document))
		}
	}
	return all
}

func (c contents) revision() string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(c)) {
		_, _ = fmt.Fprintf(sum, "%d:%s", len(c[name]), c[name])
	}
	return hex.EncodeToString(sum.Sum(nil)[:12])
}
