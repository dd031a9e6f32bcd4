package main

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit/riottest"
)

// front returns the text of the front page, as a browser would show it but on one line.
func (b *bench) front() string {
	text := regexp.MustCompile(`(?s)<style>.*</style>|<.*?>`).ReplaceAllString(b.get("/").Body.String(), " ")
	return html.UnescapeString(strings.Join(strings.Fields(text), " "))
}

func shows(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(page, part) {
			t.Errorf("the page lacks %q: %.2000s", part, page)
		}
	}
}

func TestFrontPageSaysWhatThisIs(t *testing.T) {
	for _, demo := range []bool{false, true} {
		s := must(parseSettings(map[string]string{"RIOT_TOKEN": "key"}, demo))
		page := (&bench{relay: must(newRelay(s, nil, quiet, true))}).front()
		shows(t, page, "A proxy for Riot's API", "No calls so far")
		if strings.Contains(page, "This is the demo") != demo {
			t.Errorf("with demo %t, the page says: %s", demo, page)
		}
	}
}

func TestFrontPageShowsWhatIsLeftQueuedAndPaused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench("100:60", "RIOT_TOKEN=RGAPI-secret", "RATE_BUDGET_worker=0.5")
		b.get(match, "X-Rate-Budget", "worker")
		if err := b.gateway.Script(riottest.Fault{Status: 429, LimitType: "method", RetryAfter: "30"}); err != nil {
			t.Fatal(err)
		}
		b.get(match+"/timeline", "X-Max-Wait", "1s") // it draws the 429, and is not retried
		for _, level := range []string{"high", "normal", "normal"} {
			go b.get(match+"/timeline", "X-Priority", level)
			synctest.Wait()
		}
		time.Sleep(5 * time.Second)
		shows(t, b.front(),
			"europe Queued: 1 high, 2 normal",
			"key-cb75621a All operations 98 of 100 per 60 s Budget worker: 49 per 60 s",
			"key-cb75621a match-v5.getMatch 1999 of 2000 per 10 s",
			"key-cb75621a match-v5.getTimeline 1999 of 2000 per 10 s Paused for 25 s")
		time.Sleep(time.Minute)
		if page := b.front(); strings.Contains(page, "Paused") || !strings.Contains(page, "Queued: 0 high, 0 normal") {
			t.Errorf("after the pause, the page says: %s", page)
		}
	})
}

func TestFrontPageShowsARejectedKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench("", "RIOT_TOKEN=expired") // with no limit, the fake takes no key
		for range 3 {
			b.get(match)
		}
		// No reply has named the method's limit, so it has no row.
		if page := b.front(); !strings.HasSuffix(page, "Riot rejects the key") {
			t.Errorf("the page says: %s", page)
		}
	})
}

func TestFrontPageHasNoStateWithoutMetrics(t *testing.T) {
	b := newBench("100:1", "ENABLE_METRICS=false")
	b.get(match)
	if page := b.front(); !strings.HasSuffix(page, "/healthz answers 204") {
		t.Errorf("the page says: %s", page)
	}
}

func TestFrontPageKeepsSecretsAndMarkupOut(t *testing.T) {
	const budget = "<script>x</script>"
	b := newBench("100:1", "RIOT_TOKEN=secret-key", "RELAY_TOKEN=secret-token", "RATE_BUDGET_"+budget+"=0.5")
	for _, path := range []string{match, "/europe/lol/secret/v1/path"} {
		b.get(path, "X-Riot-Token", "secret-token", "X-Rate-Tenant", "secret-tenant", "X-Rate-Budget", budget)
	}
	shows(t, b.front(), "Budget "+budget)
	if page := b.get("/").Body.String(); strings.Contains(page, "secret") || strings.Contains(page, "<script") {
		t.Errorf("the page is: %s", page)
	}
}

func TestFrontPageHasTheHostsOfTheMetrics(t *testing.T) {
	b := newBench("100:1")
	for i := range 100 {
		b.get(strings.Replace(match, "europe", fmt.Sprint("host", i), 1))
	}
	metrics := b.get("/metrics").Body.String()
	hosts := regexp.MustCompile(`<h2>(.*)</h2>`).FindAllStringSubmatch(b.get("/").Body.String(), -1)
	for _, host := range hosts {
		shows(t, metrics, `host="`+host[1]+`"`)
	}
	if len(hosts) != 64+1 {
		t.Errorf("the page has %d hosts, want 64 and one for the others", len(hosts))
	}
}

func TestFullTableKeepsWhatIsUsedUp(t *testing.T) {
	const keys = 30
	var pool []string
	for i := range keys {
		pool = append(pool, fmt.Sprint("key", i))
	}
	b := newBench("100:1", "RIOT_TOKEN="+strings.Join(pool, ","))
	if err := b.gateway.SetMethodLimit("match-v5.getTimeline", "1:3600"); err != nil {
		t.Fatal(err)
	}
	for i := range keys {
		b.get(match, "X-Riot-Token-Index", fmt.Sprint(i))
	}
	for i := range 5 {
		b.get(match+"/timeline", "X-Riot-Token-Index", fmt.Sprint(i))
	}
	page := b.front()
	for part, want := range map[string]int{"key-": mostRows, "All operations": keys, "0 of 1 per 3600 s": 5, "The metrics have 25 more": 1} {
		if got := strings.Count(page, part); got != want {
			t.Errorf("%q is on the page %d times, want %d", part, got, want)
		}
	}
}
