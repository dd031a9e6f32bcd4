package workload

import (
	"testing"
	"time"
)

// TestFleets plays several processes on one key, which share nothing but Riot's counts.
func TestFleets(t *testing.T) { judge(t, fleets) }

// crawlers starts processes one after another.
func crawlers(processes, workers int, apart time.Duration) func(*game) {
	return func(g *game) {
		for p := range processes {
			g.after(time.Duration(p)*apart, func() { g.crawl(workers, match.from(p)) })
		}
	}
}

// cron is a crawl, beside which a new process makes some calls at once every so often.
func cron(workers int, between time.Duration, calls int) func(*game) {
	return func(g *game) {
		g.crawl(workers, timeline)
		g.tasks.Go(func() {
			for p := 1; g.sleep(between); p++ {
				g.timed(func() { g.fan(calls, match.from(p)) })
			}
		})
	}
}

var fleets = []workload{
	{name: "three-crawlers", keys: prod, length: 10 * minute, quota: 30000, want: scores{overLimit: 2, unused: 4, skew: 1.4}, play: crawlers(3, 100, 0)},
	{name: "six-crawlers", keys: prod, length: 10 * minute, quota: 30000, want: scores{overLimit: 12, unused: 4, skew: 2}, play: crawlers(6, 40, 830*ms)},
	{name: "ten-crawlers-apart", keys: prod, length: 10 * minute, quota: 30000, want: scores{overLimit: 40, unused: 4, skew: 3}, play: crawlers(10, 25, 7*second)},
	{name: "sixteen-crawlers", keys: prod, length: 10 * minute, quota: 30000, want: scores{overLimit: 80, unused: 4, skew: 4}, play: crawlers(16, 20, 0)},
	{name: "two-crawlers-dev", keys: dev, length: 60 * minute, quota: 3000, want: scores{overLimit: 3, unused: 5, skew: 1.25}, play: crawlers(2, 16, 0)},
	{name: "eight-crawlers-dev", keys: dev, length: 60 * minute, quota: 3000, want: scores{overLimit: 100, unused: 7, skew: 2.5}, play: crawlers(8, 4, 0)},
	{name: "rolling-fleet", keys: prod, rolling: true, length: 10 * minute, want: scores{overLimit: 15}, play: crawlers(3, 60, 0)},
	{name: "bad-network-fleet", keys: prod, link: poor, length: 10 * minute, quota: 30000, want: scores{overLimit: 8, unused: 5, skew: 1.6}, play: crawlers(3, 60, 0)},
	{name: "site-and-worker", keys: prod, length: 20 * minute, quota: 60000, want: scores{overLimit: 2, unused: 5, urgentP99: 0.25},
		play: site(200, timeline.from(1), 3*second, 10, match)},
	{name: "bot-and-worker", keys: dev, length: 120 * minute, quota: 6000, want: scores{overLimit: 3, unused: 5, urgentP99: 1.5}, play: func(g *game) {
		g.crawl(16, timeline.from(1))
		// The worker's opening burst leaves little of the first window.
		g.after(2*minute, func() { g.every(30*second, func() { g.fan(3, match.high()) }) })
	}},
	{name: "pages-and-worker", keys: dev, length: 600 * minute, quota: 30000, want: scores{overLimit: 25, unused: 5, viewsLost: 30}, play: pages(1)},
	{name: "pages-and-workers-prod", keys: prod, length: 10 * minute, quota: 30000, want: scores{overLimit: 15, unused: 5, viewsLost: 8}, play: func(g *game) {
		for p := range 3 {
			g.crawl(60, timeline.from(p+1))
		}
		g.every(5*second, func() { g.view(0) })
	}},
	{name: "bursts-and-worker", keys: prod, length: 10 * minute, quota: 30000, want: scores{overLimit: 50, unused: 6},
		play: site(200, timeline.from(1), 20*second, 150, match)},
	// Every two minutes a new crawler starts, and the old one stops 20 s later.
	{name: "rolling-deploy", keys: prod, length: 20 * minute, quota: 60000, want: scores{overLimit: 2, unused: 4}, play: func(g *game) {
		for p := range 10 {
			g.after(time.Duration(p)*123*second, func() { g.crawlFor(143*second, 100, match.from(p)) })
		}
	}},
	{name: "cron-job", keys: prod, length: 20 * minute, quota: 60000, want: scores{overLimit: 2, unused: 4.5, job: 4}, play: cron(200, 57*second, 100)},
	// The margin of 3% must come back once the second process has gone.
	{name: "alone-again", keys: prod, length: 20 * minute, quota: 60000, want: scores{overLimit: 2, unused: 1.2}, play: func(g *game) {
		g.crawl(200, match)
		g.crawlFor(minute, 100, match.from(1))
	}},
}
