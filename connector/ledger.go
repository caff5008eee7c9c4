package connector

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
}

var retriable = []state.Status{state.Unresolved, state.Requested}

// openLedger files the group's letters under the references that today's
// templates give them. From here on, any change to those supersedes them.
func openLedger(ctx context.Context, store *state.Store, g *group) (*ledger, error) {
	l := &ledger{store: store, destination: g.tasks[0].sink.identity}
	for letter, err := range store.Letters(ctx, state.Filter{Statuses: retriable}) {
		if at := slices.IndexFunc(g.tasks, func(t *task) bool { return strings.EqualFold(t.Name, letter.Task) }); err == nil && at >= 0 {
			err = l.refile(ctx, &letter, g.tasks[at].table.Task)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the dead letters: %w", err)
		}
		if letter.Destination == l.destination {
			l.open.add(letter.Reference)
		}
	}
	return l, nil
}

func (l *ledger) refile(ctx context.Context, letter *state.Letter, renderer *fetchtask.Task) error {
	reference := letter.Reference
	if renderer.Bind(letter.Row.Columns) == nil {
		if change, _, _ := renderer.Render(nil, letter.Row.Row(0)); change.Reference != "" {
			reference = change.Reference
		}
	}
	if letter.Destination == l.destination && letter.Reference == reference {
		return nil
	}
	letter.Destination, letter.Reference = l.destination, reference
	return l.store.Rename(ctx, letter.ID, letter.Destination, letter.Reference)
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
	return nil
}
