package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
)

// BrokerDocuments is what the Documents tab shows of one broker. An edit may change
// UseDefaultQueue and Documents, and must keep Broker and Revision.
type BrokerDocuments struct {
	Broker            string  `json:"broker"`
	DefaultWriteQueue string  `json:"default_write_queue"`
	DefaultReadQueue  string  `json:"default_read_queue"`
	CanRead           bool    `json:"can_read"`
	UseDefaultQueue   bool    `json:"use_default_queue"`
	Documents         []Route `json:"documents"`
	// Available are the documents that have a section, and that this broker does not list.
	Available []Route `json:"available"`
	// Revision changes with any byte of the configuration's files.
	Revision string `json:"revision"`
}

// A Route is the settings of a Document that the Documents tab edits.
type Route struct {
	Name       string `json:"name"`
	Format     string `json:"format"` // FormatBOD or FormatJSON; in an edit, "" leaves it to the section or the name
	Write      bool   `json:"write"`
	Read       bool   `json:"read"`
	WriteQueue string `json:"write_queue"`
	ReadQueue  string `json:"read_queue"`
	Priority   int    `json:"priority"`
}

func routeOf(d Document) Route {
	return Route{d.Name, d.Format, d.Write, d.Read, d.WriteQueue, d.ReadQueue, d.Priority}
}

// ReadDocuments describes each broker of the configuration as it is on disk now.
func ReadDocuments(path string, sinkTypes map[string]func() any) ([]BrokerDocuments, error) {
	s, err := newSnapshot(path, sinkTypes, contents{})
	if err != nil {
		return nil, err
	}
	all := []BrokerDocuments{}
	for _, broker := range s.brokers {
		all = append(all, s.describe(broker))
	}
	return all, nil
}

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
