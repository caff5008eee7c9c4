package eventtable

import (
	"context"
	"slices"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
)

// A batch is consecutive events of a stage, from at most one page of each table.
type batch struct {
	pass   *Pass
	events []fetchtask.Event
	claims []claim
	spent  *page // whose last row is here
}

// A claim is the right to delete one key, because all of its rows are in this
// batch or in earlier ones.
type claim struct {
	stream *stream
	key    document.Row
	event  *fetchtask.Event // the key's last row
	at     int64            // that event's position in the pass
	standing
	completion uint64 // see Witness; 0 if there was none
	hold       hold
}

func (b *batch) Events() []fetchtask.Event { return b.events }

// Witness is called in the snapshot in which the events' documents are completed
// from other tables. An event that is replaced by an identical one shows only there.
// The first call for each task counts.
func (b *batch) Witness(ctx context.Context, q database.Querier, task *fetchtask.Task) error {
	for _, share := range shares(b.claims) {
		if share.Task != task || share.claims[0].completion != 0 {
			continue
		}
		hashes, err := share.completions(ctx, q)
		for i, hash := range hashes {
			share.claims[i].completion = hash | 1
		}
		return err
	}
	return nil
}

// nextBatch returns a batch without events at the end of the stage.
func (p *Pass) nextBatch(ctx context.Context, stage []*stream) (*batch, error) {
	var live []*stream
	size := 0
	for _, s := range stage {
		if err := s.fill(ctx); err != nil {
			return nil, err
		}
		if s.page != nil {
			live, size = append(live, s), size+s.page.Keys.Len()-s.row
		}
	}
	// Claims point into events, which therefore never grows.
	b := p.batches.Get()
	*b = batch{pass: p, events: slices.Grow(b.events[:0], size), claims: slices.Grow(b.claims[:0], size)}
	for len(live) > 0 && b.spent == nil {
		s, err := earliest(live)
		if err == nil {
			err = b.take(s)
		}
		if err != nil {
			return nil, err
		}
	}
	return b, nil
}

// take moves a stream's next row into the batch.
func (b *batch) take(s *stream) (err error) {
	swept := s.fold != nil && s.fold.covered > 0
	if swept {
		s.fold.covered--
	}
	b.events = append(b.events, fetchtask.Event{Task: s.Task, Row: s.page.Rows.Row(s.row), Covered: swept, Again: swept})
	c := claim{stream: s, key: s.page.Keys.Row(s.row), event: &b.events[len(b.events)-1], at: b.pass.position}
	last := true
	if s.census != nil {
		c.standing, last, err = s.census.take(s.plan.plain)
		c.hold = s.plan.judge(c.standing)
	} else {
		c.standing = standing{rows: 1, victims: tally{rows: 1}}
		if len(s.page.Hashes) > 0 {
			c.victims.sum = s.page.Hashes[s.row]
		}
	}
	if last {
		b.claims = append(b.claims, c)
	}
	b.pass.position++
	if s.row++; s.row == s.page.Keys.Len() {
		b.spent, s.page = s.page, nil
	}
	return err
}

// judge holds a key whose delete would not touch the rows that were read.
func (p *plan) judge(s standing) hold {
	switch {
	case s.victims.rows == 0:
		return missed
	case s.unmarked > s.rows, s.victims.rows > s.rows && !p.collapses && !p.delete.Update:
		return broader
	default:
		return none
	}
}
