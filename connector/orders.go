package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/state"
)

// An order is work that a command leaves in the state for the group's writer,
// whichever process that is. The writer does it between the tasks' passes, so an
// old read can never land after a newer change.
type order = state.Job

// target is the Target of an order for the task: where the documents go, which is
// the sinks unless a generation is named, and how they are made.
func (t *task) target(generation string) string {
	return fmt.Sprintf("%s %x", cmp.Or(generation, t.where()), t.recipe.Sum(nil)[:8])
}

// The kinds of order, and what their Rows hold. They are stored: never rename one.
const (
	backfillOrder = "backfill" // the position
	loadOrder     = "load"     // the position, in loading a generation
	refreshOrder  = "refresh"  // keys to read afresh
	removeOrder   = "remove"   // references that no row can have
	reindexOrder  = "reindex"  // the mapping; Target is the generation
)

// order returns the Kind of an order that concerns this one sink, as all but a backfill do.
func (d *destination) order(kind string) string {
	return strings.TrimSpace(kind + " " + strings.ToLower(d.name))
}

// parseOrder returns an order's kind, and the outlet that it concerns, if any.
func (w *writer) parseOrder(o order) (kind string, out *outlet) {
	kind, _, _ = strings.Cut(o.Kind, " ")
	if at := slices.IndexFunc(w.outlets, func(out *outlet) bool { return out.order(kind) == o.Kind }); at >= 0 && kind != backfillOrder {
		out = w.outlets[at]
	}
	return kind, out
}

// The phases of an order, stored likewise. Some are for a reindex only.
const (
	phaseOpen    = ""
	phaseFeeding = "feeding"
	phaseSwap    = "swap"
	phaseSwapped = "swapped"
	phaseDiscard = "discard"
	phaseDone    = "done"
	phaseFailed  = "failed"
)

// saveOrder stores an order with the outcome of the work on it. If a command has
// changed it meanwhile, that stands, and the work is done again if need be.
func (w *writer) saveOrder(ctx context.Context, o *order, outcome error) error {
	if o.Error = ""; outcome != nil && !errors.Is(outcome, context.Canceled) {
		o.Error = outcome.Error()
	}
	if err := w.store.SaveJob(ctx, o); !errors.Is(err, state.ErrJobChanged) {
		return err
	}
	return nil
}

func textRows(column string, texts ...string) *document.Rows {
	rows := &document.Rows{Columns: []string{column}}
	for _, text := range texts {
		rows.Append(document.TextValue(text))
	}
	return rows
}
