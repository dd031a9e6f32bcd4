package riotlimit_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit"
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
			setup{
				app: "2:10",
				base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
					blow("base")
					resp, err := gateway.RoundTrip(req)
					if armed {
						replyBody = &closeCounter{Reader: resp.Body}
						resp.StatusCode, resp.Body = 502, replyBody
					}
					return resp, err
				},
				opts: opts(bursty, riotlimit.WithConcurrency(1), riotlimit.WithHooks(report.Hooks{
					Admission:   func(report.Admission) { blow("admission") },
					LimitChange: func(report.LimitChange) { blow("limit change") },
					Reply:       func(report.Reply) { blow("reply") },
					Retry:       func(report.Retry) { blow("retry") },
				})),
			}.play(t, func(t *testing.T, r *rig) {
				func() {
					defer func() { equal(t, "panic", fmt.Sprint(recover()), where) }()
					r.get(urlA)
				}()
				if replyBody != nil {
					equal(t, "closes of the reply", replyBody.closes.Load(), 1)
				}
				equal(t, "the next call", r.spend(1, urlA), 0)
				time.Sleep(20 * second)
				equal(t, "slots used", r.appWindow().Used, 0)
			})
		})
	}
}

func TestRepliesThatNeverCome(t *testing.T) {
	silence := riottest.Fault{Delay: 1000 * time.Hour}
	t.Run("to a probe", func(t *testing.T) {
		setup{}.play(t, func(t *testing.T, r *rig) {
			r.script(silence, silence, silence)
			r.several(3, urlA, high...)
			r.spend(1, urlA, high...)
			equal(t, "sends", r.sentTimes(), []time.Duration{0, 2 * second, 6 * second, 14 * second})
		})
	})
	t.Run("to a whole window", func(t *testing.T) {
		setup{app: "2:10", opts: opts(bursty)}.play(t, func(t *testing.T, r *rig) {
			r.spend(1, urlA)
			r.script(silence, silence)
			r.several(2, urlA)
			within(t, "the next call", r.spend(1, urlA), time.Minute, 80*second)
		})
	})
}

func TestCancelledRequestMayStillArrive(t *testing.T) {
	setup{app: "1:1", latency: 3 * second}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		time.Sleep(time.Minute)
		start := r.do(request(r.timeout(ms), urlA)).at
		r.spend(1, urlA)
		within(t, "wait for its slot", r.sentTimes()[2]-start, 4*second, 6*second)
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
				s := pool(roomy, "one", "two")
				s.base = func(*http.Request, http.RoundTripper) (*http.Response, error) {
					return &http.Response{StatusCode: status, Body: body()}, nil
				}
				s.play(t, func(t *testing.T, r *rig) {
					resp := must(r.transport.RoundTrip(request(t.Context(), urlA)))
					defer resp.Body.Close()
					equal(t, "status", resp.StatusCode, status)
					within(t, "time", r.now(), 0, 10*second)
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
			setup{app: "3:10", opts: opts(bursty), base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
				resp, err := gateway.RoundTrip(req)
				if req.URL.RawQuery == "junk" {
					resp.Header.Set("X-App-Rate-Limit", junk[0])
					resp.Header.Set("X-App-Rate-Limit-Count", junk[1])
				}
				return resp, err
			}}.play(t, func(t *testing.T, r *rig) {
				r.spend(1, urlA)
				within(t, "nine more calls", r.spend(9, urlA+"?junk"), 30*second, 90*second)
			})
		})
	}
}

func FuzzReplyHeaders(f *testing.F) {
	f.Add(429, "20:1,100:120", "21:1,5:120", "application", "Wed, 21 Oct 2099 07:28:00 GMT")
	f.Add(503, "1:86400", "2147483647:86400", "service", "1e300")
	f.Add(200, "2147483647:1,1:2", "1:1,1:1", "", "-5")
	f.Fuzz(func(t *testing.T, status int, limit, count, limitType, retryAfter string) {
		junk := reply(status, "X-Rate-Limit-Type", limitType, "Retry-After", retryAfter,
			"X-App-Rate-Limit", limit, "X-App-Rate-Limit-Count", count, "X-Method-Rate-Limit", limit, "X-Method-Rate-Limit-Count", count)
		setup{base: replies(reply(200), junk)}.play(t, func(t *testing.T, r *rig) {
			r.spend(1, urlA)
			must(r.transport.RoundTrip(request(t.Context(), urlA))).Body.Close()
			within(t, "time until calls flow again", r.spend(3, urlA), 0, 25*time.Hour)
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
	setup{app: "2:10", opts: opts(bursty, riotlimit.WithClock(clock))}.play(t, func(t *testing.T, r *rig) {
		calls := r.several(6, urlA)
		time.Sleep(5 * second)
		clock.offset.Add(int64(-24 * time.Hour))
		within(t, "three windows", r.ok(calls()...), 20*second, 30*second)
	})
}

func TestClockJumpsForward(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := clockwork.NewFakeClock()
		gateway := must(riottest.New(riottest.Config{Clock: clock, Keys: map[string]string{"*": "5:10"}}))
		r := &rig{t: t, transport: must(riotlimit.New(gateway, riotlimit.WithKey(testKey), riotlimit.WithClock(clock), bursty))}
		calls := r.several(15, urlA)
		for _, want := range []int{10, 15} {
			clock.Advance(10 * 365 * 24 * time.Hour)
			synctest.Wait()
			equal(t, "totals", gateway.Totals(), riottest.Totals{Requests: want})
		}
		r.ok(calls()...)
	})
}

// crawl keeps workers at a job for a time.
func (r *rig) crawl(workers int, length time.Duration, job func(ctx context.Context, n int64)) {
	ctx, cancel := context.WithCancel(r.t.Context())
	time.AfterFunc(length, cancel)
	var all sync.WaitGroup
	var serial atomic.Int64
	for range workers {
		all.Go(func() {
			for ctx.Err() == nil {
				job(ctx, serial.Add(1))
			}
		})
	}
	all.Wait()
}

func TestOutageEndsWithoutAStampede(t *testing.T) {
	for name, fault := range map[string]riottest.Fault{
		"503":             {Status: 503, Bare: true},
		"503 with a wait": {Status: 503, RetryAfter: "60"},
		"dropped":         {Drop: true},
	} {
		t.Run(name, func(t *testing.T) {
			setup{app: "100:10", latency: 50 * ms}.play(t, func(t *testing.T, r *rig) {
				fault.For = 30 * time.Minute
				time.AfterFunc(time.Minute, func() { r.script(fault) })
				r.crawl(200, 34*time.Minute, func(ctx context.Context, n int64) { r.do(request(ctx, fmt.Sprint(urlA, n))) })
				perSecond := make([]int, 34*60+1)
				for _, at := range r.sentTimes() {
					perSecond[at/second]++
				}
				within(t, "the busiest second, at a pace of 10", slices.Max(perSecond[60:]), 10, 25)
				last := 0
				for _, n := range perSecond[33*60:] {
					last += n
				}
				within(t, "sends in the last minute", last, 580, 610)
			})
		})
	}
}

func TestSoak(t *testing.T) {
	s := setup{app: "10:10,100:600", latency: 80 * ms, keyless: true, opts: opts(
		riotlimit.WithKeyPool("one", "two"), riotlimit.WithConcurrency(4), riotlimit.WithBudget("b", 0.3), riotlimit.WithAttemptTimeout(90*second))}
	s.play(t, func(t *testing.T, r *rig) {
		faults := []riottest.Fault{
			{Drop: true, Times: 3}, {Status: 503, For: time.Minute}, {Status: 502, Bare: true}, {Status: 401, Bare: true, Times: 5},
			{Delay: 70 * second}, {Delay: time.Hour}, tooMany(opA, "service", "20"), tooMany("", "application", "5"), tooMany("", "", ""),
		}
		go r.crawl(1, 23*time.Hour, func(_ context.Context, n int64) {
			r.script(faults[rand.New(rand.NewPCG(1, uint64(n))).IntN(len(faults))])
			time.Sleep(5 * time.Minute)
		})
		var served atomic.Int64
		r.crawl(12, 24*time.Hour, func(ctx context.Context, n int64) {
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
			if r.do(request(ctx, fmt.Sprint([]string{urlA, urlB}[n%3/2], "?", n))).status == 200 {
				served.Add(1)
			}
		})
		const quota = 2 * 100 * 6 * 24
		within(t, "calls served", int(served.Load()), quota*85/100, quota)
		time.Sleep(time.Hour)
		r.mustBeIdle()
	})
}

func (r *rig) mustBeIdle() {
	r.t.Helper()
	for _, host := range r.transport.Registry().Snapshot() {
		for _, b := range host.Buckets {
			for _, w := range b.Windows {
				if w.Used+b.Queued.Normal+b.Queued.High != 0 {
					r.t.Errorf("%s is not idle: %+v", host.Host, b)
				}
			}
		}
	}
}

func heapGrowth(work func()) int {
	inUse := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // a sync.Pool keeps what earlier tests left in it through one collection
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := inUse()
	work()
	return inUse() - before
}

// bare is a rig that keeps no record, so that the heap shows only the transport.
func bare(t *testing.T, base http.RoundTripper, opts ...riotlimit.Option) *rig {
	return &rig{t: t, start: time.Now(), transport: must(riotlimit.New(base, opts...))}
}

func TestUnlistedPathsTakeBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := bare(t, instant(), riotlimit.WithKey(testKey))
		grew := heapGrowth(func() {
			for i := range 200_000 {
				// Letters, so that nothing folds.
				r.spend(1, europe+"/lol/new/v1/"+strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, fmt.Sprint(i)))
				time.Sleep(10 * ms)
			}
		})
		within(t, "heap growth", grew, -1<<20, 8<<20)
		equal(t, "buckets", len(r.transport.Registry().Snapshot()[0].Buckets), 1+256+1)
		t.Logf("the heap grew by %d KiB", grew>>10)
	})
}

func TestOverflowBucketKeepsTheTightestLimit(t *testing.T) {
	setup{methods: map[string]string{"GET /lol/tight": "2:10"}, opts: opts(bursty)}.play(t, func(t *testing.T, r *rig) {
		for i := range 256 {
			r.spend(1, fmt.Sprintf("%s/lol/%c/%c", europe, 'a'+i/16, 'a'+i%16))
		}
		for range 5 {
			r.spend(1, europe+"/lol/tight")
			r.spend(1, europe+"/lol/loose")
		}
		equal(t, "ten calls at 2:10", r.now(), 40*second)
	})
}

func TestSaturatedProductionKeyIsSmall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gateway := must(riottest.New(riottest.Config{Keys: map[string]string{"*": riottest.ProductionLimit}}))
		r := bare(t, gateway, riotlimit.WithKey(testKey))
		// Mastery's own limit has a 600 s window too, which is the worst case.
		grew := heapGrowth(func() { r.spend(33_000, europe+"/lol/champion-mastery/v4/scores/by-puuid/p") })
		within(t, "heap growth", grew, -1<<20, 2<<20)
		within(t, "slots in use", r.appWindow().Used, 1, 500)
		t.Logf("the heap grew by %d KiB", grew>>10)
	})
}

func TestHostsAndKeysAreBounded(t *testing.T) {
	for outcome, tc := range map[report.Outcome]struct {
		most int
		url  string
	}{
		report.TooManyHosts: {1024, "https://host%d.api.riotgames.com" + matchPath + "?api_key=k"},
		report.TooManyKeys:  {4096, urlA + "?api_key=k%d"},
	} {
		setup{app: "1:60", keyless: true}.play(t, func(t *testing.T, r *rig) {
			for i := range tc.most {
				r.spend(1, fmt.Sprintf(tc.url, i))
			}
			time.Sleep(59 * second)
			_ = refusal(t, r.get(fmt.Sprintf(tc.url, tc.most)).err, outcome)
			equal(t, "the first still knows what it spent", r.spend(1, fmt.Sprintf(tc.url, 0)), time.Minute)
			equal(t, "a new one, once others are idle", r.spend(1, fmt.Sprintf(tc.url, tc.most)), time.Minute)
		})
	}
}

func TestHugeLimitHoldsAtFullSpeed(t *testing.T) {
	for name, url := range map[string]func(int) (string, []string){
		"normal": func(int) (string, []string) { return urlA, nil },
		"mixed":  func(i int) (string, []string) { return []string{urlA, urlB}[i%2], high[:2*(i%1000/999)] },
	} {
		t.Run(name, func(t *testing.T) {
			setup{app: "12000:10", methods: map[string]string{"*": "50000:10"}, opts: opts(bursty)}.play(t, func(t *testing.T, r *rig) {
				for i := range 12_001 {
					path, header := url(i)
					r.spend(1, path, header...)
				}
				within(t, "the call past the limit", r.now(), 9*second, 10*second)
				time.Sleep(time.Minute)
				r.mustBeIdle()
			})
		})
	}
}
