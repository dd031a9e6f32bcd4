package riotlimit_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

// sentQueries returns the query of each request that was sent, which tests use as its name.
func (r *rig) sentQueries() string {
	var all []string
	for _, s := range r.allSent() {
		all = append(all, s.URL.RawQuery)
	}
	return strings.TrimSpace(strings.Join(all, " "))
}

func TestPacingModes(t *testing.T) {
	for mode, atOnce := range map[limiter.Pacing]int{limiter.Smooth: 7, limiter.Even: 1, limiter.Bursty: 10} {
		setup{app: "10:10", opts: opts(riotlimit.WithPacing(mode))}.play(t, func(t *testing.T, r *rig) {
			within(t, "the whole window", r.spend(10, urlA), 0, 10*second-1)
			at := r.sentTimes()
			equal(t, "the last of the burst", at[atOnce-1], 0)
			for i := atOnce; i < len(at); i++ {
				within(t, "a later gap", at[i]-at[i-1], second, 3*second)
			}
		})
	}
}

func TestEvenPacingGivesARaisedLimitNoBurst(t *testing.T) {
	setup{app: riottest.ProductionLimit, latency: 50 * ms, opts: opts(riotlimit.WithPacing(limiter.Even))}.play(t, func(t *testing.T, r *rig) {
		r.ok(r.several(101, urlA)()...)
		within(t, "100 intervals", r.sentTimes()[100], 2*second, 2100*ms)
	})
}

func TestEveryWayToBeUrgentGoesFirst(t *testing.T) {
	setup{app: "1:1"}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		ctx := t.Context()
		lowerCase := request(ctx, urlA+"?map")
		lowerCase.Header["x-priority"] = []string{"high"}
		site := r.with(riotlimit.WithDefaultPriority(priority.High))
		for _, end := range []func() result{
			r.begin(request(ctx, urlA+"?normal")),
			r.begin(request(ctx, urlA+"?low", "X-Priority", "low")),
			site.begin(request(priority.With(ctx, priority.Normal), urlA+"?overruled")),
			r.begin(request(ctx, urlA+"?header", "X-Priority", " HIGH ")),
			r.begin(lowerCase),
			r.begin(request(priority.With(ctx, priority.High), urlA+"?context")),
			site.begin(request(ctx, urlA+"?client")),
		} {
			r.ok(end())
		}
		equal(t, "order", r.sentQueries(), "header map context client normal low overruled")
		for _, s := range r.allSent() {
			equal(t, "headers", s.Header, http.Header{"X-Riot-Token": {testKey}})
		}
	})
}

func TestUrgentFloodLeavesOneSlotInTwenty(t *testing.T) {
	for name, s := range map[string]setup{
		"application": {app: "1:1"},
		"method":      {methods: map[string]string{opA: "1:1"}},
		"cap":         {latency: ms, opts: opts(riotlimit.WithConcurrency(1))},
		"cap alone":   {latency: ms, opts: opts(riotlimit.WithConcurrency(1), riotlimit.WithoutLimiting())},
	} {
		t.Run(name, func(t *testing.T) {
			s.play(t, func(t *testing.T, r *rig) {
				first, normal, urgent := r.several(1, urlA), r.several(2, urlA+"?n"), r.several(45, urlA+"?u", high...)
				r.ok(slices.Concat(first(), normal(), urgent())...)
				run := strings.Repeat("u ", 19)
				equal(t, "order", r.sentQueries(), run+"n "+run+"n u u u u u u u")
			})
		})
	}
}

func TestCapFreesAPlaceWithoutClose(t *testing.T) {
	setup{latency: 50 * ms, opts: opts(riotlimit.WithConcurrency(2))}.play(t, func(t *testing.T, r *rig) {
		for range 3 {
			must(r.transport.RoundTrip(request(t.Context(), urlA))) // as some SDKs do not
		}
		// Siblings and hosts share the two places.
		here, there := r.several(3, urlA), r.with().several(3, "https://asia.api.riotgames.com"+matchPath)
		equal(t, "six more", r.ok(append(here(), there()...)...), 600*ms)
	})
}

func TestWaitingForQuotaHoldsNoPlace(t *testing.T) {
	setup{methods: map[string]string{opA: "1:60"}, opts: opts(riotlimit.WithConcurrency(1))}.play(t, func(t *testing.T, r *rig) {
		a := r.several(3, urlA)
		equal(t, "B", r.spend(1, urlB), 0)
		r.ok(a()...)
	})
}

func TestCancelledWaiterSpendsNothing(t *testing.T) {
	for name, s := range map[string]setup{
		"for quota":   {app: "2:10", methods: map[string]string{opA: "1:1"}, latency: ms, opts: opts(bursty)},
		"for the cap": {app: "2:10", latency: ms, opts: opts(bursty, riotlimit.WithConcurrency(1))},
	} {
		t.Run(name, func(t *testing.T) {
			s.play(t, func(t *testing.T, r *rig) {
				ctx, cancel := context.WithCancel(t.Context())
				first, waiter := r.several(1, urlA), r.begin(request(ctx, urlA))
				cancel()
				equal(t, "cancelled", errors.Is(waiter().err, context.Canceled), true)
				equal(t, "cancelled before it began", errors.Is(r.do(request(ctx, urlB)).err, context.Canceled), true)
				r.ok(first()...)
				equal(t, "the second slot", r.spend(1, urlB), 4*ms)
			})
		})
	}
}

func TestBudgetHoldsItsShare(t *testing.T) {
	setup{app: "100:10", opts: opts(riotlimit.WithBudget(" Backfill", 0.3), bursty)}.play(t, func(t *testing.T, r *rig) {
		ends := []func() []result{
			r.several(20, urlA, "X-Rate-Budget", "BACKFILL"),
			r.with(riotlimit.WithDefaultBudget("backfill")).several(20, urlB),
		}
		last := r.begin(request(riotlimit.InBudget(t.Context(), "backfill"), urlA))
		equal(t, "sends in the first window", len(r.allSent()), 30)
		equal(t, "the rest of the key", r.spend(70, urlA), 0)
		equal(t, "the backfill", r.ok(slices.Concat(ends[0](), ends[1](), []result{last()})...), 10*second)

		err := r.get(urlA, "X-Rate-Budget", "bakfill").err
		mentions(t, err, `"bakfill"`, `"backfill"`)
		equal(t, "is a bad request", errors.Is(err, report.ErrBadRequest), true)
	})
}

func TestBudgetHoldsItsShareOfAMethod(t *testing.T) {
	setup{methods: map[string]string{opA: "10:10"}, opts: opts(riotlimit.WithBudget("b", 0.2), riotlimit.WithDefaultBudget("b"))}.play(t, func(t *testing.T, r *rig) {
		r.spend(20, urlA)
		at := r.sentTimes()
		for i := range at[2:] {
			within(t, "time for three sends", at[i+2]-at[i], 10*second, 15*second)
		}
	})
}

func TestMaxWait(t *testing.T) {
	setup{app: "1:10", opts: opts(riotlimit.WithMaxWait(15 * second))}.play(t, func(t *testing.T, r *rig) {
		all := r.several(3, urlA)()
		equal(t, "second call", r.ok(all[:2]...), 10*second)
		equal(t, "third call", all[2].at, 0)
		equal(t, "wait", refusal(t, all[2].err, report.PastMaxWait).Wait, 20*second)
		equal(t, "is a deadline error", errors.Is(all[2].err, context.DeadlineExceeded), false)

		// A retry that would take too long is not waited for.
		time.Sleep(time.Minute)
		r.script(tooMany("", "method", "16"))
		equal(t, "status", r.get(urlA).status, 429)
	})
}

func TestMaxWaitEndsAWaitThatNothingForetold(t *testing.T) {
	for name, opt := range map[string][]riotlimit.Option{
		"probe":     nil,
		"cap alone": {riotlimit.WithConcurrency(1), riotlimit.WithoutLimiting()},
	} {
		t.Run(name, func(t *testing.T) {
			setup{latency: 10 * second, opts: append(opt, riotlimit.WithMaxWait(second))}.play(t, func(t *testing.T, r *rig) {
				waiter := r.several(2, urlA)()[1]
				equal(t, "when", waiter.at, second)
				_ = refusal(t, waiter.err, report.PastMaxWait)
			})
		})
	}
}

func TestFullQueueStillTakesUrgentCalls(t *testing.T) {
	setup{app: "1:1", opts: opts(riotlimit.WithQueueLength(2))}.play(t, func(t *testing.T, r *rig) {
		queued := r.several(3, urlA)
		equal(t, "wait", refusal(t, r.get(urlA).err, report.QueueFull).Wait, 3*second)
		equal(t, "urgent call", r.spend(1, urlA, high...), second)
		r.ok(queued()...)
	})
}

// batch starts n calls with a timeout, over the URLs in turn, and returns how they ended.
func (r *rig) batch(n int, timeout time.Duration, urls ...string) (all []result) {
	var ends []func() result
	for i := range n {
		ends = append(ends, r.begin(request(r.timeout(timeout), urls[i%len(urls)])))
	}
	for _, end := range ends {
		all = append(all, end())
	}
	return all
}

func TestWindowsTurnRefusesNothing(t *testing.T) {
	for _, at := range []time.Duration{118 * second, 125 * second} {
		setup{app: riottest.DevelopmentLimit, latency: 25 * ms, opts: opts(bursty)}.play(t, func(_ *testing.T, r *rig) {
			r.spend(1, urlA)
			time.Sleep(time.Minute)
			r.ok(r.batch(99, 30*second, urlA)...) // our log holds these until 180 s, and Riot until 120 s
			time.Sleep(at - r.now())
			r.ok(r.with(riotlimit.WithDefaultPriority(priority.High)).batch(15, 10*second, urlA)...)
		})
	}
}

func TestPacedRequestsTakeTurnsWithBurstyOnes(t *testing.T) {
	setup{app: "50:10", latency: 25 * ms}.play(t, func(t *testing.T, r *rig) {
		crawler := r.with(bursty)
		go crawler.crawl(100, 5*time.Minute, func(ctx context.Context, _ int64) { crawler.do(request(ctx, urlA)) })
		time.Sleep(time.Minute)
		within(t, "five calls behind 100", r.ok(r.several(5, urlB)()...)-time.Minute, 0, 15*second)
		time.Sleep(5 * time.Minute)
	})
}

func TestBurstWithADeadline(t *testing.T) {
	dev := setup{app: riottest.DevelopmentLimit, latency: 40 * ms}
	capped, unpaced := dev, dev
	unpaced.opts = opts(bursty)
	capped.opts = opts(riotlimit.WithConcurrency(1))
	for name, tc := range map[string]struct {
		setup
		calls   int
		timeout time.Duration
	}{
		"nine tenths of a window":      {dev, 90, 8 * second},
		"all of it with Bursty":        {unpaced, 100, 8 * second},
		"under a cap":                  {capped, 80, 15 * second},
		"a guessed limit refuses none": {setup{latency: 50 * ms}, 300, second},
	} {
		t.Run(name, func(t *testing.T) {
			tc.play(t, func(_ *testing.T, r *rig) { r.ok(r.batch(tc.calls, tc.timeout, urlA, urlB, account)...) })
		})
	}
}

// A count that comes back early includes requests that are still in flight.
func TestRepliesOutOfOrderRefuseOnlyWhatCannotFit(t *testing.T) {
	lastFirst := setup{app: "20:60", opts: opts(riotlimit.WithDefaultPriority(priority.High)), base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
		resp := must(gateway.RoundTrip(req))
		time.Sleep(time.Duration(100-headers.Parse(resp.Header).App[0].Count) * ms)
		return resp, nil
	}}
	t.Run("probes", func(t *testing.T) {
		lastFirst.play(t, func(_ *testing.T, r *rig) {
			first := r.several(1, urlB)
			r.ok(r.batch(19, 10*second, urlA)...)
			r.ok(first()...)
		})
	})
	t.Run("after a turn", func(t *testing.T) {
		lastFirst.play(t, func(_ *testing.T, r *rig) {
			r.spend(1, urlA)
			time.Sleep(30 * second)
			r.spend(10, urlA) // our log holds these until 90 s, and Riot until 60 s
			time.Sleep(35 * second)
			r.ok(r.batch(20, 10*second, urlA)...)
		})
	})
	t.Run("one too many", func(t *testing.T) {
		lastFirst.play(t, func(t *testing.T, r *rig) {
			r.spend(1, urlA)
			end := r.several(19, urlA)
			time.Sleep(90 * ms) // half are back
			asked := r.now()
			res := r.do(request(r.timeout(10*second), urlA))
			equal(t, "limit", refusal(t, res.err, report.PastDeadline).Limit, "application limit 20:60")
			equal(t, "when", res.at, asked)
			r.ok(end()...)
		})
	})
}

func TestUrgentReserveFailsNoDeadline(t *testing.T) {
	setup{app: riottest.DevelopmentLimit}.play(t, func(_ *testing.T, r *rig) {
		r.ok(r.several(10, urlA, high...)()...)
		for range 300 {
			r.ok(r.do(request(r.timeout(10*second), urlA)))
		}
	})
}

func TestRefusalNamesTheUrgentReserve(t *testing.T) {
	setup{app: "20:60"}.play(t, func(t *testing.T, r *rig) {
		r.spend(16, urlA, high...)
		res := r.do(request(r.timeout(5*second), urlA))
		equal(t, "limit", refusal(t, res.err, report.PastDeadline).Limit, "room kept for urgent requests")
		equal(t, "urgent calls", r.spend(4, urlA, high...), res.at)
	})
}

func TestPauseFailsHopelessWaitersAtOnce(t *testing.T) {
	setup{latency: 50 * ms, opts: opts(noRetries)}.play(t, func(t *testing.T, r *rig) {
		r.script(tooMany("", "method", "30"))
		probe, patient := r.several(1, urlA), r.several(1, urlA)
		urgent, bounded := r.begin(request(r.timeout(10*second), urlA, high...)), r.several(1, urlA, "X-Max-Wait", "10s")
		for outcome, res := range map[report.Outcome]result{report.PastDeadline: urgent(), report.PastMaxWait: bounded()[0]} {
			equal(t, "when", res.at, probe()[0].at)
			equal(t, "limit", refusal(t, res.err, outcome).Limit, "method pause after a 429 or 503")
		}
		r.ok(patient()...)
	})
}

func TestRetryThatTheLimitsRuleOutIsNotWaitedFor(t *testing.T) {
	setup{app: "1:60"}.play(t, func(t *testing.T, r *rig) {
		r.script(riottest.Fault{Status: 502})
		res := r.do(request(r.timeout(10*second), urlA, high...))
		equal(t, "status and time", []int{res.status, int(res.at)}, []int{502, 0})
	})
}

func TestRefusedRetryReturnsRiotsReply(t *testing.T) {
	setup{app: "2:60"}.play(t, func(t *testing.T, r *rig) {
		r.script(riottest.Fault{Status: 502})
		end := r.begin(request(t.Context(), urlA, "X-Max-Wait", "10s"))
		r.spend(1, urlA, high...) // takes the retry's slot
		equal(t, "status", end().status, 502)
		equal(t, "body is whole", strings.HasSuffix(end().body, "502}}"), true)
	})
}

func TestNormalRequestWaitsOutItsDeadline(t *testing.T) {
	for limit, s := range map[string]setup{
		"application limit 1:60":          {app: "1:60"},
		"wait to retry a 502":             {base: replies(reply(200), reply(502, "Retry-After", "30"))},
		"method pause after a 429 or 503": {base: replies(reply(429, "X-Rate-Limit-Type", "method", "Retry-After", "500"))},
	} {
		t.Run(limit, func(t *testing.T) {
			s.play(t, func(t *testing.T, r *rig) {
				r.get(urlA)
				res := r.do(request(r.timeout(10*second), urlA))
				equal(t, "when", res.at, 10*second)
				equal(t, "limit", refusal(t, res.err, report.PastDeadline).Limit, limit)
				equal(t, "is a deadline error", errors.Is(res.err, context.DeadlineExceeded), true)
			})
		})
	}
}

func TestPoolWithAClientTimeoutLosesNothing(t *testing.T) {
	for _, keys := range [][]string{{"a"}, {"a", "b", "c"}} {
		setup{app: riottest.DevelopmentLimit, latency: 60 * ms, keyless: true, opts: opts(riotlimit.WithKeyPool(keys...))}.play(t, func(t *testing.T, r *rig) {
			equal(t, "calls lost", r.work(300*len(keys), 5*len(keys), 10*second), 0)
		})
	}
}

func TestTooManyWorkersAreToldWhatToChange(t *testing.T) {
	setup{app: riottest.DevelopmentLimit, latency: 60 * ms}.play(t, func(t *testing.T, r *rig) {
		mentions(t, r.batch(200, 10*second, urlA)[199].err, "fewer workers", "longer timeout", "WithAttemptTimeout")
	})
}

func TestDeadlineLiftsThePaceForNobody(t *testing.T) {
	setup{app: riottest.DevelopmentLimit, latency: 50 * ms}.play(t, func(t *testing.T, r *rig) {
		crawl := r.several(300, urlA)
		time.Sleep(150 * second)
		before := len(r.allSent())
		_ = refusal(t, r.do(request(r.timeout(12*second), urlA)).err, report.PastDeadline)
		within(t, "sends while it waited", len(r.allSent())-before, 9, 11)
		r.ok(crawl()...)
	})
}

func TestWaitersThatWillTimeOutRefuseNobody(t *testing.T) {
	setup{app: "1:10"}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		for range 5 {
			r.begin(request(r.timeout(second), urlA))
		}
		equal(t, "a call behind them", r.spend(1, urlA, "X-Max-Wait", "15s"), 10*second)
	})
}

func TestIdleCreditDependsOnTheCrowdAndItsTimeLimit(t *testing.T) {
	for name, tc := range map[string]struct {
		workers int
		timeout time.Duration
		burst   int
	}{
		"no time limit":         {10, 0, 75},
		"at ease":               {2, time.Minute, 75},
		"at the edge":           {6, 10 * second, 25},
		"too many for the pace": {20, 10 * second, 90},
	} {
		t.Run(name, func(t *testing.T) {
			setup{app: "100:120", latency: ms}.play(t, func(t *testing.T, r *rig) {
				r.work(200, tc.workers, tc.timeout)
				equal(t, "sends in the first second", slices.IndexFunc(r.sentTimes(), func(at time.Duration) bool { return at > second }), tc.burst)
			})
		})
	}
}
