package riotprom

import (
	"slices"

	"github.com/riotlimit/riotlimit/limiter"
)

// Snapshot returns the part of the registry's snapshot that the gauges cover. It leaves out
// unlisted operations, and keys past the bound. Hosts past the bound come last as one,
// "other", which has a queue but no buckets, since their quotas do not add up.
func (c *Collector) Snapshot() []limiter.HostState {
	var hosts []limiter.HostState
	others, hasOthers := limiter.HostState{Host: other}, false
	for _, h := range c.registry.Snapshot() {
		if c.hosts.label(h.Host) == other {
			others.Queued.Normal += h.Queued.Normal
			others.Queued.High += h.Queued.High
			hasOthers = true
			continue
		}
		h.Buckets = labelled(h.Buckets)
		hosts = append(hosts, h)
	}
	if hasOthers {
		hosts = append(hosts, others)
	}
	return hosts
}

// labelled returns those of one host's buckets that have labels of their own.
func labelled(buckets []limiter.BucketState) []limiter.BucketState {
	// Two keys may have one label, and Prometheus refuses a series that comes twice.
	buckets = slices.CompactFunc(buckets, func(a, b limiter.BucketState) bool { return a.Key == b.Key && a.Operation == b.Operation })
	keys := map[string]bool{}
	return slices.DeleteFunc(buckets, func(b limiter.BucketState) bool {
		if len(keys) < mostKeys {
			keys[b.Key] = true
		}
		return !keys[b.Key] || operationLabel(b.Operation) == other
	})
}
