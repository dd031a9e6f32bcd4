package riotlimit_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestParseKeys(t *testing.T) {
	for _, list := range []string{"a,b", " a , b ,, ", `"a,b"`, `"a","b"`, `'a', 'b'`, "a,b\r", "a\r\nb\r\n", "\ufeff“a”;b"} {
		rig.Equal(t, list, rig.Must(riotlimit.ParseKeys(list)), []string{"a", "b"})
	}
	for list, want := range map[string]string{"": "no key", `" , "`: "no key", "a,b c": "item 2"} {
		_, err := riotlimit.ParseKeys(list)
		rig.Mentions(t, err, want)
	}
}

func FuzzParseKeys(f *testing.F) {
	for _, seed := range []string{"a,b", `"a", 'b';`, "\xff,\x00", " \r\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		keys, err := riotlimit.ParseKeys(list)
		if err != nil {
			return
		}
		if _, err := riotlimit.New(nil, riotlimit.WithKeyPool(keys...)); err != nil {
			t.Errorf("%q parses as %q, which a pool refuses: %v", list, keys, err)
		}
		rig.Equal(t, "keys parsed again", rig.Must(riotlimit.ParseKeys(strings.Join(keys, ","))), keys)
	})
}

func TestOurKeyReplacesAPlaceholder(t *testing.T) {
	rig.Setup{Keyless: true, Opts: rig.Opts(riotlimit.WithKey(" \"" + testKey + "\"\r\n"))}.Play(t, func(t *testing.T, r *rig.Rig) {
		req := rig.Request(t.Context(), urlA+"?b=%20&api_key=placeholder&a=1")
		req.Header["x-riot-token"] = []string{"placeholder"}
		r.OK(r.Do(req))
		rig.Equal(t, "headers", r.AllSent()[0].Header, http.Header{"X-Riot-Token": {testKey}})
		rig.Equal(t, "query", r.SentQueries(), "b=%20&a=1")
	})
}

func TestCarriedKeysHaveTheirOwnLimits(t *testing.T) {
	rig.Setup{App: "1:10", Keyless: true}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA, "X-Riot-Token", "one")
		rig.Equal(t, "another key", r.Spend(1, urlA+"?api_key=two"), 0)
		rig.Equal(t, "the first again", r.Spend(1, urlA+"?api_key=one"), 10*second)
	})
}

func TestGameKeys(t *testing.T) {
	lol, tft := riotlimit.WithGameKey("LoL", "l"), riotlimit.WithGameKey("tft", "t")
	tournament, codes := riotlimit.WithGameKey("tournament", "c"), europe+"/lol/tournament/v5/codes/c"
	const spectator, val = europe + "/lol/spectator/tft/v5/active-games/by-puuid/p", europe + "/val/new/v9/thing"
	for _, tc := range []struct {
		name, url, game string
		opts            []riotlimit.Option
		want, wantErr   string
	}{
		{name: "by path", url: urlA, game: "tft", opts: rig.Opts(lol, tft), want: "l"},
		{name: "by table", url: spectator, opts: rig.Opts(lol, tft), want: "t"},
		{name: "another game", url: val, opts: rig.Opts(lol, riotlimit.WithKey("d")), want: "d"},
		{name: "no key for it", url: val, opts: rig.Opts(lol), wantErr: `"val"`},
		{name: "account by context", url: account, game: " TFT", opts: rig.Opts(lol, tft, riotlimit.WithDefaultGame("lol")), want: "t"},
		{name: "account by client", url: account, opts: rig.Opts(lol, tft, riotlimit.WithDefaultGame("lol")), want: "l"},
		{name: "account by default", url: account, opts: rig.Opts(lol, tft, riotlimit.WithKey("d")), want: "d"},
		{name: "account by the only key", url: account, opts: rig.Opts(tft), want: "t"},
		{name: "tournament", url: codes, opts: rig.Opts(tournament, lol, riotlimit.WithKey("d")), want: "c"},
		{name: "its stub", url: strings.Replace(codes, "tournament", "tournament-stub", 1), opts: rig.Opts(tournament, lol), want: "l"},
		{name: "tournament by League's", url: codes, opts: rig.Opts(lol, riotlimit.WithKey("d")), want: "l"},
		{name: "account beside a tournament", url: account, opts: rig.Opts(tournament, lol), want: "l"},
		{name: "account in doubt", url: account, opts: rig.Opts(lol, tft), wantErr: "ForGame"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			rig.Setup{Keyless: true, Opts: tc.opts}.Play(t, func(t *testing.T, r *rig.Rig) {
				res := r.Do(rig.Request(riotlimit.ForGame(t.Context(), tc.game), tc.url))
				if tc.wantErr != "" {
					rig.Mentions(t, res.Err, tc.wantErr)
				}
				rig.Equal(t, "keys", strings.Join(r.SentKeys(), " "), tc.want)
			})
		})
	}
}

func TestPoolUsesEachTierFully(t *testing.T) {
	s := rig.Pool("", "small", "large")
	s.Keys = map[string]string{"small": "2:10", "large": "8:10"}
	s.Play(t, func(t *testing.T, r *rig.Rig) {
		rig.Equal(t, "two windows of both", r.OK(r.Several(20, urlA)()...), 10*second)
	})
}

func TestPinnedKeyIsTheOnlyOne(t *testing.T) {
	rig.Pool(roomy, "one", "one", "two").Play(t, func(t *testing.T, r *rig.Rig) {
		url := r.MatchesOf(riotlimit.PinKey(t.Context(), 2))
		rig.Equal(t, "under the wrong key", r.Get(url, "X-Riot-Token-Index", " 1").Status, 400)
		rig.Equal(t, "keys", r.SentKeys(), []string{"two", "one"})
		for index, want := range map[string]string{"3": "0 to 2", "-1": "0 to 2", testKey: "whole number"} {
			err := r.Get(urlA, "X-Riot-Token-Index", index).Err
			rig.Mentions(t, err, want)
			hidesKey(t, err)
			rig.Equal(t, "is a bad request", errors.Is(err, report.ErrBadRequest), true)
		}
	})
}

func TestUnitOfWorkSticksToOneKey(t *testing.T) {
	rig.Pool("3:10", "one", "two").Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(3, urlA, "X-Riot-Token-Index", "0")
		ctx := riotlimit.StickToKey(t.Context())
		url := r.MatchesOf(ctx)
		for range 4 {
			r.OK(r.Do(rig.Request(ctx, url)))
		}
		rig.Equal(t, "keys", r.SentKeys()[3:], slices.Repeat([]string{"two"}, 5))
	})
}

func TestUnitOfWorkFollowsItsFirstID(t *testing.T) {
	rig.Pool(roomy, "one", "two").Play(t, func(t *testing.T, r *rig.Rig) {
		url := r.MatchesOf(riotlimit.PinKey(t.Context(), 1))
		for range 2 { // first by fail-over, then from memory
			ctx := riotlimit.StickToKey(t.Context())
			r.OK(r.Do(rig.Request(ctx, url)), r.Do(rig.Request(ctx, urlA)))
		}
		rig.Equal(t, "keys", r.SentKeys()[1:], []string{"one", "two", "two", "two", "two"})
	})
}

func TestOwnerOfAnIDIsRemembered(t *testing.T) {
	s := rig.Pool(roomy, "one", "two", "three")
	s.Opts = append(s.Opts, noRetries)
	s.Play(t, func(t *testing.T, r *rig.Rig) {
		url := r.MatchesOf(riotlimit.PinKey(t.Context(), 0))
		r.Spend(1, url)
		tried := len(r.AllSent())
		r.Spend(3, url)
		rig.Equal(t, "keys once it is known", r.SentKeys()[tried:], []string{"one", "one", "one"})

		tried = len(r.AllSent())
		res := r.Get(strings.Replace(url, "fake-", "fake-x", 1)[:len(url)-4] + "/ids")
		rig.Equal(t, "an ID that no key can read", res.Status, 400)
		rig.Equal(t, "its body", strings.Contains(res.Body, "Exception decrypting"), true)
		r.Script(riottest.Fault{Status: 400})
		rig.Equal(t, "another 400", r.Get(urlA).Status, 400)
		rig.Equal(t, "sends for both", len(r.AllSent())-tried, 3+1)
	})
}

func TestDeadKeyIsBenchedAndRecovers(t *testing.T) {
	var events []bool
	s := rig.Pool("", "dead", "live")
	s.Keys = map[string]string{"live": roomy}
	s.Opts = append(s.Opts, noRetries, riotlimit.WithHooks(report.Hooks{Bench: func(b report.Bench) { events = append(events, b.Recovered) }}))
	s.Play(t, func(t *testing.T, r *rig.Rig) {
		run := func(seconds int) (tries []int) {
			from := len(r.AllSent())
			for range seconds {
				r.Spend(8, urlA)
				time.Sleep(second)
			}
			for _, s := range r.AllSent()[from:] {
				if s.Header.Get("X-Riot-Token") == "dead" {
					tries = append(tries, int(s.At/second))
				}
			}
			return tries
		}
		rig.Equal(t, "tries of the dead key", run(100), []int{0, 0, 0, 30, 90})
		rig.Equal(t, "SetKey", r.Gateway.SetKey("dead", roomy), nil)
		rig.Equal(t, "tries once it works", run(111), []int{210, 210, 210, 210})
		rig.Equal(t, "events", events, []bool{false, true})
	})
}

func TestPoolWithNoWorkingKeyStillSends(t *testing.T) {
	s := rig.Pool("", "one", "two")
	s.Keys = map[string]string{}
	s.Play(t, func(t *testing.T, r *rig.Rig) {
		for range 6 {
			res := r.Get(urlA)
			rig.Equal(t, "status and time", []int{res.Status, int(res.At)}, []int{401, 0})
		}
		rig.Equal(t, "sends", len(r.AllSent()), 3*2+3)
	})
}

func TestSetKeysMovesWaitersAndKeepsState(t *testing.T) {
	rig.Pool("2:60", "old", "kept").Play(t, func(t *testing.T, r *rig.Rig) {
		sibling := r.With()
		waiting := sibling.Several(8, urlA)
		time.Sleep(second)
		rig.Equal(t, "SetKeys", r.Transport.SetKeys(riotlimit.WithKeyPool("kept", "new")), nil)
		rig.Equal(t, "last call", r.OK(waiting()...), time.Minute)
		rig.Equal(t, "keys after the change", r.SentKeys()[4:], []string{"new", "new", "kept", "kept"})

		time.Sleep(time.Hour)
		rig.Equal(t, "buckets of two keys", len(r.Transport.Registry().Snapshot()[0].Buckets), 4)

		rig.Mentions(t, r.Transport.SetKeys(), "at least one")
		rig.Mentions(t, r.Transport.SetKeys(riotlimit.WithKey("a"), noRetries), "WithGameKey")
		rig.Mentions(t, r.Transport.SetKeys(riotlimit.WithKey("")), "empty")
	})
}

func TestKeyThatExpiresInFlightLosesNoRequest(t *testing.T) {
	rig.Setup{Keys: map[string]string{"new": roomy}, Latency: 50 * ms, Opts: rig.Opts(noRetries)}.Play(t, func(t *testing.T, r *rig.Rig) {
		flying := r.Several(1, urlA)
		rig.Equal(t, "SetKeys", r.Transport.SetKeys(riotlimit.WithKey("new")), nil)
		r.OK(flying()...)
		rig.Equal(t, "keys", r.SentKeys(), []string{testKey, "new"})
	})
}

func TestBearerCallsHaveOnlyMethodLimits(t *testing.T) {
	const me = europe + "/riot/account/v1/accounts/me"
	rig.Setup{App: "1:600", Methods: map[string]string{"account-v1.getByAccessToken": "2:10"}, Opts: rig.Opts(bursty)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		rig.Equal(t, "first user", r.Spend(1, me, "Authorization", "Bearer one", "X-Riot-Token", "placeholder"), 0)
		rig.Equal(t, "second user", r.Spend(1, me, "Authorization", "Bearer two"), 0)
		rig.Equal(t, "third call", r.Spend(1, me, "Authorization", "Bearer one"), 10*second)
		rig.Equal(t, "keys", r.SentKeys(), []string{testKey, "", "", ""})
	})
}

func TestFullKeyHoldsUpNoOther(t *testing.T) {
	rig.Pool("1:10", "one", "two").Play(t, func(t *testing.T, r *rig.Rig) {
		first := r.Several(2, urlA, "X-Riot-Token-Index", "0")
		rig.Equal(t, "second key", r.Spend(1, urlA, "X-Riot-Token-Index", "1"), 0)
		rig.Equal(t, "first key", r.OK(first()...), 10*second)
	})
}

func TestBearerOnAnotherRouteGetsTheKey(t *testing.T) {
	rig.Setup{}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.OK(r.Do(rig.Request(t.Context(), urlA, "Authorization", "Bearer stray")))
		rig.Equal(t, "headers", r.AllSent()[0].Header, http.Header{"X-Riot-Token": {testKey}})
		rig.Equal(t, "application slots", r.AppWindow().Used, 1)
	})
}

func TestReplacedKeysAreFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.Bare(t, instant(), riotlimit.WithKey(testKey))
		grew := rig.HeapGrowth(func() {
			for i := range 3000 {
				rig.Equal(t, "SetKeys", r.Transport.SetKeys(riotlimit.WithKey(fmt.Sprint("key", i))), nil)
				r.Spend(1, urlA)
				time.Sleep(second)
			}
		})
		rig.Within(t, "heap growth", grew, -1<<20, 1<<20)
		r.Spend(1, urlA) // keeps the transport alive until here
	})
}

func TestKeyThatComesBackIsLive(t *testing.T) {
	rig.Pool("5:10", "a").Play(t, func(t *testing.T, r *rig.Rig) {
		for _, key := range []string{"a", "b", "a"} {
			rig.Equal(t, "SetKeys", r.Transport.SetKeys(riotlimit.WithKey(key)), nil)
			r.Spend(1, urlA)
		}
		time.Sleep(time.Hour)
		buckets := r.Transport.Registry().Snapshot()[0].Buckets
		rig.Equal(t, "buckets", len(buckets), 2)
		rig.Equal(t, "key", buckets[0].Key, report.StatsOf(r.Get(urlA).Resp).Key)
	})
}
