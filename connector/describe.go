package connector

import (
	"encoding/json"
	"time"

	"github.com/tablefeed/tablefeed/document"
)

// The JSON of the commands' --json and of the API. Users' scripts rely on these names.
type (
	// A StatusInfo is a TaskStatus as JSON. What is not known is null.
	StatusInfo struct {
		Task        string     `json:"task"`
		Backlog     *int64     `json:"backlog"`
		LagSeconds  *float64   `json:"lag_seconds"`
		LastSuccess *time.Time `json:"last_success"`
		DeadLetters int        `json:"dead_letters"`
		Superseded  *int       `json:"superseded,omitempty"`
		Paused      bool       `json:"paused,omitempty"`
		LastError   string     `json:"last_error,omitempty"`
	}

	// A DeadLetterInfo is a DeadLetter as JSON.
	DeadLetterInfo struct {
		ID        int64           `json:"id"`
		Task      string          `json:"task"`
		Reference string          `json:"reference"`
		Status    string          `json:"status"`
		Created   time.Time       `json:"created"`
		Retries   int             `json:"retries"`
		Reason    string          `json:"reason"`
		Row       json.RawMessage `json:"row"`
	}

	// A HitInfo is a Hit as JSON.
	HitInfo struct {
		Reference string          `json:"reference"`
		Fields    json.RawMessage `json:"fields"`
	}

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

// DescribeStatus returns what is shown of a task's status.
func DescribeStatus(s TaskStatus) StatusInfo {
	info := StatusInfo{Task: s.Task, DeadLetters: s.DeadLetters, Superseded: &s.Superseded, LastError: s.LastError, Paused: s.Paused}
	if s.Err == nil && s.Backlog >= 0 {
		info.Backlog = &s.Backlog
	}
	if s.Lag >= 0 {
		info.LagSeconds = new(s.Lag.Round(time.Millisecond).Seconds())
	}
	if !s.LastSuccess.IsZero() {
		info.LastSuccess = new(s.LastSuccess.UTC())
	}
	return info
}

// DescribeDeadLetter returns what is shown of a dead letter.
func DescribeDeadLetter(l DeadLetter) DeadLetterInfo {
	return DeadLetterInfo{l.ID, l.Task, l.Reference, string(l.Status), l.Created.UTC(), l.Attempts, l.Reason, rowJSON(l.Row.Row(0))}
}

// rowJSON shows text that is not UTF-8 as {"base64":…}, so that no byte is lost.
func rowJSON(row document.Row) []byte {
	out := []byte{'{'}
	for i, name := range row.Rows.Columns {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(document.AppendQuoted(out, name), ':')
		if value := row.Value(i); value.Valid() {
			out = value.AppendJSON(out)
		} else {
			value.Kind = document.Binary
			out = append(value.AppendJSON(append(out, `{"base64":`...)), '}')
		}
	}
	return append(out, '}')
}

// DescribeHit returns what is shown of a document that was found.
func DescribeHit(hit Hit) HitInfo { return HitInfo{hit.Reference, hit.Fields} }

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
