package eventtable

import (
	"context"
	"errors"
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

// readAll copies every table into its spool. It never waits for the sink.
func (p *Pass) readAll(ctx context.Context) {
	defer close(p.readerDone)
	tx, end, err := p.beginRead(ctx)
	if err != nil {
		err = p.streams[0].blame("SQL", err)
	}
	for _, s := range p.streams {
		if err == nil {
			err = s.read(ctx, tx, len(p.streams) > 1)
		}
		if err == nil && s.plan != nil && s.plan.limited {
			err = errCut // later stages wait until this one is empty
		}
		s.queue.End(err)
		if p.db.Dialect != database.SQLite && s.streams() {
			s.publish()
		}
	}
	end()
	// SQLite cannot delete while we read, and a census needs no lock.
	for _, s := range p.streams {
		s.publish()
	}
}

func (p *Pass) beginRead(ctx context.Context) (tx *database.Tx, end func(), err error) {
	if p.snapshot != nil {
		tx, err = p.snapshot.BeginRead(ctx)
	} else {
		tx, err = p.db.BeginRead(ctx)
	}
	if err != nil {
		return nil, func() {}, err
	}
	return tx, func() { _ = tx.Rollback() }, nil
}

// read spools one table's rows, and takes their census unless they stream.
func (s *stream) read(ctx context.Context, tx *database.Tx, mayBeEmpty bool) (err error) {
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
	if err := s.spool(ctx, tx); err != nil || s.census == nil {
		return err
	}
	if err := s.census.witness(ctx, tx, s.plan); err != nil {
		return err
	}
	s.census.complete = true
	return nil
}

func (s *stream) spool(ctx context.Context, tx *database.Tx) error {
	// Cancelling is the only way to leave a result without reading it to its end.
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	started := time.Now()
	cursor, err := s.db.Select(ctx, tx, s.plan.read.whole(), s.plan.read.selection)
	if err != nil {
		return s.blame("SQL", err)
	}
	defer cursor.Close()
	var next page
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
		if s.census != nil {
			err = s.census.addRows(&next.Chunk)
		}
		if err == nil {
			err = s.queue.Put(next.encode())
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
