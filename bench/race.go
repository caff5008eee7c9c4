package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"time"
)

// peer is Bento, set up for the group's table.
func (m *matrix) peer(g *group) *entry {
	e := &entry{contender: contenders["bento"], rows: g.rows}
	e.title, e.program, e.job = "Bento", m.bento, g.shape.job()
	e.job.Derive, e.job.Batch = g.peer.Derive, g.peer.Batch
	return e
}

// beside has the yardstick and the group's lines take turns. One yardstick serves them all.
func (m *matrix) beside(g *group, yardstick *entry, run func(*entry) (result, error)) error {
	entries := []*entry{yardstick}
	for _, l := range g.lines {
		l.beside, entries = yardstick, append(entries, &l.entry)
	}
	return takeTurns(entries, m.rounds, run)
}

// intoStandIn has the contender drain a copy of the table.
func (m *matrix) intoStandIn(ctx context.Context, c contender, tally *standIn) (result, error) {
	return m.onClone(ctx, func(t *table) (result, error) { return deliver(ctx, c, t.url, tally, t.empty) })
}

// race drains the table into a stand-in that answers at once.
func (m *matrix) race(ctx context.Context, g *group) error {
	if err := g.shape.fill(ctx, m.table, g.rows); err != nil {
		return err
	}
	return m.beside(g, m.peer(g), func(e *entry) (result, error) {
		return m.intoStandIn(ctx, e.contender, g.shape.tally(m.table, g.rows))
	})
}

const slowAnswer = 20 * time.Millisecond

// slow drains the table into a stand-in that takes its time, and holds tablefeed to the order of events.
func (m *matrix) slow(ctx context.Context, g *group) error {
	if m.inFlight == 0 {
		if err := m.tune(ctx, g); err != nil {
			return err
		}
	}
	bento := m.peer(g)
	bento.title, bento.job.InFlight = fmt.Sprintf("Bento, %d in flight", m.inFlight), m.inFlight
	if err := g.shape.fill(ctx, m.table, g.rows); err != nil {
		return err
	}
	last, err := m.lastEvents(ctx, g)
	if err != nil {
		return err
	}
	return m.beside(g, bento, func(e *entry) (result, error) { return m.intoSlow(ctx, g.shape, e, last) })
}

func (m *matrix) intoSlow(ctx context.Context, s shape, e *entry, last []int) (result, error) {
	tally, h := s.tally(m.table, e.rows), newHistory(s.documents(e.rows))
	tally.keep = func(arrivals []arrival) error {
		due := time.Now().Add(slowAnswer)
		h.apply(arrivals, func() { time.Sleep(time.Until(due)) })
		return nil
	}
	r, err := m.intoStandIn(ctx, e.contender, tally)
	if err != nil || e.peer {
		return r, err
	}
	return r, h.endsWith(last)
}

// tune finds how many batches in flight suit Bento best, on a fifth of the rows.
func (m *matrix) tune(ctx context.Context, g *group) error {
	bento, best := m.peer(g), math.Inf(1)
	bento.rows = max(g.rows/5, 10)
	if err := g.shape.fill(ctx, m.table, bento.rows); err != nil {
		return err
	}
	for _, bento.job.InFlight = range []int{4, 8, 16, 32} {
		r, err := m.intoSlow(ctx, g.shape, bento, nil)
		if err != nil {
			return fmt.Errorf("tune Bento: %w", err)
		}
		fmt.Fprintf(os.Stderr, "tuning: Bento, %d in flight, %d rows: %.3f s\n", bento.job.InFlight, bento.rows, r.seconds)
		if r.seconds < best {
			best, m.inFlight = r.seconds, bento.job.InFlight
		}
	}
	return nil
}
