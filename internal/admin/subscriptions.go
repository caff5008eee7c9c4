package admin

import (
	"net/http"
	"time"

	"github.com/tablefeed/tablefeed/connector"
)

// maxExpirySeconds is the limit of Subscribe, checked before a time.Duration can overflow.
const maxExpirySeconds = 10 * 365 * 24 * 60 * 60

func (a *api) subscriptions(r *http.Request) (any, error) {
	all, err := a.service.Connector().Subscriptions(r.Context())
	list := []connector.SubscriptionInfo{}
	for _, s := range all {
		list = append(list, connector.DescribeSubscription(s))
	}
	return object{"subscriptions": list}, err
}

func (a *api) subscribe(r *http.Request) (any, error) {
	s, err := decode[connector.SubscriptionInfo](r)
	if err != nil {
		return nil, err
	}
	if s.ExpirySeconds < 0 || s.ExpirySeconds > maxExpirySeconds {
		return nil, usagef("expiry_seconds must be from 0 to %d", int64(maxExpirySeconds))
	}
	return object{}, a.service.Connector().Subscribe(r.Context(), connector.Subscription{
		Name: s.Name, Broker: s.Broker, SQL: s.SQL, Keys: s.Keys, DeleteSQL: s.DeleteSQL,
		Queue: s.Queue, Topic: s.Topic, Document: s.Document, Connection: s.Connection, Schedule: s.Schedule,
		EventType: s.EventType, Service: s.Service, RunAs: s.RunAs, Durable: s.Durable, SubscriberID: s.SubscriberID,
		Expiry: time.Duration(s.ExpirySeconds * float64(time.Second)),
	})
}

func (a *api) unsubscribe(r *http.Request) (any, error) {
	return object{}, a.service.Connector().Unsubscribe(r.Context(), r.PathValue("name"))
}

func (a *api) removeDurable(r *http.Request) (any, error) {
	dropped, err := a.service.Connector().RemoveDurable(r.Context(), r.PathValue("name"))
	return object{"dropped": dropped}, err
}

func (a *api) reinstate(r *http.Request) (any, error) {
	return object{}, a.service.Connector().Reinstate(r.Context(), r.PathValue("name"))
}
