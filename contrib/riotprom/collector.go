// Package riotprom reports what riotlimit does as Prometheus metrics:
//
//	registry := limiter.NewRegistry()
//	collector := riotprom.NewCollector(registry)
//	prometheus.MustRegister(collector)
//	client, err := riotlimit.Wrap(http.DefaultClient, riotlimit.WithRegistry(registry), riotlimit.WithHooks(collector.Hooks()))
//
// dashboard.json, beside this file, is a Grafana dashboard for them.
package riotprom

import (
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
)

// A Collector is a prometheus.Collector. Its gauges come from a registry's
// snapshot at each scrape, and the rest from its Hooks.
type Collector struct {
	registry *limiter.Registry
	hosts    hostLabels

	admissions, budgetAdmissions, replies, retries, rateLimited, cacheUses *prometheus.CounterVec
	wait, upstream                                                         *prometheus.HistogramVec
	depth, remaining, limit, budgetRemaining, rejected                     *prometheus.Desc
	methodRemaining, methodLimit, pause                                    *prometheus.Desc

	started sync.Map // of each seriesSet whose counters exist
}

var _ prometheus.Collector = (*Collector)(nil)

// NewCollector returns a Collector for the transports that use registry.
func NewCollector(registry *limiter.Registry) *Collector {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	waits := []float64{0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300}
	return &Collector{
		registry:         registry,
		admissions:       counter("riotlimit_admissions_total", "Waits for quota, by how they ended.", "host", "priority", "outcome"),
		budgetAdmissions: counter("riotlimit_budget_admissions_total", "Waits for quota within a budget, by how they ended.", "host", "budget", "outcome"),
		cacheUses:        counter("riotlimit_cache_requests_total", "Requests that the cache could have answered, by where the reply came from.", "host", "result"),
		replies:          counter("riotlimit_upstream_replies_total", "Attempts sent to Riot, by status.", "host", "operation", "status"),
		retries:          counter("riotlimit_retries_total", "Retries, by the status that caused them.", "host", "status"),
		rateLimited:      counter("riotlimit_429s_total", "Replies with status 429, by limit type.", "host", "type"),
		wait:             histogram("riotlimit_queue_wait_seconds", "Time that admitted attempts waited for quota.", waits, "host", "priority"),
		upstream:         histogram("riotlimit_upstream_duration_seconds", "Time from an attempt's send to its reply.", prometheus.DefBuckets, "host"),
		depth:            gauge("riotlimit_queue_depth", "Requests that wait for quota.", "host", "priority"),
		remaining:        gauge("riotlimit_quota_remaining", "Requests left in an application window.", "key", "host", "window_seconds"),
		budgetRemaining:  gauge("riotlimit_budget_remaining", "Requests left in a budget's share of an application window.", "key", "host", "budget", "window_seconds"),
		rejected:         gauge("riotlimit_key_rejected", "1 while Riot keeps rejecting a key.", "key"),
		limit:            gauge("riotlimit_quota_limit", "Requests that an application window allows.", "key", "host", "window_seconds"),
		methodRemaining:  gauge("riotlimit_method_remaining", "Requests left in a method's window.", "key", "host", "operation", "window_seconds"),
		methodLimit:      gauge("riotlimit_method_limit", "Requests that a method's window allows.", "key", "host", "operation", "window_seconds"),
		pause:            gauge("riotlimit_pause_seconds", "Time left of a pause, while it lasts. Without an operation, it holds all of them.", "key", "host", "operation"),
	}
}

// Hooks returns the hooks to pass to riotlimit.WithHooks.
func (c *Collector) Hooks() report.Hooks {
	return report.Hooks{
		Admission: func(a report.Admission) {
			host := c.start(a.Request)
			if a.Budget != "" {
				c.budgetAdmissions.WithLabelValues(host, budgetLabel(a.Budget), string(a.Outcome)).Inc()
			}
			c.admissions.WithLabelValues(host, a.Priority.String(), string(a.Outcome)).Inc()
			if a.Outcome == report.Admitted {
				c.wait.WithLabelValues(host, a.Priority.String()).Observe(a.Waited.Seconds())
			}
		},
		Reply: func(r report.Reply) {
			host := c.start(r.Request)
			c.replies.WithLabelValues(host, operationLabel(r.Operation), statusLabel(r.Status)).Inc()
			c.upstream.WithLabelValues(host).Observe(r.Took.Seconds())
			if r.Status == http.StatusTooManyRequests {
				c.rateLimited.WithLabelValues(host, typeLabel(r.LimitType)).Inc()
			}
		},
		Retry: func(r report.Retry) { c.retries.WithLabelValues(c.hosts.label(r.Host), statusLabel(r.Status)).Inc() },
		CacheUse: func(u report.CacheUse) {
			host := c.hosts.label(u.Host)
			for _, result := range []report.CacheResult{report.CacheHit, report.CacheMerged, report.CacheMiss} {
				c.cacheUses.WithLabelValues(host, string(result))
			}
			c.cacheUses.WithLabelValues(host, string(u.Result)).Inc()
		},
	}
}

type seriesSet struct{ host, operation string }

// start makes the known series for a request at 0, and returns its host's label.
// Prometheus's rate cannot see the step to a series' first value.
func (c *Collector) start(r report.Request) (host string) {
	set := seriesSet{c.hosts.label(r.Host), operationLabel(r.Operation)}
	if _, again := c.started.LoadOrStore(set, true); again {
		return set.host
	}
	for _, limitType := range limitTypes {
		c.rateLimited.WithLabelValues(set.host, limitType)
	}
	for _, status := range []int{0, http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout} {
		c.retries.WithLabelValues(set.host, statusLabel(status))
		c.replies.WithLabelValues(set.host, set.operation, statusLabel(status))
	}
	for _, outcome := range []report.Outcome{report.Admitted, report.Cancelled, report.PastDeadline, report.PastMaxWait, report.QueueFull} {
		c.admissions.WithLabelValues(set.host, priority.Normal.String(), string(outcome))
		c.admissions.WithLabelValues(set.host, priority.High.String(), string(outcome))
	}
	return set.host
}

func (c *Collector) vectors() []prometheus.Collector {
	return []prometheus.Collector{c.admissions, c.budgetAdmissions, c.cacheUses, c.replies, c.retries, c.rateLimited, c.wait, c.upstream}
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, v := range c.vectors() {
		v.Describe(out)
	}
	for _, d := range []*prometheus.Desc{c.depth, c.remaining, c.limit, c.budgetRemaining, c.rejected, c.methodRemaining, c.methodLimit, c.pause} {
		out <- d
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	for _, v := range c.vectors() {
		v.Collect(out)
	}
	c.collectGauges(out)
}
