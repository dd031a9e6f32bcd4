package riotlimit_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestOneFailureDelaysOnlyItsOwnRequest(t *testing.T) {
	for _, fault := range []riottest.Fault{{Status: 500}, {Status: 503, Bare: true}, tooMany("", "", ""), {Drop: true}} {
		setup{}.play(t, func(t *testing.T, r *rig) {
			r.spend(1, urlA)
			r.script(fault)
			unlucky := r.several(1, urlA)
			equal(t, "the others", r.spend(5, urlA), 0)
			within(t, "its retry", r.ok(unlucky()...), second, 1250*ms)
		})
	}
}

func TestRunOfFailuresParksItsOperationForLongerEachTime(t *testing.T) {
	for _, fault := range []riottest.Fault{tooMany("", "service", ""), {Drop: true}} {
		setup{opts: opts(noRetries)}.play(t, func(t *testing.T, r *rig) {
			r.spend(1, urlA)
			fault.Operation, fault.For = opA, 150*second
			r.script(fault)
			calls := r.several(20, urlA)
			equal(t, "another operation", r.spend(1, urlB, high...), 0)
			equal(t, "all after the probe that finds the recovery", r.ok(calls()[12:]...), 183*second)

			var seconds []int
			for _, s := range r.allSent()[1:] {
				if s.URL.Path == matchPath {
					seconds = append(seconds, int(s.at/second))
				}
			}
			equal(t, "sends", seconds[:13], []int{0, 0, 0, 0, 0, 1, 3, 7, 15, 31, 63, 123, 183})
		})
	}
}

func TestSickOperationHoldsNoUrgentCall(t *testing.T) {
	setup{opts: opts(noRetries)}.play(t, func(t *testing.T, r *rig) {
		r.script(tooMany(opA, "service", "20"))
		r.get(urlA)
		equal(t, "an urgent call to another operation", r.spend(1, urlB, high...), 0)
		equal(t, "an urgent call to the same", r.spend(1, urlA, high...), 20*second)
	})
}

func TestLaterCallerGetsItsOwnRetries(t *testing.T) {
	setup{}.play(t, func(t *testing.T, r *rig) {
		r.script(riottest.Fault{Status: 502, Times: 5})
		equal(t, "the first caller", r.get(urlA).status, 502)
		time.Sleep(20 * second)
		r.spend(1, urlA)
	})
}

func TestReplayedReplyTeachesNothing(t *testing.T) {
	for _, mark := range [][]string{{"Age", "30"}, {"X-From-Cache", "1"}, {"X-Cache", "Hit from proxy"}, {"CF-Cache-Status", "HIT"}, {"Cache-Status", "proxy; hit"}} {
		t.Run(mark[0], func(t *testing.T) {
			s := setup{app: "100:10", latency: 50 * ms, base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
				if req.URL.RawQuery != "0" {
					return gateway.RoundTrip(req)
				}
				resp := counted("50:10", "49:10")
				resp.Header.Set(mark[0], mark[1])
				return resp, nil
			}}
			s.play(t, func(t *testing.T, r *rig) {
				r.crawl(20, 5*time.Minute, func(ctx context.Context, n int64) { r.do(request(ctx, fmt.Sprint(urlA, "?", n%5))) })
				within(t, "requests that reached Riot", r.gateway.Totals().Requests, 3000*80/100, 3000)
			})
		})
	}
}

func TestCancellationKeepsItsCause(t *testing.T) {
	for name, s := range map[string]setup{
		"in the queue":    {app: "1:60"},
		"in flight":       {latency: 2 * second},
		"between retries": {base: replies(reply(200), reply(503, "Retry-After", "30"))},
		"under the cap":   {latency: 2 * second, opts: opts(riotlimit.WithoutLimiting(), riotlimit.WithConcurrency(1))},
	} {
		t.Run(name, func(t *testing.T) {
			s.play(t, func(t *testing.T, r *rig) {
				first, cause := r.several(1, urlA), errors.New("the user left")
				ctx, cancel := context.WithCancelCause(t.Context())
				time.AfterFunc(3*second, func() { cancel(cause) })
				res := r.do(request(ctx, urlA))
				equal(t, "is the cause, is cancelled", []bool{errors.Is(res.err, cause), errors.Is(res.err, context.Canceled)}, []bool{true, true})
				equal(t, "when", res.at, 3*second)
				r.ok(first()...)
			})
		})
	}
}

func TestClosedCancelChannelEndsTheCall(t *testing.T) {
	cancel := func(req *http.Request) <-chan struct{} { return req.Cancel } //nolint:staticcheck // the field under test
	for name, s := range map[string]setup{
		"in the queue": {app: "1:60"},
		"in flight": {base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
			if cancel(req) == nil {
				return gateway.RoundTrip(req)
			}
			<-cancel(req)
			return nil, errors.New("net/http: request canceled")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s.play(t, func(t *testing.T, r *rig) {
				r.spend(1, urlA)
				req, closed := request(t.Context(), urlA), make(chan struct{})
				req.Cancel = closed //nolint:staticcheck // the field under test
				time.AfterFunc(second, func() { close(closed) })
				res := r.do(req)
				equal(t, "is cancelled", errors.Is(res.err, context.Canceled), true)
				equal(t, "when", res.at, second)
				equal(t, "a later send", slices.Max(r.sentTimes()), 0)
			})
		})
	}
}

func TestLimitsAreLearnedFromRepliesThatAllHaveAnAge(t *testing.T) {
	setup{app: riottest.ProductionLimit, latency: 50 * ms, base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
		resp, err := gateway.RoundTrip(req)
		if err == nil {
			resp.Header.Set("Age", "29")
		}
		return resp, err
	}}.play(t, func(t *testing.T, r *rig) {
		r.script(riottest.Fault{Drop: true, Times: 5}) // such replies must end the probing that follows, too
		r.crawl(50, 2*time.Minute, func(ctx context.Context, n int64) { r.do(request(ctx, fmt.Sprint(urlA, n))) })
		within(t, "requests in two minutes", r.gateway.Totals().Requests, 5500, 6100)
	})
}

func TestTwentyResourcesInARowPauseNormalRequests(t *testing.T) {
	setup{opts: opts(noRetries)}.play(t, func(t *testing.T, r *rig) {
		r.script(riottest.Fault{Operation: opA, Status: 500, For: 150 * second})
		equal(t, "calls lost", r.work(100, 1, 0), 20+7)
		var seconds []int
		for _, at := range r.sentTimes()[19:29] {
			seconds = append(seconds, int(at/second))
		}
		equal(t, "sends from the 20th", seconds, []int{0, 1, 3, 7, 15, 31, 63, 123, 183, 183})
	})
}

func TestUrgentCallPassesAnOutageAndEndsIt(t *testing.T) {
	setup{base: broken("EUW1_1"), opts: opts(noRetries)}.play(t, func(t *testing.T, r *rig) {
		const healthy = europe + "/lol/match/v5/matches/TR1_1"
		r.work(25, 1, 0)
		start, normal := r.now(), r.several(1, healthy)
		equal(t, "pause", r.transport.Registry().Snapshot()[0].Buckets[1].Pause, 32*second)
		equal(t, "limit", refusal(t, r.get(healthy, "X-Max-Wait", "1s").err, report.PastMaxWait).Limit, "method pause after failures at Riot")
		equal(t, "another operation", r.spend(1, account), start)
		equal(t, "the urgent call", r.spend(1, healthy, high...), start)
		equal(t, "the normal one", r.ok(normal()...), start)
	})
}

func TestFailuresThatAreNoOutage(t *testing.T) {
	for name, fail := range map[string]func(*rig){
		"an SDK retries a few resources": func(r *rig) {
			for i := range 100 {
				r.get(fmt.Sprint(urlA, "?broken", i%19))
			}
		},
		"they are far apart": func(r *rig) {
			for i := range 100 {
				time.Sleep(30 * second)
				r.get(fmt.Sprint(urlA, "?broken", i))
			}
		},
		"other replies come between": func(r *rig) {
			for i := range 100 {
				r.get(fmt.Sprint(urlA, []string{"?", "?broken"}[min(i%20, 1)], i))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			setup{base: broken("broken"), opts: opts(noRetries)}.play(t, func(t *testing.T, r *rig) {
				fail(r)
				r.spend(1, urlA, "X-Max-Wait", "0")
			})
		})
	}
}

func TestListThatEndsInBrokenIDsEndsSoon(t *testing.T) {
	setup{app: riottest.ProductionLimit, latency: 60 * ms, base: broken("EUW1_110")}.play(t, func(t *testing.T, r *rig) {
		equal(t, "calls lost", r.work(109, 20, 0), 11) // 10, and 100 to 109
		within(t, "the list", r.now(), 7*second, 12*second)
	})
}

func TestRetriesOfBrokenResourcesDoNotTakeEveryProbe(t *testing.T) {
	setup{app: riottest.ProductionLimit, latency: 60 * ms, base: broken("EUW1_1")}.play(t, func(t *testing.T, r *rig) {
		go r.crawl(30, 10*time.Minute, func(ctx context.Context, n int64) { r.do(request(ctx, fmt.Sprint(urlA, n))) })
		time.Sleep(3 * time.Minute)
		within(t, "a healthy call", r.spend(1, europe+"/lol/match/v5/matches/TR1_1")-3*time.Minute, 0, 2*time.Minute)
		time.Sleep(10 * time.Minute)
	})
}

func TestListOutlastsAnOutage(t *testing.T) {
	for name, tc := range map[string]struct {
		timeout  time.Duration
		retries  int
		mostLost int
	}{"by default": {0, 3, 0}, "with timeouts": {10 * second, 3, 400}, "without retries": {0, 0, 50}} {
		t.Run(name, func(t *testing.T) {
			setup{app: riottest.ProductionLimit, latency: 60 * ms, opts: opts(riotlimit.WithRetries(tc.retries))}.play(t, func(t *testing.T, r *rig) {
				time.AfterFunc(15*second, func() { r.script(riottest.Fault{Status: 503, For: 2 * time.Minute}) })
				within(t, "calls lost of 5,000", r.work(5000, 20, tc.timeout), 0, tc.mostLost)
			})
		})
	}
}

func TestRetryKeepsItsPlace(t *testing.T) {
	setup{app: "1:10"}.play(t, func(t *testing.T, r *rig) {
		r.script(riottest.Fault{Status: 503})
		unlucky, backlog := r.several(1, urlA), r.several(50, urlA)
		equal(t, "the retry", r.ok(unlucky()...), 10*second)
		r.ok(backlog()...)
	})
}
