package connector

import "time"

// The JSON of the commands' --json. Users' scripts rely on these names.
type (
	// A MessageInfo is a Message as JSON.
	MessageInfo struct {
		Time      time.Time `json:"time"`
		Outcome   string    `json:"outcome"`
		Task      string    `json:"task"`
		Type      string    `json:"type"`
		Queue     string    `json:"queue"`
		ID        string    `json:"id"`
		Reference string    `json:"reference"`
		Reason    string    `json:"reason,omitempty"`
	}

	// A SubscriptionInfo is a Subscription as JSON.
	SubscriptionInfo struct {
		Name       string    `json:"name"`
		Status     string    `json:"status"`
		Created    time.Time `json:"created"`
		Broker     string    `json:"broker"`
		SQL        string    `json:"sql,omitempty"`
		Keys       []string  `json:"keys,omitempty"`
		DeleteSQL  string    `json:"delete_sql,omitempty"`
		Queue      string    `json:"queue,omitempty"`
		Topic      string    `json:"topic,omitempty"`
		Document   string    `json:"document,omitempty"`
		Connection string    `json:"connection,omitempty"`
		Schedule   string    `json:"schedule,omitempty"`

		EventType     string  `json:"event_type,omitempty"`
		Service       string  `json:"service,omitempty"`
		RunAs         string  `json:"run_as,omitempty"`
		Durable       bool    `json:"durable"`
		SubscriberID  string  `json:"subscriber_id,omitempty"`
		ExpirySeconds float64 `json:"expiry_seconds,omitempty"`
	}
)

// DescribeMessage returns what is shown of a message.
func DescribeMessage(m Message) MessageInfo {
	return MessageInfo{m.Time.UTC(), m.Outcome, m.Task, m.Type, m.Place, m.ID, m.Reference, m.Reason}
}

// DescribeSubscription returns what is shown of a subscription.
func DescribeSubscription(s Subscription) SubscriptionInfo {
	info := SubscriptionInfo{
		Name: s.Name, Status: "active", Created: s.Created.UTC(), Broker: s.Broker, SQL: s.SQL, Keys: s.Keys, DeleteSQL: s.DeleteSQL,
		Queue: s.Queue, Topic: s.Topic, Document: s.Document, Connection: s.Connection, Schedule: s.Schedule,
		EventType: s.EventType, Service: s.Service, RunAs: s.RunAs, Durable: s.Durable, SubscriberID: s.SubscriberID, ExpirySeconds: s.Expiry.Seconds(),
	}
	if s.Deleted {
		info.Status = "deleted"
	}
	return info
}
