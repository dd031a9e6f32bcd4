package riotlimit_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestNormalRequestWaitsOutItsDeadline(t *testing.T) {
	for limit, s := range map[string]rig.Setup{
		"application limit 1:60":          {App: "1:60"},
		"wait to retry a 502":             {Base: rig.Replies(rig.Reply(200), rig.Reply(502, "Retry-After", "30"))},
		"method pause after a 429 or 503": {Base: rig.Replies(rig.Reply(429, "X-Rate-Limit-Type", "method", "Retry-After", "500"))},
	} {
		t.Run(limit, func(t *testing.T) {
			s.Play(t, func(t *testing.T, r *rig.Rig) {
				r.Get(urlA)
				res := r.Do(rig.Request(r.Timeout(10*second), urlA))
				rig.Equal(t, "when", res.At, 10*second)
				rig.Equal(t, "limit", rig.Refusal(t, res.Err, report.PastDeadline).Limit, limit)
				rig.Equal(t, "is a deadline error", errors.Is(res.Err, context.DeadlineExceeded), true)
			})
		})
	}
}

func TestPoolWithAClientTimeoutLosesNothing(t *testing.T) {
	for _, keys := range [][]string{{"a"}, {"a", "b", "c"}} {
		rig.Setup{App: riottest.DevelopmentLimit, Latency: 60 * ms, Keyless: true, Opts: rig.Opts(riotlimit.WithKeyPool(keys...))}.Play(t, func(t *testing.T, r *rig.Rig) {
			rig.Equal(t, "calls lost", r.Work(300*len(keys), 5*len(keys), 10*second), 0)
		})
	}
}

func TestTooManyWorkersAreToldWhatToChange(t *testing.T) {
	rig.Setup{App: riottest.DevelopmentLimit, Latency: 60 * ms}.Play(t, func(t *testing.T, r *rig.Rig) {
		rig.Mentions(t, r.Batch(200, 10*second, urlA)[199].Err, "fewer workers", "longer timeout", "WithAttemptTimeout")
	})
}

func TestDeadlineLiftsThePaceForNobody(t *testing.T) {
	rig.Setup{App: riottest.DevelopmentLimit, Latency: 50 * ms}.Play(t, func(t *testing.T, r *rig.Rig) {
		crawl := r.Several(300, urlA)
		time.Sleep(150 * second)
		before := len(r.AllSent())
		_ = rig.Refusal(t, r.Do(rig.Request(r.Timeout(12*second), urlA)).Err, report.PastDeadline)
		rig.Within(t, "sends while it waited", len(r.AllSent())-before, 9, 11)
		r.OK(crawl()...)
	})
}

func TestEvenNeverBurstsForADeadline(t *testing.T) {
	rig.Setup{App: riottest.DevelopmentLimit, Latency: 50 * ms, Opts: rig.Opts(riotlimit.WithPacing(limiter.Even))}.Play(t, func(t *testing.T, r *rig.Rig) {
		queued := r.Several(60, urlA)
		rig.Equal(t, "limit", rig.Refusal(t, r.Do(rig.Request(r.Timeout(30500*ms), urlA)).Err, report.PastDeadline).Limit, "pace")
		r.OK(queued()...)
		at := r.SentTimes()
		for i := range at[1:] {
			rig.Within(t, "gap", at[i+1]-at[i], 1190*ms, 1300*ms)
		}
	})
}

func TestBurstWithADeadline(t *testing.T) {
	dev := rig.Setup{App: riottest.DevelopmentLimit, Latency: 40 * ms}
	capped, unpaced := dev, dev
	unpaced.Opts = rig.Opts(bursty)
	capped.Opts = rig.Opts(riotlimit.WithConcurrency(1))
	for name, tc := range map[string]struct {
		rig.Setup
		calls   int
		timeout time.Duration
	}{
		"nine tenths of a window":      {dev, 90, 8 * second},
		"all of it with Bursty":        {unpaced, 100, 8 * second},
		"under a cap":                  {capped, 80, 15 * second},
		"a guessed limit refuses none": {rig.Setup{Latency: 50 * ms}, 300, second},
	} {
		t.Run(name, func(t *testing.T) {
			tc.Play(t, func(_ *testing.T, r *rig.Rig) { r.OK(r.Batch(tc.calls, tc.timeout, urlA, urlB, account)...) })
		})
	}
}

func TestBurstyBatchOverSeveralWindowsMeetsItsDeadline(t *testing.T) {
	rig.Setup{App: riottest.ProductionLimit, Latency: 50 * ms, Opts: rig.Opts(bursty)}.Play(t, func(_ *testing.T, r *rig.Rig) { r.OK(r.Batch(950, 13*second, urlA)...) })
}

func TestHopelessUrgentRequestFailsAtOnce(t *testing.T) {
	rig.Setup{Methods: map[string]string{opA: "1:3600"}}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		res := r.Do(rig.Request(r.Timeout(5*second), urlA, high...))
		rig.Equal(t, "when", res.At, 0)
		rig.Equal(t, "refusal", *rig.Refusal(t, res.Err, report.PastDeadline),
			report.RefusedError{Outcome: report.PastDeadline, Host: "europe", Operation: opA, Limit: "method limit 1:3600", Wait: time.Hour})
		rig.Equal(t, "is a deadline error", errors.Is(res.Err, context.DeadlineExceeded), true)
		rig.Mentions(t, res.Err, "europe", opA, "1:3600", "1h0m0s")
	})
}

func TestMaxWait(t *testing.T) {
	rig.Setup{App: "1:10", Opts: rig.Opts(riotlimit.WithMaxWait(15 * second))}.Play(t, func(t *testing.T, r *rig.Rig) {
		all := r.Several(3, urlA)()
		rig.Equal(t, "second call", r.OK(all[:2]...), 10*second)
		rig.Equal(t, "third call", all[2].At, 0)
		rig.Equal(t, "wait", rig.Refusal(t, all[2].Err, report.PastMaxWait).Wait, 20*second)
		rig.Equal(t, "is a deadline error", errors.Is(all[2].Err, context.DeadlineExceeded), false)

		// A retry that would take too long is not waited for.
		time.Sleep(time.Minute)
		r.Script(rig.TooMany("", "method", "16"))
		rig.Equal(t, "status", r.Get(urlA).Status, 429)
	})
}

func TestMaxWaitHeader(t *testing.T) {
	rig.Setup{App: "1:10", Opts: rig.Opts(riotlimit.WithMaxWait(15 * second))}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		for _, wait := range []string{"3s", " 3 S", "2.5", "0"} {
			rig.Equal(t, "wait", rig.Refusal(t, r.Get(urlA, "X-Max-Wait", wait).Err, report.PastMaxWait).Wait, 10*second)
		}
		for _, wait := range []string{"soon", "-1s"} {
			rig.Mentions(t, r.Get(urlA, "X-Max-Wait", wait).Err, "X-Max-Wait", "3s")
		}
		all := r.Several(2, urlA, "X-Max-Wait", "1h")()
		rig.Equal(t, "one that fits", r.OK(all[0]), 10*second)
		_ = rig.Refusal(t, all[1].Err, report.PastMaxWait) // the header cannot lengthen the client's
	})
}

func TestMaxWaitEndsAWaitThatNothingForetold(t *testing.T) {
	for name, opt := range map[string][]riotlimit.Option{
		"probe":     nil,
		"cap alone": {riotlimit.WithConcurrency(1), riotlimit.WithoutLimiting()},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Setup{Latency: 10 * second, Opts: append(opt, riotlimit.WithMaxWait(second))}.Play(t, func(t *testing.T, r *rig.Rig) {
				waiter := r.Several(2, urlA)()[1]
				rig.Equal(t, "when", waiter.At, second)
				_ = rig.Refusal(t, waiter.Err, report.PastMaxWait)
			})
		})
	}
}

func TestNewLimitRefusesAtOnceWhatCannotFit(t *testing.T) {
	rig.Setup{Methods: map[string]string{opA: "30:10"}, Latency: 50 * ms, Opts: rig.Opts(riotlimit.WithDefaultPriority(priority.High))}.Play(t, func(t *testing.T, r *rig.Rig) {
		all := r.Batch(200, 15*second, urlA)
		r.OK(all[:60]...)
		for _, res := range all[60:] {
			rig.Equal(t, "limit", rig.Refusal(t, res.Err, report.PastDeadline).Limit, "method limit 30:10")
			rig.Equal(t, "when", res.At, 100*ms)
		}
	})
}

func TestPauseFailsHopelessWaitersAtOnce(t *testing.T) {
	rig.Setup{Latency: 50 * ms, Opts: rig.Opts(noRetries)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(rig.TooMany("", "method", "30"))
		probe, patient := r.Several(1, urlA), r.Several(1, urlA)
		urgent, bounded := r.Begin(rig.Request(r.Timeout(10*second), urlA, high...)), r.Several(1, urlA, "X-Max-Wait", "10s")
		for outcome, res := range map[report.Outcome]rig.Result{report.PastDeadline: urgent(), report.PastMaxWait: bounded()[0]} {
			rig.Equal(t, "when", res.At, probe()[0].At)
			rig.Equal(t, "limit", rig.Refusal(t, res.Err, outcome).Limit, "method pause after a 429 or 503")
		}
		r.OK(patient()...)
	})
}

func TestWaitersThatWillTimeOutRefuseNobody(t *testing.T) {
	rig.Setup{App: "1:10"}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		for range 5 {
			r.Begin(rig.Request(r.Timeout(second), urlA))
		}
		rig.Equal(t, "a call behind them", r.Spend(1, urlA, "X-Max-Wait", "15s"), 10*second)
	})
}

func TestWindowsTurnRefusesNothing(t *testing.T) {
	for _, at := range []time.Duration{118 * second, 125 * second} {
		rig.Setup{App: riottest.DevelopmentLimit, Latency: 25 * ms, Opts: rig.Opts(bursty)}.Play(t, func(_ *testing.T, r *rig.Rig) {
			r.Spend(1, urlA)
			time.Sleep(time.Minute)
			r.OK(r.Batch(99, 30*second, urlA)...) // our log holds these until 180 s, and Riot until 120 s
			time.Sleep(at - r.Now())
			r.OK(r.With(riotlimit.WithDefaultPriority(priority.High)).Batch(15, 10*second, urlA)...)
		})
	}
}

// A count that comes back early includes requests that are still in flight.
func TestRepliesOutOfOrderRefuseOnlyWhatCannotFit(t *testing.T) {
	lastFirst := rig.Setup{App: "20:60", Opts: rig.Opts(riotlimit.WithDefaultPriority(priority.High)), Base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
		resp := rig.Must(gateway.RoundTrip(req))
		time.Sleep(time.Duration(100-headers.Parse(resp.Header).App[0].Count) * ms)
		return resp, nil
	}}
	t.Run("probes", func(t *testing.T) {
		lastFirst.Play(t, func(_ *testing.T, r *rig.Rig) {
			first := r.Several(1, urlB)
			r.OK(r.Batch(19, 10*second, urlA)...)
			r.OK(first()...)
		})
	})
	t.Run("after a turn", func(t *testing.T) {
		lastFirst.Play(t, func(_ *testing.T, r *rig.Rig) {
			r.Spend(1, urlA)
			time.Sleep(30 * second)
			r.Spend(10, urlA) // our log holds these until 90 s, and Riot until 60 s
			time.Sleep(35 * second)
			r.OK(r.Batch(20, 10*second, urlA)...)
		})
	})
	t.Run("one too many", func(t *testing.T) {
		lastFirst.Play(t, func(t *testing.T, r *rig.Rig) {
			r.Spend(1, urlA)
			end := r.Several(19, urlA)
			time.Sleep(90 * ms) // half are back
			asked := r.Now()
			res := r.Do(rig.Request(r.Timeout(10*second), urlA))
			rig.Equal(t, "limit", rig.Refusal(t, res.Err, report.PastDeadline).Limit, "application limit 20:60")
			rig.Equal(t, "when", res.At, asked)
			r.OK(end()...)
		})
	})
}

func TestRefusalNamesTheUrgentReserve(t *testing.T) {
	rig.Setup{App: "20:60"}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(16, urlA, high...)
		res := r.Do(rig.Request(r.Timeout(5*second), urlA))
		rig.Equal(t, "limit", rig.Refusal(t, res.Err, report.PastDeadline).Limit, "room kept for urgent requests")
		rig.Equal(t, "urgent calls", r.Spend(4, urlA, high...), res.At)
	})
}

func TestFullQueueStillTakesUrgentCalls(t *testing.T) {
	rig.Setup{App: "1:1", Opts: rig.Opts(riotlimit.WithQueueLength(2))}.Play(t, func(t *testing.T, r *rig.Rig) {
		queued := r.Several(3, urlA)
		rig.Equal(t, "wait", rig.Refusal(t, r.Get(urlA).Err, report.QueueFull).Wait, 3*second)
		rig.Equal(t, "urgent call", r.Spend(1, urlA, high...), second)
		r.OK(queued()...)
	})
}

func TestLongestQueueGivesUpItsNewestWaiter(t *testing.T) {
	rig.Setup{App: "10:10", Opts: rig.Opts(riotlimit.WithQueueLength(5), riotlimit.WithBudget("b", 0.1), bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
		backlog := r.Several(1+5, urlA, "X-Rate-Budget", "b")
		r.Spend(9, urlA)
		rig.Equal(t, "other traffic that has to wait", r.Spend(1, urlA), 10*second)
		r.OK(backlog()[:5]...)
		_ = rig.Refusal(t, backlog()[5].Err, report.QueueFull)
	})
}

func TestEstimateLeavesNoTrace(t *testing.T) {
	rig.Setup{Opts: rig.Opts(riotlimit.WithBudget("b", 0.5))}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		before := r.Transport.Registry().Snapshot()
		for i := range 300 {
			rig.Must(r.Transport.EstimateWait(rig.Request(t.Context(), fmt.Sprintf("%s/lol/%c/%c", europe, 'a'+i/20, 'a'+i%20), "X-Rate-Budget", "b")))
		}
		rig.Must(r.Transport.EstimateWait(rig.Request(t.Context(), "https://asia.api.riotgames.com"+matchPath)))
		rig.Equal(t, "snapshot", r.Transport.Registry().Snapshot(), before)
		r.Spend(1, europe+"/lol/replay/v9/games")
		rig.Equal(t, "a real new route", r.Transport.Registry().Snapshot()[0].Buckets[1].Operation, "GET /lol/replay/v9/games")
	})
}
