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
	setup{base: func(*http.Request, http.RoundTripper) (*http.Response, error) { return reply(200), nil }}.play(t, func(t *testing.T, r *rig) {
		for _, host := range []string{
			"https://api.riotgames.com", "https://euw1.api.riotgames.com.example.com", "https://euw1-api.riotgames.com",
			"https://euw1.api.riotgames.com@example.com", "https://example.com/euw1.api.riotgames.com", "https://euw1.apİ.riotgames.com",
			"https://ddragon.leagueoflegends.com", "http://euw1.api.riotgames.com",
		} {
			r.spend(1, host+matchPath)
		}
		r.spend(1, "http://euw1.api.riotgames.com"+matchPath+"?api_key="+testKey, "X-Riot-Token", testKey)
		for _, s := range r.allSent() {
			hidesKey(t, s.Header, s.URL)
		}
		equal(t, "hosts that are limited", len(r.transport.Registry().Snapshot()), 0)
	})
}

func TestOtherHostsPassUntouched(t *testing.T) {
	setup{base: replies(reply(503))}.play(t, func(t *testing.T, r *rig) {
		req := request(t.Context(), "https://example.com/?api_key=theirs", "X-Priority", "high", "X-Riot-Token", "theirs")
		equal(t, "status", r.do(req).status, 503)
		equal(t, "the very request was sent, once", len(r.allSent()) == 1 && r.allSent()[0].Request == req, true)
	})
}

func TestSpellingsOfAHostShareItsBuckets(t *testing.T) {
	setup{}.play(t, func(t *testing.T, r *rig) {
		for _, host := range []string{"europe.api.riotgames.com", "EUROPE.API.RiotGames.com", "europe.api.riotgames.com:443", "europe.api.riotgames.com."} {
			r.spend(1, "https://"+host+matchPath+"/")
		}
		hosts := r.transport.Registry().Snapshot()
		equal(t, "hosts, buckets and slots", []int{len(hosts), len(hosts[0].Buckets), r.appWindow().Used}, []int{1, 2, 4})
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
			setup{keyless: way.keyless, base: replies(
				reply(302, "Location", "https://example.com/next"+way.query),
				reply(302, "Location", "https://example.com/last"),
				reply(200),
			)}.play(t, func(t *testing.T, r *rig) {
				r.spend(1, urlA+way.query, way.header...)
				equal(t, "hops", len(r.allSent()), 3)
				for _, s := range r.allSent()[1:] {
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
			setup{app: "2:60", keyless: way.keyless, opts: opts(
				bursty, riotlimit.WithHooks(hooks), riotlimit.WithLogger(slog.New(slog.NewTextHandler(&log, nil))), riotlimit.WithRetries(1),
			)}.play(t, func(t *testing.T, r *rig) {
				r.script(tooMany("", "method", "1"), tooMany("", "method", "1"))
				resp := r.get(europe+"/lol/unlisted/v1/things"+way.query, way.header...).resp
				waiting := r.several(1, urlA+way.query, way.header...)
				var outer *url.Error // http.Client's own wrapper prints the caller's URL
				errors.As(r.do(request(r.timeout(second), urlA+way.query, way.header...)).err, &outer)

				registry := r.transport.Registry()
				hidesKey(t, outer.Err, report.CheckRateLimit(resp), report.StatsOf(resp), resp.Request.Context(),
					r.transport, *r.transport, registry, registry.Snapshot(), riotlimit.WithKey(testKey), log.String())
				if name == "option" {
					hidesKey(t, resp, resp.Request, *resp.Request)
				}
				equal(t, "lines logged", strings.Count(log.String(), "\n"), 3)
				r.ok(waiting()...)
			})
		})
	}
}
