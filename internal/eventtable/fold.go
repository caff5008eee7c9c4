package eventtable

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/spill"
)

const (
	// foldRows bounds the events that one fold looks through, and so how long nothing is deleted.
	foldRows = 1 << 20
	// A fold is worth its second sweep if it saves one in foldWorth of the sink's work.
	foldWorth = 4
)

// A fold spares a slow index the spooled events that later ones replace. A first
// sweep delivers the others and deletes nothing. Only when they have all arrived
// does a second sweep settle every event, in order and with the usual guard. If
// the first meets a fault, the events stay for a pass without a fold.
type fold struct {
	// The reader sets these, and then ready.
	byReference *spill.Sorter // reference, reference, position among the spooled rows
	rows        int
	replaced    []bool
	ready       atomic.Bool

	decided bool
	ahead   *spill.Queue // the pages that the first sweep has yet to give; nil unless it is under way
	covered int          // events that it has given, and the second has yet to
	open    int          // its batches that may not be done
	done    chan struct{}
	faulted atomic.Bool
}

// mayFold is true where an event makes all earlier ones of its document void.
func (p *plan) mayFold() bool {
	distinct := p.plain && p.keyNamesDocument()
	// The second sweep completes no document, and so could not witness one.
	witnessed := p.settings.Fingerprints != nil && p.replaceable()
	return p.Task.OperationColumn == "" && p.Task.Op != document.Update && !distinct && !witnessed
}

// note is given each page that goes to the spool.
func (f *fold) note(rows *document.Rows, references []string) error {
	if f.rows >= foldRows {
		return nil
	}
	key := document.Rows{Columns: references}
	columns := make([]int, len(references))
	for i, name := range references {
		if columns[i] = rows.Column(name); columns[i] < 0 {
			return nil // rendering will say so
		}
	}
	for i := range rows.Len() {
		key.Reset()
		for _, column := range columns {
			key.Append(rows.Row(i).Value(column))
		}
		id := idOf(key.Row(0))
		if err := f.byReference.Add(spill.Record{id.Hi, id.Lo, uint64(f.rows)}); err != nil {
			return err
		}
		f.rows++
	}
	return nil
}

// conclude leaves the fold unready after an error, and the pass then does without.
func (f *fold) conclude() {
	defer f.byReference.Close()
	f.replaced = make([]bool, f.rows)
	var last spill.Record
	for record, err := range f.byReference.Sorted() {
		if err != nil {
			return
		}
		if record[0] == last[0] && record[1] == last[1] {
			f.replaced[last[2]] = true
		}
		last = record
	}
	f.ready.Store(true)
}

// sweep returns the next batch of the first sweep, or nil if none is under way.
func (s *stream) sweep(ctx context.Context) (fetchtask.Batch, error) {
	f := s.fold
	// It begins between two spooled pages, so that even a pass that is cut short has come on.
	if f != nil && !f.decided && s.spooled > 0 && s.page == nil && f.ready.Load() {
		rest := f.replaced[min(s.spooled, f.rows):]
		if f.decided = true; foldWorth*count(rest) > len(rest) {
			f.ahead, f.done, s.wary = s.queue.Ahead(), make(chan struct{}, len(rest)), true
		}
	}
	if f == nil || f.ahead == nil {
		return nil, nil
	}
	at := s.spooled + f.covered
	if at == f.rows || f.faulted.Load() {
		return nil, s.turnBack(ctx)
	}
	b := &earlyBatch{fold: f, page: s.pages.Get(), pages: s.pages}
	record, err := f.ahead.Get(ctx, b.page.buf)
	if err != nil {
		return nil, err
	}
	b.page.decode(record, s.plan)
	b.events = make([]fetchtask.Event, b.page.Rows.Len())
	for i := range b.events {
		b.events[i] = fetchtask.Event{Task: s.Task, Row: b.page.Rows.Row(i), Covered: f.replaced[at+i]}
	}
	f.open, f.covered = f.open+1, f.covered+len(b.events)
	return b, nil
}

func count(flags []bool) (n int) {
	for _, set := range flags {
		if set {
			n++
		}
	}
	return n
}

// turnBack waits for the first sweep's deliveries. The stream's own pages are then the second.
func (s *stream) turnBack(ctx context.Context) error {
	f := s.fold
	for ; f.open > 0; f.open-- {
		select {
		case <-f.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if f.faulted.Load() {
		return errCut
	}
	f.ahead, s.wary = nil, false
	return nil
}

// An earlyBatch is a page in the first sweep.
type earlyBatch struct {
	fold   *fold
	page   *page
	pages  spill.Spares[page]
	events []fetchtask.Event
}

func (b *earlyBatch) Events() []fetchtask.Event { return b.events }
func (b *earlyBatch) Partial() bool             { return true }

func (b *earlyBatch) Settle(context.Context) error {
	if slices.ContainsFunc(b.events, func(e fetchtask.Event) bool { return e.Fault != "" }) {
		b.fold.faulted.Store(true)
	}
	b.pages.Put(b.page)
	b.fold.done <- struct{}{}
	return nil
}
