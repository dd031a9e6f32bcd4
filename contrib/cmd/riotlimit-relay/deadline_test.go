package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/riottest"
)

func TestXTimeout(t *testing.T) {
	const s = time.Second
	for name, tc := range map[string]struct {
		header []string
		// spent says that the quota is gone for a minute. Riot answers after delay.
		spent  bool
		delay  time.Duration
		status int
		within time.Duration
		says   string
	}{
		"in time":             {header: []string{"X-Timeout", "9998ms"}, delay: 9 * s, status: 200, within: 9 * s},
		"in time, after wait": {header: []string{"X-Timeout", "70"}, spent: true, status: 200, within: 70 * s},
		"empty":               {header: []string{"X-Timeout", ""}, delay: s, status: 200, within: s},
		"passes in the queue": {header: []string{"X-Timeout", "3s"}, spent: true, status: 429, within: 3 * s, says: "a longer timeout, or none"},
		"urgent":              {header: []string{"X-Timeout", "3s", "X-Priority", "high"}, spent: true, status: 429, says: "past_deadline"},
		"with a longest wait": {header: []string{"X-Timeout", "2m", "X-Max-Wait", "3s"}, spent: true, status: 429, says: "past_max_wait"},
		"passes in flight":    {header: []string{"X-Timeout", "3s"}, delay: time.Hour, status: 504, within: 3 * s, says: "X-Timeout"},
		"has passed":          {header: []string{"X-Timeout", "0ms"}, status: 504, says: "X-Timeout"},
		"Riot times out":      {header: []string{"X-Timeout", "1m"}, delay: time.Hour, status: 504, within: 15 * s, says: "Riot did not answer"},
		"no duration":         {header: []string{"X-Timeout", "soon"}, status: 400, says: "X-Timeout must be"},
		"negative":            {header: []string{"X-Timeout", "-1s"}, status: 400, says: "X-Timeout must be"},
		"too large":           {header: []string{"X-Timeout", "99999999999999999999"}, status: 400, says: "X-Timeout must be"},
	} {
		for _, cache := range []string{"CACHE_SIZE=0", "CACHE_SIZE=1MB"} {
			t.Run(name+", "+cache, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					b := newBench("1:60", "RIOT_TOKEN=only", cache)
					if tc.spent {
						b.get(match + "0")
					}
					if err := b.gateway.Script(riottest.Fault{Delay: tc.delay}); err != nil {
						t.Fatal(err)
					}
					start := time.Now()
					w := b.get(match, tc.header...)
					if took := time.Since(start); w.Code != tc.status || took > tc.within || !strings.Contains(w.Body.String(), tc.says) {
						t.Errorf("got %d %.200s after %v", w.Code, w.Body, took)
					}
					if (w.Header().Get("Retry-After") != "") != (tc.status == 429) {
						t.Errorf("got the headers %v", w.Header())
					}
				})
			})
		}
	}
}

func TestClientThatLeavesBeforeItsDeadlineIsA499(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench("1:60", "RIOT_TOKEN=only")
		b.get(match)
		ctx, leave := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, leave)
		if w := b.do(httptest.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+match, nil), "X-Timeout", "2m"); w.Code != 499 {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}

func TestGoClientsDeadlineIsTheRelays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench("100:1", "RIOT_TOKEN=only")
		base := b.overPipes(t)
		client := must(riotlimit.Wrap(&http.Client{Transport: base, Timeout: 10 * time.Second},
			riotlimit.WithBaseURL("http://localhost/{routing}"), riotlimit.WithoutLimiting()))
		resp := must(client.Get("https://europe.api.riotgames.com/lol/match/v5/matches/EUW1_1"))
		defer resp.Body.Close()
		if deadline, _ := b.seen[0].Context().Deadline(); time.Until(deadline) != 10*time.Second {
			t.Errorf("the relay's deadline is %v", deadline)
		}
	})
}

func TestPoolWithTimeoutsLosesNothingBehindTheRelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(riottest.DevelopmentLimit, "RIOT_TOKEN=only", "CACHE_SIZE=1MB")
		if err := b.gateway.Script(riottest.Fault{Delay: 120 * time.Millisecond, For: time.Hour}); err != nil {
			t.Fatal(err)
		}
		base := b.overPipes(t)
		client := must(riotlimit.Wrap(&http.Client{Transport: base, Timeout: 10 * time.Second},
			riotlimit.WithBaseURL("http://localhost/{routing}"), riotlimit.WithoutLimiting(), riotlimit.WithRetries(0)))

		var workers sync.WaitGroup
		for worker := range 5 {
			workers.Go(func() {
				for i := range 120 {
					resp, err := client.Get(fmt.Sprint("https://europe.api.riotgames.com/lol/match/v5/matches/EUW1_", 1000*worker+i))
					if err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
						t.Errorf("worker %d lost call %d: got %v and %v", worker, i, resp, err)
						return
					}
				}
			})
		}
		workers.Wait()
		if got, want := b.gateway.Totals(), (riottest.Totals{Requests: 600}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
