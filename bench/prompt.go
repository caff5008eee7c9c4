package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// latency writes events one at a time while a contender polls. Its result's seconds
// are the 99th percentile of the time from a commit's return to the document's arrival.
func (m *matrix) latency(ctx context.Context, g *group) error {
	const spacing = time.Second / 200
	return m.beside(g, m.peer(g), func(e *entry) (result, error) {
		// The first event is there from the start, and shows when the contender is ready.
		if err := g.shape.fill(ctx, m.table, 1); err != nil {
			return result{}, err
		}
		var mu sync.Mutex
		committed, arrived := make([]time.Time, g.rows+2), make([]time.Time, g.rows+2)
		ready, tally := make(chan struct{}), g.shape.tally(m.table, g.rows+1)
		begin := sync.OnceFunc(func() { close(ready) })
		tally.keep = func(arrivals []arrival) error {
			mu.Lock()
			defer mu.Unlock()
			for _, a := range arrivals {
				arrived[a.id] = cmp.Or(arrived[a.id], time.Now())
			}
			begin()
			return nil
		}
		server := httptest.NewServer(tally)
		defer server.Close()

		c := e.contender
		if c.job.Interval = "20ms"; !c.peer {
			c.args, c.endless = []string{"run", "-c", c.settings}, true
		}
		r, err := measure(ctx, c, m.url, server.URL, func(exited <-chan struct{}) (time.Time, error) {
			select {
			case <-ready:
			case <-exited:
			case <-time.After(stallLimit):
			}
			start := time.Now()
			for n := 2; n <= g.rows+1; n++ {
				time.Sleep(time.Until(start.Add(time.Duration(n) * spacing)))
				err := m.exec(ctx, fmt.Sprintf("INSERT INTO event_adds SELECT %s, %s FROM (SELECT %d AS n) numbers, articles a WHERE a.id = 1 + (n - 1) %% %d",
					g.shape.key.sql, payload, n, storedArticles))
				if committed[n] = time.Now(); err != nil {
					return start, err
				}
			}
			return awaitEmpty(ctx, m.empty, tally, exited)
		})
		mu.Lock()
		defer mu.Unlock()
		var delays []time.Duration
		for n := 2; n <= g.rows+1; n++ {
			delays = append(delays, arrived[n].Sub(committed[n]))
		}
		r.seconds = p99(delays).Seconds()
		return r, err
	})
}

func p99(delays []time.Duration) time.Duration {
	slices.Sort(delays)
	return delays[(len(delays)*99+99)/100-1]
}

// start times short commands, from the start of the process to its exit, on a long table of narrow rows.
func (m *matrix) start(ctx context.Context, g *group) error {
	const waiting = 10
	err := m.exec(ctx, "DROP TABLE IF EXISTS event_adds", fmt.Sprintf(`CREATE UNLOGGED TABLE event_adds AS
		SELECT %s, 'Café'::text AS title, '12"'::text AS content, NULL::numeric AS price, NULL::timestamptz AS updated
		FROM (SELECT generate_series(%d, %d::bigint) AS n) numbers`, gapped.sql, waiting+1, g.rows),
		"ALTER TABLE event_adds ADD PRIMARY KEY (id)", "VACUUM ANALYZE event_adds")
	if err != nil {
		return err
	}
	err = takeTurns(g.lines, m.rounds, func(l *line) (result, error) {
		err := m.exec(ctx, fmt.Sprintf("INSERT INTO event_adds SELECT id, %s FROM articles a WHERE id <= %d ON CONFLICT DO NOTHING", payload, waiting))
		if err != nil {
			return result{}, err
		}
		c, sent := l.contender, 0
		switch l.name {
		case "start-once":
			c.job.Where, sent = fmt.Sprint("id <= ", waiting), waiting
		case "start-check":
			c.args, c.says = []string{"check", "-c", c.settings}, ": ok, 1 task"
		default:
			c.args, c.says = []string{"run", "--dry-run", "-c", c.settings}, `"title":`
		}
		tally := newStandIn(sent, m.articles)
		server := httptest.NewServer(tally)
		defer server.Close()
		r, err := measure(ctx, c, m.url, server.URL, awaitExit)
		var left int
		err = cmp.Or(err, tally.complete(), m.db.QueryRowContext(ctx, "SELECT count(*) FROM event_adds WHERE id <= $1", waiting).Scan(&left))
		if err == nil && left != waiting-sent {
			err = fmt.Errorf("%d events are left, where %d should be", left, waiting-sent)
		}
		return r, err
	})
	return errors.Join(err, m.exec(ctx, "DROP TABLE event_adds"))
}
