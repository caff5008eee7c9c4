package documents

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
)

// ScanOptions adjust a Scan.
type ScanOptions struct {
	// Stop, if set, is asked before each page but the first, while the page
	// before it may be rendering. True ends the Scan with io.EOF.
	Stop func() bool
	// PageSize is the number of rows in a page, ties aside. Zero means BatchSize.
	PageSize int
}

// A Scan is a fetchtask.Source of all of a sync task's documents, in the order of
// their keys; those with a NULL come last. Its last batch may be empty.
type Scan struct {
	*Ahead
	pager *pager
}

// A place is how far a scan has come.
type place struct {
	// group and after are those of a database.Span.
	group, after document.Row
	last         *document.Rows // the key that a later Scan goes on from
	done         bool
}

type pager struct {
	*Reader
	options ScanOptions
	started bool
	read    place

	mu      sync.Mutex
	settled place
}

// Scan starts after a Position, or with nil at the first document. Each page is
// read in a transaction of its own, at most one page ahead of Read.
func (r *Reader) Scan(ctx context.Context, after *document.Rows, o ScanOptions) *Scan {
	p := &pager{Reader: r, options: o}
	if after != nil && after.Len() > 0 {
		p.read = placeAt(after.Row(0))
	}
	p.settled = p.read
	return &Scan{ReadAhead(ctx, p), p}
}

func placeAt(key document.Row) place {
	last := &document.Rows{Columns: key.Rows.Columns}
	last.AppendRow(key)
	return place{group: last.Row(0), after: last.Row(0), last: last}
}

// Position says how far the settled batches reach. after is one row that may be
// stored, or nil before the first document. Its cells are the database's own
// spelling of the key, which is not always what a document shows.
func (s *Scan) Position() (after *document.Rows, done bool) {
	s.pager.mu.Lock()
	defer s.pager.mu.Unlock()
	return s.pager.settled.last, s.pager.settled.done
}

func (s *pager) Read(ctx context.Context) (fetchtask.Batch, error) {
	if s.read.done || s.started && s.options.Stop != nil && s.options.Stop() {
		return nil, io.EOF
	}
	if last := s.read.last; last != nil && !slices.Equal(last.Columns, s.root.keys) {
		return nil, s.root.wrong("ReferenceColumns", fmt.Errorf("the scan was begun by %s; start it again", strings.Join(last.Columns, ", ")))
	}
	var reached place
	p, err := s.fill(ctx, cmp.Or(s.options.PageSize, s.settings.BatchSize), func(l *loader, p *page, n int) (err error) {
		l.paged, p.events = true, p.events[:0]
		p.keys.Reset()
		for reached = s.read; len(p.events) == 0 && !reached.done && err == nil; {
			reached, err = l.turn(ctx, p, reached, n)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.started, s.read = true, reached
	p.settle = func(context.Context) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.settled = reached
		return nil
	}
	return p, nil
}

// turn reads the page that follows a place. It finds the n-th key first and then
// reads up to it, since a LIMIT could part rows whose keys tie.
func (l *loader) turn(ctx context.Context, p *page, from place, n int) (to place, err error) {
	d, s := l.db.Dialect, l.current
	span := database.Span{Columns: s.keyColumns, Group: from.group, After: from.after}
	if to, err = l.nth(ctx, d.Within(span), n); err != nil {
		return to, err
	}
	var cells []string
	if span.Through = to.after; to.last == nil {
		cells = s.keys
	}
	used := l.used
	err = l.documents(ctx, &p.node, []database.Statement{d.Within(span)}, cells)
	if err == nil && to.last != nil && p.Rows.Len() < n { // the query's own WHERE can mislead the server
		span.Wary, l.used = true, used
		err = l.documents(ctx, &p.node, []database.Statement{d.Within(span)}, cells)
	}
	if err != nil {
		return to, err
	}
	if to.last == nil { // the group ends here
		next, err := l.nth(ctx, d.NextGroup(span), 1)
		if err != nil {
			return to, err
		}
		to = place{group: next.group, last: from.last, done: next.last == nil}
		if rows := p.Keys.Len(); rows > 0 {
			to.last = placeAt(p.Keys.Row(rows - 1)).last
		}
	}
	return to, l.announce(p)
}

// nth returns the place of the n-th key under a condition, or none if there are fewer.
func (l *loader) nth(ctx context.Context, condition database.Statement, n int) (at place, err error) {
	s := l.current
	condition.SQL = fmt.Sprintf("%s%s LIMIT 1 OFFSET %d", s.selecting(s.keyList(l.db.Dialect)), condition.SQL, n-1)
	err = l.stream(ctx, s, condition, database.Selection{Columns: s.keyColumns, Keys: s.keys, NoRows: true}, &l.spare, 0, func() error {
		if l.spare.Keys.Len() > 0 {
			at = placeAt(l.spare.Keys.Row(0))
		}
		return nil
	})
	return at, err
}
