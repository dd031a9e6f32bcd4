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
	{name: "stray-503", keys: prod, length: 10 * minute, quota: 29000, want: targets{failed: 1, unused: 2}, play: crawl(200, match),
		fault: func(_ time.Duration, rng *rand.Rand, _ *http.Request, w http.ResponseWriter) bool {
			return bare(w, rng.IntN(30) == 0, http.StatusServiceUnavailable)
		}},
	{name: "bare-429s", keys: prod, length: 16 * minute, quota: 33000, want: targets{failed: 15, faults: 150, unused: 12},
		fault: func(at time.Duration, _ *rand.Rand, _ *http.Request, w http.ResponseWriter) bool {
			return bare(w, at > minute && at < 6*minute, http.StatusTooManyRequests)
		},
		play: func(g *game) {
			g.crawl(100, match)
			g.crawl(100, timeline)
		}},
	{name: "sick-neighbour", keys: prod, length: 20 * minute, want: targets{urgentP99: 0.25},
		fault: func(at time.Duration, _ *rand.Rand, req *http.Request, w http.ResponseWriter) bool {
			sick := strings.HasPrefix(req.URL.Path, "/lol/summoner") && at%(100*second) < 5*second
			return bare(w, sick, http.StatusTooManyRequests, "X-Rate-Limit-Type", "service", "Retry-After", "20")
		},
		play: func(g *game) {
			g.every(second, func() { g.do(summoner) })
			g.every(second+1, func() { g.do(mastery.high()) })
		}},
	{name: "callers-leave", keys: prod, length: 10 * minute, quota: 30000, want: targets{unused: 2}, play: func(g *game) {
		leaves := match.optional()
		leaves.patience = 5 * second
		g.every(second/100, func() { g.do(leaves) })
	}},
	{name: "timeout-crawl", keys: prod, length: 10 * minute, quota: 30000, want: targets{unused: 1.5, lost: 1}, play: func(g *game) {
		for range 300 {
			g.tasks.Go(func() {
				for g.ctx.Err() == nil {
					answered := g.do(match.within(10 * second).optional())
					g.viewed(answered)
					if !answered {
						g.sleep(100 * ms)
					}
				}
			})
		}
	}},
	{name: "timeout-crawl-dev", keys: dev, length: 240 * minute, quota: 12000, want: targets{unused: 1, lost: 10}, play: func(g *game) {
		g.crawl(8, timeline.within(10*second).optional())
		g.every(11*minute, func() { g.viewed(g.fan(3, match.high().within(5*second).optional())) })
	}},
	{name: "one-deadline", keys: dev, length: 2 * minute, want: targets{job: 15}, play: func(g *game) {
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
