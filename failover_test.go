package riotlimit_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

// rejecting is a base that answers one key's requests as the gateway does a bad key's, while bad says so.
func rejecting(key string, status int, bad func() bool) func(*http.Request, http.RoundTripper) (*http.Response, error) {
	return func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
		if req.Header.Get("X-Riot-Token") == key && bad() {
			return reply(status), nil
		}
		return gateway.RoundTrip(req)
	}
}

func always() bool { return true }

func TestUnitOfWorkOutlastsAStrayRejection(t *testing.T) {
	for _, status := range []int{401, 403} {
		pool(roomy, "one", "two").play(t, func(t *testing.T, r *rig) {
			ctx := riotlimit.StickToKey(t.Context())
			before := r.do(request(ctx, account))
			r.script(riottest.Fault{Status: status, Bare: true})
			equal(t, "the account, with its PUUID", r.do(request(ctx, account)).body, before.body)
		})
	}
}

func TestUnitOfWorkMovesOnceItsKeyIsBenched(t *testing.T) {
	for _, status := range []int{401, 403} {
		bad := false
		s := pool(roomy, "one", "two")
		s.base = rejecting("one", status, func() bool { return bad })
		s.play(t, func(t *testing.T, r *rig) {
			ctx := riotlimit.StickToKey(t.Context())
			r.ok(r.do(request(ctx, urlA)))
			bad = true
			r.ok(r.do(request(ctx, urlA)))
			equal(t, "sends on its first key", strings.Count(strings.Join(r.sentKeys(), " "), "one"), 1+3)
			from := len(r.allSent())
			r.ok(r.do(request(ctx, urlA)), r.do(request(ctx, urlA)))
			equal(t, "keys from then on", r.sentKeys()[from:], []string{"two", "two"})
		})
	}
}

func TestStray401OnTheOnlyKeyThatCanReadAnID(t *testing.T) {
	stray := false
	s := pool(roomy, "one", "two")
	s.base = rejecting("one", 401, func() (was bool) { was, stray = stray, false; return was })
	s.play(t, func(t *testing.T, r *rig) {
		url := r.matchesOf(riotlimit.PinKey(t.Context(), 0))
		for range 3 { // first while its owner is unknown, then from memory
			stray = true
			r.spend(1, url)
		}
	})
}

func TestUnitsKeepToOneKeyWhenTheyBeginWithManyCalls(t *testing.T) {
	s := pool("10:10", "one", "two", "three")
	s.latency = 50 * ms
	s.play(t, func(t *testing.T, r *rig) {
		var ends []func() result
		for unit := range 6 {
			ctx := riotlimit.StickToKey(t.Context())
			for range 8 {
				ends = append(ends, r.begin(request(ctx, fmt.Sprint(urlA, "?", unit))))
			}
		}
		for _, end := range ends {
			r.ok(end())
		}
		pairs := map[string]bool{}
		for _, s := range r.allSent() {
			pairs[s.URL.RawQuery+s.Header.Get("X-Riot-Token")] = true
		}
		equal(t, "pairs of a unit and a key", len(pairs), 6)
	})
}

func TestUnitsAreSharedByTheKeysRates(t *testing.T) {
	for _, keys := range [][]string{{"dev", "prod"}, {"prod", "dev"}} {
		setup{
			keys:    map[string]string{"dev": riottest.DevelopmentLimit, "prod": riottest.ProductionLimit},
			latency: 50 * ms, keyless: true, opts: opts(riotlimit.WithKeyPool(keys...)),
		}.play(t, func(t *testing.T, r *rig) {
			var units sync.WaitGroup
			for range 300 {
				units.Go(func() {
					ctx := riotlimit.StickToKey(t.Context())
					for range 5 {
						r.ok(r.do(request(ctx, urlA)))
					}
				})
			}
			units.Wait()
			within(t, "300 units of 5 calls", r.now(), 20*second, 35*second)
		})
	}
}

func TestIDFailsOverWhateverTheEncoding(t *testing.T) {
	for _, encoding := range []string{"gzip", "br"} {
		s := pool(roomy, "one", "two")
		s.base = func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
			resp, err := gateway.RoundTrip(req)
			if req.Header.Get("Accept-Encoding") == "br" {
				resp.Header.Set("Content-Encoding", "br")
				resp.Body = io.NopCloser(strings.NewReader("\x8b\x02"))
			}
			return resp, err
		}
		s.play(t, func(t *testing.T, r *rig) {
			url := r.matchesOf(riotlimit.PinKey(t.Context(), 0))
			r.spend(20, url, "Accept-Encoding", encoding)
			equal(t, "sends, with one on the wrong key", len(r.allSent()), 1+20+1)
		})
	}
}

func TestKeyThatOnlyOthersProveBadIsBenched(t *testing.T) {
	for _, status := range []int{400, 403} {
		s := pool(roomy, "banned", "good")
		s.base = rejecting("banned", status, always)
		s.play(t, func(t *testing.T, r *rig) {
			r.spend(50, urlA)
			equal(t, "sends", len(r.allSent()), 50+3)
		})
	}
}

func TestBenchedKeyIsAsIfItWereNotThere(t *testing.T) {
	setup{
		keys: map[string]string{"live": riottest.DevelopmentLimit}, latency: 40 * ms,
		keyless: true, opts: opts(riotlimit.WithKeyPool("dead", "live")),
	}.play(t, func(_ *testing.T, r *rig) {
		r.spend(6, urlA)
		r.ok(r.batch(78, 10*second, urlA)...)
	})
}

func TestOnlyKeysRejectionIsReported(t *testing.T) {
	for _, status := range []int{400, 401, 403} {
		for name, way := range keyWays {
			if way.query != "" {
				continue
			}
			t.Run(fmt.Sprint(status, name), func(t *testing.T) {
				var log strings.Builder
				var events []bool
				expired := true
				setup{keyless: way.keyless, base: rejecting(testKey, status, func() bool { return expired }), opts: opts(
					bursty, riotlimit.WithInitialLimit(roomy), riotlimit.WithLogger(slog.New(slog.NewTextHandler(&log, nil))),
					riotlimit.WithHooks(report.Hooks{Bench: func(b report.Bench) { events = append(events, b.Recovered) }}),
				)}.play(t, func(t *testing.T, r *rig) {
					benched := func() bool { return r.transport.Registry().Snapshot()[0].Buckets[0].Benched }
					for range 100 {
						equal(t, "status", r.get(urlA, way.header...).status, status)
					}
					equal(t, "benched", benched(), true)
					expired = false
					equal(t, "calls once it works", r.spend(5, urlA, way.header...), 0)
					equal(t, "benched", benched(), false)
					equal(t, "events", events, []bool{false, true})
					lines := strings.Split(strings.TrimSpace(log.String()), "\n")
					equal(t, "lines", len(lines), 2)
					equal(t, "they tell of both", strings.Contains(lines[0], "rejects the key") && strings.Contains(lines[1], "accepts the key again"), true)
				})
			})
		}
	}
}

func TestKeyThatComesBackIsLive(t *testing.T) {
	pool("5:10", "a").play(t, func(t *testing.T, r *rig) {
		for _, key := range []string{"a", "b", "a"} {
			equal(t, "SetKeys", r.transport.SetKeys(riotlimit.WithKey(key)), nil)
			r.spend(1, urlA)
		}
		time.Sleep(time.Hour)
		buckets := r.transport.Registry().Snapshot()[0].Buckets
		equal(t, "buckets", len(buckets), 2)
		equal(t, "key", buckets[0].Key, report.StatsOf(r.get(urlA).resp).Key)
	})
}

func TestReplacedKeysAreFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := bare(t, instant(), riotlimit.WithKey(testKey))
		grew := heapGrowth(func() {
			for i := range 3000 {
				equal(t, "SetKeys", r.transport.SetKeys(riotlimit.WithKey(fmt.Sprint("key", i))), nil)
				r.spend(1, urlA)
				time.Sleep(second)
			}
		})
		within(t, "heap growth", grew, -1<<20, 1<<20)
		r.spend(1, urlA) // keeps the transport alive until here
	})
}

func TestCounted403sLeaveTheKeyAboveSuspicion(t *testing.T) {
	for _, keys := range [][]string{{"one"}, {"one", "two"}} {
		s := pool(roomy, keys...)
		s.opts = append(s.opts, riotlimit.WithHooks(report.Hooks{Bench: func(b report.Bench) { t.Errorf("got %+v", b) }}))
		s.play(t, func(t *testing.T, r *rig) {
			r.script(riottest.Fault{Status: 403, Times: 20})
			for range 20 {
				equal(t, "status", r.get(urlA).status, 403)
			}
			equal(t, "sends", len(r.allSent()), 20)
		})
	}
}

func TestMissingBearerIsNotTheKeysFault(t *testing.T) {
	setup{}.play(t, func(t *testing.T, r *rig) {
		r.script(riottest.Fault{Status: 401, Bare: true, Times: 5})
		for range 5 {
			equal(t, "status", r.get(europe+"/riot/account/v1/accounts/me").status, 401)
		}
		equal(t, "benched", r.transport.Registry().Snapshot()[0].Buckets[0].Benched, false)
	})
}

func TestBearerOnAnotherRouteGetsTheKey(t *testing.T) {
	setup{}.play(t, func(t *testing.T, r *rig) {
		r.ok(r.do(request(t.Context(), urlA, "Authorization", "Bearer stray")))
		equal(t, "headers", r.allSent()[0].Header, http.Header{"X-Riot-Token": {testKey}})
		equal(t, "application slots", r.appWindow().Used, 1)
	})
}
