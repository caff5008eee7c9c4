package documents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
)

// errFull ends a read whose rows outgrow its budget.
var errFull = errors.New("the rows do not fit in one batch")

// A loader reads one page, and holds the memory that is needed only meanwhile.
type loader struct {
	*Reader
	reading
	lookup database.Lookup
	spare  database.Chunk
	values document.Rows
	texts  keySet
	cells  keySet
	key    []byte

	parents, groups, starts, ranks []int
	namer                          *fetchtask.Task // renders references
}

// A reading is the state of one attempt at a page.
type reading struct {
	tx           database.Querier
	current      *shape
	fresh        bool // current was described in tx
	used, budget int
	// oversize is set once a single document has proved too large. Only its key is read then.
	oversize bool
	paged    bool // the keys are neighbours
	borrowed bool // tx is the caller's, and must stay usable
}

func (r *Reader) newLoader() *loader {
	l := r.loaders.Get()
	l.Reader, l.reading = r, reading{}
	return l
}

// fill has read load a page for as many keys as fit, and at most so many. Each
// attempt has a snapshot of its own.
func (r *Reader) fill(ctx context.Context, most int, read func(l *loader, p *page, n int) error) (*page, error) {
	l, p := r.newLoader(), r.newPage()
	defer r.loaders.Put(l)
	for oversize := false; ; {
		fitting := int(r.fitting.Load())
		parts := (most-1)/fitting + 1
		n := (most-1)/parts + 1
		if oversize {
			n = 1
		}
		l.reading = reading{oversize: oversize, budget: r.budgetFor(n)}
		err := l.attempt(ctx, func() error { return read(l, p, n) })
		p.size = max(p.size, l.used)
		switch {
		case err == nil:
			// Aim a little short, and grow by steps: the next rows may be larger.
			room := int64(n) * int64(r.settings.BatchBytes) / int64(max(l.used, 1)) * 7 / 8
			r.fitting.Store(max(1, min(room, int64(max(fitting, 4*n)))))
			return p, nil
		case errors.Is(err, errFull) && !oversize:
			oversize = n == 1
			r.fitting.Store(int64(max(1, n/3)))
		default:
			if r.shape.Store(nil); !l.outdated(err) {
				return nil, err
			}
		}
	}
}

func (r *Reader) budgetFor(keys int) int {
	if keys > 1 {
		return r.settings.BatchBytes
	}
	return max(r.settings.BatchBytes, cmp.Or(r.pattern.Options.MaxDocumentSize, 16<<20))
}

// outdated reports whether an error may only mean that the schema has changed.
func (l *loader) outdated(err error) bool {
	_, ofSettings := errors.AsType[*fetchtask.TaskError](err)
	return l.current != nil && !l.fresh && ofSettings
}

func (l *loader) attempt(ctx context.Context, read func() error) error {
	tx, err := l.db.BeginRead(ctx)
	if err != nil {
		return l.blame(l.root, err)
	}
	defer tx.Rollback()
	l.tx = tx
	if err := l.recall(ctx, &l.shape); err != nil {
		return err
	}
	return read()
}

// recall sets current from one of the Reader's shapes, and describes it if need be.
func (l *loader) recall(ctx context.Context, kept *atomic.Pointer[shape]) (err error) {
	if l.current = kept.Load(); l.current != nil {
		return nil
	}
	l.fresh = true
	stable := kept == &l.stableShape
	if l.current, err = l.describe(ctx, l.tx, l.root, stable); err == nil && l.syncs() && !stable {
		err = l.suits(l.current, l.current.names)
	}
	if err == nil {
		kept.Store(l.current)
	}
	return err
}

// convert fills l.lookup with the keys of s that the values stand for.
func (l *loader) convert(ctx context.Context, s *shape, values *document.Rows, every bool) error {
	l.lookup.Query, l.lookup.Columns, l.lookup.Every = s.nested.SQL, s.keyColumns, every
	err := l.db.Convert(ctx, l.tx, &l.lookup, values)
	if err == nil && l.lookup.Misfits && !l.fresh {
		// A value is no misfit if its column has been altered to hold it.
		var columns []database.Column
		if columns, err = l.db.Describe(ctx, l.tx, s.nested.SQL); err == nil && !slices.Equal(columns, s.columns) {
			err = database.ErrColumnsChanged
		}
	}
	return l.blame(s.query, err)
}

// stream runs a statement, and calls took after each run of rows that it has put
// in chunk. A run ends at the row that crosses limit.
func (l *loader) stream(ctx context.Context, s *shape, statement database.Statement, keep database.Selection, chunk *database.Chunk, limit int, took func() error) error {
	cursor, err := l.db.Select(ctx, l.tx, statement, keep)
	if err != nil {
		return l.blame(s.query, err)
	}
	defer cursor.Close()
	var verdict error
	// To close a cursor early may cost the transaction.
	for more := true; more && (verdict == nil || l.borrowed); {
		if more, err = cursor.Read(chunk, 0, limit); err != nil {
			return l.blame(s.query, err)
		}
		if verdict == nil {
			verdict = took()
		}
	}
	return verdict
}

// read appends a statement's rows to a node, within the budget. It leaves out
// those for which skip, if given, is true, unless the node was empty.
func (l *loader) read(ctx context.Context, s *shape, statement database.Statement, keep database.Selection, into *node, skip func(document.Row) bool) error {
	chunk, limit := &into.Chunk, l.budget-l.used+1
	if into.Rows.Len() > 0 {
		chunk, limit = &l.spare, min(limit, 64<<10)
	}
	return l.stream(ctx, s, statement, keep, chunk, limit, func() error {
		if l.used += chunk.Rows.Size() + chunk.Keys.Size(); l.used > l.budget {
			return errFull
		}
		for i := 0; chunk == &l.spare && i < chunk.Rows.Len(); i++ {
			if skip == nil || !skip(chunk.Rows.Row(i)) {
				into.Rows.AppendRow(chunk.Rows.Row(i))
				into.Keys.AppendRow(chunk.Keys.Row(i))
			}
		}
		return nil
	})
}

func (l *loader) tooLarge() string {
	return fmt.Sprintf("the document's rows take more than %d bytes; raise MaxDocumentSize, or select fewer rows or columns", l.budget)
}
