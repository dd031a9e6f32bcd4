package riotprom_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/cache"
	"github.com/riotlimit/riotlimit/contrib/riotprom"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/riottest"
)

const match = "https://europe.api.riotgames.com/lol/match/v5/matches/EUW1_1?api_key=RGAPI-secret"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// scrape returns the metrics page after some traffic, whose first reply is a 429.
func scrape(t *testing.T, limitType string, traffic func(get func(url string))) (page string) {
	synctest.Test(t, func(t *testing.T) {
		gateway := must(riottest.New(riottest.Config{Keys: map[string]string{"*": "3:60", "expired": ""}}))
		if err := gateway.Script(riottest.Fault{Status: 429, LimitType: limitType, RetryAfter: "1"}); err != nil {
			t.Fatal(err)
		}
		registry := limiter.NewRegistry()
		collector := riotprom.NewCollector(registry)
		transport := must(riotlimit.New(gateway, riotlimit.WithRegistry(registry), riotlimit.WithHooks(collector.Hooks()),
			riotlimit.WithPacing(limiter.Bursty), riotlimit.WithCache(cache.Config{}), riotlimit.WithBudget("all", 1), riotlimit.WithDefaultBudget("all")))
		traffic(func(url string) {
			if resp, err := transport.RoundTrip(must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))); err == nil {
				_ = resp.Body.Close()
			}
		})
		synctest.Wait()
		metrics, w := prometheus.NewPedanticRegistry(), httptest.NewRecorder()
		metrics.MustRegister(collector)
		promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		page = w.Body.String()
	})
	return page
}

func busyPage(t *testing.T) string {
	return scrape(t, "method", func(get func(string)) {
		get(match)
		get(match)
		get(match + "&second")
		go get(match + "&third")
	})
}

func TestMetrics(t *testing.T) {
	page := busyPage(t)
	for _, line := range []string{
		`riotlimit_429s_total{host="europe",type="method"} 1`,
		`riotlimit_429s_total{host="europe",type="application"} 0`,
		`riotlimit_admissions_total{host="europe",outcome="past_deadline",priority="high"} 0`,
		`riotlimit_budget_admissions_total{budget="all",host="europe",outcome="admitted"} 3`,
		`riotlimit_budget_remaining{budget="all",host="europe",key="key-cb75621a",window_seconds="60"} 0`,
		`riotlimit_cache_requests_total{host="europe",result="hit"} 1`,
		`riotlimit_cache_requests_total{host="europe",result="merged"} 0`,
		`riotlimit_key_rejected{key="key-cb75621a"} 0`,
		`riotlimit_admissions_total{host="europe",outcome="admitted",priority="normal"} 3`,
		`riotlimit_method_limit{host="europe",key="key-cb75621a",operation="match-v5.getMatch",window_seconds="10"} 2000`,
		`riotlimit_method_remaining{host="europe",key="key-cb75621a",operation="match-v5.getMatch",window_seconds="10"} 1997`,
		`riotlimit_queue_depth{host="europe",priority="normal"} 1`,
		`riotlimit_queue_wait_seconds_count{host="europe",priority="normal"} 3`,
		`riotlimit_quota_limit{host="europe",key="key-cb75621a",window_seconds="60"} 3`,
		`riotlimit_quota_remaining{host="europe",key="key-cb75621a",window_seconds="60"} 0`,
		`riotlimit_retries_total{host="europe",status="429"} 1`,
		`riotlimit_upstream_duration_seconds_count{host="europe"} 3`,
		`riotlimit_upstream_replies_total{host="europe",operation="match-v5.getMatch",status="200"} 2`,
	} {
		if !strings.Contains(page, line+"\n") {
			t.Errorf("the page lacks %s", line)
		}
	}
}

func TestPauseShowsWhileItLasts(t *testing.T) {
	for limitType, operation := range map[string]string{"application": "", "method": "match-v5.getMatch"} {
		page := scrape(t, limitType, func(get func(string)) { go get(match) })
		if line := `riotlimit_pause_seconds{host="europe",key="key-cb75621a",operation="` + operation + `"} 1`; !strings.Contains(page, line) {
			t.Errorf("the page lacks %s", line)
		}
	}
	if strings.Contains(busyPage(t), "riotlimit_pause_seconds") {
		t.Error("a pause that has ended is on the page")
	}
}

func TestRejectedKeyShows(t *testing.T) {
	page := scrape(t, "", func(get func(string)) {
		for range 3 {
			get(strings.Replace(match, "RGAPI-secret", "expired", 1))
		}
	})
	if !regexp.MustCompile(`\nriotlimit_key_rejected{key="key-\w+"} 1\n`).MatchString(page) {
		t.Errorf("no key is rejected on the page:\n%s", page)
	}
}

func TestLabelsAreBounded(t *testing.T) {
	page := scrape(t, "secret\xff", func(get func(string)) {
		for i := range 300 {
			get(fmt.Sprintf("https://europe.api.riotgames.com/lol/secret/%c/%c?api_key=secret%d", 'a'+i/20, 'a'+i%20, i))
			get(strings.Replace(match, "europe", fmt.Sprint("host", i), 1))
		}
	})
	for label, want := range map[string]int{"host": 64 + 1, "key": 128 + 1, "operation": 2, "type": 6 + 1} {
		values := map[string]bool{}
		for _, value := range regexp.MustCompile(label+`="[^"]*"`).FindAllString(page, -1) {
			values[value] = true
		}
		if len(values) != want {
			t.Errorf("%s has %d values, want %d", label, len(values), want)
		}
	}
	if strings.Contains(page, "secret") {
		t.Error("text from outside is on the page")
	}
}

func TestDashboardNamesOnlyRealMetrics(t *testing.T) {
	dashboard, page := must(os.ReadFile("dashboard.json")), busyPage(t)
	names := regexp.MustCompile(`riotlimit_\w+`).FindAll(dashboard, -1)
	if !json.Valid(dashboard) || len(names) == 0 {
		t.Fatal("the dashboard is not JSON, or names no metric")
	}
	for _, name := range names {
		if !strings.Contains(page, "\n"+string(name)+"{") {
			t.Errorf("there is no metric %s", name)
		}
	}
}
