package cache_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestIdenticalCallsBecomeOneRequest(t *testing.T) {
	rig.Setup{Latency: 50 * ms, Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
		all := append(r.Several(1, account)(), r.Several(50, account)()...)
		rig.Equal(t, "when", r.OK(all...), 200*ms)
		rig.Equal(t, "sends", len(r.AllSent()), 2)
		all[2].Resp.Header.Set("Cache-Status", "the caller's own")
		for _, res := range all[3:] {
			rig.Equal(t, "body", res.Body, all[0].Body)
			rig.Equal(t, "header", res.Resp.Header.Get("Cache-Status"), "riotlimit; fwd=miss; collapsed")
			rig.Equal(t, "cached", report.StatsOf(res.Resp).Cached, true)
		}
	})
}

func TestLoneCallerIsAsWithoutTheCache(t *testing.T) {
	story := func(extra ...riotlimit.Option) (told []string) {
		hooks := riotlimit.WithHooks(report.Hooks{Admission: func(a report.Admission) { told = append(told, fmt.Sprint(a)) }})
		rig.Setup{App: "4:10", Latency: 50 * ms, Opts: append(extra, hooks, riotlimit.WithBudget("b", 0.25))}.Play(t, func(t *testing.T, r *rig.Rig) {
			cancelled, cancel := context.WithCancel(t.Context())
			cancel()
			r.Script(riottest.Fault{Status: 502, RetryAfter: "1"})
			for i, step := range []func(url string) rig.Result{
				func(url string) rig.Result { return r.Get(url, "X-Rate-Tenant", "t", "X-Priority", "high") },
				func(url string) rig.Result { return r.Get(url, "X-Rate-Budget", "b") },
				func(url string) rig.Result { return r.Do(rig.Request(r.Timeout(second), url, "X-Rate-Budget", "b")) },
				func(url string) rig.Result { return r.Get(url, "X-Max-Wait", "1s", "X-Rate-Budget", "b") },
				func(url string) rig.Result { return r.Get(url, "X-Rate-Budget", "b") },
				func(url string) rig.Result { return r.Get(url, "X-Rate-Budget", "unknown") },
				func(url string) rig.Result { return r.Do(rig.Request(r.Timeout(10*ms), url, rig.High...)) },
				func(url string) rig.Result { return r.Do(rig.Request(cancelled, url)) },
			} {
				res := step(fmt.Sprint(urlA, i))
				told = append(told, fmt.Sprint(res.At, res.Status, res.Err, report.StatsOf(res.Resp)))
			}
		})
		return told
	}
	rig.Equal(t, "story", story(cached), story())
}

func TestNoCallerFailsOrHoldsAnother(t *testing.T) {
	type ask func(*rig.Rig) (end func() rig.Result)
	with := func(header ...string) ask {
		return func(r *rig.Rig) func() rig.Result { return r.Begin(rig.Request(r.T.Context(), account, header...)) }
	}
	until := func(d time.Duration) ask {
		return func(r *rig.Rig) func() rig.Result { return r.Begin(rig.Request(r.Timeout(d), account)) }
	}
	leaving := func(d time.Duration) ask {
		return func(r *rig.Rig) func() rig.Result {
			ctx, cancel := context.WithCancel(r.T.Context())
			time.AfterFunc(d, cancel)
			return r.Begin(rig.Request(ctx, account))
		}
	}
	// Five calls are queued, one a second, so the first caller's turn comes at about 6 s.
	for name, tc := range map[string]struct {
		first, second ask
		firstFails    error
		least, most   time.Duration
	}{
		"leaves in the queue":  {leaving(second), with(), context.Canceled, 6 * second, 8 * second},
		"runs out of time":     {until(1500 * ms), with(), context.DeadlineExceeded, second, 8 * second},
		"has a small budget":   {with("X-Rate-Budget", "b"), with(), nil, second, 8 * second},
		"is a normal request":  {with(), with(rig.High...), nil, 0, 1500 * ms},
		"has a long own queue": {with(), with("X-Rate-Tenant", "other"), nil, 0, 2500 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Setup{App: "1:1,100:100", Latency: 50 * ms, Opts: rig.Opts(cached, riotlimit.WithBudget("b", 0.01))}.Play(t, func(t *testing.T, r *rig.Rig) {
				r.Spend(1, urlB, "X-Rate-Budget", "b")
				var backlog []func() []rig.Result
				for i := range 5 {
					backlog = append(backlog, r.Several(1, fmt.Sprint(account, "?", i)))
				}
				first := tc.first(r)
				rig.Within(t, "the second caller's answer", r.OK(tc.second(r)()), tc.least, tc.most)
				if err := first().Err; !errors.Is(err, tc.firstFails) {
					t.Errorf("the first caller got %v, want %v", err, tc.firstFails)
				}
				for _, end := range backlog {
					r.OK(end()...)
				}
				rig.Equal(t, "sends", len(r.AllSent()), 1+5+1)
			})
		})
	}
}

func TestTwinKeepsItsOwnTimeLimits(t *testing.T) {
	rig.Setup{App: "1:60", Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlB)
		patient := r.Several(1, urlA)
		_ = rig.Refusal(t, r.Get(urlA, "X-Max-Wait", "2s").Err, report.PastMaxWait)
		_ = rig.Refusal(t, r.Do(rig.Request(r.Timeout(second), urlA)).Err, report.PastDeadline)
		rig.Equal(t, "when", r.Now(), 3*second)
		rig.Equal(t, "the patient caller", r.OK(patient()...), time.Minute)
	})
}

func TestRequestIsCancelledOnceAllHaveLeft(t *testing.T) {
	rig.Setup{App: "1:60", Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlB)
		ctx, cancel := context.WithCancel(t.Context())
		callers := []func() rig.Result{r.Begin(rig.Request(ctx, urlA)), r.Begin(rig.Request(ctx, urlA))}
		cancel()
		for _, end := range callers {
			rig.Equal(t, "cancelled", errors.Is(end().Err, context.Canceled), true)
		}
		time.Sleep(time.Hour)
		rig.Equal(t, "sends", len(r.AllSent()), 1)
	})
}

func TestTwinHasItsOwnRetries(t *testing.T) {
	rig.Setup{Latency: 50 * ms, Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(riottest.Fault{Status: 503})
		first := r.With(rig.NoRetries).Several(1, urlA)
		r.Spend(1, urlA)
		rig.Equal(t, "the first caller", first()[0].Status, 503)
	})
}

func TestPanicBelowTheCacheReachesItsCaller(t *testing.T) {
	armed := true
	rig.Setup{Opts: rig.Opts(cached), Base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
		if time.Sleep(second); armed {
			armed = false
			panic("base")
		}
		return gateway.RoundTrip(req)
	}}.Play(t, func(t *testing.T, r *rig.Rig) {
		go func() {
			defer func() { rig.Equal(t, "panic", fmt.Sprint(recover()), "base") }()
			r.Get(urlA)
		}()
		synctest.Wait()
		r.Spend(1, urlA)
	})
}

func TestTwinAsksAgainAtTheFrontIfTheLeaderLeaves(t *testing.T) {
	rig.Setup{App: "1:1", Latency: 50 * ms, Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA+"0")
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(1050*ms, cancel)
		leader, backlog, twin := r.Begin(rig.Request(ctx, urlA)), r.Several(20, urlA+"0", "Cache-Control", "no-store"), r.Several(1, urlA)
		rig.Equal(t, "the leader is cancelled", errors.Is(leader().Err, context.Canceled), true)
		rig.Within(t, "the twin", r.OK(twin()...), 2*second, 8*second) // a cancelled request holds its slot for 5 s more
		r.OK(backlog()...)
	})
}

// stalling is a base whose first reply has a body that takes the given time, or until its request ends.
func stalling(d time.Duration) rig.Base {
	var stalled atomic.Bool
	return func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
		resp, err := gateway.RoundTrip(req)
		if err != nil || stalled.Swap(true) {
			return resp, err
		}
		whole := resp.Body
		reader, writer := io.Pipe()
		resp.Body = reader
		go func() {
			select {
			case <-time.After(d):
				_, err = io.Copy(writer, whole)
			case <-req.Context().Done():
				err = req.Context().Err()
			}
			writer.CloseWithError(err)
		}()
		return resp, nil
	}
}

func TestStalledBodyFailsNoOtherCaller(t *testing.T) {
	for _, timeout := range []time.Duration{second, 5 * second} {
		for _, url := range []string{urlA, account} {
			rig.Setup{Latency: 50 * ms, Base: stalling(time.Hour), Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
				r.Begin(rig.Request(t.Context(), url))
				for range 10 {
					start := r.Now()
					rig.Within(t, "a later caller", r.OK(r.Do(rig.Request(r.Timeout(timeout), url)))-start, 0, 2100*ms)
					time.Sleep(2 * second)
				}
			})
		}
	}
}

func TestHungReplyCostsACrowdOneMoreRequest(t *testing.T) {
	rig.Setup{Latency: 50 * ms, Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(riottest.Fault{Delay: time.Hour})
		r.Several(1, account)
		rig.Equal(t, "the crowd", r.OK(r.Several(50, account)()...), 2100*ms)
		rig.Equal(t, "sends", len(r.AllSent()), 2)
	})
}

func TestSlowReplyStillAnswersTheCrowd(t *testing.T) {
	rig.Setup{Latency: 1250 * ms, Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
		start := r.Spend(1, account)
		crowd := r.Several(50, account)()
		r.OK(crowd...)
		late := slices.DeleteFunc(crowd, func(res rig.Result) bool { return res.At == start+2500*ms })
		rig.Equal(t, "callers who had their own request, after 2 s", len(late), 1)
		rig.Equal(t, "sends", len(r.AllSent()), 1+2)
		r.OK(r.Batch(50, 3*second, account)...)
	})
}

func TestCrowdDoesNotTryABrokenURLOneAtATime(t *testing.T) {
	rig.Setup{Latency: 50 * ms, Base: rig.Broken("EUW1_1"), Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
		for _, res := range r.Several(50, urlA)() {
			rig.Equal(t, "status", res.Status, 500)
			rig.Within(t, "when", res.At, 7*second, 14*second)
		}
	})
}

func TestBeingJoinedDelaysNobody(t *testing.T) {
	rig.Setup{App: "10:10", Latency: 50 * ms, Opts: rig.Opts(cached, riotlimit.WithBudget("b", 0.5))}.Play(t, func(t *testing.T, r *rig.Rig) {
		backlog := r.Several(300, urlA+"0", "Cache-Control", "no-store")
		time.Sleep(15 * second)
		budgeted, twin := r.Several(1, urlA, "X-Rate-Budget", "b"), r.Several(1, urlA)
		rig.Within(t, "both", r.OK(budgeted()[0], twin()[0])-15*second, 0, 3*second)
		rig.Equal(t, "its budget was spent", r.Transport.Registry().Snapshot()[0].Buckets[0].Budgets["b"][0].Used, 1)
		r.OK(backlog()...)
	})
}

func TestUrgentTwinAnswersAQueuedRequestWithoutATrace(t *testing.T) {
	var mu sync.Mutex
	told := map[string]int{}
	tell := func(what string) {
		mu.Lock()
		defer mu.Unlock()
		told[what]++
	}
	hooks := riotlimit.WithHooks(report.Hooks{
		Admission: func(a report.Admission) { tell(string(a.Outcome)) },
		CacheUse:  func(u report.CacheUse) { tell(string(u.Result)) },
	})
	rig.Setup{App: "10:100", Latency: 50 * ms, Opts: rig.Opts(cached, hooks)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.OK(r.Several(7, urlB, "Cache-Control", "no-store")()...)
		// Each is the first request of its sibling.
		start, queued := r.Now(), r.With().Several(3, urlA)
		rig.Equal(t, "the urgent call", r.With().Spend(1, urlA, rig.High...)-start, 100*ms)
		rig.Equal(t, "its twins", r.OK(queued()...)-start, 100*ms)
		rig.Equal(t, "events", told, map[string]int{"admitted": 7 + 1, "miss": 1, "merged": 3})
	})
}

func TestTwinsDoNotLengthenALine(t *testing.T) {
	options := rig.Opts(cached, riotlimit.WithDefaultPriority(priority.High), riotlimit.WithQueueLength(5))
	rig.Setup{App: "10:60", Latency: 50 * ms, Opts: options}.Play(t, func(t *testing.T, r *rig.Rig) {
		var viewers []func() rig.Result
		for i := range 5 * 50 { // all wait behind the first, which is the probe
			viewers = append(viewers, r.Begin(rig.Request(r.Timeout(3*second), fmt.Sprint(urlA, i/50))))
		}
		for _, end := range viewers {
			r.OK(end())
		}
		rig.Equal(t, "sends", len(r.AllSent()), 5)
	})
}

func TestLongestWaitOfATwin(t *testing.T) {
	t.Run("ends it soon after a 429", func(t *testing.T) {
		rig.Setup{Latency: 50 * ms, Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
			r.Script(rig.TooMany("", "method", "100"))
			leader, twin := r.Several(1, urlA), r.Get(urlA, "X-Max-Wait", "500ms")
			_ = rig.Refusal(t, twin.Err, report.PastMaxWait)
			rig.Equal(t, "when", twin.At, 2500*ms)
			r.OK(leader()...)
		})
	})
	t.Run("leaves out the flight", func(t *testing.T) {
		rig.Setup{Latency: 50 * ms, Base: stalling(second), Opts: rig.Opts(cached, riotlimit.WithMaxWait(500*ms))}.Play(t, func(t *testing.T, r *rig.Rig) {
			rig.Equal(t, "both", r.OK(r.Several(2, account)()...), 1100*ms)
			rig.Equal(t, "sends", len(r.AllSent()), 1)
		})
	})
}
