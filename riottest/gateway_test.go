package riottest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/riottest"
)

const match = "/lol/match/v5/matches/EUW1_1"

func gateway(t *testing.T, config riottest.Config) *riottest.Gateway {
	t.Helper()
	g, err := riottest.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// ask returns the status, the application count, and any limit type and Retry-After.
func ask(rt http.RoundTripper, url string) string {
	req := httptest.NewRequest(http.MethodGet, url, nil)
	req.RequestURI = ""
	resp, err := rt.RoundTrip(req)
	if err != nil {
		return "dropped"
	}
	defer resp.Body.Close()
	h := resp.Header
	return strings.Join(strings.Fields(fmt.Sprint(resp.StatusCode, " ", h.Get("X-App-Rate-Limit-Count"), " ", h.Get("X-Rate-Limit-Type"), " ", h.Get("Retry-After"))), " ")
}

func TestWindows(t *testing.T) {
	gaps := []time.Duration{0, 6000, 700, 3300, 0}
	for _, tc := range []struct {
		rolling, countsRefused bool
		want                   []string
	}{
		{false, false, []string{"200 1:10", "200 2:10", "429 2:10 application 4", "200 1:10", "200 2:10"}},
		{true, false, []string{"200 1:10", "200 2:10", "429 2:10 application 4", "200 2:10", "429 2:10 application 7"}},
		{false, true, []string{"200 1:10", "200 2:10", "429 3:10 application 4", "200 1:10", "200 2:10"}},
		{true, true, []string{"200 1:10", "200 2:10", "429 3:10 application 10", "429 3:10 application 7", "429 4:10 application 10"}},
	} {
		clock := clockwork.NewFakeClock()
		g := gateway(t, riottest.Config{Clock: clock, Rolling: tc.rolling, CountsRefused: tc.countsRefused, Keys: map[string]string{"k": "2:10"}})
		var got []string
		for _, gap := range gaps {
			clock.Advance(gap * time.Millisecond)
			got = append(got, ask(g, "https://europe.api.riotgames.com"+match+"?api_key=k"))
		}
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("rolling %t, counts refused %t (-want +got):\n%s", tc.rolling, tc.countsRefused, diff)
		}
	}
}

func TestRequestStopsAtTheFirstFullWindow(t *testing.T) {
	clock := clockwork.NewFakeClock()
	g := gateway(t, riottest.Config{Clock: clock, Keys: map[string]string{"k": "2:120,1:1"}})
	for _, step := range []struct {
		after time.Duration
		want  string
	}{
		{0, "200 1:120,1:1"}, {0, "429 1:120,1:1 application 2"},
		{time.Second, "200 2:120,1:1"}, {45 * time.Second, "429 2:120,1:1 application 75"},
	} {
		clock.Advance(step.after)
		if got := ask(g, "https://europe.api.riotgames.com"+match+"?api_key=k"); got != step.want {
			t.Errorf("got %q, want %q", got, step.want)
		}
	}
}

func TestOverHTTP(t *testing.T) {
	g := gateway(t, riottest.Config{
		Clock:        clockwork.NewFakeClock(),
		Keys:         map[string]string{"k": "9:10", "other": "5:1"},
		MethodLimits: map[string]string{"match-v5.getMatch": "1:10"},
	})
	server := httptest.NewServer(g)
	defer server.Close()
	const timeline = "match-v5.getTimeline"
	if err := g.Script(riottest.Fault{Operation: timeline, Drop: true}, riottest.Fault{Operation: timeline, Status: 503, RetryAfter: "4", Bare: true}); err != nil {
		t.Fatal(err)
	}
	for _, step := range [][2]string{
		{"/europe" + match + "/timeline?api_key=k", "dropped"},
		{"/europe" + match + "/timeline?api_key=k", "503 4"},
		{"/europe" + match + "?api_key=k", "200 3:10"},
		{"/europe" + match + "?api_key=k", "429 4:10 method 11"},
		{"/asia" + match + "?api_key=k", "200 1:10"},
		{"/europe" + match + "?api_key=other", "200 1:1"},
		{"/europe" + match + "?api_key=unknown", "401"},
	} {
		if got := ask(server.Client().Transport, server.URL+step[0]); got != step[1] {
			t.Errorf("%s: got %q, want %q", step[0], got, step[1])
		}
	}
	if got, want := g.Totals(), (riottest.Totals{Requests: 7, OverLimit: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestBadInput(t *testing.T) {
	for want, config := range map[string]riottest.Config{
		`"20/1"`:     {Keys: map[string]string{"k": "20/1"}},
		`"getMatch"`: {MethodLimits: map[string]string{"getMatch": "1:1"}},
	} {
		if _, err := riottest.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that names %s", err, want)
		}
	}
}
