package workload

import (
	"net/http"
	"testing"

	"github.com/riotlimit/riotlimit/riottest"
)

// TestNeighbours plays callers whose deadline, bad luck or appetite must not fall on another.
func TestNeighbours(t *testing.T) { judge(t, neighbours) }

var neighbours = []workload{
	// A poller asks for six times the quota, each call with a timeout. Commands come from the start.
	{name: "poller-and-commands", keys: dev, length: 60 * minute, want: scores{viewsLost: 0}, play: func(g *game) {
		g.repeat(minute, func() { g.tasks.Go(func() { g.fan(300, timeline.within(55*second)) }) })
		g.after(10*second, func() {
			g.repeat(97*second, func() { g.viewed(g.fan(3, match.high().within(3*second))) })
		})
	}},
	// A site starts with its crawler, and somebody opens a page ten seconds later.
	{name: "first-page", keys: dev, length: 2 * minute, want: scores{viewsLost: 0}, play: func(g *game) {
		g.crawl(16, timeline)
		g.after(10*second, func() { g.view(0) })
	}},
	// A bot polls three accounts that always give a 500. Its users ask for healthy ones.
	{name: "broken-accounts", keys: dev, length: 60 * minute, want: scores{viewsLost: 1}, play: func(g *game) {
		polled := account.failing()
		polled.id = 1
		g.repeat(minute, func() { g.fan(3, polled) })
		g.every(47*second, func() { g.viewed(g.do(account.within(5 * second))) })
	}},
	// All the matches of one platform give a 500. Another platform has the same host.
	{name: "broken-platform", keys: prod, length: 10 * minute, want: scores{viewsLost: 1}, play: func(g *game) {
		g.crawl(20, match.failing())
		g.every(5*second, func() { g.viewed(g.do(match.high().within(3 * second))) })
	}},
	// The first of 501 calls meets one 503.
	{name: "retry-keeps-place", keys: dev, length: 12 * minute, want: scores{job: 10}, play: func(g *game) {
		g.must(g.gateway.Script(riottest.Fault{Status: http.StatusServiceUnavailable}))
		timedJob(1, 1, match)(g)
		g.after(ms, func() { g.fan(500, match) })
	}},
	// One worker on accounts and eight on matches, after a single urgent call.
	{name: "lone-worker", keys: dev, length: 40 * minute, want: scores{job: 1300}, play: func(g *game) {
		g.after(0, func() { g.do(match.high()) })
		g.crawl(1, account)
		timedJob(500, 8, match)(g)
	}},
	// Two tenants want one tight method, and one of them also crawls another.
	{name: "tenant-on-two", keys: prod, length: 10 * minute, want: scores{job: 120}, play: func(g *game) {
		g.crawl(8, ladder.of("b"))
		g.crawl(8, mastery.of("a"))
		g.after(minute, func() { timedJob(250, 8, ladder.of("a"))(g) })
	}},
}
