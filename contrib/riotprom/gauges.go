package riotprom

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/priority"
)

// collectGauges reports the registry's snapshot.
func (c *Collector) collectGauges(out chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(value), labels...)
	}
	seconds := func(w limiter.WindowState) string { return strconv.Itoa(int(w.Span.Seconds())) }
	depths, rejected := map[string]limiter.Queued{}, map[string]int{}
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
			rejected[b.Key] = 0
			if b.Benched {
				rejected[b.Key] = 1
			}
			for _, w := range b.Windows {
				gauge(c.remaining, w.Remaining, b.Key, host, seconds(w))
				gauge(c.limit, w.Limit, b.Key, host, seconds(w))
			}
			for name, windows := range b.Budgets {
				for _, w := range windows {
					gauge(c.budgetRemaining, w.Remaining, b.Key, host, budgetLabel(name), seconds(w))
				}
			}
		}
	}
	for host, queued := range depths {
		gauge(c.depth, queued.Normal, host, priority.Normal.String())
		gauge(c.depth, queued.High, host, priority.High.String())
	}
	for key, value := range rejected {
		gauge(c.rejected, value, key)
	}
}
