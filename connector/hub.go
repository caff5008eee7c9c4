package connector

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/broker/amqp"
	"github.com/tablefeed/tablefeed/internal/eventhub"
	"github.com/tablefeed/tablefeed/internal/state"
)

// bindingsOrder stores the event types that the hub's queue may be bound to, which AMQP cannot list.
const bindingsOrder = "bindings"

// hubGroup returns the group of [EventHub], or nil if there is none that can run.
func (c *Connector) hubGroup() (*group, error) {
	section := c.config.EventHub
	if section == nil {
		return nil, nil
	}
	hub, err := eventhub.New(*section)
	d := c.destination(section.Broker)
	if err != nil || d == nil {
		return nil, err
	}
	settings, err := eventBroker(d)
	if err != nil {
		return nil, err
	}
	t := newInboxTask(hub.Task())
	if t.sinks = c.sinksOf(section.Sinks); t.sinks == nil {
		return nil, nil // the configuration reports why
	}
	if at := slices.IndexFunc(t.sinks, func(d *destination) bool { return !d.patches }); at >= 0 {
		return nil, t.wrong("Sink", fmt.Errorf("%s cannot find documents by their fields; use an embedded, opensearch, elasticsearch or meilisearch sink", t.sinks[at].title()))
	}
	in := newInbox(t.Name, settings, hub.Event)
	in.hub, t.origin, t.recipe = hub, d, sha256.New()
	fmt.Fprintf(t.recipe, "%q", *section)
	in.options.Subscriber = &amqp.Subscriber{Queue: section.Queue, Types: hub.Types()}
	in.wrap = func(sink fetchtask.Sink) fetchtask.Sink { return eventhub.Sink(sink.(fetchtask.Patcher)) }
	return in.group(t), nil
}

func (g *group) isHub() bool { return g.inbox != nil && g.inbox.hub != nil }

func (c *Connector) hub() (*group, error) {
	if at := slices.IndexFunc(c.inboxes, (*group).isHub); at >= 0 {
		return c.inboxes[at], nil
	}
	return nil, usagef("%s has no section [EventHub]", c.config.Path)
}

// rebind has the hub's queue take exactly its event types. What is queued stays.
func (in *inbox) rebind(ctx context.Context, store *state.Store) error {
	subscriber := *in.options.Subscriber
	o, err := store.Job(ctx, in.name, bindingsOrder)
	if err != nil {
		return err
	}
	var stored []string
	for i := 0; o.Rows != nil && i < o.Rows.Len(); i++ {
		stored = append(stored, o.Rows.Row(i).Value(0).String())
	}
	obsolete := slices.DeleteFunc(slices.Clone(stored), func(t string) bool { return slices.Contains(subscriber.Types, t) })
	if err := amqp.Subscribe(ctx, in.settings, subscriber, obsolete); err != nil || slices.Equal(stored, subscriber.Types) {
		return err
	}
	o.Rows = textRows("type", subscriber.Types...)
	if err := store.SaveJob(ctx, &o); !errors.Is(err, state.ErrJobChanged) {
		return err
	}
	return nil
}

// PurgeEventHub drops the events that are queued for [EventHub], and counts them.
func (c *Connector) PurgeEventHub(ctx context.Context) (int64, error) {
	g, err := c.hub()
	if err != nil {
		return 0, err
	}
	return amqp.Purge(ctx, g.inbox.settings, g.inbox.options.Subscriber.Queue)
}

// rehearseHub shows the updates of the given event, or of a made-up one for each type.
func (c *Connector) rehearseHub(ctx context.Context, options DryRunOptions, viewer Viewer) (Totals, error) {
	g, err := c.hub()
	if err != nil {
		return Totals{}, err
	}
	messages := g.inbox.hub.Samples()
	if options.EventType != "" {
		messages = []broker.Message{{EventType: options.EventType, Body: options.Event}}
	}
	rows, source := &document.Rows{Columns: broker.Columns}, new(listSource)
	for _, m := range messages {
		m.AppendTo(rows)
	}
	for i := range messages {
		source.events = append(source.events, g.inbox.hub.Event(rows.Row(i)))
	}
	r := &rehearsal{task: g.tasks[0], viewer: viewer}
	err = (&fetchtask.Loop{Routes: fetchtask.To(r), DeadLetters: r}).Run(ctx, source)
	return r.totals, err
}
