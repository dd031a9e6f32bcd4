package riotlimit_test

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestBadOptionsAreNamed(t *testing.T) {
	for name, bad := range map[string][]riotlimit.Option{
		"WithKey":             {riotlimit.WithKey(" "), riotlimit.WithKey("a,b"), riotlimit.WithKey("a\nb"), riotlimit.WithKey("é")},
		"WithKeyPool":         {riotlimit.WithKeyPool(), riotlimit.WithKeyPool("a", "")},
		"WithGameKey":         {riotlimit.WithGameKey("", "a"), riotlimit.WithGameKey("lol", ""), riotlimit.WithGameKey(testKey, "lol")},
		"WithClock":           {riotlimit.WithClock(nil)},
		"WithRegistry":        {riotlimit.WithRegistry(nil)},
		"WithLedger":          {riotlimit.WithLedger(nil)},
		"WithLogger":          {riotlimit.WithLogger(nil)},
		"WithConcurrency":     {riotlimit.WithConcurrency(0)},
		"WithBaseURL":         {riotlimit.WithBaseURL("proxy"), riotlimit.WithBaseURL("http://{routing}.api.riotgames.com")},
		"WithInitialLimit":    {riotlimit.WithInitialLimit(""), riotlimit.WithInitialLimit("20/1")},
		"WithPacing":          {riotlimit.WithPacing(9)},
		"WithMaxWait":         {riotlimit.WithMaxWait(-1)},
		"WithQueueLength":     {riotlimit.WithQueueLength(0)},
		"WithBudget":          {riotlimit.WithBudget("", 0.5), riotlimit.WithBudget("b", 30), riotlimit.WithBudget("b", math.NaN())},
		"WithDefaultBudget":   {riotlimit.WithDefaultBudget("undefined")},
		"WithDefaultPriority": {riotlimit.WithDefaultPriority(7)},
		"WithDefaultGame":     {riotlimit.WithDefaultGame("a/b")},
		"WithAttemptTimeout":  {riotlimit.WithAttemptTimeout(-1)},
		"WithRetries":         {riotlimit.WithRetries(-1)},
		"WithRetryPolicy":     {riotlimit.WithRetryPolicy(nil)},
		"WithBackoff":         {riotlimit.WithBackoff(0, second, nil), riotlimit.WithBackoff(second, ms, nil)},
		"WithMaxRetryAfter":   {riotlimit.WithMaxRetryAfter(0)},
		"index 0 is nil":      {nil},
	} {
		for _, opt := range bad {
			_, err := riotlimit.New(nil, opt)
			mentions(t, err, name)
			hidesKey(t, err)
		}
	}
	_, err := riotlimit.New(nil, riotlimit.WithKey("a"), riotlimit.WithKey("b"), riotlimit.WithRetries(-1))
	mentions(t, err, "WithKeyPool", "WithRetries")
}

func TestWrapCopies(t *testing.T) {
	original := &http.Client{Timeout: time.Minute}
	wrapped := must(riotlimit.Wrap(original))
	if original.Transport != nil || wrapped.Timeout != time.Minute {
		t.Errorf("got %+v from %+v, want a copy that differs only in its transport", wrapped, original)
	}
	_, err := riotlimit.Wrap(wrapped)
	mentions(t, err, "With")
}

func TestWithRefusesWhatSiblingsShare(t *testing.T) {
	parent := must(riotlimit.New(nil))
	for want, opt := range map[string]riotlimit.Option{
		"SetKeys":      riotlimit.WithKey("other"),
		"WithRegistry": riotlimit.WithRegistry(limiter.NewRegistry()),
		"WithClock":    riotlimit.WithClock(clockwork.NewFakeClock()),
	} {
		_, err := parent.With(opt)
		mentions(t, err, want)
	}
	if _, err := parent.With(riotlimit.WithClock(clockwork.NewRealClock())); err != nil {
		t.Errorf("the real clock is the default, yet: %v", err)
	}
}

func TestTransportsShareARegistry(t *testing.T) {
	setup{app: "2:10", opts: opts(bursty)}.play(t, func(t *testing.T, r *rig) {
		// The key comes in the query here, and as an option there.
		other := &rig{t: t, start: r.start, transport: must(riotlimit.New(r.gateway, riotlimit.WithRegistry(r.transport.Registry())))}
		r.spend(1, urlA)
		r.with().spend(1, urlA)
		equal(t, "third call", other.spend(1, urlA+"?api_key="+testKey), 10*second)
	})
}

func TestBaseURL(t *testing.T) {
	setup{
		opts: opts(riotlimit.WithBaseURL(" http://proxy.internal/{routing}/{game}/\r")),
		base: replies(reply(200)),
	}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, account+"?a=%2F")
		got := r.allSent()[0]
		equal(t, "URL", got.URL.String(), "http://proxy.internal/europe/riot/account/v1/accounts/by-riot-id/Some%20One/EUW?a=%2F")
		equal(t, "Host and key", []string{got.Host, got.Header.Get("X-Riot-Token")}, []string{"", testKey})
	})
}

func TestWithoutLimiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := setup{app: "1:10", opts: opts(riotlimit.WithoutLimiting(), riotlimit.WithConcurrency(1))}.build(t)
		equal(t, "the retry", r.spend(2, urlA, high...), 11*second)
		equal(t, "sends", r.sentTimes(), []time.Duration{0, 0, 11 * second})
		equal(t, "headers", r.allSent()[0].Header, http.Header{"X-Riot-Token": {testKey}})
	})
}

func TestWithoutCountsGoesByItsOwnLog(t *testing.T) {
	setup{base: replies(counted("10:10", "9:10")), opts: opts(riotlimit.WithoutCounts())}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		equal(t, "used", r.appWindow().Used, 1)
	})
}

func TestInitialLimitHoldsUntilRiotNamesOne(t *testing.T) {
	setup{base: replies(reply(200), reply(200)), opts: opts(riotlimit.WithInitialLimit(` "2:30" `), bursty)}.play(t, func(t *testing.T, r *rig) {
		equal(t, "third call", r.spend(3, urlA), 30*second)
		equal(t, "once the limit is known", r.spend(50, urlA), 30*second)
	})
}

func TestLimitsChangeInPlace(t *testing.T) {
	setup{app: "10:60", opts: opts(bursty)}.play(t, func(t *testing.T, r *rig) {
		r.spend(3, urlA)
		equal(t, "SetKey", r.gateway.SetKey(testKey, "5:60,3:1"), nil)
		equal(t, "up to the new limit", r.spend(2, urlA), 0)
		equal(t, "past it", r.spend(1, urlA), time.Minute)
		equal(t, "SetKey", r.gateway.SetKey(testKey, "3:1"), nil)
		equal(t, "once the long window is gone", r.spend(8, urlA), 62*second)
	})
}

func TestSlowReplyDoesNotRestoreAnOldLimit(t *testing.T) {
	setup{app: "100:10", opts: opts(bursty)}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		r.script(riottest.Fault{Delay: 2 * second})
		slow := r.several(1, urlA)
		equal(t, "SetKey", r.gateway.SetKey("*", "10:10"), nil)
		r.spend(1, urlA)
		r.ok(slow()...)
		equal(t, "limit", r.appWindow().Limit, 10)
	})
}

func TestRateLimitErrors(t *testing.T) {
	setup{opts: opts(noRetries)}.play(t, func(t *testing.T, r *rig) {
		r.script(tooMany("", "method", "7"), tooMany("", "method", "7"))
		res := r.get(urlA)
		equal(t, "body", res.body, `{"status":{"message":"Too Many Requests","status_code":429}}`)
		for _, err := range []error{report.CheckRateLimit(res.resp), r.with(riotlimit.WithRateLimitErrors()).get(urlA).err} {
			var limited *report.RateLimitError
			if !errors.As(err, &limited) {
				t.Fatalf("got %v, want a RateLimitError", err)
			}
			equal(t, "error", fmt.Sprint(limited.Host, " ", limited.Operation, " ", limited.LimitType, " ", limited.RetryAfter), "europe "+opA+" method 7s")
		}
		equal(t, "for a 200", report.CheckRateLimit(r.get(urlA).resp), nil)
	})
}

func TestFakeClockDrivesEveryWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := clockwork.NewFakeClockAt(time.Date(1984, 1, 1, 0, 0, 0, 0, time.UTC))
		gateway := must(riottest.New(riottest.Config{Clock: clock, Keys: map[string]string{"*": "2:600"}}))
		r := &rig{t: t, gateway: gateway, start: time.Now(),
			transport: must(riotlimit.New(gateway, riotlimit.WithKey(testKey), riotlimit.WithClock(clock)))}
		r.script(riottest.Fault{Drop: true})
		// Such a context has a deadline in the fake's time, and an Err that blocks.
		ctx, cancel := clockwork.WithTimeout(t.Context(), clock, time.Hour)
		defer cancel()
		end := r.begin(request(ctx, urlA))
		clock.Advance(2 * second)
		equal(t, "real time for a retry", r.ok(end()), 0)

		end = r.begin(request(ctx, urlA))
		clock.Advance(590 * second)
		synctest.Wait()
		equal(t, "requests before the window frees", gateway.Totals().Requests, 2)
		clock.Advance(time.Minute)
		equal(t, "real time for a wait", r.ok(end()), 0)
	})
}

func TestNilBaseReusesConnections(t *testing.T) {
	const workers, rounds = 200, 5
	var round sync.WaitGroup
	server, connections := loopback(t, func(s *httptest.Server) {
		answer := s.Config.Handler
		s.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.RawQuery != "probe" { // every worker is in flight at once
				round.Done()
				round.Wait()
			}
			answer.ServeHTTP(w, req)
		})
		s.Start()
	})
	r := &rig{t: t, transport: must(riotlimit.New(nil, riotlimit.WithBaseURL(server.URL)))}
	defer r.transport.CloseIdleConnections()
	r.spend(1, urlA+"?probe")
	for range rounds {
		round.Add(workers)
		var all sync.WaitGroup
		for range workers {
			all.Go(func() { r.spend(1, urlA) })
		}
		all.Wait()
	}
	within(t, "connections", int(connections.Load()), workers, workers*3/2)
}

func TestRequestAllocations(t *testing.T) {
	transport, req := must(riotlimit.New(instant(), riotlimit.WithKey(testKey))), request(t.Context(), urlA)
	allocations := testing.AllocsPerRun(1000, func() { _ = must(transport.RoundTrip(req)).Body.Close() })
	within(t, "allocations, the response included", int(allocations), 1, 14)
}

func TestFakeDeadlineHoldsWhereverTheClockStands(t *testing.T) {
	for name, advance := range map[string]time.Duration{"behind": -1000 * time.Hour, "at the present": 0, "just ahead": 2 * time.Minute, "far ahead": time.Hour} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				clock := clockwork.NewFakeClockAt(time.Now().Add(advance))
				gateway := must(riottest.New(riottest.Config{Clock: clock, Keys: map[string]string{"*": "1:120"}}))
				r := bare(t, gateway, riotlimit.WithKey(testKey), riotlimit.WithClock(clock))
				r.spend(1, urlA)
				ctx, cancel := clockwork.WithTimeout(t.Context(), clock, 5*second)
				defer cancel()
				equal(t, "wait", refusal(t, r.do(request(ctx, urlA, high...)).err, report.PastDeadline).Wait, 120*second)

				// A real deadline is still compared in real time.
				end := r.begin(request(r.timeout(121*second), urlA, high...))
				clock.Advance(120 * second)
				r.ok(end())
			})
		})
	}
}

func TestRequestThatCannotBeWrittenIsItsOwnFault(t *testing.T) {
	server, _ := loopback(t, func(s *httptest.Server) { s.EnableHTTP2 = true; s.StartTLS() })
	r := bare(t, server.Client().Transport, riotlimit.WithKey(testKey), riotlimit.WithBaseURL(server.URL+"/{routing}"))
	defer r.transport.CloseIdleConnections()
	r.spend(1, urlA)
	for _, header := range [][]string{{"Upgrade", "h2c"}, {"X-Note", "two\nlines"}} {
		for range 10 {
			equal(t, header[0]+" is a bad request", errors.Is(r.get(urlA, header...).err, report.ErrBadRequest), true)
		}
	}
	equal(t, "pause", r.transport.Registry().Snapshot()[0].Buckets[1].Pause, 0)
	r.spend(1, urlA, "X-Max-Wait", "0")
}
