package riotlimit_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/cache"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/riottest"
)

var scale = flag.Bool("scale", false, "run TestScale, which is a benchmark")

// A crowd is n calls at once, all of which must be answered.
type crowd struct {
	name  string
	sizes []int
	limit string
	opts  []riotlimit.Option
	// prepare may use the rig first, and returns the i-th call.
	prepare func(r *rig.Rig, n int) func(ctx context.Context, i int) *http.Request
}

var crowds = []crowd{
	{"waiters", []int{10_000, 100_000}, riottest.ProductionLimit, rig.Opts(riotlimit.WithKey(testKey)),
		func(*rig.Rig, int) func(context.Context, int) *http.Request {
			return func(ctx context.Context, _ int) *http.Request { return rig.Request(ctx, urlA) }
		}},
	{"100,000 waiters of 10 tenants", []int{100_000}, riottest.ProductionLimit, rig.Opts(riotlimit.WithKey(testKey)), tenants(10)},
	{"a tenant for each waiter", []int{10_000, 100_000}, riottest.ProductionLimit, rig.Opts(riotlimit.WithKey(testKey)), tenants(100_000)},
	{"twins that wait for quota", []int{10_000, 100_000}, "1:10", rig.Opts(riotlimit.WithKey(testKey), riotlimit.WithCache(cache.Config{})),
		func(r *rig.Rig, _ int) func(context.Context, int) *http.Request {
			r.Spend(1, urlB)
			return func(ctx context.Context, _ int) *http.Request { return rig.Request(ctx, urlA) }
		}},
	{"carried keys with 3 calls each", []int{1200, 12_000}, "1:1", nil,
		func(*rig.Rig, int) func(context.Context, int) *http.Request {
			return func(ctx context.Context, i int) *http.Request {
				return rig.Request(ctx, urlA, "X-Riot-Token", fmt.Sprint(i/3))
			}
		}},
	{"foreign IDs on a pool of 10", []int{1000, 10_000}, riottest.DevelopmentLimit, rig.Opts(riotlimit.WithKeyPool(strings.Split("abcdefghij", "")...)),
		func(r *rig.Rig, _ int) func(context.Context, int) *http.Request {
			url := r.MatchesOf(riotlimit.PinKey(r.T.Context(), 7))
			url = url[:len(url)-len("000000/ids")]
			return func(ctx context.Context, i int) *http.Request {
				return rig.Request(ctx, fmt.Sprintf("%s%06d/ids?count=1", url, i))
			}
		}},
	{"deadlines, and a pause each second", []int{4000, 40_000}, riottest.ProductionLimit, rig.Opts(riotlimit.WithKey(testKey), riotlimit.WithRetries(100)),
		func(r *rig.Rig, n int) func(context.Context, int) *http.Request {
			for i := range n / 50 {
				time.AfterFunc(time.Duration(2*i+1)*second, func() { r.Script(rig.TooMany("", "method", "1")) })
			}
			return func(context.Context, int) *http.Request { return rig.Request(r.Timeout(100*time.Hour), urlA) }
		}},
}

func tenants(n int) func(*rig.Rig, int) func(context.Context, int) *http.Request {
	return func(*rig.Rig, int) func(context.Context, int) *http.Request {
		return func(ctx context.Context, i int) *http.Request {
			return rig.Request(riotlimit.ForTenant(ctx, fmt.Sprint(i%n)), urlA)
		}
	}
}

// TestScale prints the real time that each call of a crowd takes, riottest's
// share included. It is no Benchmark, since synctest takes only a testing.T.
func TestScale(t *testing.T) {
	if !*scale {
		t.Skip("needs -scale")
	}
	for _, c := range crowds {
		t.Run(c.name, func(t *testing.T) {
			for _, n := range c.sizes {
				start := time.Now()
				synctest.Test(t, func(t *testing.T) { c.play(t, n) })
				t.Logf("%s | %d calls | %.0f µs each", c.name, n, float64(time.Since(start).Microseconds())/float64(n))
			}
		})
	}
}

func (c crowd) play(t *testing.T, n int) {
	gateway := rig.Must(riottest.New(riottest.Config{
		Keys:    map[string]string{"*": c.limit},
		Latency: func() (there, back time.Duration) { return 0, 100 * ms },
	}))
	r := rig.Bare(t, gateway, c.opts...)
	r.Gateway = gateway
	call := c.prepare(r, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { r.OK(r.Do(call(t.Context(), i))) })
	}
	all.Wait()
	rig.Equal(t, "requests over a limit", gateway.Totals().OverLimit, 0)
}
