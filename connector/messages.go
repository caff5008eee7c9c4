package connector

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/state"
	"github.com/tablefeed/tablefeed/internal/tracker"
)

// The outcomes in the message tracker, beside those of a DeadLetter strategy.
const (
	outcomeSent     = "sent"
	outcomeReceived = "received"
	outcomeKept     = "kept"
)

// Outcomes are what can become of a Message.
var Outcomes = []string{outcomeSent, outcomeReceived, outcomeKept, "rejected", "republished", "discarded"}

// A Message is an entry of the message tracker, and a MessageFilter selects some.
type (
	Message       = tracker.Entry
	MessageFilter = tracker.Filter
)

// Messages yields what has become of the latest messages, newest first.
func (c *Connector) Messages(ctx context.Context, filter MessageFilter) iter.Seq2[Message, error] {
	store, err := c.existingState(ctx)
	if store != nil {
		return tracker.List(ctx, store, filter)
	}
	return func(yield func(Message, error) bool) {
		if err != nil {
			yield(Message{}, err)
		}
	}
}

func (c *Connector) openTracker(store *state.Store) *tracker.Tracker {
	c.stateMu.Lock()
	defer c.stateMu.Unlock()
	if settings := c.config.Connector; c.tracker == nil {
		c.tracker = tracker.New(store, tracker.Limits{Entries: settings.TrackedMessages, Age: settings.TrackedFor}, c.log)
	}
	return c.tracker
}

// A trail is a fetchtask.DeadLetters that also tells the tracker what has become of messages.
type trail struct {
	fetchtask.DeadLetters
	writer  *writer
	fate    string // of a faulty message
	entries []tracker.Entry
}

// track returns letters as they are for a group that has no messages.
func (w *writer) track(letters fetchtask.DeadLetters, fate string) fetchtask.DeadLetters {
	if w.tracker == nil {
		return letters
	}
	return &trail{DeadLetters: letters, writer: w, fate: fate}
}

func (g *group) hasMessages() bool {
	return g.inbox != nil || slices.ContainsFunc(g.tasks, func(t *task) bool { return len(t.brokers()) > 0 })
}

func (t *trail) Record(ctx context.Context, events []fetchtask.Event) error {
	if err := t.DeadLetters.Record(ctx, events); err != nil {
		return err
	}
	t.entries = t.entries[:0]
	now := time.Now()
	var from *fetchtask.Task
	var sent []tracker.Entry // one for each of its brokers
	for _, event := range events {
		if event.Task != from {
			from, sent = event.Task, sent[:0]
			task := findTask(t.writer.group.tasks, from.Name)
			for _, d := range task.brokers() {
				sent = append(sent, tracker.Entry{Outcome: outcomeSent, Type: cmp.Or(from.Origin.Document, from.Origin.EventType), Place: task.place(d)})
			}
		}
		note := func(e tracker.Entry) {
			if e.Time, e.Task, e.Reference, e.Reason = now, from.Name, event.Reference, event.Fault; e.Reason != "" {
				e.Outcome = t.fate
			}
			t.entries = append(t.entries, e)
		}
		if t.writer.group.inbox != nil {
			m := broker.FromRow(event.Row)
			if note(tracker.Entry{Outcome: outcomeReceived, Type: m.Type(), Place: m.Queue, ID: m.ID}); event.Fault != "" {
				continue
			}
		}
		for _, e := range sent {
			if event.ID != (document.EventID{}) {
				e.ID = event.ID.String()
			}
			note(e)
		}
	}
	return t.writer.tracker.Note(ctx, t.entries)
}
