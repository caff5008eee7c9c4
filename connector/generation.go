package connector

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// steerReindex does the writer's part of a reindex, and returns all orders. While
// a generation is being built, every change goes to it as well. A new writer
// calls this before it delivers anything, so the generation misses nothing.
func (w *writer) steerReindex(ctx context.Context) ([]order, error) {
	if !slices.ContainsFunc(w.group.tasks, (*task).isSync) {
		return nil, nil
	}
	orders, err := w.store.Jobs(ctx, taskNames(w.group.tasks))
	if err != nil {
		return nil, err
	}
	for _, out := range w.outlets {
		out.generation, out.shadow = "", nil
		at := slices.IndexFunc(orders, func(o order) bool { return o.Kind == out.order(reindexOrder) })
		if index, ok := out.sink.(fetchtask.Rebuilder); ok && at >= 0 {
			if err := w.steer(ctx, out, index, &orders[at]); err != nil {
				w.resign() // until the state says which, the generation may or may not need feeding
				return nil, err
			}
		}
	}
	return orders, nil
}

func (w *writer) steer(ctx context.Context, out *outlet, index fetchtask.Rebuilder, o *order) error {
	if slices.Contains([]string{phaseOpen, phaseSwap, phaseDiscard}, o.Phase) {
		if err := w.proveLock(ctx); err != nil {
			return err
		}
		// A failure is the command's to report. It must not hold up live events.
		if err := w.saveOrder(ctx, o, w.advanceReindex(ctx, index, o)); err != nil {
			return err
		}
	}
	if o.Phase == phaseFeeding || o.Phase == phaseSwap {
		out.generation, out.shadow = o.Target, index.Generation(o.Target)
	}
	return nil
}

func (w *writer) advanceReindex(ctx context.Context, index fetchtask.Rebuilder, o *order) (err error) {
	next := phaseDone
	switch o.Phase {
	case phaseOpen:
		var mapping []byte
		if o.Rows != nil {
			mapping = o.Rows.Row(0).Value(0).Data
		}
		if next, err = phaseFeeding, index.Create(ctx, o.Target, mapping); errors.Is(err, sink.ErrMapping) {
			o.Phase, err = phaseFailed, fmt.Errorf("Mapping: %w", err) //nolint:staticcheck // the setting's name
		}
	case phaseSwap:
		var note string
		if note, err = index.Swap(ctx, o.Target); err == nil {
			next, o.Rows = phaseSwapped, textRows("note", note)
		}
	case phaseDiscard:
		err = index.Discard(ctx, o.Target)
	}
	if err == nil {
		o.Phase = next
	}
	return err
}

// A tee is the live index and the generation that is to replace it.
type tee struct {
	fetchtask.Index
	next fetchtask.Sink
}

// Apply refuses what either refuses, so that a dead letter is there after the swap.
func (t tee) Apply(ctx context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	refusals, err := t.Index.Apply(ctx, changes)
	if err != nil {
		return nil, err
	}
	more, err := t.next.Apply(ctx, changes)
	if err != nil && !errors.Is(err, sink.ErrNoGeneration) { // one that is gone is never swapped in
		return nil, fmt.Errorf("the index that reindex is building, which tablefeed reindex --cancel would drop: %w", err)
	}
	for i := range more {
		more[i].Reason = "in the index that reindex is building: " + more[i].Reason
	}
	return slices.Concat(more, refusals), nil
}
