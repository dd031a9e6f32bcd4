package workload

import (
	"cmp"
	"context"
	"fmt"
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
	mayFail  bool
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
	processes map[int]*riotlimit.Transport
	result
}

type urgentKey struct{}

func play(t *testing.T, w workload, seed uint64) (r result) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		g := &game{workload: w, t: t, seed: seed, ctx: ctx, start: time.Now(), rng: rand.New(rand.NewPCG(seed, 1))}
		g.processes, g.served = map[int]*riotlimit.Transport{}, map[int]int{}
		rng, link := rand.New(rand.NewPCG(seed, 0)), cmp.Or(w.link, usual)
		var err error
		g.gateway, err = riottest.New(riottest.Config{
			Keys:         w.keys,
			MethodLimits: w.methodLimits,
			Rolling:      w.rolling,
			Latency:      func() (there, back time.Duration) { return link.there.draw(rng), link.back.draw(rng) },
			Service:      http.HandlerFunc(g.serve),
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
	if g.fault != nil && g.fault(time.Since(g.start), g.rng, req, w) {
		g.faults++
	}
}

func (g *game) process(n int) *riotlimit.Transport {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.processes[n] == nil {
		var err error
		g.processes[n], err = riotlimit.New(g.gateway, append(slices.Clip(g.options), riotlimit.WithKeyPool(slices.Sorted(maps.Keys(g.keys))...))...)
		g.must(err)
		g.served[n] = 0
	}
	return g.processes[n]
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
	switch stats := report.StatsOf(resp); {
	case ok && c.urgent:
		g.urgentWaits = append(g.urgentWaits, stats.Queued+stats.Backoff)
		fallthrough
	case ok:
		g.served[c.process]++
	case !c.mayFail && g.ctx.Err() == nil:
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

// fan makes the call n times at once, and reports whether all were answered. If
// it has an ID, they take that one and those that follow.
func (g *game) fan(n int, c call) bool {
	var all sync.WaitGroup
	var lost atomic.Bool
	for i := range n {
		c := c
		if c.timeout > 0 {
			c.timeout += time.Duration(i) // as on a real clock, no two have the very same deadline
		}
		if c.id != 0 {
			c.id += i
		}
		all.Go(func() {
			if !g.do(c) {
				lost.Store(true)
			}
		})
	}
	all.Wait()
	return !lost.Load()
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
		return c.high().optional().within(max(time.Until(deadline), 1))
	}
	g.viewed(g.do(part(account)) && g.do(part(matchList)) && g.fan(matches, part(match)))
}
