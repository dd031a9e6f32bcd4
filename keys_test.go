package riotlimit_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestParseKeys(t *testing.T) {
	for _, list := range []string{"a,b", " a , b ,, ", `"a,b"`, `"a","b"`, `'a', 'b'`, "a,b\r", "a\r\nb\r\n", "\ufeff“a”;b"} {
		equal(t, list, must(riotlimit.ParseKeys(list)), []string{"a", "b"})
	}
	for list, want := range map[string]string{"": "no key", `" , "`: "no key", "a,b c": "item 2"} {
		_, err := riotlimit.ParseKeys(list)
		mentions(t, err, want)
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
		equal(t, "keys parsed again", must(riotlimit.ParseKeys(strings.Join(keys, ","))), keys)
	})
}

func TestOurKeyReplacesAPlaceholder(t *testing.T) {
	setup{keyless: true, opts: opts(riotlimit.WithKey(" \"" + testKey + "\"\r\n"))}.play(t, func(t *testing.T, r *rig) {
		req := request(t.Context(), urlA+"?b=%20&api_key=placeholder&a=1")
		req.Header["x-riot-token"] = []string{"placeholder"}
		r.ok(r.do(req))
		equal(t, "headers", r.allSent()[0].Header, http.Header{"X-Riot-Token": {testKey}})
		equal(t, "query", r.sentQueries(), "b=%20&a=1")
	})
}

func TestCarriedKeysHaveTheirOwnLimits(t *testing.T) {
	setup{app: "1:10", keyless: true}.play(t, func(t *testing.T, r *rig) {
		r.spend(1, urlA, "X-Riot-Token", "one")
		equal(t, "another key", r.spend(1, urlA+"?api_key=two"), 0)
		equal(t, "the first again", r.spend(1, urlA+"?api_key=one"), 10*second)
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
		{name: "by path", url: urlA, game: "tft", opts: opts(lol, tft), want: "l"},
		{name: "by table", url: spectator, opts: opts(lol, tft), want: "t"},
		{name: "another game", url: val, opts: opts(lol, riotlimit.WithKey("d")), want: "d"},
		{name: "no key for it", url: val, opts: opts(lol), wantErr: `"val"`},
		{name: "account by context", url: account, game: " TFT", opts: opts(lol, tft, riotlimit.WithDefaultGame("lol")), want: "t"},
		{name: "account by client", url: account, opts: opts(lol, tft, riotlimit.WithDefaultGame("lol")), want: "l"},
		{name: "account by default", url: account, opts: opts(lol, tft, riotlimit.WithKey("d")), want: "d"},
		{name: "account by the only key", url: account, opts: opts(tft), want: "t"},
		{name: "tournament", url: codes, opts: opts(tournament, lol, riotlimit.WithKey("d")), want: "c"},
		{name: "its stub", url: strings.Replace(codes, "tournament", "tournament-stub", 1), opts: opts(tournament, lol), want: "l"},
		{name: "tournament by League's", url: codes, opts: opts(lol, riotlimit.WithKey("d")), want: "l"},
		{name: "account beside a tournament", url: account, opts: opts(tournament, lol), want: "l"},
		{name: "account in doubt", url: account, opts: opts(lol, tft), wantErr: "ForGame"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			setup{keyless: true, opts: tc.opts}.play(t, func(t *testing.T, r *rig) {
				res := r.do(request(riotlimit.ForGame(t.Context(), tc.game), tc.url))
				if tc.wantErr != "" {
					mentions(t, res.err, tc.wantErr)
				}
				equal(t, "keys", strings.Join(r.sentKeys(), " "), tc.want)
			})
		})
	}
}

func TestPoolUsesEachTierFully(t *testing.T) {
	s := pool("", "small", "large")
	s.keys = map[string]string{"small": "2:10", "large": "8:10"}
	s.play(t, func(t *testing.T, r *rig) {
		equal(t, "two windows of both", r.ok(r.several(20, urlA)()...), 10*second)
	})
}

func TestPinnedKeyIsTheOnlyOne(t *testing.T) {
	pool(roomy, "one", "one", "two").play(t, func(t *testing.T, r *rig) {
		url := r.matchesOf(riotlimit.PinKey(t.Context(), 2))
		equal(t, "under the wrong key", r.get(url, "X-Riot-Token-Index", " 1").status, 400)
		equal(t, "keys", r.sentKeys(), []string{"two", "one"})
		for index, want := range map[string]string{"3": "0 to 2", "-1": "0 to 2", testKey: "whole number"} {
			err := r.get(urlA, "X-Riot-Token-Index", index).err
			mentions(t, err, want)
			hidesKey(t, err)
			equal(t, "is a bad request", errors.Is(err, report.ErrBadRequest), true)
		}
	})
}

func TestUnitOfWorkSticksToOneKey(t *testing.T) {
	pool("3:10", "one", "two").play(t, func(t *testing.T, r *rig) {
		r.spend(3, urlA, "X-Riot-Token-Index", "0")
		ctx := riotlimit.StickToKey(t.Context())
		url := r.matchesOf(ctx)
		for range 4 {
			r.ok(r.do(request(ctx, url)))
		}
		equal(t, "keys", r.sentKeys()[3:], slices.Repeat([]string{"two"}, 5))
	})
}

func TestUnitOfWorkFollowsItsFirstID(t *testing.T) {
	pool(roomy, "one", "two").play(t, func(t *testing.T, r *rig) {
		url := r.matchesOf(riotlimit.PinKey(t.Context(), 1))
		for range 2 { // first by fail-over, then from memory
			ctx := riotlimit.StickToKey(t.Context())
			r.ok(r.do(request(ctx, url)), r.do(request(ctx, urlA)))
		}
		equal(t, "keys", r.sentKeys()[1:], []string{"one", "two", "two", "two", "two"})
	})
}

func TestOwnerOfAnIDIsRemembered(t *testing.T) {
	s := pool(roomy, "one", "two", "three")
	s.opts = append(s.opts, noRetries)
	s.play(t, func(t *testing.T, r *rig) {
		url := r.matchesOf(riotlimit.PinKey(t.Context(), 0))
		r.spend(1, url)
		tried := len(r.allSent())
		r.spend(3, url)
		equal(t, "keys once it is known", r.sentKeys()[tried:], []string{"one", "one", "one"})

		tried = len(r.allSent())
		res := r.get(strings.Replace(url, "fake-", "fake-x", 1)[:len(url)-4] + "/ids")
		equal(t, "an ID that no key can read", res.status, 400)
		equal(t, "its body", strings.Contains(res.body, "Exception decrypting"), true)
		r.script(riottest.Fault{Status: 400})
		equal(t, "another 400", r.get(urlA).status, 400)
		equal(t, "sends for both", len(r.allSent())-tried, 3+1)
	})
}

func TestDeadKeyIsBenchedAndRecovers(t *testing.T) {
	var events []bool
	s := pool("", "dead", "live")
	s.keys = map[string]string{"live": roomy}
	s.opts = append(s.opts, noRetries, riotlimit.WithHooks(report.Hooks{Bench: func(b report.Bench) { events = append(events, b.Recovered) }}))
	s.play(t, func(t *testing.T, r *rig) {
		run := func(seconds int) (tries []int) {
			from := len(r.allSent())
			for range seconds {
				r.spend(8, urlA)
				time.Sleep(second)
			}
			for _, s := range r.allSent()[from:] {
				if s.Header.Get("X-Riot-Token") == "dead" {
					tries = append(tries, int(s.at/second))
				}
			}
			return tries
		}
		equal(t, "tries of the dead key", run(100), []int{0, 0, 0, 30, 90})
		equal(t, "SetKey", r.gateway.SetKey("dead", roomy), nil)
		equal(t, "tries once it works", run(111), []int{210, 210, 210, 210})
		equal(t, "events", events, []bool{false, true})
	})
}

func TestPoolWithNoWorkingKeyStillSends(t *testing.T) {
	s := pool("", "one", "two")
	s.keys = map[string]string{}
	s.play(t, func(t *testing.T, r *rig) {
		for range 6 {
			res := r.get(urlA)
			equal(t, "status and time", []int{res.status, int(res.at)}, []int{401, 0})
		}
		equal(t, "sends", len(r.allSent()), 3*2+3)
	})
}

func TestSetKeysMovesWaitersAndKeepsState(t *testing.T) {
	pool("2:60", "old", "kept").play(t, func(t *testing.T, r *rig) {
		sibling := r.with()
		waiting := sibling.several(8, urlA)
		time.Sleep(second)
		equal(t, "SetKeys", r.transport.SetKeys(riotlimit.WithKeyPool("kept", "new")), nil)
		equal(t, "last call", r.ok(waiting()...), time.Minute)
		equal(t, "keys after the change", r.sentKeys()[4:], []string{"new", "new", "kept", "kept"})

		time.Sleep(time.Hour)
		equal(t, "buckets of two keys", len(r.transport.Registry().Snapshot()[0].Buckets), 4)

		mentions(t, r.transport.SetKeys(), "at least one")
		mentions(t, r.transport.SetKeys(riotlimit.WithKey("a"), noRetries), "WithGameKey")
		mentions(t, r.transport.SetKeys(riotlimit.WithKey("")), "empty")
	})
}

func TestKeyThatExpiresInFlightLosesNoRequest(t *testing.T) {
	setup{keys: map[string]string{"new": roomy}, latency: 50 * ms, opts: opts(noRetries)}.play(t, func(t *testing.T, r *rig) {
		flying := r.several(1, urlA)
		equal(t, "SetKeys", r.transport.SetKeys(riotlimit.WithKey("new")), nil)
		r.ok(flying()...)
		equal(t, "keys", r.sentKeys(), []string{testKey, "new"})
	})
}
