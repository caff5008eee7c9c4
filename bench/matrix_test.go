package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestLineJudgesMediansAndTheHighestPeak(t *testing.T) {
	bento := &entry{contender{title: "Bento"}, 6000, []result{{3, 4, 200}, {30, 4, 200}, {2, 4, 200}}}
	race := target{ratio: 2, cpu: 0.5, mib: 64}
	for _, c := range []struct {
		target  target
		beside  *entry
		results []result
		want    string
	}{
		{race, bento, []result{{1.5, 1, 30}, {1, 1, 65}, {9, 1, 30}}, "4,000/s | Bento: 2,000/s | 2.00 | 1.00 / 4.00 | 65 / 200 | 2x: met; 0.5x the CPU: met; 64 MiB: MISSED"},
		{race, bento, []result{{2, 3, 64}}, "3,000/s | Bento: 2,000/s | 1.50 | 3.00 / 4.00 | 64 / 200 | 2x: MISSED; 0.5x the CPU: MISSED; 64 MiB: met"},
		{target{growth: 20}, &entry{contender{title: "few"}, 60, []result{{seconds: 0.001}}}, []result{{seconds: 0.021}}, "21.0 ms | few: 1.0 ms | 21.00 |  |  | within 20x: MISSED"},
		{target{ms: 200}, nil, []result{{0.2, 0.1, 30}}, "200.0 ms |  |  | 0.10 | 30 | 200 ms: met"},
	} {
		l := line{entry: entry{contender{title: "case"}, 6000, c.results}, target: c.target, beside: c.beside}
		if got, want := l.markdown(), "| case | 6,000 | "+c.want+" |"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestScaleNoticesWhatGrowsFasterThanItsInput(t *testing.T) {
	for seconds, want := range map[float64]string{10: "| 1.00 | 0.20 | within 1.25x: met", 20: "| 2.00 | 0.20 | within 1.25x: MISSED"} {
		var out strings.Builder
		reportScale(&out, &entry{rows: 100, results: []result{{1, 1, 30}}}, &entry{rows: 1000, results: []result{{seconds, 1, 60}}})
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
}

func TestOnlyTakesPrefixes(t *testing.T) {
	chosen, err := pick(groups(1000), "mysql-i,keys-u,start-check")
	var names []string
	for _, g := range chosen {
		for _, l := range g.lines {
			names = append(names, l.name)
		}
	}
	if got := strings.Join(names, ","); err != nil || got != "keys-uuid,start-check,mysql-idx" {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := pick(groups(1000), "keys,oracle"); !strings.Contains(fmt.Sprint(err), `"oracle"`) {
		t.Errorf("got %v for an unknown case", err)
	}
}

func TestHistoryNoticesDisorder(t *testing.T) {
	event := func(id int) []arrival { return []arrival{{1, fmt.Appendf(nil, `{"document":1,"id":%d}`, id)}} }
	nothing := func() {}
	for want, send := range map[string]func(*history){
		"<nil>":                func(h *history) { h.apply(event(1), nothing); h.apply(append(event(2), event(3)...), nothing) },
		"went back":            func(h *history) { h.apply(append(event(2), event(1)...), nothing); h.apply(event(3), nothing) },
		"two requests at once": func(h *history) { h.apply(event(2), func() { h.apply(event(3), nothing) }) },
		"its last is 3":        func(h *history) { h.apply(event(2), nothing) },
	} {
		h := newHistory(1)
		send(h)
		if err := h.endsWith([]int{3}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestP99(t *testing.T) {
	var delays []time.Duration
	for d := time.Duration(200); d > 0; d-- {
		delays = append(delays, d)
	}
	if got := p99(delays); got != 198 {
		t.Errorf("got %d, want 198", got)
	}
}

func TestShapesLeadFromAReferenceToItsText(t *testing.T) {
	const rows = 200
	events := &table{db: testserver.Postgres(t).DB, server: "postgres", articles: articles(30)}
	if err := events.store(t.Context(), "articles", events.articles); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		reference string
		shape     shape
	}{
		{"id", shape{key: consecutive}},
		{"id", shape{key: scattered}},
		{"id", shape{key: uuid}},
		{"region || '/' || id", shape{key: composite}},
		{"id", shape{key: gapped, more: wideColumns(), expect: func(a article) expectation { return wide{a} }}},
		{"document", shape{key: gapped, changes: 5}},
	} {
		if err := c.shape.fill(t.Context(), events, rows); err != nil {
			t.Fatal(err)
		}
		var body string
		var count, nulls int
		err := events.db.QueryRowContext(t.Context(), `SELECT count(*), count(*) - count(price),
			string_agg('{"index":{"_id":"' || `+c.reference+` || E'"}}\n' || row_to_json(e) || E'\n', '') FROM event_adds e`).Scan(&count, &nulls, &body)
		if err != nil || count != rows || nulls == 0 {
			t.Fatalf("%s: %d rows, %d without a price, %v", c.shape.key.sql, count, nulls, err)
		}
		tally := c.shape.tally(events, rows)
		tally.every = 2
		post(t, listen(t, tally)+"/_bulk?filter_path=errors", body)
		if err := tally.complete(); err != nil {
			t.Errorf("%s: %v", c.shape.key.sql, err)
		}
	}
}
