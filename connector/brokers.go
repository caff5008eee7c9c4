package connector

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/broker/amqp"
	"github.com/tablefeed/tablefeed/internal/config"
)

// A router is the settings of a sink that is a broker.
type router interface{ Routing() *config.Broker }

// catalog returns the broker's documents, with the schemas that are on disk now.
func (d *destination) catalog() (*broker.Catalog, error) {
	return broker.NewCatalog(d.name, *d.routing)
}

func (t *task) brokers() []*destination {
	return slices.DeleteFunc(slices.Clone(t.sinks), func(d *destination) bool { return d.routing == nil })
}

// checkDocument finds what would keep every row of a bound task from being a message.
func (t *task) checkDocument() (problems error) {
	for _, d := range t.brokers() {
		err := t.canSend(d)
		if err != nil && !IsUsage(err) {
			err = t.wrong("Document", err)
		}
		problems = errors.Join(problems, err)
	}
	return problems
}

func (t *task) canSend(d *destination) error {
	if t.EventType != "" {
		_, err := eventBroker(d)
		if err = cmp.Or(err, broker.CheckEventType(t.EventType)); err != nil {
			return t.wrong("EventType", err)
		}
	}
	catalog, err := d.catalog()
	if err != nil {
		return err
	}
	if t.renderer.OnlyRemoves() {
		return catalog.CanRemove(*t.renderer.Origin)
	}
	columns := slices.Clone(t.renderer.Options.Columns)
	for _, table := range t.SubTables {
		columns = append(columns, table.Name)
	}
	for _, constant := range t.Constants {
		columns = append(columns, constant.Name)
	}
	return catalog.CanWrite(*t.renderer.Origin, t.renderer.Template, columns)
}

// place is the queue or topic that the task writes to.
func (t *task) place(d *destination) string {
	origin := t.renderer.Origin
	if settings, ok := d.routing.Document(origin.Document); ok {
		return cmp.Or(origin.Queue, origin.Topic, d.routing.WriteQueueOf(settings))
	}
	return ""
}

func (c *Connector) brokers() (list []*destination) {
	for _, name := range c.config.Brokers {
		if d := c.destination(name); d != nil {
			list = append(list, d)
		}
	}
	return list
}

// chooseBroker returns the named broker, or the only one, of those that can carry events if need be.
func (c *Connector) chooseBroker(name string, events bool) (*destination, error) {
	names := c.config.Brokers
	if fit := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return c.config.Sinks[name].Type != "amqp" }); events && name == "" && len(fit) > 0 {
		names = fit
	}
	at := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) || name == "" && len(names) == 1 })
	switch {
	case len(names) == 0:
		return nil, usagef("%s has no broker; add a section with Type=amqp or Type=stomp", c.config.Path)
	case at < 0:
		return nil, usagef("choose a broker with --broker; there are %s", strings.Join(names, ", "))
	}
	if d := c.destination(names[at]); d != nil {
		return d, nil
	}
	return nil, usagef("[%s] has a problem; see tablefeed check", names[at])
}

// eventBroker returns the settings of a broker that can carry events.
func eventBroker(d *destination) (amqp.Config, error) {
	settings, ok := d.settings.(amqp.Config)
	if !ok {
		return settings, usagef("%s cannot carry events; use a broker with Type=amqp", d.label)
	}
	return settings, nil
}

// Publish sends JSON objects as events, and reports whether any subscription takes their type.
func (c *Connector) Publish(ctx context.Context, brokerName, eventType string, bodies [][]byte) (heard bool, err error) {
	d, err := c.chooseBroker(brokerName, true)
	if err != nil {
		return false, err
	}
	settings, err := eventBroker(d)
	if err != nil {
		return false, err
	}
	if err := broker.CheckEventType(eventType); err != nil {
		return false, usagef("--event-type: %w", err)
	}
	for i, body := range bodies {
		if _, err := broker.EventBody(broker.Message{EventType: eventType, Body: body}); err != nil {
			return false, usagef("event %d: %w; nothing was published", i+1, err)
		}
	}
	return amqp.Publish(ctx, settings, eventType, bodies)
}
