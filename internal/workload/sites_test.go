package workload

import "testing"

// TestSites plays whole pages, and customers who share one limiter.
func TestSites(t *testing.T) { judge(t, sites) }

// pages is a crawl in the given process, with a view of a new profile about every three minutes.
func pages(crawler int) func(*game) {
	return func(g *game) {
		g.crawl(16, timeline.from(crawler))
		g.every(3*minute, func() { g.view(0) })
	}
}

var sites = []workload{
	{name: "pages-dev", keys: dev, length: 600 * minute, quota: 30000, want: targets{lost: 6, unused: 1}, play: pages(0)},
	{name: "quiet-bot", keys: dev, length: 600 * minute, quota: 30000, want: targets{urgentP99: 1.5, unused: 0.5},
		play: site(16, timeline, 15*minute, 3, match)},
	{name: "greedy-tenant", keys: prod, length: 10 * minute, quota: 30000, want: targets{job: 0.6, unused: 1}, play: func(g *game) {
		greedy, modest := match, match
		greedy.tenant, modest.tenant = "greedy", "modest"
		g.crawl(500, greedy)
		g.every(2*second, func() { g.timed(func() { g.fan(3, modest) }) })
	}},
}
