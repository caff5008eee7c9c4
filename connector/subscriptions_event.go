package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/broker/amqp"
	"github.com/tablefeed/tablefeed/internal/config"
)

// maxExpiry is the most that RabbitMQ takes.
const maxExpiry = 10 * 365 * 24 * time.Hour

var subscriberID = regexp.MustCompile(`^[^\pC]+$`)

func subscriberOf(s Subscription) amqp.Subscriber {
	subscriber := amqp.Subscriber{Types: []string{s.EventType}, Expiry: s.Expiry}
	if s.Durable {
		subscriber.Queue = amqp.SubscriberQueue(s.SubscriberID)
	}
	return subscriber
}

// eventGroup makes an event subscription the reader of its own queue.
func (c *Connector) eventGroup(s Subscription, d *destination) (*group, error) {
	settings, err := eventBroker(d)
	if err != nil {
		return nil, err
	}
	service, err := findService(c.config, s.Service)
	if err != nil {
		return nil, err
	}
	t := newInboxTask(broker.EventTask(&document.Origin{Task: s.Name, EventType: s.EventType}))
	if t.sinks = c.sinksOf(service.Sinks); t.sinks == nil || service.Broken {
		return nil, usagef("the service [%s] has a problem; see tablefeed check", service.Name)
	}
	t.origin = d
	in := newInbox(s.Name, settings, func(row document.Row) fetchtask.Event { return fetchtask.Event{Task: t.renderer, Row: row} })
	in.options.Subscriber = new(subscriberOf(s))
	in.wrap = func(sink fetchtask.Sink) fetchtask.Sink {
		return call{sink, *t.renderer.Origin, func() (*document.User, error) { return admit(c.rights.Load(), s) }}
	}
	return in.group(t), nil
}

func findService(settings *config.Config, name string) (config.Service, error) {
	var names []string
	for _, service := range settings.Services {
		if names = append(names, service.Name); strings.EqualFold(service.Name, name) {
			return service, nil
		}
	}
	return config.Service{}, usagef("there is no service %q (found %s); list it in [Services], and give it a section with a Sink", name, cmp.Or(strings.Join(names, ", "), "none"))
}

// admit returns the subscription's user, if the service allows that user.
func admit(settings *config.Config, s Subscription) (*document.User, error) {
	service, err := findService(settings, s.Service)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(service.AllowUsers, func(name string) bool { return strings.EqualFold(name, s.RunAs) })
	if at < 0 {
		return nil, usagef("the user %q may not call the service [%s]; add the user to its AllowUsers, or choose another with --run-as", s.RunAs, service.Name)
	}
	user := &document.User{Name: service.AllowUsers[at]}
	for _, known := range settings.Users {
		if strings.EqualFold(known.Name, user.Name) {
			user.Password, user.BearerToken = string(known.Password), string(known.BearerToken)
		}
	}
	return user, nil
}

// A call is a service's sink, used in a user's name. The right to do so is checked
// each time, and without it the events wait.
type call struct {
	fetchtask.Sink
	origin document.Origin
	admit  func() (*document.User, error)
}

func (c call) Apply(ctx context.Context, changes []document.Change) (_ []fetchtask.Refusal, err error) {
	if c.origin.User, err = c.admit(); err != nil {
		return nil, err
	}
	changes = slices.Clone(changes)
	for i := range changes {
		changes[i].Origin = &c.origin
	}
	return c.Sink.Apply(ctx, changes)
}

func checkEventFlags(s Subscription) error {
	switch {
	case s.SQL+s.DeleteSQL+s.Queue+s.Topic+s.Document+s.Connection+s.Schedule != "" || len(s.Keys) > 0:
		return usagef("a subscription has either --sql and its flags, or --event-type and its flags")
	case s.EventType == "" || s.Service == "":
		return usagef("an event subscription needs --event-type and --service")
	case s.Durable != (s.SubscriberID != ""):
		return usagef("--durable and --subscriber-id go together: the broker keeps the events under that id")
	case s.Durable && (!subscriberID.MatchString(s.SubscriberID) || len(s.SubscriberID) > 200):
		return usagef("--subscriber-id takes up to 200 bytes, without control characters")
	case s.Expiry < 0 || s.Expiry > maxExpiry || s.Expiry > 0 && !s.Durable:
		return usagef("--expiry is a time such as 72h, of up to ten years, and is for a subscription with --durable")
	}
	if err := broker.CheckEventType(s.EventType); err != nil {
		return usagef("--event-type: %w", err)
	}
	return nil
}

// vetEvents checks a new event subscription. From then on, the broker keeps a durable one's events.
func (c *Connector) vetEvents(ctx context.Context, s Subscription, in *inbox, all []Subscription) error {
	if _, err := admit(c.config, s); err != nil {
		return err
	}
	for _, other := range all {
		if s.Durable && other.SubscriberID == s.SubscriberID && !other.Deleted {
			return usagef("the subscription %s has the subscriber id %q; each needs its own", other.Name, s.SubscriberID)
		}
	}
	if !s.Durable {
		return nil
	}
	for _, other := range all {
		if other.SubscriberID == s.SubscriberID && other.EventType != s.EventType {
			if err := c.requireRemoved(ctx, other); err != nil {
				return err
			}
		}
	}
	err := amqp.Subscribe(ctx, in.settings, subscriberOf(s), nil)
	if errors.Is(err, amqp.ErrExpiry) {
		return usagef("%w; give the --expiry that it had, or remove it with subscription delete --remove-durable", err)
	}
	return err
}

// requireRemoved keeps a deleted subscription's queue from being mixed up or forgotten.
func (c *Connector) requireRemoved(ctx context.Context, old Subscription) error {
	settings, err := c.brokerOf(old)
	if err != nil {
		return err
	}
	n, found, err := amqp.Waiting(ctx, settings, subscriberOf(old).Queue)
	if found {
		return usagef("the broker still keeps events for the deleted subscription %s, %d so far; reinstate it, or drop them with subscription delete %[1]s --remove-durable", old.Name, n)
	}
	return err
}

func (c *Connector) brokerOf(s Subscription) (amqp.Config, error) {
	d, err := c.chooseBroker(s.Broker, true)
	if err != nil {
		return amqp.Config{}, err
	}
	return eventBroker(d)
}

// RemoveDurable ends a durable subscription if need be, drops the events that the
// broker keeps for it, and counts them.
func (c *Connector) RemoveDurable(ctx context.Context, name string) (dropped int64, err error) {
	s, all, err := c.subscription(ctx, name)
	if err != nil {
		return 0, err
	}
	if !s.Durable {
		return 0, usagef("the subscription %s is not durable; delete it without --remove-durable", s.Name)
	}
	for _, other := range all {
		if other.SubscriberID == s.SubscriberID && !other.Deleted && other.Name != s.Name {
			return 0, usagef("the subscription %s has taken over the subscriber id %q, and its events", other.Name, s.SubscriberID)
		}
	}
	settings, err := c.brokerOf(s)
	if err == nil && !s.Deleted {
		err = c.Unsubscribe(ctx, name)
	}
	if err != nil {
		return 0, err
	}
	if dropped, err = amqp.Remove(ctx, settings, subscriberOf(s).Queue); err != nil {
		return 0, fmt.Errorf("the subscription is deleted, but its events are still there: %w; give the command again", err)
	}
	return dropped, nil
}
