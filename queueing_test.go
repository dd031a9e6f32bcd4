package riotlimit_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestProgramThatHasGoneRefusesNothing(t *testing.T) {
	setup{app: riottest.DevelopmentLimit, latency: 50 * ms, opts: opts(riotlimit.WithDefaultPriority(priority.High))}.play(t, func(_ *testing.T, r *rig) {
		for range 30 {
			r.gateway.Spend(testKey, "europe", opA)
			r.spend(1, urlA)
			time.Sleep(2 * second)
		}
		time.Sleep(12 * time.Hour)
		r.ok(r.batch(50, 8*second, urlA)...)
	})
}

func TestEvenNeverBurstsForADeadline(t *testing.T) {
	setup{app: riottest.DevelopmentLimit, latency: 50 * ms, opts: opts(riotlimit.WithPacing(limiter.Even))}.play(t, func(t *testing.T, r *rig) {
		queued := r.several(60, urlA)
		equal(t, "limit", refusal(t, r.do(request(r.timeout(30500*ms), urlA)).err, report.PastDeadline).Limit, "pace")
		r.ok(queued()...)
		at := r.sentTimes()
		for i := range at[1:] {
			within(t, "gap", at[i+1]-at[i], 1190*ms, 1300*ms)
		}
	})
}

func TestBurstyBatchOverSeveralWindowsMeetsItsDeadline(t *testing.T) {
	setup{app: riottest.ProductionLimit, latency: 50 * ms, opts: opts(bursty)}.play(t, func(_ *testing.T, r *rig) { r.ok(r.batch(950, 13*second, urlA)...) })
}

func TestNewLimitRefusesAtOnceWhatCannotFit(t *testing.T) {
	setup{methods: map[string]string{opA: "30:10"}, latency: 50 * ms, opts: opts(riotlimit.WithDefaultPriority(priority.High))}.play(t, func(t *testing.T, r *rig) {
		all := r.batch(200, 15*second, urlA)
		r.ok(all[:60]...)
		for _, res := range all[60:] {
			equal(t, "limit", refusal(t, res.err, report.PastDeadline).Limit, "method limit 30:10")
			equal(t, "when", res.at, 100*ms)
		}
	})
}

func TestEvenKeepsItsRateOnLateTimers(t *testing.T) {
	s := setup{app: "500:10", opts: opts(riotlimit.WithPacing(limiter.Even), riotlimit.WithClock(lateTimers{clockwork.NewRealClock()}))}
	s.play(t, func(t *testing.T, r *rig) {
		within(t, "400 gaps of 20 ms", r.ok(r.several(401, urlA)()...), 7990*ms, 8010*ms)
	})
}

// lateTimers is a clock whose timers fire 2 ms late, as real ones do on a busy machine.
type lateTimers struct{ clockwork.Clock }

type lateTimer struct{ clockwork.Timer }

func (c lateTimers) AfterFunc(d time.Duration, f func()) clockwork.Timer {
	return lateTimer{c.Clock.AfterFunc(d+2*ms, f)}
}

func (t lateTimer) Reset(d time.Duration) bool { return t.Timer.Reset(d + 2*ms) }

func TestPatientCallerIsServedAmongThoseWhoHangUp(t *testing.T) {
	setup{app: "100:10", latency: 50 * ms}.play(t, func(t *testing.T, r *rig) {
		go r.crawl(100, 2*time.Minute, func(ctx context.Context, n int64) {
			time.Sleep(time.Duration(n%100) * 10 * ms)
			ctx, cancel := context.WithCancel(ctx)
			defer time.AfterFunc(5*second, cancel).Stop()
			r.do(request(ctx, urlA))
		})
		time.Sleep(time.Minute)
		within(t, "its wait", r.spend(1, urlA)-time.Minute, 0, 8*second)
		time.Sleep(2 * time.Minute)
	})
}

func TestLongestQueueGivesUpItsNewestWaiter(t *testing.T) {
	setup{app: "10:10", opts: opts(riotlimit.WithQueueLength(5), riotlimit.WithBudget("b", 0.1), bursty)}.play(t, func(t *testing.T, r *rig) {
		backlog := r.several(1+5, urlA, "X-Rate-Budget", "b")
		r.spend(9, urlA)
		equal(t, "other traffic that has to wait", r.spend(1, urlA), 10*second)
		r.ok(backlog()[:5]...)
		_ = refusal(t, backlog()[5].err, report.QueueFull)
	})
}

func TestEstimateLeavesNoTrace(t *testing.T) {
	setup{opts: opts(riotlimit.WithBudget("b", 0.5))}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		before := r.transport.Registry().Snapshot()
		for i := range 300 {
			must(r.transport.EstimateWait(request(t.Context(), fmt.Sprintf("%s/lol/%c/%c", europe, 'a'+i/20, 'a'+i%20), "X-Rate-Budget", "b")))
		}
		must(r.transport.EstimateWait(request(t.Context(), "https://asia.api.riotgames.com"+matchPath)))
		equal(t, "snapshot", r.transport.Registry().Snapshot(), before)
		r.spend(1, europe+"/lol/replay/v9/games")
		equal(t, "a real new route", r.transport.Registry().Snapshot()[0].Buckets[1].Operation, "GET /lol/replay/v9/games")
	})
}

func TestRefusalsLogOneLineInTenSeconds(t *testing.T) {
	var log strings.Builder
	setup{app: "1:3600", opts: opts(riotlimit.WithBudget("b", 1), riotlimit.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		for range 60 {
			r.do(request(t.Context(), urlA, "X-Max-Wait", "1s", "X-Rate-Tenant", "guild 7", "X-Rate-Budget", "b"))
			time.Sleep(250 * ms)
		}
		equal(t, "lines in 15 s", strings.Count(log.String(), "\n"), 2)
		mentions(t, fmt.Errorf("%s", log.String()), "request refused", `held_by="application limit 1:3600"`, `tenant="guild 7"`, "budget=b")
	})
}

func TestBudgetHasOneShareAmongSiblings(t *testing.T) {
	parent := must(riotlimit.New(nil))
	child := must(parent.With(riotlimit.WithBudget("b", 0.3)))
	must(parent.With(riotlimit.WithBudget("b", 0.3)))
	for _, transport := range []*riotlimit.Transport{parent, child} {
		_, err := transport.With(riotlimit.WithBudget("B", 0.5))
		mentions(t, err, "WithBudget", `"b"`, "0.3")
	}
}

func TestTenantsTakeTurns(t *testing.T) {
	setup{app: "1:1"}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		greedy, more := r.several(3, urlA+"?g", "X-Rate-Tenant", "greedy"), r.several(2, urlA+"?g", "X-Rate-Tenant", " Greedy")
		modest, common := r.begin(request(riotlimit.ForTenant(t.Context(), "modest"), urlA+"?m")), r.several(2, urlA+"?c")
		urgent := r.several(1, urlA+"?u", "X-Rate-Tenant", "greedy", "X-Priority", "high")
		r.ok(slices.Concat(greedy(), more(), []result{modest()}, common(), urgent())...)
		equal(t, "order", r.sentQueries(), "u g m c g c g g g")
		for _, s := range r.allSent() {
			equal(t, "headers", s.Header, http.Header{"X-Riot-Token": {testKey}})
		}
	})
}

func TestOperationsAndBudgetsTakeTurns(t *testing.T) {
	setup{app: "1:1", opts: opts(riotlimit.WithBudget("b", 1))}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		matches, timelines, budget := r.several(4, urlA+"?m"), r.several(2, urlB+"?t"), r.several(1, urlA+"?b", "X-Rate-Budget", "b")
		r.ok(slices.Concat(matches(), timelines(), budget())...)
		equal(t, "order", r.sentQueries(), "m t b m t m m")
	})
}

func TestTenantKeepsItsTurnsWhateverItsHabit(t *testing.T) {
	for name, tc := range map[string]struct {
		workers int
		timeout time.Duration
	}{"one call at a time": {1, time.Hour}, "most calls time out": {30, 10 * second}} {
		t.Run(name, func(t *testing.T) {
			setup{app: "100:100", latency: 50 * ms}.play(t, func(t *testing.T, r *rig) {
				go r.crawl(5, 20*time.Minute, func(ctx context.Context, _ int64) { r.do(request(ctx, urlA, "X-Rate-Tenant", "steady")) })
				r.crawl(tc.workers, 20*time.Minute, func(ctx context.Context, _ int64) {
					ctx, cancel := context.WithTimeout(ctx, tc.timeout)
					defer cancel()
					r.do(request(ctx, urlA+"?x"))
				})
				within(t, "its part of 1,200 sends", strings.Count(r.sentQueries(), "x"), 500, 700)
			})
		})
	}
}

func TestIdleTenantsCostNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := bare(t, must(riottest.New(riottest.Config{Keys: map[string]string{"*": "100:1"}, Service: http.NotFoundHandler()})), riotlimit.WithKey(testKey))
		grew := heapGrowth(func() {
			r.crawl(10, 5*time.Minute, func(ctx context.Context, n int64) { r.do(request(riotlimit.ForTenant(ctx, fmt.Sprint(n)), urlA)) })
		})
		within(t, "heap growth after 30,000 tenants", grew, -1<<20, 1<<20)
		r.get(urlA) // keeps the transport alive until here
	})
}

func TestMaxWaitHeader(t *testing.T) {
	setup{app: "1:10", opts: opts(riotlimit.WithMaxWait(15 * second))}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		for _, wait := range []string{"3s", " 3 S", "2.5", "0"} {
			equal(t, "wait", refusal(t, r.get(urlA, "X-Max-Wait", wait).err, report.PastMaxWait).Wait, 10*second)
		}
		for _, wait := range []string{"soon", "-1s"} {
			mentions(t, r.get(urlA, "X-Max-Wait", wait).err, "X-Max-Wait", "3s")
		}
		all := r.several(2, urlA, "X-Max-Wait", "1h")()
		equal(t, "one that fits", r.ok(all[0]), 10*second)
		_ = refusal(t, all[1].err, report.PastMaxWait) // the header cannot lengthen the client's
	})
}

func TestProxyThatOwnsTheQueueGetsTheTerms(t *testing.T) {
	ok := func(*http.Request, http.RoundTripper) (*http.Response, error) { return reply(200), nil }
	setup{base: ok, opts: opts(riotlimit.WithBaseURL("http://relay/{routing}"), riotlimit.WithBudget("b", 0.5))}.play(t, func(t *testing.T, r *rig) {
		ctx := riotlimit.ForTenant(priority.With(r.timeout(3*second), priority.High), "a\nb")
		behindRelay := r.with(riotlimit.WithoutLimiting(), riotlimit.WithDefaultBudget("only the relay knows"), riotlimit.WithMaxWait(2*second))
		r.ok(behindRelay.do(request(ctx, urlA)), behindRelay.do(request(ctx, urlA)), r.do(request(riotlimit.InBudget(ctx, "b"), urlA)))
		for _, s := range r.allSent()[:2] {
			equal(t, "headers", s.Header, http.Header{"X-Riot-Token": {testKey},
				"X-Priority": {"high"}, "X-Rate-Budget": {"only the relay knows"}, "X-Rate-Tenant": {"a%0Ab"}, "X-Max-Wait": {"2000ms"}, "X-Timeout": {"3000ms"}})
		}
		equal(t, "headers with a pacer of its own", r.allSent()[2].Header, http.Header{"X-Riot-Token": {testKey}})
	})
}
