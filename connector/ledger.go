package connector

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/state"
)

// A ledger is a group's fetchtask.DeadLetters. It knows which references have
// letters that could still be retried, so that other deliveries cost no write.
type ledger struct {
	store       *state.Store
	destination string
	open        referenceSet
	proveLock   func(context.Context) error
}

// refileBatch is how many letters get a new reference in one transaction.
const refileBatch = 1000

var retriable = []state.Status{state.Unresolved, state.Requested}

// openLedger files the group's letters under the references that today's
// templates give them. From here on, any change to those supersedes them.
func openLedger(ctx context.Context, store *state.Store, g *group, proveLock func(context.Context) error) (*ledger, error) {
	l := &ledger{store: store, destination: g.tasks[0].sink.identity, proveLock: proveLock}
	moved, removers := make(map[int64]string), make(map[*task]*fetchtask.Task)
	for letter, err := range store.Letters(ctx, state.Filter{Statuses: retriable}) {
		if err == nil && len(moved) == refileBatch {
			err = store.Rename(ctx, l.destination, moved)
			clear(moved)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the dead letters: %w", err)
		}
		if t := findTask(g.tasks, letter.Task); t != nil {
			if removers[t] == nil { // renders the reference alone
				removers[t] = &fetchtask.Task{Op: document.Remove, Template: t.renderer.Template, Options: t.renderer.Options}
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
	return l, store.Rename(ctx, l.destination, moved)
}

func referenceNow(letter state.Letter, remover *fetchtask.Task) string {
	if remover.Bind(letter.Row.Columns) != nil {
		return letter.Reference
	}
	change, _, _ := remover.Render(nil, letter.Row.Row(0))
	return cmp.Or(change.Reference, letter.Reference)
}

// Record implements fetchtask.DeadLetters.
func (l *ledger) Record(ctx context.Context, events []fetchtask.Event) error {
	var delivered []string
	var letters []state.Letter
	pending := make(map[string][]int) // positions in letters, by reference
	for _, event := range events {
		switch {
		case event.Fault != "":
			row := &document.Rows{Columns: event.Row.Rows.Columns}
			row.AppendRow(event.Row)
			pending[event.Reference] = append(pending[event.Reference], len(letters))
			letters = append(letters, state.Letter{
				Task: event.Task.Name, Destination: l.destination, Reference: event.Reference,
				Row: row, Reason: event.Fault, Status: state.Unresolved,
			})
			l.open.add(event.Reference)
		case !l.open.empty() && l.open.mayHave(event.Reference):
			delivered = append(delivered, event.Reference)
			for _, at := range pending[event.Reference] {
				letters[at].Status = state.Superseded
			}
			delete(pending, event.Reference)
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
