package admin

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// scrape returns the values by series, without the label of the rig's task.
func (r *rig) scrape() map[string]float64 {
	r.Helper()
	status, text, _ := r.send("GET /metrics", "", "Authorization", "")
	if status != 200 {
		r.Fatalf("/metrics: %d %s", status, text)
	}
	values := make(map[string]float64)
	for line := range strings.Lines(strings.NewReplacer(`{task="Parts"}`, "", `,task="Parts"`, "").Replace(text)) {
		if series, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(series, "tablefeed_") {
			var err error
			values[series], err = strconv.ParseFloat(value, 64)
			r.must(err)
		}
	}
	return values
}

func TestMetricsCountAndAreDocumented(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t)).start("", "")
	r.db.Exec(t, "INSERT INTO events VALUES (1, 'add', 'a'), (2, 'add', 'b'), (3, 'bad', 'c')")
	r.await("/api/tasks", "tasks.0.[dead_letters,backlog,delivered]", "[1,0,2]")
	r.until("the run to end", func() bool { return r.scrape()["tablefeed_last_success_timestamp_seconds"] > 0 })
	values := r.scrape()
	for series, want := range map[string]float64{
		`events_total{outcome="delivered"}`: 2, `events_total{outcome="set_aside"}`: 1, "backlog_events": 0, "oldest_event_age_seconds": 0,
		"dead_letters": 1, `lock_held{group="Parts"}`: 1, "paused": 0, "failing": 0, "healthy": 1, "config_last_reload_successful": 1,
		"delivery_duration_seconds_count": 1, `delivery_duration_seconds_bucket{task="Parts",le="30"}`: 1,
	} {
		if got, found := values["tablefeed_"+series]; got != want || !found {
			t.Errorf("%s is %v (found: %t), want %v", series, got, found, want)
		}
	}

	names := func(text string) []string {
		found := regexp.MustCompile(`tablefeed_\w+`).FindAllString(regexp.MustCompile(`_(bucket|sum|count)\b`).ReplaceAllString(text, ""), -1)
		slices.Sort(found)
		return slices.Compact(found)
	}
	served := names(strings.Join(slices.Collect(maps.Keys(values)), " "))
	manual, err := os.ReadFile("../../docs/api.md")
	r.must(err)
	if documented := names(string(manual)); !slices.Equal(documented, served) {
		t.Errorf("docs/api.md has %q, but there are %q", documented, served)
	}
	rules, err := os.ReadFile("../../docs/alerts.yml")
	r.must(err)
	used := names(string(rules))
	if len(used) == 0 || slices.ContainsFunc(used, func(name string) bool { return !slices.Contains(served, name) }) {
		t.Errorf("docs/alerts.yml uses %q, but there are %q", used, served)
	}
}

func TestMetricsAndHealthDuringAnOutage(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*testserver.Proxy){"cut": (*testserver.Proxy).Cut, "silent": (*testserver.Proxy).Silence} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, testserver.Postgres(t))
			proxy := testserver.NewProxy(t, r.db.URL)
			r.db.URL = proxy.URL
			r.start("UnhealthyAfter=200ms", "Timeout=1s\n")
			healthIs := func(want int) func() bool {
				return func() bool { status, _, _ := r.send("GET /healthz", "", "Authorization", ""); return status == want }
			}
			r.until("a first count", func() bool { _, counted := r.scrape()["tablefeed_backlog_events"]; return counted })

			fault(proxy)
			r.db.Exec(t, "INSERT INTO events VALUES (1, 'add', 'a')")
			r.until("the outage to show", func() bool {
				values := r.scrape()
				_, counted := values["tablefeed_backlog_events"]
				return !counted && values["tablefeed_healthy"] == 0 && values["tablefeed_failing"] == 1 && values["tablefeed_retries_total"] > 0
			})
			if before, after := r.scrape()["tablefeed_oldest_event_age_seconds"], r.scrape()["tablefeed_oldest_event_age_seconds"]; before <= 0 || after <= before {
				t.Errorf("the age went from %v to %v", before, after)
			}
			if status, why, _ := r.send("GET /healthz", ""); status != 503 || !strings.Contains(why, "[Parts]") || strings.Contains(why, "127.0.0.1") {
				t.Errorf("/healthz: %d %s", status, why)
			}
			r.want(200, "GET /api/tasks", "", "tasks.0.state", "failing", "tasks.0.[backlog]", "[null]")

			proxy.Restore()
			r.until("health", healthIs(200))
			r.await("/api/search", "hits.#", "1") // perhaps sent twice, as Timeout is short
		})
	}
}
