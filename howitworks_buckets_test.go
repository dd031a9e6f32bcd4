package riotlimit_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestFailedProbeHandsOver(t *testing.T) {
	for name, fault := range map[string]riottest.Fault{"bare 403": {Status: 403, Bare: true}, "dropped": {Drop: true}} {
		t.Run(name, func(t *testing.T) {
			rig.Setup{Latency: 50 * ms, Opts: rig.Opts(noRetries)}.Play(t, func(t *testing.T, r *rig.Rig) {
				r.Script(fault)
				r.OK(r.Several(3, urlA)()[1:]...)
				rig.Equal(t, "sends", r.SentTimes(), []time.Duration{0, 100 * ms, 200 * ms})
			})
		})
	}
}

func TestWholeWindowIsUsable(t *testing.T) {
	rig.Setup{App: "10:10", Opts: rig.Opts(bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
		rig.Equal(t, "10th call", r.Spend(10, urlA), 0)
		rig.Equal(t, "11th call", r.Spend(1, urlA), 10*second)
	})
}

func TestFullMethodHoldsUpNoOther(t *testing.T) {
	rig.Setup{App: "5:10", Methods: map[string]string{opA: "1:60"}}.Play(t, func(t *testing.T, r *rig.Rig) {
		a := r.Several(5, urlA)
		rig.Equal(t, "B", r.OK(r.Several(4, urlB, high...)()...), 0)
		rig.Equal(t, "A", r.OK(a()...), 4*time.Minute)
	})
}

func TestHostsAreIndependent(t *testing.T) {
	for _, other := range []string{"na1", "never-seen9"} {
		rig.Setup{App: "2:10", Opts: rig.Opts(bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
			url := "https://" + other + ".api.riotgames.com" + matchPath
			queued := r.Several(4, urlA)
			rig.Equal(t, other, r.Spend(2, url), 0)
			rig.Equal(t, other+" when full", r.Spend(1, url), 10*second)
			r.OK(queued()...)
		})
	}
}

func TestUnlistedRouteIsOneOperation(t *testing.T) {
	rig.Setup{Methods: map[string]string{"*": "5:10"}}.Play(t, func(t *testing.T, r *rig.Rig) {
		for i := range 20 {
			r.Spend(1, fmt.Sprintf("%s/lol/replay/v9/games/EUW1_%d/frames", europe, i))
		}
		rig.Within(t, "20 calls", r.Now(), 30*second, 40*second)
		rig.Equal(t, "buckets", len(r.Transport.Registry().Snapshot()[0].Buckets), 2)
	})
}

// late is a base that holds back the n-th reply, from 0, for the time given.
func late(delays map[int]time.Duration) rig.Base {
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
	rig.Setup{App: "5:1", Base: late(map[int]time.Duration{4: 1500 * ms}), Opts: rig.Opts(bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(4, urlA)
		fifth := r.Several(1, urlA)
		time.Sleep(1200 * ms)
		r.Spend(1, urlA)
		r.OK(fifth()...)
		rig.Equal(t, "the new window's other four", r.Spend(4, urlA), 1500*ms)
	})
}

func TestCountsOutOfOrder(t *testing.T) {
	for name, s := range map[string]rig.Setup{
		"overtaking replies": {App: "10:10", Base: late(map[int]time.Duration{1: 30 * ms, 2: 20 * ms, 3: 10 * ms})},
		"falling counts":     {Base: rig.Replies(rig.Counted("10:10", "1:10"), rig.Counted("10:10", "4:10"), rig.Counted("10:10", "3:10"), rig.Counted("10:10", "2:10"))},
	} {
		t.Run(name, func(t *testing.T) {
			s.Play(t, func(t *testing.T, r *rig.Rig) {
				r.OK(r.Several(4, urlA)()...)
				rig.Equal(t, "used", r.AppWindow().Used, 4)
			})
		})
	}
}

func TestWindowsJoinByLength(t *testing.T) {
	var changes []report.LimitChange
	rig.Setup{
		Base: rig.Replies(rig.Counted("100:120,20:1", "1:1,1:120"), rig.Counted("20:1,100:120", "2:120,1:1")),
		Opts: rig.Opts(riotlimit.WithHooks(report.Hooks{LimitChange: func(c report.LimitChange) { changes = append(changes, c) }})),
	}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		time.Sleep(2 * second)
		r.Spend(1, urlA)
		rig.Equal(t, "windows", r.Transport.Registry().Snapshot()[0].Buckets[0].Windows, []limiter.WindowState{
			{Limit: 20, Span: second, Used: 1, Remaining: 19, Reset: second},
			{Limit: 100, Span: 120 * second, Used: 2, Remaining: 98, Reset: 118 * second},
		})
		rig.Equal(t, "changes", len(changes), 1)
	})
}

func TestLimitsChangeInPlace(t *testing.T) {
	rig.Setup{App: "10:60", Opts: rig.Opts(bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(3, urlA)
		rig.Equal(t, "SetKey", r.Gateway.SetKey(testKey, "5:60,3:1"), nil)
		rig.Equal(t, "up to the new limit", r.Spend(2, urlA), 0)
		rig.Equal(t, "past it", r.Spend(1, urlA), time.Minute)
		rig.Equal(t, "SetKey", r.Gateway.SetKey(testKey, "3:1"), nil)
		rig.Equal(t, "once the long window is gone", r.Spend(8, urlA), 62*second)
	})
}

func TestSlowReplyDoesNotRestoreAnOldLimit(t *testing.T) {
	rig.Setup{App: "100:10", Opts: rig.Opts(bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		r.Script(riottest.Fault{Delay: 2 * second})
		slow := r.Several(1, urlA)
		rig.Equal(t, "SetKey", r.Gateway.SetKey("*", "10:10"), nil)
		r.Spend(1, urlA)
		r.OK(slow()...)
		rig.Equal(t, "limit", r.AppWindow().Limit, 10)
	})
}

func TestReplayedReplyTeachesNothing(t *testing.T) {
	for _, mark := range [][]string{{"Age", "30"}, {"X-From-Cache", "1"}, {"X-Cache", "Hit from proxy"}, {"CF-Cache-Status", "HIT"}, {"Cache-Status", "proxy; hit"}} {
		t.Run(mark[0], func(t *testing.T) {
			s := rig.Setup{App: "100:10", Latency: 50 * ms, Base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
				if req.URL.RawQuery != "0" {
					return gateway.RoundTrip(req)
				}
				resp := rig.Counted("50:10", "49:10")
				resp.Header.Set(mark[0], mark[1])
				return resp, nil
			}}
			s.Play(t, func(t *testing.T, r *rig.Rig) {
				r.Crawl(20, 5*time.Minute, func(ctx context.Context, n int64) { r.Do(rig.Request(ctx, fmt.Sprint(urlA, "?", n%5))) })
				rig.Within(t, "requests that reached Riot", r.Gateway.Totals().Requests, 3000*80/100, 3000)
			})
		})
	}
}

func TestLimitsAreLearnedFromRepliesThatAllHaveAnAge(t *testing.T) {
	rig.Setup{App: riottest.ProductionLimit, Latency: 50 * ms, Base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
		resp, err := gateway.RoundTrip(req)
		if err == nil {
			resp.Header.Set("Age", "29")
		}
		return resp, err
	}}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(riottest.Fault{Drop: true, Times: 5}) // such replies must end the probing that follows, too
		r.Crawl(50, 2*time.Minute, func(ctx context.Context, n int64) { r.Do(rig.Request(ctx, fmt.Sprint(urlA, n))) })
		rig.Within(t, "requests in two minutes", r.Gateway.Totals().Requests, 5500, 6100)
	})
}
