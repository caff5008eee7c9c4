package state

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// maxSubscriptionBytes lets a subscription be written by one statement.
const maxSubscriptionBytes = 256 << 10

// key_columns is a JSON array of names. Flags are 0 or 1, and expiry is in nanoseconds.
var subscriptionsTable = table{
	name: "tablefeed_subscriptions",
	columns: `name {text} NOT NULL, select_sql {text} NOT NULL, queue {text} NOT NULL, topic {text} NOT NULL,
		document {text} NOT NULL, delete_sql {text} NOT NULL, broker {text} NOT NULL, connection_task {text} NOT NULL,
		schedule {text} NOT NULL, event_type {text} NOT NULL, service {text} NOT NULL, run_as {text} NOT NULL,
		subscriber_id {text} NOT NULL, key_columns {text} NOT NULL, durable INTEGER NOT NULL, expiry BIGINT NOT NULL,
		deleted INTEGER NOT NULL, created BIGINT NOT NULL, revision BIGINT NOT NULL, folded_name_hash {hash} PRIMARY KEY`,
}

// subscriptionColumns begins with those of Subscription.texts.
const subscriptionColumns = `name, select_sql, queue, topic, document, delete_sql, broker, connection_task, schedule, ` +
	`event_type, service, run_as, subscriber_id, key_columns, durable, expiry, deleted, created, revision`

var (
	// ErrSubscriptionChanged means that the stored subscription is not the revision that the caller has.
	ErrSubscriptionChanged = errors.New("another process has created or changed it")
	// ErrSubscriberID means that two subscriptions would share one subscriber id.
	ErrSubscriberID = errors.New("its subscriber id is in use")
)

// A Subscription is a query or an event type that is registered at run time. Its
// texts are UTF-8 without NUL, as a column of text requires.
type Subscription struct {
	Name string // its identity, in any letter case
	// Revision is set by SaveSubscription, and is 0 for one that is not stored.
	Revision int64
	Deleted  bool
	Created  time.Time // set by SaveSubscription if it is zero
	Broker   string

	// These are for a SQL subscription.
	SQL                               string
	Keys                              []string
	DeleteSQL, Queue, Topic, Document string
	Connection                        string // a task's name, or ""
	Schedule                          string

	// These are for an event subscription.
	EventType, Service, RunAs, SubscriberID string
	Durable                                 bool
	Expiry                                  time.Duration
}

func (s *Subscription) texts() []*string {
	return []*string{
		&s.Name, &s.SQL, &s.Queue, &s.Topic, &s.Document, &s.DeleteSQL, &s.Broker, &s.Connection, &s.Schedule,
		&s.EventType, &s.Service, &s.RunAs, &s.SubscriberID,
	}
}

// Subscriptions returns all subscriptions by name, also the deleted ones. It takes
// no lock, and costs one query.
func (s *Store) Subscriptions(ctx context.Context) ([]Subscription, error) {
	all, err := s.reader().subscriptions(ctx)
	if err != nil {
		return nil, fmt.Errorf("read subscriptions: %w", err)
	}
	slices.SortFunc(all, func(a, b Subscription) int { return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	return all, nil
}

func (s session) subscriptions(ctx context.Context) (all []Subscription, err error) {
	err = s.each(ctx, `SELECT `+subscriptionColumns+` FROM tablefeed_subscriptions`, nil, func(rows *sql.Rows) error {
		var sub Subscription
		var keys []byte
		var created int64
		var into []any
		for _, text := range sub.texts() {
			into = append(into, text)
		}
		if err := rows.Scan(append(into, &keys, &sub.Durable, &sub.Expiry, &sub.Deleted, &created, &sub.Revision)...); err != nil {
			return err
		}
		if err := json.Unmarshal(keys, &sub.Keys); err != nil {
			return fmt.Errorf("key_columns of %q in tablefeed_subscriptions must be a JSON array of names: %w", sub.Name, err)
		}
		sub.Created = fromNanos(created)
		all = append(all, sub)
		return nil
	})
	return all, err
}

// SaveSubscription stores sub in place of its Revision, and gives it a new one. If
// that revision is not the stored one, or is 0 while the name is taken, the error is
// ErrSubscriptionChanged. Two that are not deleted cannot have the same SubscriberID:
// that is ErrSubscriberID. After any error sub is as it was.
func (s *Store) SaveSubscription(ctx context.Context, sub *Subscription) error {
	saved := *sub
	if saved.Created.IsZero() {
		saved.Created = time.Now().UTC()
	}
	row, err := saved.row()
	if err == nil {
		err = s.write(ctx, 1, func(tx session, revision int64) error {
			if err := tx.removeSubscription(ctx, sub); err != nil {
				return err
			}
			saved.Revision = revision
			return tx.insert(ctx, `tablefeed_subscriptions (`+subscriptionColumns+`, folded_name_hash)`, [][]any{append(row, revision, foldedHash(sub.Name))})
		})
	}
	if err != nil {
		return fmt.Errorf("save subscription %q: %w", sub.Name, err)
	}
	*sub = saved
	return nil
}

// row returns the values of subscriptionColumns, without the revision.
func (s *Subscription) row() (row []any, err error) {
	texts := slices.Clone(s.Keys)
	for _, text := range s.texts() {
		row, texts = append(row, *text), append(texts, *text)
	}
	switch all := strings.Join(texts, " "); {
	case len(all) > maxSubscriptionBytes:
		return nil, fmt.Errorf("it is longer than %d KiB; move its query into a view", maxSubscriptionBytes>>10)
	case !utf8.ValidString(all) || strings.ContainsRune(all, 0):
		return nil, errors.New("it holds a NUL, or bytes that are not UTF-8; write those with SQL's escapes")
	}
	keys, err := json.Marshal(s.Keys)
	return append(row, string(keys), flag(s.Durable), int64(s.Expiry), flag(s.Deleted), toNanos(s.Created)), err
}

// removeSubscription makes room for sub, if it may be saved.
func (s session) removeSubscription(ctx context.Context, sub *Subscription) error {
	all, err := s.subscriptions(ctx)
	if err != nil {
		return err
	}
	name := foldedHash(sub.Name)
	var stored int64
	var clash error
	for _, other := range all {
		if bytes.Equal(foldedHash(other.Name), name) {
			stored = other.Revision
		} else if sub.SubscriberID != "" && other.SubscriberID == sub.SubscriberID && !sub.Deleted && !other.Deleted {
			clash = fmt.Errorf("%w by %q; choose another id, or delete that subscription", ErrSubscriberID, other.Name)
		}
	}
	if stored != sub.Revision {
		return ErrSubscriptionChanged
	}
	if clash != nil {
		return clash
	}
	return s.exec(ctx, `DELETE FROM tablefeed_subscriptions WHERE folded_name_hash = ?`, name)
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}
