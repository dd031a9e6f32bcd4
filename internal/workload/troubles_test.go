package workload

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"
)

// TestTroubles plays failing replies, timeouts, and callers who leave.
func TestTroubles(t *testing.T) { judge(t, troubles) }

// bare answers with a status and no rate-limit headers, if it applies.
func bare(w http.ResponseWriter, applies bool, status int, header ...string) bool {
	if applies {
		clear(w.Header())
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
	}
	return applies
}

var troubles = []workload{
	{name: "stray-503", keys: prod, length: 10 * minute, quota: 29000, want: scores{failed: 1, unused: 2}, play: crawl(200, match),
		fault: func(_ time.Duration, rng *rand.Rand, _ *http.Request, w http.ResponseWriter) bool {
			return bare(w, rng.IntN(30) == 0, http.StatusServiceUnavailable)
		}},
	{name: "bare-429s", keys: prod, length: 16 * minute, quota: 33000, want: scores{failed: 15, faults: 150, unused: 12},
		fault: func(at time.Duration, _ *rand.Rand, _ *http.Request, w http.ResponseWriter) bool {
			return bare(w, at > minute && at < 6*minute, http.StatusTooManyRequests)
		},
		play: func(g *game) {
			g.crawl(100, match)
			g.crawl(100, timeline)
		}},
	{name: "sick-neighbour", keys: prod, length: 20 * minute, want: scores{urgentP99: 0.25},
		fault: func(at time.Duration, _ *rand.Rand, req *http.Request, w http.ResponseWriter) bool {
			sick := strings.HasPrefix(req.URL.Path, "/lol/summoner") && at%(100*second) < 5*second
			return bare(w, sick, http.StatusTooManyRequests, "X-Rate-Limit-Type", "service", "Retry-After", "20")
		},
		play: func(g *game) {
			g.every(second, func() { g.do(summoner) })
			g.every(second+1, func() { g.do(mastery.high()) })
		}},
	{name: "callers-leave", keys: prod, length: 10 * minute, quota: 30000, want: scores{unused: 2}, play: func(g *game) {
		leaves := match
		leaves.patience = 5 * second
		g.every(second/100, func() { g.do(leaves) })
	}},
	{name: "timeout-crawl", keys: prod, length: 10 * minute, quota: 30000, want: scores{unused: 1.5, lost: 400}, play: crawl(300, match.within(10*second))},
	{name: "timeout-crawl-dev", keys: dev, length: 240 * minute, quota: 12000, want: scores{unused: 1, viewsLost: 10}, play: func(g *game) {
		g.crawl(8, timeline.within(10*second))
		g.every(11*minute, func() { g.viewed(g.fan(3, match.high().within(5*second))) })
	}},
	{name: "one-deadline", keys: dev, length: 2 * minute, want: scores{job: 15, lost: 0}, play: func(g *game) {
		deadline := time.Now().Add(30 * second)
		g.after(0, func() {
			g.timed(func() {
				for range 80 {
					g.do(match.within(max(time.Until(deadline), 1)))
				}
			})
		})
	}},
}
