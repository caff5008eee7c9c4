package connector

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/broker/amqp"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/eventhub"
	"github.com/tablefeed/tablefeed/internal/schedule"
)

// consumerTurn is how long a consumer runs before its group's other jobs get a turn.
const consumerTurn = time.Second

// An inbox is the queues from which a group has its events. The group's tasks have
// no database, so its lock is in the state's. Instances compete for documents, and
// there only retries need the lock.
type inbox struct {
	name     string
	settings amqp.Config
	options  amqp.ConsumerOptions
	// dispatcher returns what makes an event of a message, by the files that are on disk now.
	dispatcher func() (func(document.Row) fetchtask.Event, error)
	// wrap, if set, gives what the loop uses in place of each sink.
	wrap func(fetchtask.Sink) fetchtask.Sink
	hub  *eventhub.Hub // for [EventHub]
	// reader is the consumer in this process, if any. The broker does not count what it holds.
	reader atomic.Pointer[amqp.Consumer]
}

func newInbox(name string, settings amqp.Config, event func(document.Row) fetchtask.Event) *inbox {
	in := &inbox{name: name, settings: settings, options: amqp.ConsumerOptions{Event: event}}
	in.dispatcher = func() (func(document.Row) fetchtask.Event, error) { return event, nil }
	return in
}

// fleeting reports whether the queue, and what is in it, goes with the connection.
func (in *inbox) fleeting() bool {
	return in.options.Subscriber != nil && in.options.Subscriber.Queue == ""
}

func (w *writer) closeConsumer() {
	if w.consumer != nil {
		w.group.inbox.reader.CompareAndSwap(w.consumer, nil)
		w.consumer.Close()
		w.consumer = nil
	}
}

// newInboxTask has the schedule of a consumer, which goes on at once.
func newInboxTask(decoder *fetchtask.Task) *task {
	return &task{Task: config.Task{Name: decoder.Name, Schedule: schedule.Every(time.Millisecond)}, renderer: decoder}
}

func (in *inbox) group(tasks ...*task) *group {
	return &group{inbox: in, tasks: tasks, units: []unit{tasks}}
}

// documentGroup returns the group that reads a broker's documents, or nil if none is read.
func (c *Connector) documentGroup(d *destination) (*group, error) {
	catalog, err := d.catalog()
	settings, readable := d.settings.(amqp.Config)
	if err != nil || !readable || len(catalog.ReadQueues()) == 0 {
		return nil, err
	}
	var tasks []*task
	for _, decoder := range catalog.Tasks() {
		t := newInboxTask(decoder)
		t.origin = d
		if read, ok := d.routing.Document(decoder.Name); ok {
			t.Document, t.ReferenceColumns, t.prefix = read.Name, read.ReferenceColumns, read.ReferencePrefix
			if t.sinks = c.sinksOf(read.Sinks); t.sinks == nil {
				return nil, nil // the configuration reports why
			}
		}
		tasks = append(tasks, t)
	}
	in := newInbox(d.name, settings, catalog.Event)
	in.options.Queues = catalog.ReadQueues()
	in.dispatcher = func() (func(document.Row) fetchtask.Event, error) {
		catalog, err := d.catalog()
		if err != nil {
			return nil, err
		}
		return catalog.Event, nil
	}
	return in.group(tasks...), nil
}

// consume is the pass of a feed whose group has an inbox.
func (f *feed) consume(ctx context.Context) (done bool, err error) {
	w := f.writer
	if w.consumer == nil {
		if w.group.competes() {
			_ = w.lead(ctx) // or a retry from outside would take the lock during the first turn
		}
		options := w.group.inbox.options
		options.Log = f.log
		w.consumer = amqp.NewConsumer(w.group.inbox.settings, options)
		w.group.inbox.reader.Store(w.consumer)
	}
	turn, err := w.consumer.Turn(ctx, amqp.TurnOptions{For: consumerTurn, UntilEmpty: w.options.Once, Stop: f.halted})
	if err != nil {
		return false, err
	}
	var letters fetchtask.DeadLetters = w.ledger
	fate, keep := w.consumer.Fate()
	if f.fate = fate; !keep {
		letters = deliveriesOnly{letters}
	}
	err = f.deliver(ctx, turn, fetchtask.Loop{DeadLetters: w.track(letters, fate), IDs: broker.IDs{}}, nil)
	return turn.Close() && err == nil, err
}

// backlog counts the messages that wait, but for those that another process holds.
func (in *inbox) backlog(ctx context.Context) (int64, error) {
	if reader := in.reader.Load(); reader != nil {
		return reader.Backlog(ctx)
	}
	consumer := amqp.NewConsumer(in.settings, in.options)
	defer consumer.Close()
	return consumer.Backlog(ctx)
}
