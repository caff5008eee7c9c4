package connector

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/embedded"
	"github.com/tablefeed/tablefeed/internal/sink/file"
	"github.com/tablefeed/tablefeed/internal/sink/opensearch"
)

// sinkTypes is the one table of sinks, by the value of Type.
var sinkTypes = map[string]sinkType{
	"embedded":      indexOf(sinkOf(embedded.Open, embedded.Check), embedded.OpenReader),
	"opensearch":    indexOf(sinkOf(opensearch.Open, opensearch.Check), opensearch.OpenReader),
	"elasticsearch": indexOf(sinkOf(opensearch.Open, opensearch.Check), opensearch.OpenReader),
	"file":          sinkOf(file.Open, file.Check),
}

type sinkType struct {
	newSettings    func() any
	newDestination func(settings any) *destination
}

type openSink interface {
	fetchtask.Sink
	io.Closer
}

func sinkOf[C interface{ Identity() string }, S openSink](open func(C) (S, error), check func(context.Context, C) error) sinkType {
	return sinkType{
		newSettings: func() any { return new(C) },
		newDestination: func(decoded any) *destination {
			settings := *decoded.(*C)
			return &destination{
				identity: settings.Identity(),
				settings: settings,
				connect:  func() (openSink, error) { return open(settings) },
				probe:    func(ctx context.Context) error { return check(ctx, settings) },
			}
		},
	}
}

// indexOf adds to a type of sink that it can be read back.
func indexOf[C any, R fetchtask.Reader](t sinkType, open func(C, string) (R, error)) sinkType {
	newSink := t.newDestination
	t.newDestination = func(decoded any) *destination {
		d := newSink(decoded)
		d.read = func(generation string) (fetchtask.Reader, error) { return open(*decoded.(*C), generation) }
		return d
	}
	return t
}

func sinkSettings() map[string]func() any {
	table := make(map[string]func() any)
	for name, t := range sinkTypes {
		table[name] = t.newSettings
	}
	return table
}

// A destination is a sink that is opened on first use, and shared by its groups.
type destination struct {
	identity string
	label    string // where it is configured, for messages
	settings any
	connect  func() (openSink, error)
	probe    func(context.Context) error
	// read opens the index, or a generation of it. It is nil for a sink that is no index.
	read func(generation string) (fetchtask.Reader, error)

	mu     sync.Mutex
	opened openSink
}

// destination returns nil if the sink's section has a problem.
func (c *Connector) destination(name string) *destination {
	section, label := c.config.Sinks[name], "["+name+"]"
	if name == "" {
		section = config.Sink{Type: "embedded", Settings: new(c.defaultIndex())}
		label = "[Connector] StateDirectory:"
	}
	if section.Broken || section.Settings == nil {
		return nil
	}
	d := sinkTypes[section.Type].newDestination(section.Settings)
	if c.sinks[d.identity] == nil {
		d.label, c.sinks[d.identity] = label, d
	}
	return c.sinks[d.identity]
}

func (c *Connector) defaultIndex() embedded.Config {
	return embedded.Config{Path: config.Path(filepath.Join(c.stateDirectory(), "index.db"))}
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
	if d.opened != nil {
		_ = d.opened.Close() // whatever it confirmed is already durable
	}
}
