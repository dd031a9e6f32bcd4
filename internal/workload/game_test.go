package workload

import (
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
	urgent     bool
	timeout    time.Duration
	mayFail    bool
}

// A game is one run of a workload.
type game struct {
	t       *testing.T
	seed    uint64
	gateway *riottest.Gateway
	client  *riotlimit.Transport
	ctx     context.Context
	start   time.Time
	tasks   sync.WaitGroup
	serial  atomic.Uint64

	mu sync.Mutex // guards result
	result
}

type result struct {
	overLimit, failed int
	served            int // calls that ended in a 200
	arrivals          []arrival
	urgentWaits       []time.Duration
	took              time.Duration
}

type arrival struct {
	at     time.Duration
	urgent bool
}

type urgentKey struct{}

func play(t *testing.T, w workload, seed uint64) (r result) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		g := &game{t: t, seed: seed, ctx: ctx, start: time.Now()}
		rng := rand.New(rand.NewPCG(seed, 0))
		var err error
		g.gateway, err = riottest.New(riottest.Config{
			Keys:         w.keys,
			MethodLimits: w.methodLimits,
			Rolling:      w.rolling,
			Latency:      func() (there, back time.Duration) { return w.link.there.draw(rng), w.link.back.draw(rng) },
			Service:      http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
			OnArrival: func(a riottest.Arrival) {
				g.arrivals = append(g.arrivals, arrival{a.At.Sub(g.start), a.Request.Context().Value(urgentKey{}) != nil})
			},
		})
		g.must(err)
		g.client, err = riotlimit.New(g.gateway, riotlimit.WithKeyPool(slices.Sorted(maps.Keys(w.keys))...))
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
	if c.urgent {
		ctx = context.WithValue(priority.With(ctx, priority.High), urgentKey{}, true)
	}
	url := "https://" + c.host + ".api.riotgames.com" + fmt.Sprintf(c.path, g.serial.Add(1))
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	g.must(err)
	resp, err := g.client.RoundTrip(req)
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
		g.served++
	case !c.mayFail && g.ctx.Err() == nil:
		g.failed++
	}
	return ok
}

// crawl keeps workers repeating the call until the game ends.
func (g *game) crawl(workers int, c call) {
	for range workers {
		g.tasks.Go(func() {
			for g.ctx.Err() == nil && (g.do(c) || g.sleep(100*time.Millisecond)) { //nolint:revive // the condition is the work
			}
		})
	}
}

// fan makes the call n times at once, and waits for them all.
func (g *game) fan(n int, c call) {
	var all sync.WaitGroup
	for range n {
		all.Go(func() { g.do(c) })
	}
	all.Wait()
}

// timed runs a job whose length is the score. The end of the game cuts it short.
func (g *game) timed(job func()) {
	g.tasks.Go(func() {
		start := time.Now()
		job()
		g.mu.Lock()
		defer g.mu.Unlock()
		g.took = time.Since(start)
	})
}
