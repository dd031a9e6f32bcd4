package riotlimit_test

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/cache"
	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

var cached = riotlimit.WithCache(cache.Config{})

func TestHitTakesNoQuotaAndSaysSo(t *testing.T) {
	var uses []report.CacheResult
	hooks := riotlimit.WithHooks(report.Hooks{CacheUse: func(u report.CacheUse) { uses = append(uses, u.Result) }})
	setup{app: "1:60", opts: opts(cached, hooks)}.play(t, func(t *testing.T, r *rig) {
		first := r.get(urlA + "?api_key=placeholder")
		first.resp.Header.Set("Content-Type", "the caller's own")
		time.Sleep(7 * second)
		hit := r.with().get(urlA)
		equal(t, "when", r.ok(hit), 7*second)
		equal(t, "body", hit.body, first.body)
		equal(t, "stats", report.StatsOf(hit.resp), report.Stats{Key: report.StatsOf(first.resp).Key, Cached: true})
		h := hit.resp.Header
		equal(t, "headers", []string{h.Get("Age"), h.Get("Cache-Status"), h.Get("Content-Type")}, []string{"7", "riotlimit; hit", "application/json;charset=utf-8"})
		equal(t, "counts", headers.Parse(h), headers.Info{TraceID: h.Get("X-Riot-Edge-Trace-Id"), Replayed: true})
		equal(t, "uses", uses, []report.CacheResult{report.CacheMiss, report.CacheHit})
	})
}

func TestWhatIsKept(t *testing.T) {
	for url, want := range map[string]int{
		urlA: 1, urlB: 1, europe + "/tft/match/v1/matches/EUW1_1": 1, europe + "/lor/match/v1/matches/a": 1,
		europe + "/val/match/v1/matches/a": 1, europe + "/val/match/console/v1/matches/a": 1,
		account: 2, europe + "/lol/match/v5/matches/by-puuid/p/ids": 2, europe + "/lol/replay/v9/games/EUW1_1": 2,
	} {
		setup{opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
			r.script(riottest.Fault{Status: 404})
			equal(t, "status", r.get(url).status, 404)
			r.spend(1, url)
			time.Sleep(23 * time.Hour)
			r.spend(1, url)
			equal(t, "sends after the 404 for "+url, len(r.allSent())-1, want)
			time.Sleep(time.Hour)
			r.spend(1, url)
			equal(t, "sends after a day", len(r.allSent())-1, want+1)
		})
	}
}

func TestLifetimesFollowTheClock(t *testing.T) {
	clock := clockwork.NewFakeClock()
	config := cache.Config{Lifetimes: map[string]time.Duration{"Account-v1.getByRiotId": time.Minute, opA: 0}}
	setup{opts: opts(riotlimit.WithCache(config), riotlimit.WithClock(clock), riotlimit.WithoutLimiting())}.play(t, func(t *testing.T, r *rig) {
		for _, step := range []struct {
			after time.Duration
			url   string
			want  int
		}{{0, account, 1}, {time.Minute - 1, account, 1}, {1, account, 2}, {0, urlA, 3}, {0, urlA, 4}} {
			clock.Advance(step.after)
			r.spend(1, step.url)
			equal(t, "sends", len(r.allSent()), step.want)
		}
	})
	for name, bad := range map[string]cache.Config{
		"getMach":          {Lifetimes: map[string]time.Duration{"match-v5.getMach": time.Hour}},
		"getByAccessToken": {Lifetimes: map[string]time.Duration{"account-v1.getByAccessToken": time.Hour}},
		"-1s":              {Lifetimes: map[string]time.Duration{opA: -second}},
		"MaxBytes":         {MaxBytes: -1},
	} {
		_, err := riotlimit.New(nil, riotlimit.WithCache(bad))
		mentions(t, err, "WithCache", name)
	}
}

func TestRequestsThatPassTheCache(t *testing.T) {
	setup{latency: 50 * ms, opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA)
		for i, header := range [][]string{{"Cache-Control", "No-Cache"}, {"Cache-Control", "private, no-store"}, {"Pragma", "no-cache"}, {"Range", "bytes=0-1"}} {
			r.spend(1, urlA, header...)
			equal(t, "sends after "+header[1], len(r.allSent()), 2+i)
		}
		const rso = europe + "/lol/rso-match/v1/matches/EUW1_1"
		from := len(r.allSent())
		r.ok(r.several(2, rso, "Authorization", "Bearer one")()...)
		r.spend(1, rso, "Authorization", "Bearer one")
		equal(t, "RSO sends", len(r.allSent())-from, 3)
	})
}

func TestIdenticalCallsBecomeOneRequest(t *testing.T) {
	setup{latency: 50 * ms, opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
		all := append(r.several(1, account)(), r.several(50, account)()...)
		equal(t, "when", r.ok(all...), 200*ms)
		equal(t, "sends", len(r.allSent()), 2)
		all[2].resp.Header.Set("Cache-Status", "the caller's own")
		for _, res := range all[3:] {
			equal(t, "body", res.body, all[0].body)
			equal(t, "header", res.resp.Header.Get("Cache-Status"), "riotlimit; fwd=miss; collapsed")
			equal(t, "cached", report.StatsOf(res.resp).Cached, true)
		}
	})
}

func TestLoneCallerIsAsWithoutTheCache(t *testing.T) {
	story := func(extra ...riotlimit.Option) (told []string) {
		hooks := riotlimit.WithHooks(report.Hooks{Admission: func(a report.Admission) { told = append(told, fmt.Sprint(a)) }})
		setup{app: "4:10", latency: 50 * ms, opts: append(extra, hooks, riotlimit.WithBudget("b", 0.25))}.play(t, func(t *testing.T, r *rig) {
			cancelled, cancel := context.WithCancel(t.Context())
			cancel()
			r.script(riottest.Fault{Status: 502, RetryAfter: "1"})
			for i, step := range []func(url string) result{
				func(url string) result { return r.get(url, "X-Rate-Tenant", "t", "X-Priority", "high") },
				func(url string) result { return r.get(url, "X-Rate-Budget", "b") },
				func(url string) result { return r.do(request(r.timeout(second), url, "X-Rate-Budget", "b")) },
				func(url string) result { return r.get(url, "X-Max-Wait", "1s", "X-Rate-Budget", "b") },
				func(url string) result { return r.get(url, "X-Rate-Budget", "b") },
				func(url string) result { return r.get(url, "X-Rate-Budget", "unknown") },
				func(url string) result { return r.do(request(r.timeout(10*ms), url, high...)) },
				func(url string) result { return r.do(request(cancelled, url)) },
			} {
				res := step(fmt.Sprint(urlA, i))
				told = append(told, fmt.Sprint(res.at, res.status, res.err, report.StatsOf(res.resp)))
			}
		})
		return told
	}
	equal(t, "story", story(cached), story())
}

func TestNoCallerFailsOrHoldsAnother(t *testing.T) {
	type ask func(*rig) (end func() result)
	with := func(header ...string) ask {
		return func(r *rig) func() result { return r.begin(request(r.t.Context(), account, header...)) }
	}
	until := func(d time.Duration) ask {
		return func(r *rig) func() result { return r.begin(request(r.timeout(d), account)) }
	}
	leaving := func(d time.Duration) ask {
		return func(r *rig) func() result {
			ctx, cancel := context.WithCancel(r.t.Context())
			time.AfterFunc(d, cancel)
			return r.begin(request(ctx, account))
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
		"is a normal request":  {with(), with(high...), nil, 0, 1500 * ms},
		"has a long own queue": {with(), with("X-Rate-Tenant", "other"), nil, 0, 2500 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			setup{app: "1:1,100:100", latency: 50 * ms, opts: opts(cached, riotlimit.WithBudget("b", 0.01))}.play(t, func(t *testing.T, r *rig) {
				r.spend(1, urlB, "X-Rate-Budget", "b")
				var backlog []func() []result
				for i := range 5 {
					backlog = append(backlog, r.several(1, fmt.Sprint(account, "?", i)))
				}
				first := tc.first(r)
				within(t, "the second caller's answer", r.ok(tc.second(r)()), tc.least, tc.most)
				if err := first().err; !errors.Is(err, tc.firstFails) {
					t.Errorf("the first caller got %v, want %v", err, tc.firstFails)
				}
				for _, end := range backlog {
					r.ok(end()...)
				}
				equal(t, "sends", len(r.allSent()), 1+5+1)
			})
		})
	}
}

func TestTwinKeepsItsOwnTimeLimits(t *testing.T) {
	setup{app: "1:60", opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlB)
		patient := r.several(1, urlA)
		_ = refusal(t, r.get(urlA, "X-Max-Wait", "2s").err, report.PastMaxWait)
		_ = refusal(t, r.do(request(r.timeout(second), urlA)).err, report.PastDeadline)
		equal(t, "when", r.now(), 3*second)
		equal(t, "the patient caller", r.ok(patient()...), time.Minute)
	})
}

func TestRequestIsCancelledOnceAllHaveLeft(t *testing.T) {
	setup{app: "1:60", opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlB)
		ctx, cancel := context.WithCancel(t.Context())
		callers := []func() result{r.begin(request(ctx, urlA)), r.begin(request(ctx, urlA))}
		cancel()
		for _, end := range callers {
			equal(t, "cancelled", errors.Is(end().err, context.Canceled), true)
		}
		time.Sleep(time.Hour)
		equal(t, "sends", len(r.allSent()), 1)
	})
}

func TestTwinHasItsOwnRetries(t *testing.T) {
	setup{latency: 50 * ms, opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
		r.script(riottest.Fault{Status: 503})
		first := r.with(noRetries).several(1, urlA)
		r.spend(1, urlA)
		equal(t, "the first caller", first()[0].status, 503)
	})
}

func TestReplyBelongsToItsKey(t *testing.T) {
	// A match holds PUUIDs, which differ for each key.
	t.Run("pinned and stuck", func(t *testing.T) {
		s := pool(roomy, "one", "two")
		s.latency, s.opts = 50*ms, append(s.opts, cached)
		s.play(t, func(t *testing.T, r *rig) {
			onOne, onTwo := r.several(1, urlA, "X-Riot-Token-Index", "0"), r.several(1, urlA, "X-Riot-Token-Index", "1")
			equal(t, "the keys' bodies are equal", onOne()[0].body == onTwo()[0].body, false)
			equal(t, "pinned again", r.get(urlA, "X-Riot-Token-Index", "1").body, onTwo()[0].body)

			r.spend(1, urlB, "X-Riot-Token-Index", "1")
			unit := riotlimit.StickToKey(t.Context())
			r.ok(r.do(request(unit, urlB))) // a hit, which binds the unit
			equal(t, "the unit's match", r.do(request(unit, urlA)).body, onTwo()[0].body)
			equal(t, "sends", len(r.allSent()), 3)
		})
	})
	t.Run("carried", func(t *testing.T) {
		setup{keyless: true, latency: 50 * ms, opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
			one, two := r.several(1, urlA, "X-Riot-Token", "one"), r.several(1, urlA+"?api_key=two")
			equal(t, "the keys' bodies are equal", one()[0].body == two()[0].body, false)
			equal(t, "the second key in a header", r.get(urlA, "X-Riot-Token", "two").body, two()[0].body)
			equal(t, "sends", len(r.allSent()), 2)
		})
	})
	t.Run("replaced", func(t *testing.T) {
		setup{latency: 50 * ms, opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
			kept, inFlight := r.get(urlA), r.several(1, urlA+"0")
			equal(t, "SetKeys", r.transport.SetKeys(riotlimit.WithKey("new")), nil)
			equal(t, "joined the old key's request", r.get(urlA+"0").body == inFlight()[0].body, false)
			equal(t, "got the old key's reply", r.get(urlA).body == kept.body, false)
		})
	})
}

func TestCallerGetsAnEncodingThatItAccepts(t *testing.T) {
	setup{opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
		zipped := r.get(urlA, "Accept-Encoding", "gzip")
		plain := string(must(io.ReadAll(must(gzip.NewReader(strings.NewReader(zipped.body))))))
		for accepted, want := range map[string]string{"": plain, "br": plain, "gzip;q=0": plain, "br, GZIP; q=0.5": zipped.body} {
			res := r.get(urlA, "Accept-Encoding", accepted)
			equal(t, "body for "+accepted, res.body, want)
			equal(t, "says gzip", res.resp.Header.Get("Content-Encoding") == "gzip", want != plain)
		}
		equal(t, "sends", len(r.allSent()), 1)
	})
	setup{opts: opts(cached), base: replies(reply(200, "Content-Encoding", "br"))}.play(t, func(t *testing.T, r *rig) {
		r.spend(2, urlA, "Accept-Encoding", "br")
		equal(t, "encoding", r.get(urlA).resp.Header.Get("Content-Encoding"), "")
		equal(t, "sends", len(r.allSent()), 2)
	})
}

// sized answers every request with a body of the given size.
func sized(size int) http.RoundTripper {
	body := strings.Repeat("x", size)
	return transportFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 200, Header: roomyHeaders[0], ContentLength: -1, Body: io.NopCloser(strings.NewReader(body))}, nil
	})
}

func TestLargeBodyIsStreamedToEachCaller(t *testing.T) {
	large := func(req *http.Request, _ http.RoundTripper) (*http.Response, error) {
		time.Sleep(second)
		return sized(300).RoundTrip(req)
	}
	setup{base: large, opts: opts(riotlimit.WithCache(cache.Config{MaxBytes: 1000}))}.play(t, func(t *testing.T, r *rig) {
		for _, res := range slices.Concat(r.several(3, urlA)(), r.several(1, urlA)()) {
			equal(t, "size", len(res.body), 300)
		}
		equal(t, "sends", len(r.allSent()), 4)
	})
}

func TestBrokenBodyIsNotKept(t *testing.T) {
	broken := reply(200)
	reader, writer := io.Pipe()
	writer.CloseWithError(io.ErrUnexpectedEOF)
	broken.Body = reader
	setup{base: replies(broken), opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
		equal(t, "the body's error", errors.Is(r.get(urlA).err, io.ErrUnexpectedEOF), true)
		r.spend(1, urlA)
	})
}

func TestCacheIsBoundedInBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := bare(t, sized(100_000), riotlimit.WithKey(testKey), riotlimit.WithoutLimiting(), riotlimit.WithCache(cache.Config{MaxBytes: 8 << 20}))
		grew := heapGrowth(func() {
			for i := range 1000 {
				r.spend(1, fmt.Sprint(urlA, i))
			}
		})
		within(t, "heap growth", grew, 4<<20, 9<<20)
		r.spend(1, urlA) // keeps the transport alive until here
	})
}

func TestPanicBelowTheCacheReachesItsCaller(t *testing.T) {
	armed := true
	setup{opts: opts(cached), base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
		if time.Sleep(second); armed {
			armed = false
			panic("base")
		}
		return gateway.RoundTrip(req)
	}}.play(t, func(t *testing.T, r *rig) {
		go func() {
			defer func() { equal(t, "panic", fmt.Sprint(recover()), "base") }()
			r.get(urlA)
		}()
		synctest.Wait()
		r.spend(1, urlA)
	})
}

func TestCacheAlone(t *testing.T) {
	setup{}.play(t, func(t *testing.T, r *rig) {
		for name, base := range map[string]http.RoundTripper{"gateway": r.gateway, "transport": r.transport} {
			client, before := &http.Client{Transport: must(cache.New(base, cache.Config{}))}, r.gateway.Totals().Requests
			for range 3 {
				equal(t, "status", must(carelessGet(client, urlA)), 200)
			}
			equal(t, "requests over a "+name, r.gateway.Totals().Requests-before, 1)
		}
	})
}

// Whatever others do, a caller without a time limit gets its own key's reply.
func TestCacheUnderRandomCallers(t *testing.T) {
	for seed := range uint64(100) {
		s := pool("4:2", "one", "two")
		s.latency, s.opts = 100*ms, opts(riotlimit.WithKeyPool("one", "two"), cached, riotlimit.WithBudget("b", 0.3), riotlimit.WithConcurrency(3), riotlimit.WithRetries(9))
		s.play(t, func(t *testing.T, r *rig) {
			rng, urls := rand.New(rand.NewPCG(seed, 0)), []string{account, urlA, account + "2", urlA + "2", account + "3"}
			want := map[string]string{}
			for _, url := range urls {
				for _, index := range []string{"0", "1"} {
					want[url+index] = r.get(url, "X-Riot-Token-Index", index, "Cache-Control", "no-store").body
				}
			}
			pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
			var all sync.WaitGroup
			for range 100 {
				time.Sleep(time.Duration(rng.IntN(200)) * ms)
				if rng.IntN(20) == 0 {
					r.script(riottest.Fault{Status: 503})
				}
				ctx, cancel := context.WithCancel(t.Context())
				url, index, limit, after := pick(urls...), pick("", "0", "1"), pick("", "", "cancel", "deadline", "1s"), time.Duration(rng.IntN(2000))*ms
				header := []string{"X-Riot-Token-Index", index, "X-Priority", pick("", "", "high"), "X-Rate-Budget", pick("", "b"), "X-Rate-Tenant", pick("", "x")}
				switch limit {
				case "cancel":
					time.AfterFunc(after, cancel)
				case "deadline":
					ctx = r.timeout(after)
				case "1s":
					header = append(header, "X-Max-Wait", limit)
				}
				all.Go(func() {
					defer cancel()
					res := r.do(request(ctx, url, header...))
					own := res.body == want[url+cmp.Or(index, "0")] || res.body == want[url+cmp.Or(index, "1")]
					if !own && (limit == "" || res.status == http.StatusOK) {
						t.Errorf("seed %d: %s with %q got status %d and error %v", seed, url, header, res.status, res.err)
					}
				})
			}
			all.Wait()
			time.Sleep(time.Hour)
			r.mustBeIdle()
		})
	}
}

func TestTwinAsksAgainAtTheFrontIfTheLeaderLeaves(t *testing.T) {
	setup{app: "1:1", latency: 50 * ms, opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA+"0")
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(1050*ms, cancel)
		leader, backlog, twin := r.begin(request(ctx, urlA)), r.several(20, urlA+"0", "Cache-Control", "no-store"), r.several(1, urlA)
		equal(t, "the leader is cancelled", errors.Is(leader().err, context.Canceled), true)
		within(t, "the twin", r.ok(twin()...), 2*second, 8*second) // a cancelled request holds its slot for 5 s more
		r.ok(backlog()...)
	})
}

// stalling is a base whose first reply has a body that takes the given time, or until its request ends.
func stalling(d time.Duration) func(*http.Request, http.RoundTripper) (*http.Response, error) {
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
			setup{latency: 50 * ms, base: stalling(time.Hour), opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
				r.begin(request(t.Context(), url))
				for range 10 {
					start := r.now()
					within(t, "a later caller", r.ok(r.do(request(r.timeout(timeout), url)))-start, 0, 2100*ms)
					time.Sleep(2 * second)
				}
			})
		}
	}
}

func TestHungReplyCostsACrowdOneMoreRequest(t *testing.T) {
	setup{latency: 50 * ms, opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
		r.script(riottest.Fault{Delay: time.Hour})
		r.several(1, account)
		equal(t, "the crowd", r.ok(r.several(50, account)()...), 2100*ms)
		equal(t, "sends", len(r.allSent()), 2)
	})
}

func TestSlowReplyStillAnswersTheCrowd(t *testing.T) {
	setup{latency: 1250 * ms, opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
		start := r.spend(1, account)
		crowd := r.several(50, account)()
		r.ok(crowd...)
		late := slices.DeleteFunc(crowd, func(res result) bool { return res.at == start+2500*ms })
		equal(t, "callers who had their own request, after 2 s", len(late), 1)
		equal(t, "sends", len(r.allSent()), 1+2)
		r.ok(r.batch(50, 3*second, account)...)
	})
}

func TestCrowdDoesNotTryABrokenURLOneAtATime(t *testing.T) {
	setup{latency: 50 * ms, base: broken("EUW1_1"), opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
		for _, res := range r.several(50, urlA)() {
			equal(t, "status", res.status, 500)
			within(t, "when", res.at, 7*second, 14*second)
		}
	})
}

func TestBeingJoinedDelaysNobody(t *testing.T) {
	setup{app: "10:10", latency: 50 * ms, opts: opts(cached, riotlimit.WithBudget("b", 0.5))}.play(t, func(t *testing.T, r *rig) {
		backlog := r.several(300, urlA+"0", "Cache-Control", "no-store")
		time.Sleep(15 * second)
		budgeted, twin := r.several(1, urlA, "X-Rate-Budget", "b"), r.several(1, urlA)
		within(t, "both", r.ok(budgeted()[0], twin()[0])-15*second, 0, 3*second)
		equal(t, "its budget was spent", r.transport.Registry().Snapshot()[0].Buckets[0].Budgets["b"][0].Used, 1)
		r.ok(backlog()...)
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
	setup{app: "10:100", latency: 50 * ms, opts: opts(cached, hooks)}.play(t, func(t *testing.T, r *rig) {
		r.ok(r.several(7, urlB, "Cache-Control", "no-store")()...)
		// Each is the first request of its sibling.
		start, queued := r.now(), r.with().several(3, urlA)
		equal(t, "the urgent call", r.with().spend(1, urlA, high...)-start, 100*ms)
		equal(t, "its twins", r.ok(queued()...)-start, 100*ms)
		equal(t, "events", told, map[string]int{"admitted": 7 + 1, "miss": 1, "merged": 3})
	})
}

func TestTwinsDoNotLengthenALine(t *testing.T) {
	options := opts(cached, riotlimit.WithDefaultPriority(priority.High), riotlimit.WithQueueLength(5))
	setup{app: "10:60", latency: 50 * ms, opts: options}.play(t, func(t *testing.T, r *rig) {
		var viewers []func() result
		for i := range 5 * 50 { // all wait behind the first, which is the probe
			viewers = append(viewers, r.begin(request(r.timeout(3*second), fmt.Sprint(urlA, i/50))))
		}
		for _, end := range viewers {
			r.ok(end())
		}
		equal(t, "sends", len(r.allSent()), 5)
	})
}

func TestLongestWaitOfATwin(t *testing.T) {
	t.Run("ends it soon after a 429", func(t *testing.T) {
		setup{latency: 50 * ms, opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
			r.script(tooMany("", "method", "100"))
			leader, twin := r.several(1, urlA), r.get(urlA, "X-Max-Wait", "500ms")
			_ = refusal(t, twin.err, report.PastMaxWait)
			equal(t, "when", twin.at, 2500*ms)
			r.ok(leader()...)
		})
	})
	t.Run("leaves out the flight", func(t *testing.T) {
		setup{latency: 50 * ms, base: stalling(second), opts: opts(cached, riotlimit.WithMaxWait(500*ms))}.play(t, func(t *testing.T, r *rig) {
			equal(t, "both", r.ok(r.several(2, account)()...), 1100*ms)
			equal(t, "sends", len(r.allSent()), 1)
		})
	})
}

// numbered is a base that answers each request with its number, from 1, after the delay in its X-Delay header.
func numbered(header ...string) func(*http.Request, http.RoundTripper) (*http.Response, error) {
	var requests atomic.Int32
	return func(req *http.Request, _ http.RoundTripper) (*http.Response, error) {
		resp := reply(200, header...)
		resp.Body = io.NopCloser(strings.NewReader(fmt.Sprint(requests.Add(1))))
		time.Sleep(must(time.ParseDuration(cmp.Or(req.Header.Get("X-Delay"), "0"))))
		return resp, nil
	}
}

func TestSlowReplyDoesNotReplaceANewerOne(t *testing.T) {
	setup{base: numbered(), opts: opts(cached, riotlimit.WithoutLimiting())}.play(t, func(t *testing.T, r *rig) {
		slow := r.several(1, urlA, "X-Delay", "1s")
		equal(t, "the fresh one", r.get(urlA, "Cache-Control", "no-cache").body, "2")
		equal(t, "the slow one", slow()[0].body, "1")
		equal(t, "the one that is kept", r.get(urlA).body, "2")
	})
}

func TestWriteOutdatesWhatCameBefore(t *testing.T) {
	const code = "https://americas.api.riotgames.com/lol/tournament/v5/codes/NA1"
	config := cache.Config{Lifetimes: map[string]time.Duration{"tournament-v5.getTournamentCode": time.Hour}}
	for name, delay := range map[string]string{"kept": "0", "in flight": "1s"} {
		t.Run(name, func(t *testing.T) {
			setup{base: numbered(), opts: opts(riotlimit.WithCache(config), riotlimit.WithoutLimiting())}.play(t, func(t *testing.T, r *rig) {
				before := r.several(1, code, "X-Delay", delay)
				r.ok(r.do(must(http.NewRequest(http.MethodPut, code, strings.NewReader("{}")))))
				after := r.several(1, code, "X-Delay", "1500ms")
				r.ok(before()...)
				equal(t, "later GETs", []string{r.get(code).body, after()[0].body}, []string{"3", "3"})
			})
		})
	}
}

func TestJunkIsNeitherKeptNorPassedOn(t *testing.T) {
	var zipped strings.Builder
	equal(t, "zipping nothing", gzip.NewWriter(&zipped).Close(), nil)
	for _, body := range []string{"", " \n", "<!doctype html>", zipped.String()} {
		junk := reply(200)
		junk.Body = io.NopCloser(strings.NewReader(body))
		first := replies(junk)
		setup{opts: opts(cached), base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
			time.Sleep(100 * ms)
			return first(req, gateway)
		}}.play(t, func(t *testing.T, r *rig) {
			both := r.several(2, urlA)()
			equal(t, "its own caller's body", both[0].body, body)
			equal(t, "the twin's and a later one are matches", strings.Count(both[1].body+r.get(urlA).body, "metadata"), 2)
		})
	}
}

func TestUnknownBudgetFailsAHitAndATwin(t *testing.T) {
	setup{latency: 50 * ms, opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
		leader := r.several(1, urlA)
		equal(t, "as a twin", errors.Is(r.get(urlA, "X-Rate-Budget", "nope").err, report.ErrBadRequest), true)
		r.ok(leader()...)
		equal(t, "as a hit", errors.Is(r.with().get(urlA, "X-Rate-Budget", "nope").err, report.ErrBadRequest), true)
	})
}

func TestErrorThatABodyReportsOnceIsNotLost(t *testing.T) {
	half := reply(200)
	half.Body = io.NopCloser(iotest.TimeoutReader(strings.NewReader(`{"half":`)))
	setup{base: replies(half), opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
		equal(t, "the body's error", errors.Is(r.get(urlA).err, iotest.ErrTimeout), true)
	})
}

func TestMiddlewareAboveMayChangeTheQuery(t *testing.T) {
	base := numbered()
	below := must(cache.New(transportFunc(func(req *http.Request) (*http.Response, error) { return base(req, nil) }), cache.Config{}))
	r := bare(t, transportFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.URL.RawQuery = req.Header.Get("X-Query")
		return below.RoundTrip(req)
	}), riotlimit.WithKey(testKey))
	for i, query := range []string{"a", "b", "a", "b"} {
		equal(t, "body for "+query, r.get(urlA, "X-Query", query).body, fmt.Sprint(i%2+1))
	}
}

func TestCacheControl(t *testing.T) {
	for name, tc := range map[string]struct {
		request, reply []string
		want           string
	}{
		"none":                      {want: "1"},
		"no-cache on a second line": {request: []string{"Cache-Control", "private", "Cache-Control", "no-cache"}, want: "2"},
		"max-age below its age":     {request: []string{"Cache-Control", "max-age=1"}, want: "2"},
		"max-age above its age":     {request: []string{"Cache-Control", `Max-Age="60"`}, want: "1"},
		"an age from a cache below": {request: []string{"Cache-Control", "max-age=60"}, reply: []string{"Age", "58"}, want: "2"},
		"no-store in the reply":     {reply: []string{"Cache-Control", "private, no-store"}, want: "2"},
	} {
		setup{base: numbered(tc.reply...), opts: opts(cached)}.play(t, func(t *testing.T, r *rig) {
			r.spend(1, urlA)
			time.Sleep(5 * second)
			equal(t, name, r.get(urlA, tc.request...).body, tc.want)
		})
	}
}
