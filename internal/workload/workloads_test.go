package workload

import (
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/riottest"
)

// A workload is traffic, the gateway that it meets, and the scores to reach.
type workload struct {
	name         string
	keys         map[string]string
	methodLimits map[string]string
	link         link // the default is usual
	rolling      bool
	length       time.Duration
	options      []riotlimit.Option
	plain        bool // the plain limiter takes the place of ours
	// fault may answer in place of Riot's service, and reports whether it did.
	fault func(at time.Duration, rng *rand.Rand, req *http.Request, w http.ResponseWriter) bool
	play  func(*game)

	// quota is how many calls the limits allow in all, if unused is scored.
	quota int
	// slice is the unit of time, if peak is scored.
	slice time.Duration
	want  scores
}

const (
	ms     = time.Millisecond
	second = time.Second
	minute = time.Minute

	devKey, prodKey = "RGAPI-dev", "RGAPI-prod"
)

var (
	dev  = map[string]string{devKey: riottest.DevelopmentLimit}
	prod = map[string]string{prodKey: riottest.ProductionLimit}

	usual = link{delay{15 * ms, 10 * ms, 300 * ms}, delay{35 * ms, 60 * ms, second}}
	poor  = link{delay{80 * ms, 150 * ms, 3 * second}, usual.back}
	slow  = link{usual.there, delay{second, 2 * second, 20 * second}}

	match      = call{host: "europe", path: "/lol/match/v5/matches/EUW1_%d"}
	timeline   = call{host: "europe", path: "/lol/match/v5/matches/EUW1_%d/timeline"}
	matchList  = call{host: "europe", path: "/lol/match/v5/matches/by-puuid/p%d/ids"}
	account    = call{host: "europe", path: "/riot/account/v1/accounts/by-riot-id/p%d/EUW"}
	summoner   = call{host: "euw1", path: "/lol/summoner/v4/summoners/by-puuid/p%d"}
	mastery    = call{host: "euw1", path: "/lol/champion-mastery/v4/champion-masteries/by-puuid/p%d"}
	challenger = call{host: "euw1", path: "/lol/league/v4/challengerleagues/by-queue/RANKED_SOLO_5x5?n=%d"}
	ladder     = call{host: "euw1", path: "/lol/league/v4/entries/RANKED_SOLO_5x5/GOLD/II?page=%d"}
)

func (c call) high() call                  { c.urgent = true; return c }
func (c call) within(d time.Duration) call { c.timeout = d; return c }
func (c call) failing() call               { c.broken = true; return c }
func (c call) of(tenant string) call       { c.tenant = tenant; return c }

func (c call) from(process int) call { c.process = process; return c }

func crawl(workers int, c call) func(*game) { return func(g *game) { g.crawl(workers, c) } }

// site is a crawl with page views, each of some urgent calls at once.
func site(workers int, crawled call, between time.Duration, calls int, viewed call) func(*game) {
	return func(g *game) {
		g.crawl(workers, crawled)
		g.every(between, func() { g.fan(calls, viewed.high()) })
	}
}

// sharing is a crawl while another program, which never waits, spends the same key.
func sharing(key string, workers int, between time.Duration) func(*game) {
	return func(g *game) {
		g.crawl(workers, match)
		g.every(between, func() { g.gateway.Spend(key, "europe", "match-v5.getTimeline") })
	}
}

// restart is a crawl that starts some time after an earlier process spent its part.
func restart(key string, workers, spent int, ago time.Duration) func(*game) {
	return func(g *game) {
		for range spent {
			g.gateway.Spend(key, "europe", "match-v5.getMatch")
		}
		g.after(ago, func() { g.crawl(workers, match) })
	}
}

func changing(to string) func(*game) {
	return func(g *game) {
		g.crawl(300, match)
		g.after(5*minute+second, func() { g.must(g.gateway.SetKey(prodKey, to)) })
	}
}

// timedJob is n calls for a pool of workers.
func timedJob(n, workers int, c call) func(*game) {
	return func(g *game) { g.after(0, func() { g.timed(func() { g.work(n, workers, c) }) }) }
}

var siteProd = workload{name: "site-prod", keys: prod, length: 20 * minute, quota: 60000, want: scores{unused: 1.5, urgentP99: 0.25},
	play: site(200, timeline, 3*second, 10, match)}

// TestOneProcess plays a single process, mostly against a healthy Riot.
func TestOneProcess(t *testing.T) { judge(t, oneProcess) }

var oneProcess = []workload{
	{name: "dev-crawl", keys: dev, length: 40 * minute, quota: 2000, slice: 12 * second, want: scores{unused: 0.5, peak: 1.5}, play: crawl(16, match)},
	{name: "prod-crawl", keys: prod, length: 20 * minute, quota: 60000, slice: second, want: scores{unused: 0.75, peak: 1.5}, play: crawl(200, match)},
	{name: "cold-burst", keys: prod, length: 10 * minute, want: scores{job: 70}, play: timedJob(200, 200, challenger)},
	{name: "mixed-methods", keys: prod, length: 10 * minute, quota: 30000, want: scores{unused: 1}, play: func(g *game) {
		g.crawl(100, challenger)
		g.crawl(100, ladder)
		g.crawl(100, mastery)
	}},
	siteProd,
	{name: "site-dev", keys: dev, length: 120 * minute, quota: 6000, want: scores{unused: 0.7, urgentP99: 0.5},
		play: site(16, timeline, 30*second, 3, match)},
	{name: "restart", keys: dev, length: 20 * minute, quota: 910, want: scores{unused: 1.5}, play: restart(devKey, 32, 90, 9*second)},
	{name: "shared-key", keys: prod, length: 20 * minute, quota: 42000, want: scores{overLimit: 2, unused: 5.3},
		play: sharing(prodKey, 200, second/15)},
	{name: "bad-network", keys: prod, link: poor, length: 20 * minute, quota: 60000, want: scores{unused: 2.5}, play: crawl(200, match)},
	{name: "three-keys", length: 10 * minute, quota: 60500, want: scores{unused: 1}, play: crawl(300, match),
		keys: map[string]string{"RGAPI-a": riottest.DevelopmentLimit, "RGAPI-b": riottest.ProductionLimit, "RGAPI-c": riottest.ProductionLimit}},
	{name: "overload", keys: prod, length: 10 * minute, quota: 30000, want: scores{unused: 1.2}, play: func(g *game) {
		g.every(second/150, func() { g.do(match.within(2 * second)) })
	}},
	{name: "slight-overload", keys: prod, length: 5 * minute, quota: 15000, want: scores{unused: 4}, play: func(g *game) {
		g.every(second/60, func() { g.do(match.within(5 * second)) })
	}},
	{name: "new-endpoint", keys: prod, length: 10 * minute, quota: 6000, want: scores{unused: 1.5},
		methodLimits: map[string]string{"GET /lol/replay/v9/games/*/frames": "100:10"},
		play:         crawl(50, call{host: "europe", path: "/lol/replay/v9/games/EUW1_%d/frames"})},

	{name: "slow-replies", keys: prod, link: slow, length: 10 * minute, quota: 30000, want: scores{unused: 12}, play: crawl(600, match)},
	// Riot's windows are fixed, so this has only to draw no 429.
	{name: "rolling-site", keys: prod, rolling: true, length: 10 * minute, play: siteProd.play},
	{name: "shared-heavily", keys: prod, length: 20 * minute, quota: 24000, want: scores{overLimit: 5, unused: 8},
		play: sharing(prodKey, 200, second/30)},
	{name: "shared-dev", keys: dev, length: 120 * minute, quota: 4200, want: scores{overLimit: 3, unused: 8},
		play: sharing(devKey, 16, 4*second)},
	{name: "late-restart", keys: dev, length: 20 * minute, quota: 930, want: scores{unused: 2}, play: restart(devKey, 32, 70, 60*second)},
	{name: "limit-raised", keys: prod, length: 10 * minute, quota: 45000, want: scores{unused: 2}, play: changing("1000:10,60000:600")},
	// Requests that were on their way when the limit fell cannot be called back.
	{name: "limit-lowered", keys: prod, length: 10 * minute, quota: 21000, want: scores{overLimit: 10, unused: 2}, play: changing("200:10,30000:600")},
	{name: "one-worker-site", keys: dev, length: 120 * minute, quota: 6000, want: scores{unused: 1, urgentP99: 4},
		play: site(1, timeline, minute, 8, match)},
	{name: "tight-method-site", keys: prod, length: 20 * minute, quota: 6000, want: scores{unused: 3, urgentP99: 1},
		play: site(50, ladder, 10*second, 3, ladder)},
	{name: "operation-down", keys: prod, length: 10 * minute, quota: 30000, want: scores{unused: 5}, play: func(g *game) {
		g.must(g.gateway.Script(riottest.Fault{Operation: "match-v5.getTimeline", For: time.Hour,
			Status: http.StatusTooManyRequests, LimitType: "service", RetryAfter: "5"}))
		g.crawl(100, match)
		g.crawl(100, timeline.failing())
	}},
	{name: "dropped-calls", keys: prod, length: 10 * minute, quota: 29400, want: scores{unused: 3}, play: func(g *game) {
		g.crawl(200, match)
		g.every(second, func() { g.must(g.gateway.Script(riottest.Fault{Drop: true, For: 20 * ms})) })
	}},
	// The score is the time that 200 normal calls take at one slot in 20.
	{name: "urgent-flood", keys: prod, length: 5 * minute, quota: 15000, want: scores{unused: 1.5, job: 85}, play: func(g *game) {
		g.crawl(300, match.high())
		g.after(minute, func() { timedJob(200, 200, timeline)(g) })
	}},
}
