package riotlimit_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

var noRetries = riotlimit.WithRetries(0)

func tooMany(operation, limitType, retryAfter string) riottest.Fault {
	return riottest.Fault{Operation: operation, Status: http.StatusTooManyRequests, LimitType: limitType, RetryAfter: retryAfter}
}

func TestFailedProbeHandsOver(t *testing.T) {
	for name, fault := range map[string]riottest.Fault{"bare 403": {Status: 403, Bare: true}, "dropped": {Drop: true}} {
		t.Run(name, func(t *testing.T) {
			setup{latency: 50 * ms, opts: opts(noRetries)}.play(t, func(t *testing.T, r *rig) {
				r.script(fault)
				r.ok(r.several(3, urlA)()[1:]...)
				equal(t, "sends", r.sentTimes(), []time.Duration{0, 100 * ms, 200 * ms})
			})
		})
	}
}

func TestWholeWindowIsUsable(t *testing.T) {
	setup{app: "10:10", opts: opts(bursty)}.play(t, func(t *testing.T, r *rig) {
		equal(t, "10th call", r.spend(10, urlA), 0)
		equal(t, "11th call", r.spend(1, urlA), 10*second)
	})
}

func TestBackoffGrowsWithoutRetryAfter(t *testing.T) {
	for _, retryAfter := range []string{"", "0"} {
		setup{}.play(t, func(t *testing.T, r *rig) {
			r.script(tooMany("", "", retryAfter), tooMany("", "", retryAfter))
			r.spend(1, urlA)
			at := r.sentTimes()
			within(t, "first wait", at[1]-at[0], second, 1250*ms)
			within(t, "second wait", at[2]-at[1], 2*second, 2500*ms)
		})
	}
}

func TestWhatA429Parks(t *testing.T) {
	for _, tc := range []struct {
		fault        riottest.Fault
		wantA, wantB time.Duration
	}{
		{riottest.Fault{Status: 429, LimitType: "server", RetryAfter: "5", Bare: true}, 5 * second, 0},
		{tooMany("", "method", "5"), 5 * second, 0},
		{tooMany("", "service", "3"), 3 * second, 3 * second},
		{tooMany("", "application", "4"), 4 * second, 4 * second},
		{tooMany("", "User", "4"), 4 * second, 4 * second},
		{tooMany("", "", ""), 0, 0},
		{tooMany("", "service", ""), 0, 0},
		{tooMany("", "method", ""), second, 0},
		{riottest.Fault{Status: 503, RetryAfter: "7"}, 7 * second, 7 * second},
		{riottest.Fault{Status: 503}, 0, 0},
		{riottest.Fault{Status: 500, RetryAfter: "7"}, 0, 0},
		{tooMany("", "method", "99999999"), 120 * second, 0},
	} {
		t.Run(fmt.Sprintf("%+v", tc.fault), func(t *testing.T) {
			setup{opts: opts(noRetries)}.play(t, func(t *testing.T, r *rig) {
				r.spend(1, urlA)
				r.script(tc.fault)
				equal(t, "status", r.get(urlA).status, tc.fault.Status)
				a, b := r.several(5, urlA), r.several(1, urlB)
				equal(t, "B", r.ok(b()...), tc.wantB)
				equal(t, "first of A", r.ok(a()[0]), tc.wantA)
				equal(t, "known limit", r.appWindow().Limit, 100000)
			})
		})
	}
}

func TestRepeatedService429ParksOnlyItsOperation(t *testing.T) {
	setup{opts: opts(noRetries)}.play(t, func(t *testing.T, r *rig) {
		r.script(tooMany(opA, "service", "3"), tooMany(opA, "service", "3"))
		r.get(urlA)
		equal(t, "second 429", r.get(urlA).at, 3*second)
		equal(t, "B", r.spend(1, urlB), 3*second)
	})
}

func TestPausesOverlap(t *testing.T) {
	setup{latency: 50 * ms}.play(t, func(t *testing.T, r *rig) {
		start := r.spend(1, urlA)
		r.script(slices.Repeat([]riottest.Fault{tooMany("", "application", "2")}, 5)...)
		within(t, "all five", r.ok(r.several(5, urlA)()...)-start, 2*second, 2500*ms)
	})
}

func TestPauseHoldsThoseWaitingForTheCap(t *testing.T) {
	setup{latency: 50 * ms, opts: opts(riotlimit.WithConcurrency(5))}.play(t, func(t *testing.T, r *rig) {
		start := r.spend(1, urlA)
		outage := tooMany("", "application", "27")
		outage.For = 27 * second
		r.script(outage)
		r.ok(r.several(200, urlA)()...)
		at := r.sentTimes()
		equal(t, "sends", len(at), 1+5+200)
		equal(t, "last send before the pause", at[5], start)
		equal(t, "first send after it", at[6], start+100*ms+27*second)
	})
}

func TestFullMethodHoldsUpNoOther(t *testing.T) {
	setup{app: "5:10", methods: map[string]string{opA: "1:60"}}.play(t, func(t *testing.T, r *rig) {
		a := r.several(5, urlA)
		equal(t, "B", r.ok(r.several(4, urlB, high...)()...), 0)
		equal(t, "A", r.ok(a()...), 4*time.Minute)
	})
}

func TestEarlierProcessSpentTheKey(t *testing.T) {
	setup{app: "10:60"}.play(t, func(t *testing.T, r *rig) {
		for range 8 {
			r.gateway.Spend(testKey, "europe", opA)
		}
		r.ok(r.several(5, urlA)()...)
		within(t, "third send", r.sentTimes()[2], time.Minute, 70*second)
	})
}

func TestEarlierProcessSpentItAll(t *testing.T) {
	for countsRefused, retryAt := range map[bool]time.Duration{false: 121 * second, true: 120 * second} {
		synctest.Test(t, func(t *testing.T) {
			r := setup{app: riottest.DevelopmentLimit, countsRefused: countsRefused}.build(t)
			for range 100 {
				r.gateway.Spend(testKey, "europe", opA)
				time.Sleep(460 * ms)
			}
			equal(t, "the retry after the probe's 429", r.spend(1, urlA), retryAt)
			equal(t, "429s", r.gateway.Totals().OverLimit, 1)
		})
	}
}

func Test429FreesNoSlotOfOurOwn(t *testing.T) {
	setup{app: "3:60", opts: opts(bursty)}.play(t, func(t *testing.T, r *rig) {
		r.spend(2, urlA)
		r.script(tooMany("", "application", "1")) // its count is at the limit
		equal(t, "the retry", r.spend(1, urlA), time.Minute)
	})
}

func TestReloadBesideAnotherProcessIsAsQuickAsTheFirstLoad(t *testing.T) {
	setup{app: riottest.DevelopmentLimit, latency: 60 * ms}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		time.Sleep(2 * second)
		r.gateway.Spend(testKey, "europe", opA)
		r.spend(1, urlA)
		ctx, cancel := context.WithCancel(t.Context())
		for range 10 {
			r.begin(request(ctx, urlA, high...))
		}
		time.Sleep(10 * ms)
		cancel()
		start := r.now()
		within(t, "the reload", r.ok(r.several(10, urlA, high...)()...)-start, 0, second)
	})
}

func TestHostsAreIndependent(t *testing.T) {
	for _, other := range []string{"na1", "never-seen9"} {
		setup{app: "2:10", opts: opts(bursty)}.play(t, func(t *testing.T, r *rig) {
			url := "https://" + other + ".api.riotgames.com" + matchPath
			queued := r.several(4, urlA)
			equal(t, other, r.spend(2, url), 0)
			equal(t, other+" when full", r.spend(1, url), 10*second)
			r.ok(queued()...)
		})
	}
}

func TestBearerCallsHaveOnlyMethodLimits(t *testing.T) {
	const me = europe + "/riot/account/v1/accounts/me"
	setup{app: "1:600", methods: map[string]string{"account-v1.getByAccessToken": "2:10"}, opts: opts(bursty)}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		equal(t, "first user", r.spend(1, me, "Authorization", "Bearer one", "X-Riot-Token", "placeholder"), 0)
		equal(t, "second user", r.spend(1, me, "Authorization", "Bearer two"), 0)
		equal(t, "third call", r.spend(1, me, "Authorization", "Bearer one"), 10*second)
		equal(t, "keys", r.sentKeys(), []string{testKey, "", "", ""})
	})
}

func TestHopelessUrgentRequestFailsAtOnce(t *testing.T) {
	setup{methods: map[string]string{opA: "1:3600"}}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		res := r.do(request(r.timeout(5*second), urlA, high...))
		equal(t, "when", res.at, 0)
		equal(t, "refusal", *refusal(t, res.err, report.PastDeadline),
			report.RefusedError{Outcome: report.PastDeadline, Host: "europe", Operation: opA, Limit: "method limit 1:3600", Wait: time.Hour})
		equal(t, "is a deadline error", errors.Is(res.err, context.DeadlineExceeded), true)
		mentions(t, res.err, "europe", opA, "1:3600", "1h0m0s")
	})
}

// matchesOf looks up an account, and returns the URL of its match list.
func (r *rig) matchesOf(ctx context.Context) string {
	var player struct{ PUUID string }
	if err := json.Unmarshal([]byte(r.do(request(ctx, account)).body), &player); err != nil {
		r.t.Fatal(err)
	}
	return europe + "/lol/match/v5/matches/by-puuid/" + player.PUUID + "/ids"
}

func pool(limit string, keys ...string) setup {
	return setup{app: limit, keyless: true, opts: opts(riotlimit.WithKeyPool(keys...), bursty)}
}

func TestIDWaitsForItsOwnKey(t *testing.T) {
	pool("1:10", "one", "two").play(t, func(t *testing.T, r *rig) {
		url := r.matchesOf(riotlimit.PinKey(t.Context(), 0))
		equal(t, "when", r.spend(1, url), 10*second)
		equal(t, "keys", r.sentKeys(), []string{"one", "two", "one"})
	})
}

func TestFullKeyHoldsUpNoOther(t *testing.T) {
	pool("1:10", "one", "two").play(t, func(t *testing.T, r *rig) {
		first := r.several(2, urlA, "X-Riot-Token-Index", "0")
		equal(t, "second key", r.spend(1, urlA, "X-Riot-Token-Index", "1"), 0)
		equal(t, "first key", r.ok(first()...), 10*second)
	})
}

func TestUnlistedRouteIsOneOperation(t *testing.T) {
	setup{methods: map[string]string{"*": "5:10"}}.play(t, func(t *testing.T, r *rig) {
		for i := range 20 {
			r.spend(1, fmt.Sprintf("%s/lol/replay/v9/games/EUW1_%d/frames", europe, i))
		}
		within(t, "20 calls", r.now(), 30*second, 40*second)
		equal(t, "buckets", len(r.transport.Registry().Snapshot()[0].Buckets), 2)
	})
}

// late is a base that holds back the n-th reply, from 0, for the time given.
func late(delays map[int]time.Duration) func(*http.Request, http.RoundTripper) (*http.Response, error) {
	turns := make(chan int, 1)
	turns <- 0
	return func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
		n := <-turns
		resp, err := gateway.RoundTrip(req)
		turns <- n + 1
		time.Sleep(delays[n])
		return resp, err
	}
}

func TestStaleCountSparesTheNewWindow(t *testing.T) {
	setup{app: "5:1", base: late(map[int]time.Duration{4: 1500 * ms}), opts: opts(bursty)}.play(t, func(t *testing.T, r *rig) {
		r.spend(4, urlA)
		fifth := r.several(1, urlA)
		time.Sleep(1200 * ms)
		r.spend(1, urlA)
		r.ok(fifth()...)
		equal(t, "the new window's other four", r.spend(4, urlA), 1500*ms)
	})
}

func TestCountsOutOfOrder(t *testing.T) {
	for name, s := range map[string]setup{
		"overtaking replies": {app: "10:10", base: late(map[int]time.Duration{1: 30 * ms, 2: 20 * ms, 3: 10 * ms})},
		"falling counts":     {base: replies(counted("10:10", "1:10"), counted("10:10", "4:10"), counted("10:10", "3:10"), counted("10:10", "2:10"))},
	} {
		t.Run(name, func(t *testing.T) {
			s.play(t, func(t *testing.T, r *rig) {
				r.ok(r.several(4, urlA)()...)
				equal(t, "used", r.appWindow().Used, 4)
			})
		})
	}
}

func TestUrgentBurstObeysTheLimit(t *testing.T) {
	setup{app: "20:1", latency: 800 * ms}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		time.Sleep(time.Minute)
		r.ok(r.several(25, urlA, high...)()...)
		at := r.sentTimes()[1:]
		equal(t, "20th", at[19], at[0])
		within(t, "21st", at[20]-at[0], second, 2600*ms)
	})
}

func TestWindowsJoinByLength(t *testing.T) {
	var changes []report.LimitChange
	setup{
		base: replies(counted("100:120,20:1", "1:1,1:120"), counted("20:1,100:120", "2:120,1:1")),
		opts: opts(riotlimit.WithHooks(report.Hooks{LimitChange: func(c report.LimitChange) { changes = append(changes, c) }})),
	}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		time.Sleep(2 * second)
		r.spend(1, urlA)
		equal(t, "windows", r.transport.Registry().Snapshot()[0].Buckets[0].Windows, []limiter.WindowState{
			{Limit: 20, Span: second, Used: 1, Remaining: 19, Reset: second},
			{Limit: 100, Span: 120 * second, Used: 2, Remaining: 98, Reset: 118 * second},
		})
		equal(t, "changes", len(changes), 1)
	})
}

func TestForbiddenPathFailsAlone(t *testing.T) {
	pool(roomy, "one", "two").play(t, func(t *testing.T, r *rig) {
		r.script(riottest.Fault{Operation: opB, Status: 403, Bare: true, For: time.Hour})
		for range 10 {
			equal(t, "status", r.get(urlB).status, 403)
		}
		equal(t, "other calls", r.spend(2, urlA), 0)
		equal(t, "keys, each tried and neither benched", r.sentKeys(), slices.Repeat([]string{"one", "two"}, 10+1))
	})
}

func TestStateIsReadable(t *testing.T) {
	setup{app: "5:10", methods: map[string]string{opA: "3:20"}, opts: opts(bursty)}.play(t, func(t *testing.T, r *rig) {
		r.spend(3, urlA)
		time.Sleep(second)
		normal, urgent := r.several(2, urlA), r.several(1, urlA, high...)
		const label = "key-827efdfc"
		queued := limiter.Queued{Normal: 2, High: 1}
		equal(t, "snapshot", r.transport.Registry().Snapshot(), []limiter.HostState{{Host: "europe", Queued: queued, Buckets: []limiter.BucketState{
			{Key: label, Queued: queued, Windows: []limiter.WindowState{{Limit: 5, Span: 10 * second, Used: 3, Remaining: 2, Reset: 9 * second}}},
			{Key: label, Queued: queued, Operation: opA, Windows: []limiter.WindowState{{Limit: 3, Span: 20 * second, Used: 3, Reset: 19 * second}}},
		}}})
		equal(t, "wait for a fourth", must(r.transport.EstimateWait(request(t.Context(), urlA))), 39*second)
		equal(t, "wait for an urgent one", must(r.transport.EstimateWait(request(t.Context(), urlA, high...))), 19*second)
		equal(t, "wait for another operation", must(r.transport.EstimateWait(request(t.Context(), urlB))), 0)
		equal(t, "sends", len(r.allSent()), 3)
		r.ok(append(normal(), urgent()...)...)
	})
}
