package connector

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
)

// A destination is a sink that is opened on first use, and shared by its groups.
type destination struct {
	identity string
	label    string // where it is configured, for messages
	name     string // of its section, or "" for the default index
	isIndex  bool
	sendsIDs bool
	patches  bool
	schemas  string         // the text of its documents' schemas, by which a reload sees a change
	routing  *config.Broker // nil unless it is a broker
	mapping  config.Path    // the setting of that name, if it has one
	settings any
	connect  func() (openSink, error)
	probe    func(context.Context) error
	// read opens the index, or a generation of it. It is nil for a sink that is no index.
	read func(generation string) (fetchtask.Reader, error)
	// needsReference is set where another connector may have put the same documents.
	// A wrong guess at their references would duplicate every one.
	needsReference bool

	mu     sync.Mutex
	opened openSink
}

func (d *destination) title() string {
	if d.name == "" {
		return "the embedded index"
	}
	return "[" + d.name + "]"
}

func (d *destination) open() (fetchtask.Sink, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.opened == nil {
		opened, err := d.connect()
		if err != nil {
			return nil, usagef("%s %w", d.label, err)
		}
		d.opened = opened
	}
	return d.opened, nil
}

func (d *destination) check(ctx context.Context) error {
	if err := d.probe(ctx); err != nil {
		return fmt.Errorf("%s %w", d.label, err)
	}
	return nil
}

func (d *destination) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.opened != nil {
		_ = d.opened.Close() // whatever it confirmed is already durable
		d.opened = nil
	}
}

// addSinks makes a destination of each sound section. Sections that name one index
// or file get the same one, so that it has one writer.
func (c *Connector) addSinks() {
	c.addSink(config.Sink{Type: "embedded", Settings: new(c.defaultIndex())}, "[Connector] StateDirectory:")
	for _, name := range slices.Sorted(maps.Keys(c.config.Sinks)) {
		if section := c.config.Sinks[name]; !section.Broken && section.Settings != nil {
			c.addSink(section, "["+name+"]")
		}
	}
}

func (c *Connector) addSink(section config.Sink, label string) {
	d := sinkTypes[section.Type].newDestination(section.Settings)
	d.name, d.label = section.Name, label
	if settings, ok := section.Settings.(router); ok {
		d.routing = settings.Routing()
		for _, document := range d.routing.Documents {
			text, _ := os.ReadFile(string(document.Schema)) // the catalog reports a missing one
			d.schemas += string(text)
		}
	}
	for _, other := range c.sinks {
		switch {
		case other.identity != d.identity:
		case !d.sendsIDs:
			c.sinks[d.name] = other
			return
		default: // one address, but its own headers, credentials or documents
			d.identity += " as " + label
		}
	}
	c.sinks[d.name] = c.adopt(d)
}

// destination returns nil if the sink's section has a problem.
func (c *Connector) destination(name string) *destination { return c.sinks[name] }

// sinksOf returns the named sinks, or the default one. It returns nil if the section of any has a problem.
func (c *Connector) sinksOf(names []string) (sinks []*destination) {
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		d := c.destination(name)
		if d == nil {
			return nil
		}
		if !slices.Contains(sinks, d) {
			sinks = append(sinks, d)
		}
	}
	return sinks
}

// destinations lists the sinks of some tasks, each once.
func destinations(tasks []*task) (list []*destination) {
	for _, t := range tasks {
		for _, d := range t.sinks {
			if !slices.Contains(list, d) {
				list = append(list, d)
			}
		}
	}
	return list
}

func writingTo(d *destination, tasks []*task) []*task {
	return slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return !slices.Contains(t.sinks, d) })
}

// sharedSinks lists the sinks that both tasks write to.
func sharedSinks(a, b *task) []*destination {
	return slices.DeleteFunc(slices.Clone(a.sinks), func(d *destination) bool { return !slices.Contains(b.sinks, d) })
}

// where identifies a task's sinks together, in whatever order they are named.
func (t *task) where() string {
	var identities []string
	for _, d := range t.sinks {
		identities = append(identities, d.identity)
	}
	slices.Sort(identities)
	return strings.Join(identities, " and ")
}

// indexes lists the task's sinks that can be read back.
func (t *task) indexes() []*destination {
	return slices.DeleteFunc(slices.Clone(t.sinks), func(d *destination) bool { return d.read == nil })
}

// requireReference refuses to guess references for a sink that needs them stated.
func (t *task) requireReference() error {
	stated := len(t.ReferenceColumns) > 0 || t.renderer.Template != nil && t.renderer.Template.HasReference()
	for _, d := range t.sinks {
		if d.needsReference && !stated {
			return t.wrong("ReferenceColumns", fmt.Errorf("it is missing, and so is a #DREREFERENCE in a template; state the reference that the documents have in %s, or each would be there twice", d.title()))
		}
	}
	return nil
}
