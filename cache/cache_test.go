package cache_test

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"
	"go.uber.org/goleak"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/cache"
	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	europe, account, urlA, urlB = rig.Europe, rig.AccountURL, rig.MatchURL, rig.TimelineURL

	ms, second = time.Millisecond, time.Second
)

var cached = riotlimit.WithCache(cache.Config{})

func TestHitTakesNoQuotaAndSaysSo(t *testing.T) {
	var uses []report.CacheResult
	hooks := riotlimit.WithHooks(report.Hooks{CacheUse: func(u report.CacheUse) { uses = append(uses, u.Result) }})
	rig.Setup{App: "1:60", Opts: rig.Opts(cached, hooks)}.Play(t, func(t *testing.T, r *rig.Rig) {
		first := r.Get(urlA + "?api_key=placeholder")
		first.Resp.Header.Set("Content-Type", "the caller's own")
		time.Sleep(7 * second)
		hit := r.With().Get(urlA)
		rig.Equal(t, "when", r.OK(hit), 7*second)
		rig.Equal(t, "body", hit.Body, first.Body)
		rig.Equal(t, "stats", report.StatsOf(hit.Resp), report.Stats{Key: report.StatsOf(first.Resp).Key, Cached: true})
		h := hit.Resp.Header
		rig.Equal(t, "headers", []string{h.Get("Age"), h.Get("Cache-Status"), h.Get("Content-Type")}, []string{"7", "riotlimit; hit", "application/json;charset=utf-8"})
		rig.Equal(t, "counts", headers.Parse(h), headers.Info{TraceID: h.Get("X-Riot-Edge-Trace-Id"), Replayed: true})
		rig.Equal(t, "uses", uses, []report.CacheResult{report.CacheMiss, report.CacheHit})
	})
}

func TestWhatIsKept(t *testing.T) {
	for url, want := range map[string]int{
		urlA: 1, urlB: 1, europe + "/tft/match/v1/matches/EUW1_1": 1, europe + "/lor/match/v1/matches/a": 1,
		europe + "/val/match/v1/matches/a": 1, europe + "/val/match/console/v1/matches/a": 1,
		account: 2, europe + "/lol/match/v5/matches/by-puuid/p/ids": 2, europe + "/lol/replay/v9/games/EUW1_1": 2,
	} {
		rig.Setup{Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
			r.Script(riottest.Fault{Status: 404})
			rig.Equal(t, "status", r.Get(url).Status, 404)
			r.Spend(1, url)
			time.Sleep(23 * time.Hour)
			r.Spend(1, url)
			rig.Equal(t, "sends after the 404 for "+url, len(r.AllSent())-1, want)
			time.Sleep(time.Hour)
			r.Spend(1, url)
			rig.Equal(t, "sends after a day", len(r.AllSent())-1, want+1)
		})
	}
}

func TestLifetimesFollowTheClock(t *testing.T) {
	clock := clockwork.NewFakeClock()
	config := cache.Config{Lifetimes: map[string]time.Duration{"Account-v1.getByRiotId": time.Minute, rig.MatchOp: 0}}
	rig.Setup{Opts: rig.Opts(riotlimit.WithCache(config), riotlimit.WithClock(clock), riotlimit.WithoutLimiting())}.Play(t, func(t *testing.T, r *rig.Rig) {
		for _, step := range []struct {
			after time.Duration
			url   string
			want  int
		}{{0, account, 1}, {time.Minute - 1, account, 1}, {1, account, 2}, {0, urlA, 3}, {0, urlA, 4}} {
			clock.Advance(step.after)
			r.Spend(1, step.url)
			rig.Equal(t, "sends", len(r.AllSent()), step.want)
		}
	})
	for name, bad := range map[string]cache.Config{
		"getMach":          {Lifetimes: map[string]time.Duration{"match-v5.getMach": time.Hour}},
		"getByAccessToken": {Lifetimes: map[string]time.Duration{"account-v1.getByAccessToken": time.Hour}},
		"-1s":              {Lifetimes: map[string]time.Duration{rig.MatchOp: -second}},
		"MaxBytes":         {MaxBytes: -1},
	} {
		_, err := riotlimit.New(nil, riotlimit.WithCache(bad))
		rig.Mentions(t, err, "WithCache", name)
	}
}

func TestRequestsThatPassTheCache(t *testing.T) {
	rig.Setup{Latency: 50 * ms, Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(1, urlA)
		for i, header := range [][]string{{"Cache-Control", "No-Cache"}, {"Cache-Control", "private, no-store"}, {"Pragma", "no-cache"}, {"Range", "bytes=0-1"}} {
			r.Spend(1, urlA, header...)
			rig.Equal(t, "sends after "+header[1], len(r.AllSent()), 2+i)
		}
		const rso = europe + "/lol/rso-match/v1/matches/EUW1_1"
		from := len(r.AllSent())
		r.OK(r.Several(2, rso, "Authorization", "Bearer one")()...)
		r.Spend(1, rso, "Authorization", "Bearer one")
		rig.Equal(t, "RSO sends", len(r.AllSent())-from, 3)
	})
}

func TestReplyBelongsToItsKey(t *testing.T) {
	// A match holds PUUIDs, which differ for each key.
	t.Run("pinned and stuck", func(t *testing.T) {
		s := rig.Pool(rig.Roomy, "one", "two")
		s.Latency, s.Opts = 50*ms, append(s.Opts, cached)
		s.Play(t, func(t *testing.T, r *rig.Rig) {
			onOne, onTwo := r.Several(1, urlA, "X-Riot-Token-Index", "0"), r.Several(1, urlA, "X-Riot-Token-Index", "1")
			rig.Equal(t, "the keys' bodies are equal", onOne()[0].Body == onTwo()[0].Body, false)
			rig.Equal(t, "pinned again", r.Get(urlA, "X-Riot-Token-Index", "1").Body, onTwo()[0].Body)

			r.Spend(1, urlB, "X-Riot-Token-Index", "1")
			unit := riotlimit.StickToKey(t.Context())
			r.OK(r.Do(rig.Request(unit, urlB))) // a hit, which binds the unit
			rig.Equal(t, "the unit's match", r.Do(rig.Request(unit, urlA)).Body, onTwo()[0].Body)
			rig.Equal(t, "sends", len(r.AllSent()), 3)
		})
	})
	t.Run("carried", func(t *testing.T) {
		rig.Setup{Keyless: true, Latency: 50 * ms, Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
			one, two := r.Several(1, urlA, "X-Riot-Token", "one"), r.Several(1, urlA+"?api_key=two")
			rig.Equal(t, "the keys' bodies are equal", one()[0].Body == two()[0].Body, false)
			rig.Equal(t, "the second key in a header", r.Get(urlA, "X-Riot-Token", "two").Body, two()[0].Body)
			rig.Equal(t, "sends", len(r.AllSent()), 2)
		})
	})
	t.Run("replaced", func(t *testing.T) {
		rig.Setup{Latency: 50 * ms, Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
			kept, inFlight := r.Get(urlA), r.Several(1, urlA+"0")
			rig.Equal(t, "SetKeys", r.Transport.SetKeys(riotlimit.WithKey("new")), nil)
			rig.Equal(t, "joined the old key's request", r.Get(urlA+"0").Body == inFlight()[0].Body, false)
			rig.Equal(t, "got the old key's reply", r.Get(urlA).Body == kept.Body, false)
		})
	})
}

func TestCallerGetsAnEncodingThatItAccepts(t *testing.T) {
	rig.Setup{Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
		zipped := r.Get(urlA, "Accept-Encoding", "gzip")
		plain := string(rig.Must(io.ReadAll(rig.Must(gzip.NewReader(strings.NewReader(zipped.Body))))))
		for accepted, want := range map[string]string{"": plain, "br": plain, "gzip;q=0": plain, "br, GZIP; q=0.5": zipped.Body} {
			res := r.Get(urlA, "Accept-Encoding", accepted)
			rig.Equal(t, "body for "+accepted, res.Body, want)
			rig.Equal(t, "says gzip", res.Resp.Header.Get("Content-Encoding") == "gzip", want != plain)
		}
		rig.Equal(t, "sends", len(r.AllSent()), 1)
	})
	rig.Setup{Opts: rig.Opts(cached), Base: rig.Replies(rig.Reply(200, "Content-Encoding", "br"))}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Spend(2, urlA, "Accept-Encoding", "br")
		rig.Equal(t, "encoding", r.Get(urlA).Resp.Header.Get("Content-Encoding"), "")
		rig.Equal(t, "sends", len(r.AllSent()), 2)
	})
}

// sized answers every request with a body of the given size.
func sized(size int) http.RoundTripper {
	body := strings.Repeat("x", size)
	return rig.TransportFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 200, Header: http.Header{}, ContentLength: -1, Body: io.NopCloser(strings.NewReader(body))}, nil
	})
}

func TestLargeBodyIsStreamedToEachCaller(t *testing.T) {
	large := func(req *http.Request, _ http.RoundTripper) (*http.Response, error) {
		time.Sleep(second)
		return sized(300).RoundTrip(req)
	}
	rig.Setup{Base: large, Opts: rig.Opts(riotlimit.WithCache(cache.Config{MaxBytes: 1000}))}.Play(t, func(t *testing.T, r *rig.Rig) {
		for _, res := range slices.Concat(r.Several(3, urlA)(), r.Several(1, urlA)()) {
			rig.Equal(t, "size", len(res.Body), 300)
		}
		rig.Equal(t, "sends", len(r.AllSent()), 4)
	})
}

func TestBrokenBodyIsNotKept(t *testing.T) {
	broken := rig.Reply(200)
	reader, writer := io.Pipe()
	writer.CloseWithError(io.ErrUnexpectedEOF)
	broken.Body = reader
	rig.Setup{Base: rig.Replies(broken), Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
		rig.Equal(t, "the body's error", errors.Is(r.Get(urlA).Err, io.ErrUnexpectedEOF), true)
		r.Spend(1, urlA)
	})
}

func TestCacheIsBoundedInBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.Bare(t, sized(100_000), riotlimit.WithKey(rig.Key), riotlimit.WithoutLimiting(), riotlimit.WithCache(cache.Config{MaxBytes: 8 << 20}))
		grew := rig.HeapGrowth(func() {
			for i := range 1000 {
				r.Spend(1, fmt.Sprint(urlA, i))
			}
		})
		rig.Within(t, "heap growth", grew, 4<<20, 9<<20)
		r.Spend(1, urlA) // keeps the transport alive until here
	})
}

func TestCacheAlone(t *testing.T) {
	rig.Setup{}.Play(t, func(t *testing.T, r *rig.Rig) {
		for name, base := range map[string]http.RoundTripper{"gateway": r.Gateway, "transport": r.Transport} {
			client, before := &http.Client{Transport: rig.Must(cache.New(base, cache.Config{}))}, r.Gateway.Totals().Requests
			for range 3 {
				rig.Equal(t, "status", rig.Must(client.Do(rig.Request(t.Context(), urlA, "X-Riot-Token", "placeholder"))).StatusCode, 200)
			}
			rig.Equal(t, "requests over a "+name, r.Gateway.Totals().Requests-before, 1)
		}
	})
}

// numbered is a base that answers each request with its number, from 1, after the delay in its X-Delay header.
func numbered(header ...string) rig.Base {
	var requests atomic.Int32
	return func(req *http.Request, _ http.RoundTripper) (*http.Response, error) {
		resp := rig.Reply(200, header...)
		resp.Body = io.NopCloser(strings.NewReader(fmt.Sprint(requests.Add(1))))
		time.Sleep(rig.Must(time.ParseDuration(cmp.Or(req.Header.Get("X-Delay"), "0"))))
		return resp, nil
	}
}

func TestSlowReplyDoesNotReplaceANewerOne(t *testing.T) {
	rig.Setup{Base: numbered(), Opts: rig.Opts(cached, riotlimit.WithoutLimiting())}.Play(t, func(t *testing.T, r *rig.Rig) {
		slow := r.Several(1, urlA, "X-Delay", "1s")
		rig.Equal(t, "the fresh one", r.Get(urlA, "Cache-Control", "no-cache").Body, "2")
		rig.Equal(t, "the slow one", slow()[0].Body, "1")
		rig.Equal(t, "the one that is kept", r.Get(urlA).Body, "2")
	})
}

func TestWriteOutdatesWhatCameBefore(t *testing.T) {
	const code = "https://americas.api.riotgames.com/lol/tournament/v5/codes/NA1"
	config := cache.Config{Lifetimes: map[string]time.Duration{"tournament-v5.getTournamentCode": time.Hour}}
	for name, delay := range map[string]string{"kept": "0", "in flight": "1s"} {
		t.Run(name, func(t *testing.T) {
			rig.Setup{Base: numbered(), Opts: rig.Opts(riotlimit.WithCache(config), riotlimit.WithoutLimiting())}.Play(t, func(t *testing.T, r *rig.Rig) {
				before := r.Several(1, code, "X-Delay", delay)
				r.OK(r.Do(rig.Must(http.NewRequest(http.MethodPut, code, strings.NewReader("{}")))))
				after := r.Several(1, code, "X-Delay", "1500ms")
				r.OK(before()...)
				rig.Equal(t, "later GETs", []string{r.Get(code).Body, after()[0].Body}, []string{"3", "3"})
			})
		})
	}
}

func TestJunkIsNeitherKeptNorPassedOn(t *testing.T) {
	var zipped strings.Builder
	rig.Equal(t, "zipping nothing", gzip.NewWriter(&zipped).Close(), nil)
	for _, body := range []string{"", " \n", "<!doctype html>", zipped.String()} {
		junk := rig.Reply(200)
		junk.Body = io.NopCloser(strings.NewReader(body))
		first := rig.Replies(junk)
		rig.Setup{Opts: rig.Opts(cached), Base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
			time.Sleep(100 * ms)
			return first(req, gateway)
		}}.Play(t, func(t *testing.T, r *rig.Rig) {
			both := r.Several(2, urlA)()
			rig.Equal(t, "its own caller's body", both[0].Body, body)
			rig.Equal(t, "the twin's and a later one are matches", strings.Count(both[1].Body+r.Get(urlA).Body, "metadata"), 2)
		})
	}
}

func TestUnknownBudgetFailsAHitAndATwin(t *testing.T) {
	rig.Setup{Latency: 50 * ms, Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
		leader := r.Several(1, urlA)
		rig.Equal(t, "as a twin", errors.Is(r.Get(urlA, "X-Rate-Budget", "nope").Err, report.ErrBadRequest), true)
		r.OK(leader()...)
		rig.Equal(t, "as a hit", errors.Is(r.With().Get(urlA, "X-Rate-Budget", "nope").Err, report.ErrBadRequest), true)
	})
}

func TestErrorThatABodyReportsOnceIsNotLost(t *testing.T) {
	half := rig.Reply(200)
	half.Body = io.NopCloser(iotest.TimeoutReader(strings.NewReader(`{"half":`)))
	rig.Setup{Base: rig.Replies(half), Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
		rig.Equal(t, "the body's error", errors.Is(r.Get(urlA).Err, iotest.ErrTimeout), true)
	})
}

func TestMiddlewareAboveMayChangeTheQuery(t *testing.T) {
	base := numbered()
	below := rig.Must(cache.New(rig.TransportFunc(func(req *http.Request) (*http.Response, error) { return base(req, nil) }), cache.Config{}))
	r := rig.Bare(t, rig.TransportFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.URL.RawQuery = req.Header.Get("X-Query")
		return below.RoundTrip(req)
	}), riotlimit.WithKey(rig.Key))
	for i, query := range []string{"a", "b", "a", "b"} {
		rig.Equal(t, "body for "+query, r.Get(urlA, "X-Query", query).Body, fmt.Sprint(i%2+1))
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
		rig.Setup{Base: numbered(tc.reply...), Opts: rig.Opts(cached)}.Play(t, func(t *testing.T, r *rig.Rig) {
			r.Spend(1, urlA)
			time.Sleep(5 * second)
			rig.Equal(t, name, r.Get(urlA, tc.request...).Body, tc.want)
		})
	}
}
