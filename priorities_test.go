package riotlimit_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestEveryWayToBeUrgentGoesFirst(t *testing.T) {
	rig.Setup{App: "1:1"}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		ctx := t.Context()
		lowerCase := rig.Request(ctx, urlA+"?map")
		lowerCase.Header["x-priority"] = []string{"high"}
		site := r.With(riotlimit.WithDefaultPriority(priority.High))
		for _, end := range []func() rig.Result{
			r.Begin(rig.Request(ctx, urlA+"?normal")),
			r.Begin(rig.Request(ctx, urlA+"?low", "X-Priority", "low")),
			site.Begin(rig.Request(priority.With(ctx, priority.Normal), urlA+"?overruled")),
			r.Begin(rig.Request(ctx, urlA+"?header", "X-Priority", " HIGH ")),
			r.Begin(lowerCase),
			r.Begin(rig.Request(priority.With(ctx, priority.High), urlA+"?context")),
			site.Begin(rig.Request(ctx, urlA+"?client")),
		} {
			r.OK(end())
		}
		rig.Equal(t, "order", r.SentQueries(), "header map context client normal low overruled")
		for _, s := range r.AllSent() {
			rig.Equal(t, "headers", s.Header, http.Header{"X-Riot-Token": {testKey}})
		}
	})
}

func TestUrgentFloodLeavesOneSlotInTwenty(t *testing.T) {
	for name, s := range map[string]rig.Setup{
		"application": {App: "1:1"},
		"method":      {Methods: map[string]string{opA: "1:1"}},
		"cap":         {Latency: ms, Opts: rig.Opts(riotlimit.WithConcurrency(1))},
		"cap alone":   {Latency: ms, Opts: rig.Opts(riotlimit.WithConcurrency(1), riotlimit.WithoutLimiting())},
	} {
		t.Run(name, func(t *testing.T) {
			s.Play(t, func(t *testing.T, r *rig.Rig) {
				first, normal, urgent := r.Several(1, urlA), r.Several(2, urlA+"?n"), r.Several(45, urlA+"?u", high...)
				r.OK(slices.Concat(first(), normal(), urgent())...)
				run := strings.Repeat("u ", 19)
				rig.Equal(t, "order", r.SentQueries(), run+"n "+run+"n u u u u u u u")
			})
		})
	}
}

func TestUrgentBurstObeysTheLimit(t *testing.T) {
	rig.Setup{App: "20:1", Latency: 800 * ms}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		time.Sleep(time.Minute)
		r.OK(r.Several(25, urlA, high...)()...)
		at := r.SentTimes()[1:]
		rig.Equal(t, "20th", at[19], at[0])
		rig.Within(t, "21st", at[20]-at[0], second, 2600*ms)
	})
}

func TestUrgentReserveFailsNoDeadline(t *testing.T) {
	rig.Setup{App: riottest.DevelopmentLimit}.Play(t, func(_ *testing.T, r *rig.Rig) {
		r.OK(r.Several(10, urlA, high...)()...)
		for range 300 {
			r.OK(r.Do(rig.Request(r.Timeout(10*second), urlA)))
		}
	})
}

func TestTenantsTakeTurns(t *testing.T) {
	rig.Setup{App: "1:1"}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		greedy, more := r.Several(3, urlA+"?g", "X-Rate-Tenant", "greedy"), r.Several(2, urlA+"?g", "X-Rate-Tenant", " Greedy")
		modest, common := r.Begin(rig.Request(riotlimit.ForTenant(t.Context(), "modest"), urlA+"?m")), r.Several(2, urlA+"?c")
		urgent := r.Several(1, urlA+"?u", "X-Rate-Tenant", "greedy", "X-Priority", "high")
		r.OK(slices.Concat(greedy(), more(), []rig.Result{modest()}, common(), urgent())...)
		rig.Equal(t, "order", r.SentQueries(), "u g m c g c g g g")
		for _, s := range r.AllSent() {
			rig.Equal(t, "headers", s.Header, http.Header{"X-Riot-Token": {testKey}})
		}
	})
}

func TestOperationsAndBudgetsTakeTurns(t *testing.T) {
	rig.Setup{App: "1:1", Opts: rig.Opts(riotlimit.WithBudget("b", 1))}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		matches, timelines, budget := r.Several(4, urlA+"?m"), r.Several(2, urlB+"?t"), r.Several(1, urlA+"?b", "X-Rate-Budget", "b")
		r.OK(slices.Concat(matches(), timelines(), budget())...)
		rig.Equal(t, "order", r.SentQueries(), "m t b m t m m")
	})
}

func TestTenantKeepsItsTurnsWhateverItsHabit(t *testing.T) {
	for name, tc := range map[string]struct {
		workers int
		timeout time.Duration
	}{"one call at a time": {1, time.Hour}, "most calls time out": {30, 10 * second}} {
		t.Run(name, func(t *testing.T) {
			rig.Setup{App: "100:100", Latency: 50 * ms}.Play(t, func(t *testing.T, r *rig.Rig) {
				go r.Crawl(5, 20*time.Minute, func(ctx context.Context, _ int64) { r.Do(rig.Request(ctx, urlA, "X-Rate-Tenant", "steady")) })
				r.Crawl(tc.workers, 20*time.Minute, func(ctx context.Context, _ int64) {
					ctx, cancel := context.WithTimeout(ctx, tc.timeout)
					defer cancel()
					r.Do(rig.Request(ctx, urlA+"?x"))
				})
				rig.Within(t, "its part of 1,200 sends", strings.Count(r.SentQueries(), "x"), 500, 700)
			})
		})
	}
}

func TestIdleTenantsCostNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.Bare(t, rig.Must(riottest.New(riottest.Config{Keys: map[string]string{"*": "100:1"}, Service: http.NotFoundHandler()})), riotlimit.WithKey(testKey))
		grew := rig.HeapGrowth(func() {
			r.Crawl(10, 5*time.Minute, func(ctx context.Context, n int64) { r.Do(rig.Request(riotlimit.ForTenant(ctx, fmt.Sprint(n)), urlA)) })
		})
		rig.Within(t, "heap growth after 30,000 tenants", grew, -1<<20, 1<<20)
		r.Get(urlA) // keeps the transport alive until here
	})
}

func TestBudgetHoldsItsShare(t *testing.T) {
	rig.Setup{App: "100:10", Opts: rig.Opts(riotlimit.WithBudget(" Backfill", 0.3), bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
		ends := []func() []rig.Result{
			r.Several(20, urlA, "X-Rate-Budget", "BACKFILL"),
			r.With(riotlimit.WithDefaultBudget("backfill")).Several(20, urlB),
		}
		last := r.Begin(rig.Request(riotlimit.InBudget(t.Context(), "backfill"), urlA))
		rig.Equal(t, "sends in the first window", len(r.AllSent()), 30)
		rig.Equal(t, "the rest of the key", r.Spend(70, urlA), 0)
		rig.Equal(t, "the backfill", r.OK(slices.Concat(ends[0](), ends[1](), []rig.Result{last()})...), 10*second)

		err := r.Get(urlA, "X-Rate-Budget", "bakfill").Err
		rig.Mentions(t, err, `"bakfill"`, `"backfill"`)
		rig.Equal(t, "is a bad request", errors.Is(err, report.ErrBadRequest), true)
	})
}

func TestBudgetHoldsItsShareOfAMethod(t *testing.T) {
	rig.Setup{Methods: map[string]string{opA: "10:10"}, Opts: rig.Opts(riotlimit.WithBudget("b", 0.2), riotlimit.WithDefaultBudget("b"))}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(20, urlA)
		at := r.SentTimes()
		for i := range at[2:] {
			rig.Within(t, "time for three sends", at[i+2]-at[i], 10*second, 15*second)
		}
	})
}

func TestBudgetHasOneShareAmongSiblings(t *testing.T) {
	parent := rig.Must(riotlimit.New(nil))
	child := rig.Must(parent.With(riotlimit.WithBudget("b", 0.3)))
	rig.Must(parent.With(riotlimit.WithBudget("b", 0.3)))
	for _, transport := range []*riotlimit.Transport{parent, child} {
		_, err := transport.With(riotlimit.WithBudget("B", 0.5))
		rig.Mentions(t, err, "WithBudget", `"b"`, "0.3")
	}
}
