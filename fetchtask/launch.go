package fetchtask

import "context"

// A launcher reads batches, and renders them into flights.
type launcher struct {
	ids   IDs
	fleet *fleet
	ready chan<- *flight
}

func (l *launcher) run(ctx context.Context, source Source) error {
	for {
		batch, err := source.Read(ctx)
		if err != nil {
			return err
		}
		if err := l.launch(ctx, batch); err != nil {
			return err
		}
	}
}

// launch needs more than one flight only if templates inflate the rows.
func (l *launcher) launch(ctx context.Context, batch Batch) error {
	for events := batch.Events(); ; {
		f, err := l.fleet.take(ctx)
		if err != nil {
			return err
		}
		if err := f.render(events); err != nil {
			return err
		}
		if events = events[len(f.events):]; len(events) == 0 {
			f.completes = batch
		}
		if err := l.identify(ctx, f); err != nil {
			return err
		}
		if l.ready <- f; len(events) == 0 {
			return nil
		}
	}
}

func (l *launcher) identify(ctx context.Context, f *flight) (err error) {
	if l.ids == nil {
		return nil
	}
	if f.ticket, err = l.ids.Issue(ctx, f.events, f.rendered); err != nil {
		return err
	}
	for i := range f.events {
		f.events[i].ID = f.rendered[i].ID
	}
	return nil
}
