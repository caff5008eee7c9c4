package admin

import (
	"context"
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tablefeed/tablefeed/connector"
)

func metric(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("tablefeed_"+name, help, labels, nil)
}

var (
	buildMetric   = metric("build_info", "Always 1, with the versions as labels.", "version", "goversion")
	healthyMetric = metric("healthy", "1 while /healthz answers 200.")
	reloadMetric  = metric("config_last_reload_successful", "0 if the configuration file, when last read, could not be put in force.")

	eventsMetric      = metric("events_total", "Events that were delivered, or set aside as dead letters.", "task", "outcome")
	retriesMetric     = metric("retries_total", "Attempts that ended in an error.", "task")
	deliveryMetric    = metric("delivery_duration_seconds", "How long a sink took to confirm a batch.", "task")
	backlogMetric     = metric("backlog_events", "Waiting events. Absent while they cannot be counted.", "task")
	ageMetric         = metric("oldest_event_age_seconds", "An upper bound on the age of the oldest waiting event.", "task")
	deadLettersMetric = metric("dead_letters", "Dead letters that are not superseded.", "task")
	lockMetric        = metric("lock_held", "1 if this instance is the one that runs the task.", "task", "group")
	pausedMetric      = metric("paused", "1 if the task is paused.", "task")
	failingMetric     = metric("failing", "1 if the task's last attempt ended in an error.", "task")
	successMetric     = metric("last_success_timestamp_seconds", "When the task last ran without an error. Absent if it never has.", "task")
)

func (a *api) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{a}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 16, ErrorHandling: promhttp.ContinueOnError})
}

// A collector reads the service at each scrape, so that a task's series go with the task.
type collector struct{ *api }

// Describe is empty, which spares registration a scrape.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(metric *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, labels...)
	}
	counter := func(metric *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(metric, prometheus.CounterValue, float64(value), labels...)
	}
	gauge(buildMetric, 1, c.version, runtime.Version())
	gauge(healthyMetric, oneIf(c.service.Health(c.unhealthyAfter) == nil))
	gauge(reloadMetric, oneIf(c.service.ReloadError() == nil))
	for _, t := range c.service.Tasks(context.Background()) {
		name := label(t.Name)
		counter(eventsMetric, t.Delivered, name, "delivered")
		counter(eventsMetric, t.SetAside, name, "set_aside")
		counter(retriesMetric, t.Retries, name)
		out <- deliveries(t)
		gauge(ageMetric, t.Lag.Seconds(), name)
		if t.StateRead {
			gauge(deadLettersMetric, float64(t.DeadLetters), name)
		}
		gauge(lockMetric, oneIf(t.Leading), name, label(t.Group))
		gauge(pausedMetric, oneIf(t.Paused), name)
		gauge(failingMetric, oneIf(t.LastError != ""), name)
		if t.Backlog >= 0 {
			gauge(backlogMetric, float64(t.Backlog), name)
		}
		if !t.LastSuccess.IsZero() {
			gauge(successMetric, float64(t.LastSuccess.UnixNano())/float64(time.Second), name)
		}
	}
}

func deliveries(t connector.TaskState) prometheus.Metric {
	buckets, count := make(map[float64]uint64), uint64(0)
	for i, n := range t.Deliveries {
		if count += n; i < len(connector.DeliveryBuckets) {
			buckets[connector.DeliveryBuckets[i]] = count
		}
	}
	return prometheus.MustNewConstHistogram(deliveryMetric, count, t.DeliverySeconds, buckets, label(t.Name))
}

// label makes a name the UTF-8 that Prometheus requires.
func label(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
