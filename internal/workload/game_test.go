package workload

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

// A delay is one way: least, plus an exponential tail of mean tail, plus up to
// spike for one request in a hundred.
type delay struct{ least, tail, spike time.Duration }

func (d delay) draw(rng *rand.Rand) time.Duration {
	drawn := d.least + time.Duration(rng.ExpFloat64()*float64(d.tail))
	if rng.IntN(100) == 0 {
		drawn += time.Duration(rng.Float64() * float64(d.spike))
	}
	return drawn
}

type link struct{ there, back delay }

// A call is a request to make.
type call struct {
	host, path string // the path's %d takes a fresh number
	id         int    // if not 0, it takes the place of a fresh number
	process    int    // each has a transport of its own, made at its first call
	urgent     bool
	tenant     string
	timeout    time.Duration
	// patience cancels the call with no deadline to warn of it, as a closed browser tab does.
	patience time.Duration
	// broken asks for a resource that always gives a 500, which is then no failure.
	broken bool
}

// A game is one run of a workload.
type game struct {
	workload
	t       *testing.T
	seed    uint64
	gateway *riottest.Gateway
	ctx     context.Context
	start   time.Time
	tasks   sync.WaitGroup
	serial  atomic.Int64

	mu        sync.Mutex // guards the fields below
	rng       *rand.Rand
	processes map[int]http.RoundTripper
	result
}

type (
	urgentKey struct{}
	brokenKey struct{}
)

// play meets Riot's gateway of 2020 on every third seed, and that of 2026 on the others.
func play(t *testing.T, w workload, seed uint64) (r result) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		g := &game{workload: w, t: t, seed: seed, ctx: ctx, start: time.Now(), rng: rand.New(rand.NewPCG(seed, 1))}
		g.processes, g.served = map[int]http.RoundTripper{}, map[int]int{}
		rng, link := rand.New(rand.NewPCG(seed, 0)), cmp.Or(w.link, usual)
		var err error
		g.gateway, err = riottest.New(riottest.Config{
			Keys:          w.keys,
			MethodLimits:  w.methodLimits,
			Rolling:       w.rolling,
			CountsRefused: seed%3 == 0,
			Latency:       func() (there, back time.Duration) { return link.there.draw(rng), link.back.draw(rng) },
			Service:       http.HandlerFunc(g.serve),
			OnArrival: func(a riottest.Arrival) {
				g.arrivals = append(g.arrivals, arrival{a.At.Sub(g.start), a.Request.Context().Value(urgentKey{}) != nil})
			},
		})
		g.must(err)

		w.play(g)
		time.Sleep(w.length)
		cancel()
		g.tasks.Wait()
		time.Sleep(time.Minute) // requests on the wire land
		g.overLimit = g.gateway.Totals().OverLimit
		r = g.result
	})
	return r
}

// serve answers the requests that pass the gateway.
func (g *game) serve(w http.ResponseWriter, req *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.fault != nil && g.fault(time.Since(g.start), g.rng, req, w):
		g.faults++
	case req.Context().Value(brokenKey{}) != nil:
		w.WriteHeader(http.StatusInternalServerError)
	default:
		_, _ = io.WriteString(w, "{}")
	}
}

func (g *game) process(n int) http.RoundTripper {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.processes[n] == nil {
		g.processes[n], g.served[n] = g.newLimiter(), 0
	}
	return g.processes[n]
}

func (g *game) newLimiter() http.RoundTripper {
	keys := slices.Sorted(maps.Keys(g.keys))
	if g.plain {
		return newPlain(g.gateway, keys[0])
	}
	transport, err := riotlimit.New(g.gateway, append(slices.Clip(g.options), riotlimit.WithKeyPool(keys...))...)
	g.must(err)
	return transport
}

func (g *game) must(err error) {
	if err != nil {
		g.t.Error(err)
	}
}

// sleep reports false if the game ended first.
func (g *game) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-g.ctx.Done():
		return false
	}
}

func (g *game) after(d time.Duration, f func()) {
	g.tasks.Go(func() {
		if g.sleep(d) {
			f()
		}
	})
}

// every calls f at random moments, mean apart on average, each on its own goroutine.
func (g *game) every(mean time.Duration, f func()) {
	rng := rand.New(rand.NewPCG(g.seed, uint64(mean)))
	g.tasks.Go(func() {
		for g.sleep(time.Duration(rng.ExpFloat64() * float64(mean))) {
			g.tasks.Go(f)
		}
	})
}

func (g *game) do(c call) bool {
	ctx := g.ctx
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	if c.patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer time.AfterFunc(c.patience, cancel).Stop()
	}
	if c.tenant != "" {
		ctx = riotlimit.ForTenant(ctx, c.tenant)
	}
	if c.broken {
		ctx = context.WithValue(ctx, brokenKey{}, true)
	}
	if c.urgent {
		ctx = context.WithValue(priority.With(ctx, priority.High), urgentKey{}, true)
	}
	url := "https://" + c.host + ".api.riotgames.com" + fmt.Sprintf(c.path, cmp.Or(int64(c.id), 7_000_000_000+g.serial.Add(1)))
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	g.must(err)
	resp, err := g.process(c.process).RoundTrip(req)
	if err == nil {
		g.must(resp.Body.Close())
	}
	ok := err == nil && resp.StatusCode == http.StatusOK

	g.mu.Lock()
	defer g.mu.Unlock()
	limited := c.timeout+c.patience > 0
	g.hasTimeLimits = g.hasTimeLimits || limited
	switch stats := report.StatsOf(resp); {
	case ok && c.urgent:
		g.urgentWaits = append(g.urgentWaits, stats.Queued+stats.Backoff)
		fallthrough
	case ok:
		g.served[c.process]++
	case c.broken || g.ctx.Err() != nil:
	case limited:
		g.lost++
	default:
		g.failed++
	}
	return ok
}

// crawl keeps workers repeating the call until the game ends.
func (g *game) crawl(workers int, c call) { g.crawlFor(g.length, workers, c) }

func (g *game) crawlFor(d time.Duration, workers int, c call) {
	start := time.Now()
	for range workers {
		g.tasks.Go(func() {
			for g.ctx.Err() == nil && time.Since(start) < d {
				if !g.do(c) {
					g.sleep(100 * time.Millisecond)
				}
			}
		})
	}
}

// fan makes the call n times at once, and reports whether all were answered.
func (g *game) fan(n int, c call) bool { return g.work(n, n, c) == 0 }

// work makes the call n times through a pool of workers, who skip a call that fails
// and take the next. If it has an ID, they take that one and those that follow.
func (g *game) work(n, workers int, c call) (unanswered int) {
	var all sync.WaitGroup
	var taken, answered atomic.Int64
	for range min(workers, n) {
		all.Go(func() {
			for i := int(taken.Add(1)); i <= n && g.ctx.Err() == nil; i = int(taken.Add(1)) {
				c := c
				if c.id != 0 {
					c.id += i - 1
				}
				if g.do(c) {
					answered.Add(1)
				}
			}
		})
	}
	all.Wait()
	return n - int(answered.Load())
}

// repeat calls f at once, and then again after each pause.
func (g *game) repeat(pause time.Duration, f func()) {
	g.tasks.Go(func() {
		for on := true; on; on = g.sleep(pause) {
			f()
		}
	})
}

// timed runs a job whose length is scored. The end of the game cuts it short.
func (g *game) timed(job func()) {
	start := time.Now()
	job()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.jobs = append(g.jobs, time.Since(start))
}

// viewed scores whether a page, or another group of calls, was complete.
func (g *game) viewed(complete bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return
	}
	g.views++
	if !complete {
		g.viewsLost++
	}
}

// view shows a player's profile: the account, the match list, then 20 matches at
// once, all urgent and all within 3 s. Player 0 is one that nobody has seen.
func (g *game) view(player int) {
	const matches = 20
	deadline := time.Now().Add(3 * time.Second)
	part := func(c call) call {
		c.id = player * matches
		return c.high().within(max(time.Until(deadline), 1))
	}
	g.viewed(g.do(part(account)) && g.do(part(matchList)) && g.fan(matches, part(match)))
}
