package eventtable

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/spill"
)

// spoolMemory is how much of a table's spool stays in memory.
const spoolMemory = 1 << 20

// A stream is one table within a pass: the reader fills it, and Read empties it.
type stream struct {
	*Table
	merged   bool
	spoolDir string
	opened   time.Time
	pages    spill.Spares[page]

	// Pages come through direct until runAhead closes it, and then through queue.
	direct   chan *page
	runAhead func()
	queue    *spill.Queue
	fold     *fold // nil if none is allowed

	// The reader sets these before it closes ready. Plan stays nil if the table is empty.
	plan    *plan
	census  *census // nil if every row is the only one of its key
	ready   chan struct{}
	publish func()

	// The reader sets these before it ends.
	startUp time.Duration // until the query's first rows
	cut     bool

	page    *page // being handed out
	row     int   // next in page
	ended   bool
	spooled int // rows that have come through queue

	stuck suspects // found while settling
}

func newStream(t *Table, spoolDir string, pages spill.Spares[page], merged bool) *stream {
	s := &stream{
		Table: t, merged: merged, spoolDir: spoolDir, opened: time.Now(), pages: pages,
		direct: make(chan *page, 1), queue: spill.NewQueue(spoolDir, spoolMemory), ready: make(chan struct{}),
	}
	s.publish = sync.OnceFunc(func() { close(s.ready) })
	s.runAhead = sync.OnceFunc(func() { close(s.direct) })
	return s
}

func (s *stream) streams() bool { return s.census == nil }

// fill makes sure that the stream has a page, unless it has ended.
func (s *stream) fill(ctx context.Context) error {
	if s.page != nil || s.ended {
		return nil
	}
	select {
	case <-s.ready:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case s.page = <-s.direct:
		if s.row = 0; s.page != nil {
			return nil
		}
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for {
		next := s.pages.Get()
		record, err := s.queue.Get(ctx, next.buf)
		if errors.Is(err, io.EOF) {
			s.ended = true
			return nil
		}
		if err != nil {
			return err
		}
		// Rows without a whole census cannot be settled. The queue ends with the cause.
		if s.census == nil || s.census.complete {
			next.decode(record, s.plan)
			s.page, s.row, s.spooled = next, 0, s.spooled+next.Rows.Len()
			return nil
		}
	}
}

func (s *stream) close() {
	s.queue.Close()
	if s.fold != nil {
		s.fold.byReference.Close()
	}
	if s.census != nil {
		s.census.close()
	}
	// Where a query is slow to start, few long passes keep the total time linear.
	if !s.cut {
		s.spoolLimit = firstSpoolLimit(s.db.Dialect)
	} else if s.startUp > time.Since(s.opened)/50 {
		s.spoolLimit *= 4
	}
}

// A page is a batch of one table's rows, as the spool holds it.
type page struct {
	database.Chunk
	buf []byte
}

func (p *page) encode() []byte {
	p.buf = p.Keys.Encode(p.Rows.Encode(p.buf[:0]))
	for _, hash := range p.Hashes {
		p.buf = binary.LittleEndian.AppendUint64(p.buf, hash)
	}
	return p.buf
}

func (p *page) decode(record []byte, plan *plan) {
	selection := plan.read.selection
	p.Rows.Columns = names(selection.Columns[:len(selection.Columns)-selection.Hidden])
	p.Keys.Columns = selection.Keys
	p.buf, p.Hashes = record, p.Hashes[:0]
	for rest := p.Keys.Decode(p.Rows.Decode(record)); len(rest) > 0; rest = rest[8:] {
		p.Hashes = append(p.Hashes, binary.LittleEndian.Uint64(rest))
	}
}
