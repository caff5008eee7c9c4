package connector

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker/amqp"
	"github.com/tablefeed/tablefeed/internal/broker/stomp"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/embedded"
	"github.com/tablefeed/tablefeed/internal/sink/file"
	"github.com/tablefeed/tablefeed/internal/sink/idol"
	"github.com/tablefeed/tablefeed/internal/sink/meilisearch"
	"github.com/tablefeed/tablefeed/internal/sink/opensearch"
	"github.com/tablefeed/tablefeed/internal/sink/webhook"
)

// sinkTypes is the one table of sinks, by the value of Type.
var sinkTypes = map[string]sinkType{
	"embedded":      indexOf(sinkOf(embedded.Open, embedded.Check), embedded.OpenReader),
	"opensearch":    indexOf(sinkOf(opensearch.Open, opensearch.Check), opensearch.OpenReader),
	"elasticsearch": indexOf(sinkOf(opensearch.Open, opensearch.Check), opensearch.OpenReader),
	"meilisearch":   indexOf(sinkOf(meilisearch.Open, meilisearch.Check), meilisearch.OpenReader),
	"idol":          sinkOf(idol.Open, idol.Check),
	"webhook":       sinkOf(webhook.Open, webhook.Check),
	"amqp":          sinkOf(amqp.Open, amqp.Check),
	"stomp":         sinkOf(stomp.Open, stomp.Check),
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
			_, isIndex := any(*new(S)).(fetchtask.Index)
			_, sendsIDs := any(*new(S)).(fetchtask.Messenger)
			_, patches := any(*new(S)).(fetchtask.Patcher)
			return &destination{
				patches:  patches,
				sendsIDs: sendsIDs,
				isIndex:  isIndex,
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

// mapping is the sink's setting of that name.
func (d *destination) mapping() config.Path {
	switch settings := d.settings.(type) {
	case opensearch.Config:
		return settings.Mapping
	case meilisearch.Config:
		return settings.Mapping
	}
	return ""
}

// requireReference refuses to guess the references of documents that another
// connector may have put in IDOL: a wrong guess would duplicate every one.
func (t *task) requireReference() error {
	stated := len(t.ReferenceColumns) > 0 || t.renderer.Template != nil && t.renderer.Template.HasReference()
	for _, d := range t.sinks {
		if _, ok := d.settings.(idol.Config); ok && !stated {
			return t.wrong("ReferenceColumns", fmt.Errorf("it is missing, and so is a #DREREFERENCE in a template; state the reference that the documents have in %s, or each would be there twice", d.title()))
		}
	}
	return nil
}

func (c *Connector) defaultIndex() embedded.Config {
	return embedded.Config{Path: config.Path(filepath.Join(c.stateDirectory(), "index.db"))}
}
