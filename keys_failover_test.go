package riotlimit_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

// rejecting is a base that answers one key's requests as the gateway does a bad key's, while bad says so.
func rejecting(key string, status int, bad func() bool) rig.Base {
	return func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
		if req.Header.Get("X-Riot-Token") == key && bad() {
			return rig.Reply(status), nil
		}
		return gateway.RoundTrip(req)
	}
}

func always() bool { return true }

func TestUnitOfWorkOutlastsAStrayRejection(t *testing.T) {
	for _, status := range []int{401, 403} {
		rig.Pool(roomy, "one", "two").Play(t, func(t *testing.T, r *rig.Rig) {
			ctx := riotlimit.StickToKey(t.Context())
			before := r.Do(rig.Request(ctx, account))
			r.Script(riottest.Fault{Status: status, Bare: true})
			rig.Equal(t, "the account, with its PUUID", r.Do(rig.Request(ctx, account)).Body, before.Body)
		})
	}
}

func TestUnitOfWorkMovesOnceItsKeyIsBenched(t *testing.T) {
	for _, status := range []int{401, 403} {
		bad := false
		s := rig.Pool(roomy, "one", "two")
		s.Base = rejecting("one", status, func() bool { return bad })
		s.Play(t, func(t *testing.T, r *rig.Rig) {
			ctx := riotlimit.StickToKey(t.Context())
			r.OK(r.Do(rig.Request(ctx, urlA)))
			bad = true
			r.OK(r.Do(rig.Request(ctx, urlA)))
			rig.Equal(t, "sends on its first key", strings.Count(strings.Join(r.SentKeys(), " "), "one"), 1+3)
			from := len(r.AllSent())
			r.OK(r.Do(rig.Request(ctx, urlA)), r.Do(rig.Request(ctx, urlA)))
			rig.Equal(t, "keys from then on", r.SentKeys()[from:], []string{"two", "two"})
		})
	}
}

func TestStray401OnTheOnlyKeyThatCanReadAnID(t *testing.T) {
	stray := false
	s := rig.Pool(roomy, "one", "two")
	s.Base = rejecting("one", 401, func() (was bool) { was, stray = stray, false; return was })
	s.Play(t, func(t *testing.T, r *rig.Rig) {
		url := r.MatchesOf(riotlimit.PinKey(t.Context(), 0))
		for range 3 { // first while its owner is unknown, then from memory
			stray = true
			r.Spend(1, url)
		}
	})
}

func TestUnitsKeepToOneKeyWhenTheyBeginWithManyCalls(t *testing.T) {
	s := rig.Pool("10:10", "one", "two", "three")
	s.Latency = 50 * ms
	s.Play(t, func(t *testing.T, r *rig.Rig) {
		var ends []func() rig.Result
		for unit := range 6 {
			ctx := riotlimit.StickToKey(t.Context())
			for range 8 {
				ends = append(ends, r.Begin(rig.Request(ctx, fmt.Sprint(urlA, "?", unit))))
			}
		}
		for _, end := range ends {
			r.OK(end())
		}
		pairs := map[string]bool{}
		for _, s := range r.AllSent() {
			pairs[s.URL.RawQuery+s.Header.Get("X-Riot-Token")] = true
		}
		rig.Equal(t, "pairs of a unit and a key", len(pairs), 6)
	})
}

func TestUnitsAreSharedByTheKeysRates(t *testing.T) {
	for _, keys := range [][]string{{"dev", "prod"}, {"prod", "dev"}} {
		rig.Setup{
			Keys:    map[string]string{"dev": riottest.DevelopmentLimit, "prod": riottest.ProductionLimit},
			Latency: 50 * ms, Keyless: true, Opts: rig.Opts(riotlimit.WithKeyPool(keys...)),
		}.Play(t, func(t *testing.T, r *rig.Rig) {
			var units sync.WaitGroup
			for range 300 {
				units.Go(func() {
					ctx := riotlimit.StickToKey(t.Context())
					for range 5 {
						r.OK(r.Do(rig.Request(ctx, urlA)))
					}
				})
			}
			units.Wait()
			rig.Within(t, "300 units of 5 calls", r.Now(), 20*second, 35*second)
		})
	}
}

func TestIDFailsOverWhateverTheEncoding(t *testing.T) {
	for _, encoding := range []string{"gzip", "br"} {
		s := rig.Pool(roomy, "one", "two")
		s.Base = func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
			resp, err := gateway.RoundTrip(req)
			if req.Header.Get("Accept-Encoding") == "br" {
				resp.Header.Set("Content-Encoding", "br")
				resp.Body = io.NopCloser(strings.NewReader("\x8b\x02"))
			}
			return resp, err
		}
		s.Play(t, func(t *testing.T, r *rig.Rig) {
			url := r.MatchesOf(riotlimit.PinKey(t.Context(), 0))
			r.Spend(20, url, "Accept-Encoding", encoding)
			rig.Equal(t, "sends, with one on the wrong key", len(r.AllSent()), 1+20+1)
		})
	}
}

func TestKeyThatOnlyOthersProveBadIsBenched(t *testing.T) {
	for _, status := range []int{400, 403} {
		s := rig.Pool(roomy, "banned", "good")
		s.Base = rejecting("banned", status, always)
		s.Play(t, func(t *testing.T, r *rig.Rig) {
			r.Spend(50, urlA)
			rig.Equal(t, "sends", len(r.AllSent()), 50+3)
		})
	}
}

func TestBenchedKeyIsAsIfItWereNotThere(t *testing.T) {
	rig.Setup{
		Keys: map[string]string{"live": riottest.DevelopmentLimit}, Latency: 40 * ms,
		Keyless: true, Opts: rig.Opts(riotlimit.WithKeyPool("dead", "live")),
	}.Play(t, func(_ *testing.T, r *rig.Rig) {
		r.Spend(6, urlA)
		r.OK(r.Batch(78, 10*second, urlA)...)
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
				rig.Setup{Keyless: way.keyless, Base: rejecting(testKey, status, func() bool { return expired }), Opts: rig.Opts(
					bursty, riotlimit.WithInitialLimit(roomy), riotlimit.WithLogger(slog.New(slog.NewTextHandler(&log, nil))),
					riotlimit.WithHooks(report.Hooks{Bench: func(b report.Bench) { events = append(events, b.Recovered) }}),
				)}.Play(t, func(t *testing.T, r *rig.Rig) {
					benched := func() bool { return r.Transport.Registry().Snapshot()[0].Buckets[0].Benched }
					for range 100 {
						rig.Equal(t, "status", r.Get(urlA, way.header...).Status, status)
					}
					rig.Equal(t, "benched", benched(), true)
					expired = false
					rig.Equal(t, "calls once it works", r.Spend(5, urlA, way.header...), 0)
					rig.Equal(t, "benched", benched(), false)
					rig.Equal(t, "events", events, []bool{false, true})
					lines := strings.Split(strings.TrimSpace(log.String()), "\n")
					rig.Equal(t, "lines", len(lines), 2)
					rig.Equal(t, "they tell of both", strings.Contains(lines[0], "rejects the key") && strings.Contains(lines[1], "accepts the key again"), true)
				})
			})
		}
	}
}

func TestCounted403sLeaveTheKeyAboveSuspicion(t *testing.T) {
	for _, keys := range [][]string{{"one"}, {"one", "two"}} {
		s := rig.Pool(roomy, keys...)
		s.Opts = append(s.Opts, riotlimit.WithHooks(report.Hooks{Bench: func(b report.Bench) { t.Errorf("got %+v", b) }}))
		s.Play(t, func(t *testing.T, r *rig.Rig) {
			r.Script(riottest.Fault{Status: 403, Times: 20})
			for range 20 {
				rig.Equal(t, "status", r.Get(urlA).Status, 403)
			}
			rig.Equal(t, "sends", len(r.AllSent()), 20)
		})
	}
}

func TestMissingBearerIsNotTheKeysFault(t *testing.T) {
	rig.Setup{}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(riottest.Fault{Status: 401, Bare: true, Times: 5})
		for range 5 {
			rig.Equal(t, "status", r.Get(europe+"/riot/account/v1/accounts/me").Status, 401)
		}
		rig.Equal(t, "benched", r.Transport.Registry().Snapshot()[0].Buckets[0].Benched, false)
	})
}

func TestIDWaitsForItsOwnKey(t *testing.T) {
	rig.Pool("1:10", "one", "two").Play(t, func(t *testing.T, r *rig.Rig) {
		url := r.MatchesOf(riotlimit.PinKey(t.Context(), 0))
		rig.Equal(t, "when", r.Spend(1, url), 10*second)
		rig.Equal(t, "keys", r.SentKeys(), []string{"one", "two", "one"})
	})
}

func TestForbiddenPathFailsAlone(t *testing.T) {
	rig.Pool(roomy, "one", "two").Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(riottest.Fault{Operation: opB, Status: 403, Bare: true, For: time.Hour})
		for range 10 {
			rig.Equal(t, "status", r.Get(urlB).Status, 403)
		}
		rig.Equal(t, "other calls", r.Spend(2, urlA), 0)
		rig.Equal(t, "keys, each tried and neither benched", r.SentKeys(), slices.Repeat([]string{"one", "two"}, 10+1))
	})
}
