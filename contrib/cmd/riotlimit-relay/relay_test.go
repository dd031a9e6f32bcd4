package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit/internal/route"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestRequestArrivesAsItWasSent(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, newBench benchMaker) {
		b := newBench("100:1", "RATE_BUDGET_worker=0.5")
		const path = "/riot/account/v1/accounts/by-riot-id/a%2Fb%20%c3%a9/%2E%2E?q=%2F;x"
		for _, budget := range []string{"worker", "default"} {
			w := b.get("/EUROPE"+path, "X-Priority", "high", "X-Rate-Budget", budget, "X-Riot-Token-Index", "1", "X-Riot-Token", "theirs", "X-Riot-Game", "lol")
			got := b.seen[len(b.seen)-1]
			if w.Code != 200 || w.Header().Get("X-App-Rate-Limit") != "100:1" || got.URL.String() != "https://europe.api.riotgames.com"+path {
				t.Errorf("got %d for %s", w.Code, got.URL)
			}
			if header := fmt.Sprint(got.Header); header != "map[Accept-Encoding:[gzip] X-Riot-Token:[one]]" {
				t.Errorf("Riot got the headers %s", header)
			}
		}
	})
}

func TestPathIsCleaned(t *testing.T) { overEachProtocol(t, testPathIsCleaned) }

func testPathIsCleaned(t *testing.T, newBench benchMaker) {
	const want = "https://europe.api.riotgames.com/riot/account/v1/accounts/by-riot-id/a%2F%2Fb/%23%3F?q=//"
	for _, path := range []string{
		"/europe/riot/account/v1/accounts/by-riot-id/a%2F%2Fb/%23%3F/?q=//",
		"//europe//riot/account///v1/accounts/by-riot-id/a%2F%2Fb/%23%3F?q=//",
		"/europe/./lol/../riot/account/v1/accounts/by-riot-id/a%2F%2Fb/%23%3F?q=//",
	} {
		b := newBench("100:1")
		w := b.get(path)
		if w.Code != 200 || b.seen[0].URL.String() != want {
			t.Errorf("%s: got %d, and Riot saw %v", path, w.Code, b.seen)
		}
	}
}

func TestIndexLinksToThePagesThatAreOn(t *testing.T) {
	for setting, want := range map[string][]string{
		"":                     {"swagger/", "metrics"},
		"ENABLE_SWAGGER=false": {"metrics"},
		"ENABLE_METRICS=false": {"swagger/"},
	} {
		b := newBench("100:1", setting)
		var got []string
		for _, link := range regexp.MustCompile(`href="(.*?)"`).FindAllStringSubmatch(b.get("/").Body.String(), -1) {
			got = append(got, link[1])
			if status := b.get("/" + link[1]).Code; status != 200 {
				t.Errorf("%q: the link %s gives %d", setting, link[1], status)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: got the links %q, want %q", setting, got, want)
		}
	}
}

func TestStatuses(t *testing.T) { overEachProtocol(t, testStatuses) }

func testStatuses(t *testing.T, newBench benchMaker) {
	for _, tc := range []struct {
		want   int
		path   string
		header []string
	}{
		{204, "/healthz", nil},
		{200, "/metrics", nil},
		{200, "/swagger/", []string{"Sec-Fetch-Site", "cross-site"}},
		{200, "/swagger/swagger-ui-bundle.js", nil},
		{200, "/", []string{"Sec-Fetch-Site", "cross-site"}},
		{400, "/europe", nil},
		{400, "/europe//", nil},
		{400, "/example.com/x", nil},
		{400, "/example.com%23/x", nil},
		{400, "/a@127.0.0.1:1%2F/x", nil},
		{400, "//example.com/x", nil},
		{400, match, []string{"X-Rate-Budget", "<script>"}},
		{400, match, []string{"X-Riot-Token-Index", "2"}},
		{403, match, []string{"Sec-Fetch-Site", "cross-site"}},
		{403, match, []string{"Sec-Fetch-Site", "same-site"}},
		{403, match, []string{"Origin", "https://example.com"}},
		{403, match, []string{"Origin", "null"}},
		{403, match, []string{"Referer", "http://localhost:3000/"}},
		{403, match, []string{"Host", "rebound.example.com:8985"}},
		{403, "/metrics", []string{"Host", "localhost.example.com"}},
		{200, match, []string{"Sec-Fetch-Site", "same-origin", "Host", "[::1]:8985"}},
		{200, match, []string{"Origin", "http://localhost:8985"}},
		{200, match, []string{"Origin", "https://developer.riotgames.com"}},
		{200, match, []string{"Referer", "https://developer.riotgames.com/apis"}},
		{200, match, []string{"Origin", "https://example.com", "X-Riot-Token", "placeholder"}},
		{403, match, []string{"Origin", "https://example.com", "Access-Control-Request-Headers", "x-riot-token"}},
		{403, match, []string{"Origin", "https://developer.riotgames.com.example.com"}},
		{403, match, []string{"Origin", "https://developer.riotgames.com", "Sec-Fetch-Site", "cross-site"}},
	} {
		b := newBench("100:1")
		w := b.get(tc.path, tc.header...)
		if w.Code != tc.want || tc.want >= 400 && (len(b.seen) > 0 || !json.Valid(w.Body.Bytes()) || strings.Contains(w.Body.String(), "<")) {
			t.Errorf("%s %q: got %d %.80q after %d sends, want %d", tc.path, tc.header, w.Code, w.Body, len(b.seen), tc.want)
		}
	}
}

func TestPagesCanBeSwitchedOff(t *testing.T) {
	b := newBench("100:1", "ENABLE_METRICS=false", "ENABLE_SWAGGER=0")
	if metrics, swagger := b.get("/metrics").Code, b.get("/swagger/").Code; metrics != 404 || swagger != 404 {
		t.Errorf("got %d and %d, want 404", metrics, swagger)
	}
}

func TestSwaggerListsEveryOperation(t *testing.T) {
	page := newBench("100:1").get("/swagger/openapi.json").Body.String()
	if got := strings.Count(page, `"operationId"`); got != len(route.Table) {
		t.Errorf("it lists %d operations, want %d", got, len(route.Table))
	}
}

func TestFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench("1:60", "RIOT_TOKEN=only", "ADMISSION_TIMEOUT=500ms", "UPSTREAM_TIMEOUT=1s")
		if err := b.gateway.Script(riottest.Fault{}, riottest.Fault{Drop: true}, riottest.Fault{Delay: time.Minute}); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, pause := range []time.Duration{0, 500 * time.Millisecond, time.Hour, time.Hour} {
			time.Sleep(pause)
			w := b.get(match)
			got = append(got, fmt.Sprint(w.Code, w.Header()["Retry-After"]))
		}
		if want := []string{"200 []", "429 [60]", "502 []", "504 []"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestOnlyAClientThatAcceptsGzipGetsIt(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, newBench benchMaker) {
		b := newBench("100:1")
		if got := b.get(match).Body.Bytes(); !json.Valid(got) {
			t.Errorf("without Accept-Encoding: got %.80q", got)
		}
		if got := b.get(match, "Accept-Encoding", "gzip").Header().Get("Content-Encoding"); got != "gzip" {
			t.Errorf("with Accept-Encoding: got the encoding %q", got)
		}
	})
}

func TestDroppedPOSTIsA502AndIsNotResent(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, newBench benchMaker) {
		b := newBench("100:1")
		if err := b.gateway.Script(riottest.Fault{Drop: true}); err != nil {
			t.Fatal(err)
		}
		w := b.do(httptest.NewRequest(http.MethodPost, providers, strings.NewReader("{}")))
		if sent := b.gateway.Totals().Requests; w.Code != 502 || sent != 1 {
			t.Errorf("got %d after %d sends", w.Code, sent)
		}
	})
}
