package riotlimit_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

// closeCounter is a body that counts its closes.
type closeCounter struct {
	io.Reader
	closes atomic.Int32
}

func (c *closeCounter) Close() error {
	c.closes.Add(1)
	return nil
}

func TestPanicLeaksNothing(t *testing.T) {
	for _, where := range []string{"base", "admission", "limit change", "reply", "retry"} {
		t.Run(where, func(t *testing.T) {
			armed := true
			blow := func(here string) {
				if armed && here == where {
					armed = false
					panic(here)
				}
			}
			var replyBody *closeCounter
			rig.Setup{
				App: "2:10",
				Base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
					blow("base")
					resp, err := gateway.RoundTrip(req)
					if armed {
						replyBody = &closeCounter{Reader: resp.Body}
						resp.StatusCode, resp.Body = 502, replyBody
					}
					return resp, err
				},
				Opts: rig.Opts(bursty, riotlimit.WithConcurrency(1), riotlimit.WithHooks(report.Hooks{
					Admission:   func(report.Admission) { blow("admission") },
					LimitChange: func(report.LimitChange) { blow("limit change") },
					Reply:       func(report.Reply) { blow("reply") },
					Retry:       func(report.Retry) { blow("retry") },
				})),
			}.Play(t, func(t *testing.T, r *rig.Rig) {
				func() {
					defer func() { rig.Equal(t, "panic", fmt.Sprint(recover()), where) }()
					r.Get(urlA)
				}()
				if replyBody != nil {
					rig.Equal(t, "closes of the reply", replyBody.closes.Load(), 1)
				}
				rig.Equal(t, "the next call", r.Spend(1, urlA), 0)
				time.Sleep(20 * second)
				rig.Equal(t, "slots used", r.AppWindow().Used, 0)
			})
		})
	}
}

func TestRepliesThatNeverCome(t *testing.T) {
	silence := riottest.Fault{Delay: 1000 * time.Hour}
	t.Run("to a probe", func(t *testing.T) {
		rig.Setup{}.Play(t, func(t *testing.T, r *rig.Rig) {
			r.Script(silence, silence, silence)
			r.Several(3, urlA, high...)
			r.Spend(1, urlA, high...)
			rig.Equal(t, "sends", r.SentTimes(), []time.Duration{0, 2 * second, 6 * second, 14 * second})
		})
	})
	t.Run("to a whole window", func(t *testing.T) {
		rig.Setup{App: "2:10", Opts: rig.Opts(bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
			r.Spend(1, urlA)
			r.Script(silence, silence)
			r.Several(2, urlA)
			rig.Within(t, "the next call", r.Spend(1, urlA), time.Minute, 80*second)
		})
	})
}

func TestCancelledRequestMayStillArrive(t *testing.T) {
	rig.Setup{App: "1:1", Latency: 3 * second}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		time.Sleep(time.Minute)
		start := r.Do(rig.Request(r.Timeout(ms), urlA)).At
		r.Spend(1, urlA)
		rig.Within(t, "wait for its slot", r.SentTimes()[2]-start, 4*second, 6*second)
	})
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessErrorBodies(t *testing.T) {
	for _, status := range []int{400, 401, 429, 503} {
		for kind, body := range map[string]func() io.ReadCloser{
			"endless": func() io.ReadCloser { return io.NopCloser(endless{}) },
			"stalled": func() io.ReadCloser { reader, _ := io.Pipe(); return reader },
		} {
			t.Run(fmt.Sprint(kind, status), func(t *testing.T) {
				s := rig.Pool(roomy, "one", "two")
				s.Base = func(*http.Request, http.RoundTripper) (*http.Response, error) {
					return &http.Response{StatusCode: status, Body: body()}, nil
				}
				s.Play(t, func(t *testing.T, r *rig.Rig) {
					resp := rig.Must(r.Transport.RoundTrip(rig.Request(t.Context(), urlA)))
					defer resp.Body.Close()
					rig.Equal(t, "status", resp.StatusCode, status)
					rig.Within(t, "time", r.Now(), 0, 10*second)
				})
			})
		}
	}
}

func TestJunkHeadersKeepTheKnownLimit(t *testing.T) {
	for _, junk := range [][2]string{
		{"0:10", "1:10"}, {"-3:10", "1:10"}, {"3:0", "1:0"}, {"99999999999999999999:10", "1:10"}, {"1:999999999", "1:999999999"},
		{"900:10,800:10", "1:10"}, {"900:1,junk", "1:1"}, {"", "1:10"}, {"3:10", ""}, {"3:10", "0:10"}, {"3:10", "-1:10"}, {"3:10", "1:10"},
		{"3:10", "2000000000:10"},
	} {
		t.Run(junk[0]+" "+junk[1], func(t *testing.T) {
			rig.Setup{App: "3:10", Opts: rig.Opts(bursty), Base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
				resp, err := gateway.RoundTrip(req)
				if req.URL.RawQuery == "junk" {
					resp.Header.Set("X-App-Rate-Limit", junk[0])
					resp.Header.Set("X-App-Rate-Limit-Count", junk[1])
				}
				return resp, err
			}}.Play(t, func(t *testing.T, r *rig.Rig) {
				r.Spend(1, urlA)
				rig.Within(t, "nine more calls", r.Spend(9, urlA+"?junk"), 30*second, 90*second)
			})
		})
	}
}

func FuzzReplyHeaders(f *testing.F) {
	f.Add(429, "20:1,100:120", "21:1,5:120", "application", "Wed, 21 Oct 2099 07:28:00 GMT")
	f.Add(503, "1:86400", "2147483647:86400", "service", "1e300")
	f.Add(200, "2147483647:1,1:2", "1:1,1:1", "", "-5")
	f.Fuzz(func(t *testing.T, status int, limit, count, limitType, retryAfter string) {
		junk := rig.Reply(status, "X-Rate-Limit-Type", limitType, "Retry-After", retryAfter,
			"X-App-Rate-Limit", limit, "X-App-Rate-Limit-Count", count, "X-Method-Rate-Limit", limit, "X-Method-Rate-Limit-Count", count)
		rig.Setup{Base: rig.Replies(rig.Reply(200), junk)}.Play(t, func(t *testing.T, r *rig.Rig) {
			r.Spend(1, urlA)
			rig.Must(r.Transport.RoundTrip(rig.Request(t.Context(), urlA))).Body.Close()
			rig.Within(t, "time until calls flow again", r.Spend(3, urlA), 0, 25*time.Hour)
		})
	})
}

// jumpy is the real clock, except that its readings can be moved.
type jumpy struct {
	clockwork.Clock
	offset *atomic.Int64
}

func (j jumpy) Now() time.Time                  { return time.Now().Add(time.Duration(j.offset.Load())) }
func (j jumpy) Since(t time.Time) time.Duration { return j.Now().Sub(t) }

func TestClockJumpsBack(t *testing.T) {
	clock := jumpy{clockwork.NewRealClock(), new(atomic.Int64)}
	rig.Setup{App: "2:10", Opts: rig.Opts(bursty, riotlimit.WithClock(clock))}.Play(t, func(t *testing.T, r *rig.Rig) {
		calls := r.Several(6, urlA)
		time.Sleep(5 * second)
		clock.offset.Add(int64(-24 * time.Hour))
		rig.Within(t, "three windows", r.OK(calls()...), 20*second, 30*second)
	})
}

func TestClockJumpsForward(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := clockwork.NewFakeClock()
		gateway := rig.Must(riottest.New(riottest.Config{Clock: clock, Keys: map[string]string{"*": "5:10"}}))
		r := &rig.Rig{T: t, Transport: rig.Must(riotlimit.New(gateway, riotlimit.WithKey(testKey), riotlimit.WithClock(clock), bursty))}
		calls := r.Several(15, urlA)
		for _, want := range []int{10, 15} {
			clock.Advance(10 * 365 * 24 * time.Hour)
			synctest.Wait()
			rig.Equal(t, "totals", gateway.Totals(), riottest.Totals{Requests: want})
		}
		r.OK(calls()...)
	})
}

func TestSoak(t *testing.T) {
	s := rig.Setup{App: "10:10,100:600", Latency: 80 * ms, Keyless: true, Opts: rig.Opts(
		riotlimit.WithKeyPool("one", "two"), riotlimit.WithConcurrency(4), riotlimit.WithBudget("b", 0.3), riotlimit.WithAttemptTimeout(90*second))}
	s.Play(t, func(t *testing.T, r *rig.Rig) {
		faults := []riottest.Fault{
			{Drop: true, Times: 3}, {Status: 503, For: time.Minute}, {Status: 502, Bare: true}, {Status: 401, Bare: true, Times: 5},
			{Delay: 70 * second}, {Delay: time.Hour}, rig.TooMany(opA, "service", "20"), rig.TooMany("", "application", "5"), rig.TooMany("", "", ""),
		}
		go r.Crawl(1, 23*time.Hour, func(_ context.Context, n int64) {
			r.Script(faults[rand.New(rand.NewPCG(1, uint64(n))).IntN(len(faults))])
			time.Sleep(5 * time.Minute)
		})
		var served atomic.Int64
		r.Crawl(12, 24*time.Hour, func(ctx context.Context, n int64) {
			switch n % 10 {
			case 0:
				ctx = priority.With(ctx, priority.High)
			case 1:
				ctx = riotlimit.InBudget(ctx, "b")
			case 2:
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, time.Duration(n%7)*10*second)
				defer cancel()
			}
			if r.Do(rig.Request(ctx, fmt.Sprint([]string{urlA, urlB}[n%3/2], "?", n))).Status == 200 {
				served.Add(1)
			}
		})
		const quota = 2 * 100 * 6 * 24
		rig.Within(t, "calls served", int(served.Load()), quota*85/100, quota)
		time.Sleep(time.Hour)
		r.MustBeIdle()
	})
}
