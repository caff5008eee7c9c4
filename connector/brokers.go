package connector

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/state"
	"github.com/tablefeed/tablefeed/internal/tracker"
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

// The outcomes in the message tracker, beside those of a DeadLetter strategy.
const (
	outcomeSent     = "sent"
	outcomeReceived = "received"
	outcomeKept     = "kept"
)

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
			if note(tracker.Entry{Outcome: outcomeReceived, Type: cmp.Or(m.BODType, m.DocumentName, m.EventType), Place: m.Queue, ID: m.ID}); event.Fault != "" {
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

func (c *Connector) openTracker(store *state.Store) *tracker.Tracker {
	c.stateMu.Lock()
	defer c.stateMu.Unlock()
	if settings := c.config.Connector; c.tracker == nil {
		c.tracker = tracker.New(store, tracker.Limits{Entries: settings.TrackedMessages, Age: settings.TrackedFor}, c.log)
	}
	return c.tracker
}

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
