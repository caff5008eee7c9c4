package connector

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/state"
)

// ledgers are a group's fetchtask.DeadLetters.
type ledgers []*ledger

func openLedgers(ctx context.Context, store *state.Store, g *group, proveLock func(context.Context) error) (all ledgers, err error) {
	for _, t := range g.tasks {
		if slices.ContainsFunc(all, func(l *ledger) bool { return l.destination == g.audience(t) }) {
			continue
		}
		l := &ledger{group: g, store: store, destination: g.audience(t), proveLock: proveLock, roles: make(map[string]role)}
		for _, other := range g.tasks {
			if g.audience(other) == l.destination {
				l.roles[other.Name] = owner
			} else if t.overwrites(other) {
				l.roles[other.Name] = rival
			}
		}
		if err := l.load(ctx); err != nil {
			return nil, err
		}
		all = append(all, l)
	}
	return all, nil
}

// audience identifies the receivers among whom a task's references mean one thing.
// Order 7 and invoice 7 may pass one broker, and neither supersedes the other.
func (g *group) audience(t *task) string {
	switch {
	case g.subscription != nil:
		return t.where() + " for " + strings.ToLower(t.Name)
	case len(t.brokers()) > 0:
		return t.where() + " as " + t.messageType()
	}
	return t.where()
}

func (t *task) messageType() string { return strings.ToLower(t.Document) + t.EventType }

// overwrites reports whether two tasks' references can name the same document.
func (t *task) overwrites(other *task) bool {
	return slices.ContainsFunc(sharedSinks(t, other), func(d *destination) bool {
		return d.routing == nil || t.messageType() == other.messageType()
	})
}

// Record implements fetchtask.DeadLetters.
func (all ledgers) Record(ctx context.Context, events []fetchtask.Event) error {
	for _, l := range all {
		if err := l.record(ctx, events); err != nil {
			return err
		}
	}
	return nil
}

// A role is what a task's events mean to a ledger.
type role uint8

const (
	stranger role = iota
	rival         // it shares a sink, so its deliveries supersede letters
	owner         // its faults become letters too
)

// A ledger keeps the letters of the tasks that have the same audience. It knows which
// references have letters that could still be retried, so that other deliveries
// cost no write.
type ledger struct {
	group       *group
	roles       map[string]role // by task
	store       *state.Store
	destination string
	open        referenceSet
	proveLock   func(context.Context) error
}

// refileBatch is how many letters get a new reference in one transaction.
const refileBatch = 1000

var retriable = []state.Status{state.Unresolved, state.Requested}

// load files the tasks' letters under the references that today's
// templates give them. From here on, any change to those supersedes them.
func (l *ledger) load(ctx context.Context) error {
	store := l.store
	moved, removers := make(map[int64]string), make(map[*task]*fetchtask.Task)
	for letter, err := range store.Letters(ctx, state.Filter{Statuses: retriable}) {
		if err == nil && len(moved) == refileBatch {
			err = store.Rename(ctx, l.destination, moved)
			clear(moved)
		}
		if err != nil {
			return fmt.Errorf("reading the dead letters: %w", err)
		}
		if t := l.group.taskOf(letter); t != nil && l.roles[t.Name] == owner {
			if removers[t] == nil { // renders the reference alone
				removers[t] = &fetchtask.Task{Op: document.Remove, Template: t.renderer.Template, Options: t.renderer.Options, Decode: t.renderer.Decode}
			}
			reference := referenceNow(letter, removers[t])
			if letter.Destination != l.destination || letter.Reference != reference {
				moved[letter.ID] = reference
			}
			l.open.add(reference)
		} else if letter.Destination == l.destination {
			l.open.add(letter.Reference)
		}
	}
	return store.Rename(ctx, l.destination, moved)
}

// taskOf returns the task that would retry a letter. For a message that may be
// another than set it aside, once its type is a document that is read.
func (g *group) taskOf(letter state.Letter) *task {
	t := findTask(g.tasks, letter.Task)
	if t == nil || g.inbox == nil || !slices.Equal(letter.Row.Columns, broker.Columns) {
		return t
	}
	return findTask(g.tasks, g.inbox.options.Event(letter.Row.Row(0)).Task.Name)
}

func referenceNow(letter state.Letter, remover *fetchtask.Task) string {
	if remover.Bind(letter.Row.Columns) != nil {
		return letter.Reference
	}
	change, _, _ := remover.Render(nil, letter.Row.Row(0))
	return cmp.Or(change.Reference, letter.Reference)
}

func (l *ledger) record(ctx context.Context, events []fetchtask.Event) error {
	var delivered []string
	var letters []state.Letter
	blind := l.group.competes()       // other instances store letters too
	pending := make(map[string][]int) // positions in letters, by reference
	for _, event := range events {
		if event.Fault == "" && l.open.empty() && !blind {
			continue
		}
		role := l.roles[event.Task.Name]
		if role != stranger && (event.Fault == "" || event.Reached) && (blind || l.open.mayHave(event.Reference)) {
			delivered = append(delivered, event.Reference)
			for _, at := range pending[event.Reference] {
				letters[at].Status = state.Superseded
			}
			delete(pending, event.Reference)
		}
		if role == owner && event.Fault != "" {
			row := &document.Rows{Columns: event.Row.Rows.Columns}
			row.AppendRow(event.Row)
			pending[event.Reference] = append(pending[event.Reference], len(letters))
			letters = append(letters, state.Letter{
				Task: event.Task.Name, Destination: l.destination, Reference: event.Reference,
				Row: row, Reason: event.Fault, Status: state.Unresolved,
			})
			l.open.add(event.Reference)
		}
	}
	if len(delivered) == 0 && len(letters) == 0 {
		return nil
	}
	if err := l.store.Record(ctx, l.destination, delivered, letters); err != nil {
		return fmt.Errorf("storing dead letters: %w", err)
	}
	// A writer that has taken over meanwhile does not know of them. It learns from
	// the events, so those must stay.
	return l.proveLock(ctx)
}
