package workload

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/cache"
)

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
	{name: "pages-dev", keys: dev, length: 600 * minute, quota: 30000, want: scores{viewsLost: 4, unused: 1}, play: pages(0)},
	{name: "quiet-bot", keys: dev, length: 600 * minute, quota: 30000, want: scores{urgentP99: 1.5, unused: 0.5},
		play: site(16, timeline, 15*minute, 3, match)},
	{name: "greedy-tenant", keys: prod, length: 10 * minute, quota: 30000, want: scores{job: 0.6, unused: 1}, play: func(g *game) {
		g.crawl(500, match.of("greedy"))
		g.every(2*second, func() { g.timed(func() { g.fan(3, match.of("modest")) }) })
	}},
}

// TestRepeats plays calls that ask for the same things again, with the cache on.
// It also plays some that never do, which the cache must not change.
func TestRepeats(t *testing.T) {
	all := slices.Concat(repeats, troubles[3:4], sites[2:])
	for i := range all {
		all[i].options = []riotlimit.Option{riotlimit.WithCache(cache.Config{})}
	}
	judge(t, all)
}

var repeats = []workload{
	// Two views a second of players who differ in fame, and once a minute 50 at once of a new one.
	{name: "famous-players", keys: prod, length: 20 * minute, want: scores{viewsLost: 0.5, spent: 0.3}, play: func(g *game) {
		var mu sync.Mutex
		fame := rand.NewZipf(rand.New(rand.NewPCG(g.seed, 2)), 1.2, 1, 100_000)
		g.every(second/2, func() {
			mu.Lock()
			player := 1 + int(fame.Uint64())
			mu.Unlock()
			g.view(player)
		})
		g.tasks.Go(func() {
			for star := 200_000; g.sleep(minute); star++ {
				for range 50 {
					g.tasks.Go(func() { g.view(star) })
				}
			}
		})
	}},
	// A crawler has queued the matches that a page then asks for.
	{name: "queued-already", keys: dev, length: 10 * minute, want: scores{job: 1.5, spent: 0.97}, play: func(g *game) {
		backlog, page := match, match.high()
		backlog.id, page.id = 1, 291
		g.after(0, func() { g.fan(300, backlog) })
		g.after(30*second, func() { g.timed(func() { g.fan(10, page) }) })
	}},
}
