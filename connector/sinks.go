package connector

import (
	"context"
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
	"opensearch":    opensearchType,
	"elasticsearch": opensearchType,
	"meilisearch":   meilisearchType,
	"idol":          with(sinkOf(idol.Open, idol.Check), func(d *destination, _ idol.Config) { d.needsReference = true }),
	"webhook":       sinkOf(webhook.Open, webhook.Check),
	"amqp":          sinkOf(amqp.Open, amqp.Check),
	"stomp":         sinkOf(stomp.Open, stomp.Check),
	"file":          sinkOf(file.Open, file.Check),
}

var (
	opensearchType = with(indexOf(sinkOf(opensearch.Open, opensearch.Check), opensearch.OpenReader),
		func(d *destination, c opensearch.Config) { d.mapping = c.Mapping })
	meilisearchType = with(indexOf(sinkOf(meilisearch.Open, meilisearch.Check), meilisearch.OpenReader),
		func(d *destination, c meilisearch.Config) { d.mapping = c.Mapping })
)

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

// with adds to a type of sink what its Go type does not tell.
func with[C any](t sinkType, add func(*destination, C)) sinkType {
	newSink := t.newDestination
	t.newDestination = func(decoded any) *destination {
		d := newSink(decoded)
		add(d, *decoded.(*C))
		return d
	}
	return t
}

// indexOf adds to a type of sink that it can be read back.
func indexOf[C any, R fetchtask.Reader](t sinkType, open func(C, string) (R, error)) sinkType {
	return with(t, func(d *destination, settings C) {
		d.read = func(generation string) (fetchtask.Reader, error) { return open(settings, generation) }
	})
}

func sinkSettings() map[string]func() any {
	table := make(map[string]func() any)
	for name, t := range sinkTypes {
		table[name] = t.newSettings
	}
	return table
}

func (c *Connector) defaultIndex() embedded.Config {
	return embedded.Config{Path: config.Path(filepath.Join(c.stateDirectory(), "index.db"))}
}
