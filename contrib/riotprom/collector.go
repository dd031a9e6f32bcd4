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
	"strconv"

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

	admissions, replies, retries, rateLimited *prometheus.CounterVec
	wait, upstream                            *prometheus.HistogramVec
	depth, remaining, limit                   *prometheus.Desc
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
		registry:    registry,
		admissions:  counter("riotlimit_admissions_total", "Waits for quota, by how they ended.", "host", "priority", "outcome"),
		replies:     counter("riotlimit_upstream_replies_total", "Attempts sent to Riot, by status.", "host", "operation", "status"),
		retries:     counter("riotlimit_retries_total", "Retries, by the status that caused them.", "host", "status"),
		rateLimited: counter("riotlimit_429s_total", "Replies with status 429, by limit type.", "host", "type"),
		wait:        histogram("riotlimit_queue_wait_seconds", "Time that admitted attempts waited for quota.", waits, "host", "priority"),
		upstream:    histogram("riotlimit_upstream_duration_seconds", "Time from an attempt's send to its reply.", prometheus.DefBuckets, "host"),
		depth:       gauge("riotlimit_queue_depth", "Requests that wait for quota.", "host", "priority"),
		remaining:   gauge("riotlimit_quota_remaining", "Requests left in an application window.", "key", "host", "window_seconds"),
		limit:       gauge("riotlimit_quota_limit", "Requests that an application window allows.", "key", "host", "window_seconds"),
	}
}

// Hooks returns the hooks to pass to riotlimit.WithHooks.
func (c *Collector) Hooks() report.Hooks {
	return report.Hooks{
		Admission: func(a report.Admission) {
			host := c.hosts.label(a.Host)
			c.admissions.WithLabelValues(host, a.Priority.String(), string(a.Outcome)).Inc()
			if a.Outcome == report.Admitted {
				c.wait.WithLabelValues(host, a.Priority.String()).Observe(a.Waited.Seconds())
			}
		},
		Reply: func(r report.Reply) {
			host := c.hosts.label(r.Host)
			c.replies.WithLabelValues(host, operationLabel(r.Operation), statusLabel(r.Status)).Inc()
			c.upstream.WithLabelValues(host).Observe(r.Took.Seconds())
			if r.Status == http.StatusTooManyRequests {
				c.rateLimited.WithLabelValues(host, typeLabel(r.LimitType)).Inc()
			}
		},
		Retry: func(r report.Retry) { c.retries.WithLabelValues(c.hosts.label(r.Host), statusLabel(r.Status)).Inc() },
	}
}

func (c *Collector) vectors() []prometheus.Collector {
	return []prometheus.Collector{c.admissions, c.replies, c.retries, c.rateLimited, c.wait, c.upstream}
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, v := range c.vectors() {
		v.Describe(out)
	}
	for _, d := range []*prometheus.Desc{c.depth, c.remaining, c.limit} {
		out <- d
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	for _, v := range c.vectors() {
		v.Collect(out)
	}
	gauge := func(d *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(value), labels...)
	}
	depths := map[string]limiter.Queued{}
	for _, h := range c.registry.Snapshot() {
		host := c.hosts.label(h.Host)
		depths[host] = limiter.Queued{Normal: depths[host].Normal + h.Queued.Normal, High: depths[host].High + h.Queued.High}
		if host != h.Host {
			continue // quotas of different hosts do not add up
		}
		keys := map[string]bool{}
		for _, b := range h.Buckets {
			if b.Operation != "" || keys[b.Key] || len(keys) == mostKeys {
				continue
			}
			keys[b.Key] = true
			for _, w := range b.Windows {
				seconds := strconv.Itoa(int(w.Span.Seconds()))
				gauge(c.remaining, w.Remaining, b.Key, host, seconds)
				gauge(c.limit, w.Limit, b.Key, host, seconds)
			}
		}
	}
	for host, queued := range depths {
		gauge(c.depth, queued.Normal, host, priority.Normal.String())
		gauge(c.depth, queued.High, host, priority.High.String())
	}
}
