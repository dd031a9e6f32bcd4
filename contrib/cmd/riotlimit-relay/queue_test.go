package main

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
	"github.com/riotlimit/riotlimit/priority"
	"github.com/riotlimit/riotlimit/report"
)

func TestCacheIsOnUnlessItsSizeIsZero(t *testing.T) {
	for setting, want := range map[string]int{"CACHE_SIZE=": 1, "CACHE_SIZE=1 gb": 1, "CACHE_SIZE=0": 2} {
		b := &bench{gateway: newBench("100:1").gateway}
		b.relay = must(newRelay(must(load("", "RIOT_TOKEN=only", setting)), b.gateway, quiet, true))
		first, second := b.get(match, "X-Riot-Token", "one client's"), b.get(match, "X-Riot-Token", "another's")
		if got := b.gateway.Totals().Requests; got != want || first.Body.String() != second.Body.String() {
			t.Errorf("%s: Riot got %d requests, want %d and equal bodies", setting, got, want)
		}
		if hit := second.Header().Get("Cache-Status") == "riotlimit; hit"; hit != (want == 1) {
			t.Errorf("%s: the second reply has the headers %v", setting, second.Header())
		}
	}
}

func TestBearerOnARouteThatIsNotRSOGetsTheKey(t *testing.T) {
	if got := newBench("100:1").keyFor(match, "Authorization", "Bearer stray"); got != "zero" {
		t.Errorf("got %q", got)
	}
}

func TestMaxWaitGivesAnEarlyRefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, start := newBench("1:60", "RIOT_TOKEN=only"), time.Now()
		b.get(match)
		if w := b.get(match, "X-Max-Wait", "3s"); w.Code != 429 || w.Header().Get("Retry-After") != "60" || time.Since(start) != 0 {
			t.Errorf("got %d %v after %v", w.Code, w.Header(), time.Since(start))
		}
		if w := b.get(match, "X-Max-Wait", "soon"); w.Code != 400 || !strings.Contains(w.Body.String(), "X-Max-Wait") {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}

func TestGoClientHandsItsTermsToTheRelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench("1:60", "RIOT_TOKEN=only", "RATE_BUDGET_worker=1")
		base := b.overPipes(t)
		transport := must(riotlimit.New(base, riotlimit.WithBaseURL("http://localhost/{routing}"), riotlimit.WithoutLimiting(), riotlimit.WithRateLimitErrors()))
		get := func(name string, options ...riotlimit.Option) error {
			client := &http.Client{Transport: must(transport.With(options...))}
			resp, err := client.Get("https://europe.api.riotgames.com/lol/match/v5/matches/EUW1_1?" + name)
			if err == nil && resp.StatusCode != http.StatusOK {
				err = fmt.Errorf("status %d", resp.StatusCode)
			}
			if resp != nil {
				_ = resp.Body.Close()
			}
			return err
		}

		start, errs := time.Now(), make(chan error, 3)
		errs <- get("first", riotlimit.WithDefaultBudget("worker"))
		var limited *report.RateLimitError
		if err := get("hurried", riotlimit.WithMaxWait(3*time.Second)); !errors.As(err, &limited) || time.Since(start) != 0 {
			t.Errorf("got %v after %v, want the relay's 429 at once", err, time.Since(start))
		}
		if err := get("misspelt", riotlimit.WithDefaultBudget("wroker")); fmt.Sprint(err) != "status 400" {
			t.Errorf("got %v for a budget that the relay does not know", err)
		}
		go func() { errs <- get("normal") }()
		synctest.Wait()
		go func() { errs <- get("urgent", riotlimit.WithDefaultPriority(priority.High)) }()
		if err := errors.Join(<-errs, <-errs, <-errs); err != nil {
			t.Error(err)
		}
		var order []string
		for _, req := range b.seen {
			order = append(order, req.URL.RawQuery)
		}
		if want := []string{"first", "urgent", "normal"}; !slices.Equal(order, want) {
			t.Errorf("Riot saw %q, want %q", order, want)
		}
	})
}
