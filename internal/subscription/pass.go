package subscription

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/spill"
	"github.com/tablefeed/tablefeed/internal/state"
)

const (
	// maxVanished is how many passes in a row may find keys without rows.
	maxVanished = 3
	// maxPartialRows bounds the event ids that are kept for unfinished keys. Rows
	// that are further from their key's last get new ids if they are sent again.
	maxPartialRows = 100_000
)

// A Pass is a fetchtask.Source of the rows whose keys have entered the result.
type Pass struct {
	watch   *Watch
	seen    *state.Seen
	stop    <-chan struct{}
	spool   *spool // nil if there is nothing to send
	batches spill.Spares[batch]

	next        mark   // the zero one if no row is left
	through     uint64 // the last row of any key that has begun
	partialRows int    // since the last batch that was not partial
	aborted     bool
	unsettled   atomic.Int64
}

// Open forgets the keys that have left the result, and copies the rows of those
// that have entered, so that no read is open when it returns. What does not fit in
// memory waits in spoolDir. Once stop is closed, the pass gives no more events,
// but still settles those that it gave.
func (w *Watch) Open(ctx context.Context, store *state.Store, spoolDir string, stop <-chan struct{}) (*Pass, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-stop:
			cancel()
		case <-ctx.Done():
		}
	}()
	p := &Pass{watch: w, stop: stop, batches: spill.NewSpares[batch]()}
	if err := p.prepare(ctx, store, spoolDir); err != nil {
		p.aborted = true
		if p.Close(); !p.stopped() {
			return nil, err
		}
	}
	return p, nil
}

func (p *Pass) prepare(ctx context.Context, store *state.Store, dir string) error {
	w := p.watch
	d, err := w.compare(ctx, store, dir)
	if err != nil {
		return err
	}
	defer d.close()
	p.seen = d.seen
	if err := d.forget(ctx); err != nil {
		return err
	}
	if d.rows == 0 {
		w.vanished = 0
		return nil
	}
	if p.spool, err = w.spoolRows(ctx, d, dir); err != nil {
		return err
	}
	if p.next, err = p.spool.next(); err != nil || p.next.position > 0 {
		w.vanished = 0
		return err
	}
	if w.vanished++; w.vanished >= maxVanished {
		return w.wrong("PrimaryKeys", errors.New("the keys differ from one read of SQL to the next, so no row can be sent; name columns that keep their values"))
	}
	return nil
}

func (p *Pass) stopped() bool {
	select {
	case <-p.stop:
		return true
	default:
		return false
	}
}

// Read implements fetchtask.Source.
func (p *Pass) Read(ctx context.Context) (fetchtask.Batch, error) {
	if p.next.position == 0 || p.stopped() {
		return nil, io.EOF
	}
	b := p.batches.Get()
	b.rows.Reset()
	b.pass, b.rows.Columns, b.events, b.keys = p, p.spool.page.Columns, b.events[:0], b.keys[:0]
	for p.next.position > 0 && !p.full(b) {
		if err := p.take(ctx, b); err != nil {
			p.aborted = true
			return nil, err
		}
	}
	p.partialRows += len(b.events)
	if b.partial = p.midKey() && p.partialRows < maxPartialRows; !b.partial {
		p.partialRows = 0
	}
	p.unsettled.Add(1)
	return b, nil
}

// midKey reports whether some key has rows both before and from the next one.
func (p *Pass) midKey() bool { return p.next.position > 0 && p.through >= p.next.position }

// full also ends a batch before a key whose rows would not all fit in it.
func (p *Pass) full(b *batch) bool {
	if len(b.events) == 0 {
		return false
	}
	rows, limits := uint64(1), p.watch.settings
	if !p.midKey() {
		rows += p.next.last - p.next.position
	}
	return limits.BatchSize > 0 && uint64(len(b.events))+rows > uint64(limits.BatchSize) ||
		limits.BatchBytes > 0 && b.rows.Size() >= limits.BatchBytes
}

func (p *Pass) take(ctx context.Context, b *batch) error {
	row, err := p.spool.row(ctx, p.next.position)
	if err != nil {
		return err
	}
	b.rows.AppendRow(row)
	b.events = append(b.events, fetchtask.Event{Task: p.watch.task, Row: b.rows.Row(len(b.events))})
	if p.next.position == p.next.last {
		b.keys = append(b.keys, p.next.key)
	}
	p.through = max(p.through, p.next.last)
	p.next, err = p.spool.next()
	return err
}

// Close ends the pass, and reports whether all of its rows were settled.
func (p *Pass) Close() (drained bool) {
	if p.spool != nil {
		p.spool.close()
	}
	return !p.aborted && p.next.position == 0 && p.unsettled.Load() == 0
}

type batch struct {
	pass    *Pass
	rows    document.Rows
	events  []fetchtask.Event
	keys    []state.Key // whose last row is here
	partial bool
}

func (b *batch) Events() []fetchtask.Event { return b.events }

// Partial reports that rows which have gone out would go again after a crash,
// because their key has more.
func (b *batch) Partial() bool { return b.partial }

func (b *batch) Settle(ctx context.Context) error {
	p := b.pass
	if err := p.seen.Add(ctx, b.keys); err != nil {
		return err
	}
	p.unsettled.Add(-1)
	p.batches.Put(b)
	return nil
}
