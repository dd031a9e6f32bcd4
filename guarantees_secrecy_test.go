package riotlimit_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/report"
)

// hidesKey checks every way of printing the values.
func hidesKey(t *testing.T, values ...any) {
	t.Helper()
	for _, v := range values {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s"} {
			if text := fmt.Sprintf(verb, v); strings.Contains(strings.ToUpper(text), testKey[:20]) {
				t.Errorf("%s of a %T shows the key: %.200s", verb, v, text)
			}
		}
	}
}

func TestKeyGoesOnlyToRiotOverHTTPS(t *testing.T) {
	rig.Setup{Base: func(*http.Request, http.RoundTripper) (*http.Response, error) { return rig.Reply(200), nil }}.Play(t, func(t *testing.T, r *rig.Rig) {
		for _, host := range []string{
			"https://api.riotgames.com", "https://euw1.api.riotgames.com.example.com", "https://euw1-api.riotgames.com",
			"https://euw1.api.riotgames.com@example.com", "https://example.com/euw1.api.riotgames.com", "https://euw1.apİ.riotgames.com",
			"https://ddragon.leagueoflegends.com", "http://euw1.api.riotgames.com",
		} {
			r.Spend(1, host+matchPath)
		}
		r.Spend(1, "http://euw1.api.riotgames.com"+matchPath+"?api_key="+testKey, "X-Riot-Token", testKey)
		for _, s := range r.AllSent() {
			hidesKey(t, s.Header, s.URL)
		}
		rig.Equal(t, "hosts that are limited", len(r.Transport.Registry().Snapshot()), 0)
	})
}

func TestOtherHostsPassUntouched(t *testing.T) {
	rig.Setup{Base: rig.Replies(rig.Reply(503))}.Play(t, func(t *testing.T, r *rig.Rig) {
		req := rig.Request(t.Context(), "https://example.com/?api_key=theirs", "X-Priority", "high", "X-Riot-Token", "theirs")
		rig.Equal(t, "status", r.Do(req).Status, 503)
		rig.Equal(t, "the very request was sent, once", len(r.AllSent()) == 1 && r.AllSent()[0].Request == req, true)
	})
}

func TestSpellingsOfAHostShareItsBuckets(t *testing.T) {
	rig.Setup{}.Play(t, func(t *testing.T, r *rig.Rig) {
		for _, host := range []string{"europe.api.riotgames.com", "EUROPE.API.RiotGames.com", "europe.api.riotgames.com:443", "europe.api.riotgames.com."} {
			r.Spend(1, "https://"+host+matchPath+"/")
		}
		hosts := r.Transport.Registry().Snapshot()
		rig.Equal(t, "hosts, buckets and slots", []int{len(hosts), len(hosts[0].Buckets), r.AppWindow().Used}, []int{1, 2, 4})
	})
}

// keyWays are the three ways to give a key.
var keyWays = map[string]struct {
	keyless bool
	query   string
	header  []string
}{
	"option":  {},
	"header":  {keyless: true, header: []string{"X-Riot-Token", testKey}},
	"api_key": {keyless: true, query: "?api_key=" + testKey},
}

func TestRedirectAwayLosesTheKey(t *testing.T) {
	for name, way := range keyWays {
		t.Run(name, func(t *testing.T) {
			rig.Setup{Keyless: way.keyless, Base: rig.Replies(
				rig.Reply(302, "Location", "https://example.com/next"+way.query),
				rig.Reply(302, "Location", "https://example.com/last"),
				rig.Reply(200),
			)}.Play(t, func(t *testing.T, r *rig.Rig) {
				r.Spend(1, urlA+way.query, way.header...)
				rig.Equal(t, "hops", len(r.AllSent()), 3)
				for _, s := range r.AllSent()[1:] {
					hidesKey(t, s.Header, s.URL)
				}
			})
		})
	}
}

func TestNothingOfOursShowsTheKey(t *testing.T) {
	for name, way := range keyWays {
		t.Run(name, func(t *testing.T) {
			var log strings.Builder
			hooks := report.Hooks{
				Admission:   func(e report.Admission) { hidesKey(t, e) },
				Reply:       func(e report.Reply) { hidesKey(t, e) },
				Retry:       func(e report.Retry) { hidesKey(t, e) },
				LimitChange: func(e report.LimitChange) { hidesKey(t, e) },
			}
			rig.Setup{App: "2:60", Keyless: way.keyless, Opts: rig.Opts(
				bursty, riotlimit.WithHooks(hooks), riotlimit.WithLogger(slog.New(slog.NewTextHandler(&log, nil))), riotlimit.WithRetries(1),
			)}.Play(t, func(t *testing.T, r *rig.Rig) {
				r.Script(rig.TooMany("", "method", "1"), rig.TooMany("", "method", "1"))
				resp := r.Get(europe+"/lol/unlisted/v1/things"+way.query, way.header...).Resp
				waiting := r.Several(1, urlA+way.query, way.header...)
				var outer *url.Error // http.Client's own wrapper prints the caller's URL
				errors.As(r.Do(rig.Request(r.Timeout(second), urlA+way.query, way.header...)).Err, &outer)

				registry := r.Transport.Registry()
				hidesKey(t, outer.Err, report.CheckRateLimit(resp), report.StatsOf(resp), resp.Request.Context(),
					r.Transport, *r.Transport, registry, registry.Snapshot(), riotlimit.WithKey(testKey), log.String())
				if name == "option" {
					hidesKey(t, resp, resp.Request, *resp.Request)
				}
				rig.Equal(t, "lines logged", strings.Count(log.String(), "\n"), 3)
				r.OK(waiting()...)
			})
		})
	}
}
