package eventtable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tablefeed/tablefeed/internal/database"
)

// errCut ends a stream that has more rows than the spool should hold. They and
// all later stages are left to the next pass.
var errCut = errors.New("the spool is full")

func firstSpoolLimit(dialect *database.Dialect) int64 {
	if dialect == database.SQLite {
		return 16 << 20 // without WAL the application waits while we read
	}
	return 256 << 20
}

// readAll copies every table into its spool.
func (p *Pass) readAll(ctx context.Context) {
	defer close(p.readerDone)
	tx, err := p.beginRead(ctx)
	if err != nil {
		err = p.streams[0].blame("SQL", err)
	}
	for i, s := range p.streams {
		if err == nil {
			err = s.read(ctx, tx, len(p.streams) > 1, i == 0)
		}
		if err == nil && s.plan != nil && s.plan.limited {
			err = s.cutIfMore(ctx, tx)
		}
		s.runAhead()
		s.queue.End(err)
		if p.db.Dialect != database.SQLite && s.streams() {
			s.publish()
		}
	}
	if tx != nil {
		_ = tx.Rollback()
	}
	if f := p.streams[0].fold; f != nil && f.rows > 0 && ctx.Err() == nil {
		f.conclude()
	}
	// SQLite cannot delete while we read, and a census needs no lock.
	for _, s := range p.streams {
		s.publish()
	}
}

func (p *Pass) beginRead(ctx context.Context) (*database.Tx, error) {
	if p.snapshot != nil {
		return p.snapshot.BeginRead(ctx)
	}
	return p.db.BeginRead(ctx)
}

// read spools one table's rows, and takes their census unless they stream.
func (s *stream) read(ctx context.Context, tx *database.Tx, mayBeEmpty, first bool) (err error) {
	if mayBeEmpty {
		if waiting, err := s.waiting(ctx, tx); !waiting {
			return err
		}
	}
	if s.plan, err = s.Table.plan(ctx, tx); err != nil {
		return err
	}
	if !s.plan.streams() {
		s.census = newCensus(s.spoolDir)
	} else if s.db.Dialect != database.SQLite {
		s.publish()
	}
	if err := s.spool(ctx, tx, first); err != nil || s.census == nil {
		return err
	}
	if err := s.census.witness(ctx, tx, s.plan); err != nil {
		return err
	}
	s.census.complete = true
	return nil
}

// cutIfMore keeps later stages back while a LIMIT may be hiding events.
func (s *stream) cutIfMore(ctx context.Context, tx *database.Tx) error {
	waiting := cmp.Or(s.plan.unmarked, s.plan.victims).whole().SQL
	rows, err := s.count(ctx, tx, fmt.Sprintf("SELECT count(*) FROM (SELECT 1 AS one FROM (%s) AS v LIMIT %d) AS q", waiting, s.census.covered+1))
	if err == nil && uint64(rows) > s.census.covered {
		return errCut
	}
	return err
}

func (s *stream) spool(ctx context.Context, tx *database.Tx, first bool) error {
	// Cancelling is the only way to leave a result without reading it to its end.
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	started := time.Now()
	cursor, err := s.db.Select(ctx, tx, s.plan.read.whole(), s.plan.read.selection)
	if err != nil {
		return s.blame("SQL", err)
	}
	defer cursor.Close()
	// Otherwise nothing is taken from the stream until the read has ended.
	pacing := s.census == nil && !s.merged && s.db.Dialect != database.SQLite
	// An ALTER TABLE of an earlier table waits for this read, but does not hold up its deletes.
	pacing = pacing && first
	folding := s.fold != nil && s.plan.mayFold()
	pace := newPacer(folding)
	references := s.Task.ReferenceColumns()
	next := s.pages.Get()
	for pages, more := 0, true; more; pages++ {
		if more, err = cursor.Read(&next.Chunk, s.settings.BatchSize, s.settings.BatchBytes); err != nil {
			return s.blame("SQL", err)
		}
		if pages == 0 {
			s.startUp = time.Since(started)
		}
		if next.Keys.Len() == 0 {
			break
		}
		if pacing = pacing && pace.handOver(s.direct, next); pacing {
			next = s.pages.Get()
			continue
		}
		s.runAhead()
		if s.census != nil {
			err = s.census.addRows(&next.Chunk)
		}
		if err == nil {
			err = s.queue.Put(next.encode())
		}
		if err == nil && folding && s.fold.note(&next.Rows, references) != nil {
			folding, s.fold.rows = false, 0
		}
		// A key may be settled only with all of its rows, and merged events only
		// with all that come before them, so nothing else can be cut short.
		if s.census == nil && !s.merged && pages > 0 && (err != nil || more && s.queue.OnDisk() > s.spoolLimit) {
			s.cut, err = true, errCut
		}
		if err != nil {
			abandon()
			return err
		}
	}
	return nil
}
