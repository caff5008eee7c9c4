package connector

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tablefeed/tablefeed/internal/state"
)

// A Subscription is a row of the state store, which running connectors follow.
type Subscription = state.Subscription

// maxSubscriptions counts those that are not deleted. Each has a lock, and so a connection.
const maxSubscriptions = 1000

var subscriptionName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)

// Subscriptions lists all that are registered, and those that could be reinstated.
func (c *Connector) Subscriptions(ctx context.Context) ([]Subscription, error) {
	store, err := c.existingState(ctx)
	if store == nil {
		return nil, err
	}
	return store.Subscriptions(ctx)
}

func findSubscription(all []Subscription, name string) (Subscription, bool) {
	if at := slices.IndexFunc(all, func(s Subscription) bool { return strings.EqualFold(s.Name, name) }); at >= 0 {
		return all[at], true
	}
	return Subscription{}, false
}

// Subscribe checks a subscription and registers it, in the place of any deleted one of its name.
func (c *Connector) Subscribe(ctx context.Context, s Subscription) error {
	if !subscriptionName.MatchString(s.Name) || utf8.RuneCountInString(s.Name) > 128 {
		return usagef("%q cannot name a subscription; use up to 128 letters, digits and _ . -, and begin with a letter or digit", s.Name)
	}
	all, err := c.Subscriptions(ctx)
	if err != nil {
		return err
	}
	old, taken := findSubscription(all, s.Name)
	if taken && !old.Deleted {
		return usagef("there is a subscription %s already; choose another name, or delete it first", old.Name)
	}
	if old.Durable && old.SubscriberID != s.SubscriberID && !slices.ContainsFunc(all, func(other Subscription) bool { return other.Name != old.Name && other.SubscriberID == old.SubscriberID }) {
		if err := c.requireRemoved(ctx, old); err != nil {
			return err
		}
	}
	if isEvents(s) {
		s.RunAs = cmp.Or(s.RunAs, c.config.Connector.RunAsUser)
		if err := checkEventFlags(s); err != nil {
			return err
		}
	}
	s.Revision, s.Created = old.Revision, time.Now().UTC()
	if err := c.activate(ctx, s, all); err != nil || !taken {
		return err
	}
	return c.stateStore.ForgetSeen(ctx, watchName(old))
}

func isEvents(s Subscription) bool { return s.EventType != "" || s.Service != "" }

// Reinstate checks a deleted subscription, and lets it go on from where it was.
func (c *Connector) Reinstate(ctx context.Context, name string) error {
	s, all, err := c.subscription(ctx, name)
	if err != nil {
		return err
	}
	if !s.Deleted {
		return usagef("the subscription %s is not deleted", s.Name)
	}
	return c.activate(ctx, s, all)
}

// Unsubscribe ends a subscription, and keeps its definition for Reinstate.
func (c *Connector) Unsubscribe(ctx context.Context, name string) error {
	s, _, err := c.subscription(ctx, name)
	if err != nil {
		return err
	}
	if s.Deleted {
		return usagef("the subscription %s is deleted already", s.Name)
	}
	s.Deleted = true
	return c.stateStore.SaveSubscription(ctx, &s)
}

func (c *Connector) subscription(ctx context.Context, name string) (s Subscription, all []Subscription, err error) {
	if all, err = c.Subscriptions(ctx); err != nil {
		return s, nil, err
	}
	s, found := findSubscription(all, name)
	if !found {
		return s, nil, usagef("there is no subscription %q; see tablefeed subscription list", name)
	}
	return s, all, nil
}

func (c *Connector) activate(ctx context.Context, s Subscription, all []Subscription) error {
	others := slices.DeleteFunc(slices.Clone(all), func(other Subscription) bool { return other.Deleted })
	if len(others) >= maxSubscriptions {
		return usagef("there are %d subscriptions, which is the limit; delete one", len(others))
	}
	d, err := c.chooseBroker(s.Broker, isEvents(s))
	if err != nil {
		return err
	}
	s.Broker, s.Deleted = d.name, false
	g, err := c.subscriptionGroup(s)
	if err == nil && isEvents(s) {
		err = c.vetEvents(ctx, s, g.inbox, all)
	} else if err == nil {
		err = c.vetQuery(ctx, g.tasks[0], others)
	}
	if err != nil {
		return inFlags(s.Name, err)
	}
	store, err := c.makeState(ctx)
	if err != nil {
		return err
	}
	return store.SaveSubscription(ctx, &s)
}

// subscriptionGroup makes what runs a subscription. It does not connect.
func (c *Connector) subscriptionGroup(s Subscription) (*group, error) {
	if findTask(allTasks(c.configured()), s.Name) != nil {
		return nil, usagef("a task, document or broker is named %s too; give the subscription another name", s.Name)
	}
	d, err := c.chooseBroker(s.Broker, isEvents(s))
	if err != nil {
		return nil, err
	}
	build := c.queryGroup
	if isEvents(s) {
		build = c.eventGroup
	}
	g, err := build(s, d)
	if err == nil {
		g.subscription = &s
	}
	return g, err
}

// inFlags words a subscription's problems for the command line, where it has no section.
func inFlags(name string, err error) error {
	flags := strings.NewReplacer("DeleteEventSql", "--delete-sql", "PrimaryKeys", "--keys", "ReferenceColumns", "--keys", "["+name+"] SQL:", "--sql:", "["+name+"] ", "")
	if !IsUsage(err) {
		return err
	}
	return &UsageError{errors.New(flags.Replace(err.Error()))}
}
