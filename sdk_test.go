package riotlimit_test

// These tests imitate the habits of golio, equinox and yuhanfang/riot.

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/riottest"
)

// carelessGet has no context, holds a placeholder key, never closes a body, and
// repeats a 429 without bound.
func carelessGet(client *http.Client, url string) (int, error) {
	for {
		resp, err := client.Do(request(context.Background(), url, "X-Riot-Token", "placeholder")) // the habit under test
		if err != nil {
			return 0, err
		}
		if resp.StatusCode != http.StatusTooManyRequests {
			return resp.StatusCode, nil
		}
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		time.Sleep(time.Duration(seconds) * second)
	}
}

func TestCarelessSDKCrawls(t *testing.T) {
	setup{keys: map[string]string{testKey: riottest.DevelopmentLimit}, latency: 50 * ms, opts: opts(riotlimit.WithConcurrency(2))}.play(t, func(t *testing.T, r *rig) {
		client := &http.Client{Transport: r.transport}
		must(carelessGet(client, "https://ddragon.leagueoflegends.com/realms/euw.json"))
		equal(t, "key sent to Data Dragon", r.sentKeys(), []string{"placeholder"})
		for range 250 {
			equal(t, "status", must(carelessGet(client, urlA)), 200)
		}
	})
}

func TestSharedHeaderMapIsLeftAlone(t *testing.T) {
	setup{}.play(t, func(t *testing.T, r *rig) {
		shared := http.Header{"X-Riot-Token": {"placeholder"}, "X-Priority": {"high"}}
		var all sync.WaitGroup
		for range 50 {
			all.Go(func() {
				req := request(t.Context(), urlA)
				req.Header = shared
				r.ok(r.do(req))
			})
		}
		all.Wait()
		equal(t, "the map", shared, http.Header{"X-Riot-Token": {"placeholder"}, "X-Priority": {"high"}})
	})
}

func TestSDKRetriesAddToOursAndDoNotMultiply(t *testing.T) {
	setup{}.play(t, func(t *testing.T, r *rig) {
		r.script(riottest.Fault{Status: 502, For: time.Hour})
		for range 1 + 3 {
			equal(t, "status", r.get(urlA).status, 502)
			time.Sleep(second)
		}
		equal(t, "attempts", len(r.allSent()), 4+3)
		time.Sleep(time.Minute)
		r.get(urlA)
		equal(t, "attempts once it is a new request", len(r.allSent()), 4+3+4)
	})
}

func TestEndlessSDKRetriesAreSlowedOrEnded(t *testing.T) {
	setup{}.play(t, func(t *testing.T, r *rig) {
		outage := tooMany("", "", "0")
		outage.For = time.Minute
		r.script(outage)
		_, err := carelessGet(&http.Client{Transport: r.with(riotlimit.WithRateLimitErrors()).transport}, urlA)
		mentions(t, err, "429")
		equal(t, "status", must(carelessGet(&http.Client{Transport: r.transport}, urlA)), 200)
		within(t, "attempts in a minute", len(r.allSent()), 5, 61)
	})
}

func TestAttemptTimeoutLeavesOutTheQueue(t *testing.T) {
	setup{app: "1:30", opts: opts(riotlimit.WithAttemptTimeout(2 * second))}.play(t, func(t *testing.T, r *rig) {
		equal(t, "a call that queued", r.spend(2, urlA), 30*second)

		r.script(riottest.Fault{Delay: time.Hour}, riottest.Fault{Delay: time.Hour})
		res := r.with(noRetries).get(urlA)
		equal(t, "when it ends", res.at, 62*second)
		equal(t, "is a deadline error", errors.Is(res.err, context.DeadlineExceeded), true)
		r.spend(1, urlA)
		equal(t, "sends, with one retry", len(r.allSent()), 5)
	})
}

func TestAttemptTimeoutSparesAPromptBodyAndEndsAStalledOne(t *testing.T) {
	setup{
		opts: opts(riotlimit.WithAttemptTimeout(2 * second)),
		base: func(req *http.Request, _ http.RoundTripper) (*http.Response, error) {
			body, writer := io.Pipe()
			go func() {
				time.Sleep(second)
				_, _ = io.WriteString(writer, "start")
				<-req.Context().Done()
				writer.CloseWithError(context.Cause(req.Context()))
			}()
			return &http.Response{StatusCode: 200, Body: body}, nil
		},
	}.play(t, func(t *testing.T, r *rig) {
		res := r.get(urlA)
		equal(t, "body", res.body, "start")
		mentions(t, res.err, "more than 2s")
	})
}
