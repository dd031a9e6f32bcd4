package riotprom

import (
	"math"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/priority"
)

// gauges is where a scrape's gauges go.
type gauges chan<- prometheus.Metric

func (g gauges) set(d *prometheus.Desc, value int, labels ...string) {
	g <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(value), labels...)
}

// collectGauges reports the snapshot.
func (c *Collector) collectGauges(g gauges) {
	rejected := map[string]int{}
	for _, h := range c.Snapshot() {
		g.set(c.depth, h.Queued.Normal, h.Host, priority.Normal.String())
		g.set(c.depth, h.Queued.High, h.Host, priority.High.String())
		for _, b := range h.Buckets {
			rejected[b.Key] = 0
			if b.Benched {
				rejected[b.Key] = 1
			}
			if b.Pause > 0 {
				g.set(c.pause, int(math.Ceil(b.Pause.Seconds())), b.Key, h.Host, b.Operation)
			}
			if b.Operation == "" {
				c.collectApplication(g, h.Host, b)
			} else {
				c.collectMethod(g, h.Host, b)
			}
		}
	}
	for key, value := range rejected {
		g.set(c.rejected, value, key)
	}
}

func (c *Collector) collectApplication(g gauges, host string, b limiter.BucketState) {
	for _, w := range b.Windows {
		g.set(c.remaining, w.Remaining, b.Key, host, windowLabel(w))
		g.set(c.limit, w.Limit, b.Key, host, windowLabel(w))
	}
	for name, windows := range b.Budgets {
		for _, w := range windows {
			g.set(c.budgetRemaining, w.Remaining, b.Key, host, budgetLabel(name), windowLabel(w))
		}
	}
}

func (c *Collector) collectMethod(g gauges, host string, b limiter.BucketState) {
	for _, w := range b.Windows {
		g.set(c.methodRemaining, w.Remaining, b.Key, host, b.Operation, windowLabel(w))
		g.set(c.methodLimit, w.Limit, b.Key, host, b.Operation, windowLabel(w))
	}
}

func windowLabel(w limiter.WindowState) string { return strconv.Itoa(int(w.Span.Seconds())) }
