package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestRiotGetsOnlyTheHeadersThatItNeeds(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, newBench benchMaker) {
		for client, header := range map[string][]string{
			"Java, or curl --http2": {"Connection", "Upgrade, HTTP2-Settings", "Upgrade", "h2c", "HTTP2-Settings", "AAMAAABk"},
			"behind Cloudflare":     {"CF-Connecting-IP", "192.0.2.1", "CDN-Loop", "cloudflare", "CF-Ray", "1", "X-Forwarded-For", "192.0.2.1"},
			"Perl's LWP":            {"Connection", "TE, close", "TE", "trailers, deflate"},
			"a browser":             {"Cookie", "c=1", "Referer", "http://localhost:8985/swagger/", "Sec-Fetch-Site", "same-origin"},
			"one with hints":        {"X-Priority", "high", "X-Rate-Tenant", "a", "X-Max-Wait", "1m", "X-Timeout", "1m", "X-Riot-Game", "lol"},
		} {
			b := newBench("100:1", "RIOT_TOKEN=only")
			if w := b.get(match, header...); w.Code != 200 {
				t.Errorf("%s: got %d %s", client, w.Code, w.Body)
			} else if got := fmt.Sprint(b.seen[0].Header); got != "map[Accept-Encoding:[gzip] X-Riot-Token:[only]]" {
				t.Errorf("%s: Riot got the headers %s", client, got)
			}
		}
	})
}

func TestPOSTKeepsItsBodyAndWhatDescribesIt(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, newBench benchMaker) {
		const body = `{"region":"EUW"}`
		b, req := newBench("100:1", "RIOT_TOKEN=only"), httptest.NewRequest(http.MethodPost, providers, strings.NewReader(body))
		req.ContentLength, req.Trailer = -1, http.Header{"Cookie": {"c=1"}}
		if w := b.do(req, "Content-Type", "application/json", "User-Agent", "app/1", "Expect", "100-continue"); w.Code != 200 {
			t.Fatalf("got %d %s", w.Code, w.Body)
		}
		const want = "map[Accept-Encoding:[gzip] Content-Type:[application/json] User-Agent:[app/1] X-Riot-Token:[only]]"
		if got := b.seen[0]; b.lastBody != body || fmt.Sprint(got.Header) != want || len(got.Trailer) > 0 {
			t.Errorf("Riot got %q with the headers %v and the trailers %v", b.lastBody, got.Header, got.Trailer)
		}
	})
}

func TestCacheSeesTheHeadersThatBypassIt(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, newBench benchMaker) {
		const date = "Mon, 02 Jan 2006 15:04:05 GMT"
		b := newBench("100:1", "RIOT_TOKEN=only", "CACHE_SIZE=1MB")
		b.get(match)
		for pair := range slices.Chunk([]string{
			"Cache-Control", "no-cache", "Pragma", "no-cache", "Range", "bytes=0-9", "If-Range", `"a"`,
			"If-Match", `"a"`, "If-None-Match", `"a"`, "If-Modified-Since", date, "If-Unmodified-Since", date,
		}, 2) {
			b.seen = nil
			b.get(match, pair...)
			if len(b.seen) != 1 || b.seen[0].Header.Get(pair[0]) != pair[1] {
				t.Errorf("%s did not reach Riot", pair[0])
			}
		}
	})
}
