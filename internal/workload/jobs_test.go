package workload

import (
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit/riottest"
)

// TestJobs plays lists of work that come to an end, and scores what their user
// sees: how long the list took, and how much of it was lost.
func TestJobs(t *testing.T) { judge(t, jobs) }

// listOn is a list of matches on an idle key. The timeout, if not 0, is each call's own.
func listOn(name string, keys map[string]string, n, workers int, timeout time.Duration, want scores) workload {
	return workload{name: name, keys: keys, length: 30 * minute, want: want, play: timedJob(n, workers, match.within(timeout))}
}

var twoDevKeys = map[string]string{"RGAPI-a": riottest.DevelopmentLimit, "RGAPI-b": riottest.DevelopmentLimit}

var jobs = []workload{
	listOn("70-in-a-row", dev, 70, 1, 0, scores{job: 12}),
	listOn("70-by-ten", dev, 70, 10, 0, scores{job: 6}),
	listOn("350-at-once", prod, 350, 350, 0, scores{job: 3}),
	listOn("page-by-five", dev, 22, 5, 10*second, scores{lost: 0, job: 3}),
	listOn("80-at-once-in-10s", dev, 80, 80, 10*second, scores{lost: 0, job: 7}),
	listOn("95-at-once-in-10s", dev, 95, 95, 10*second, scores{lost: 5, job: 11}),
	listOn("60-in-a-row-10s", dev, 60, 1, 10*second, scores{lost: 0, job: 10}),

	// The key's rate can serve these pools within their timeouts.
	listOn("2-workers-5s", dev, 600, 2, 5*second, scores{lost: 1, job: 730}),
	listOn("5-workers-10s", dev, 600, 5, 10*second, scores{lost: 1, job: 730}),
	listOn("16-workers-30s", dev, 600, 16, 30*second, scores{lost: 1, job: 730}),
	listOn("70-by-five-10s", dev, 70, 5, 10*second, scores{lost: 0, job: 85}),
	listOn("two-keys-8-workers", twoDevKeys, 1200, 8, 10*second, scores{lost: 2, job: 730}),
	listOn("100-workers-5s-prod", prod, 10000, 100, 5*second, scores{lost: 5, job: 210}),
	// It can only just serve these, and not after the burst that lets a short job finish.
	listOn("8-workers-10s", dev, 600, 8, 10*second, scores{lost: 100}),
	listOn("200-workers-5s-prod", prod, 10000, 200, 5*second, scores{lost: 450}),
	// It cannot serve this one, which must lose at least 100.
	listOn("10-workers-10s", dev, 600, 10, 10*second, scores{lost: 220}),

	{name: "poller", keys: dev, length: 120 * minute, want: scores{job: 7}, play: func(g *game) {
		g.repeat(5*minute, func() { g.timed(func() { g.fan(70, match) }) })
	}},
	{name: "through-an-outage", keys: prod, length: 20 * minute, want: scores{failed: 15, job: 870}, play: timedJob(10000, 50, match),
		fault: func(at time.Duration, _ *rand.Rand, _ *http.Request, w http.ResponseWriter) bool {
			return bare(w, at > minute && at < 11*minute, http.StatusServiceUnavailable)
		}},
}
