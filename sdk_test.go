package riotlimit_test

// These tests imitate the habits of golio, equinox and go-retryablehttp.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/backoff"
	"github.com/riotlimit/riotlimit/report"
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

func TestOutageBoundsAnSDKsRetries(t *testing.T) {
	setup{}.play(t, func(t *testing.T, r *rig) {
		r.script(riottest.Fault{Status: 502, For: time.Hour})
		r.crawl(20, 10*time.Minute, func(ctx context.Context, n int64) {
			for range 4 {
				r.do(request(ctx, fmt.Sprint(urlA, n)))
			}
		})
		within(t, "attempts of 20 callers in ten minutes", len(r.allSent()), 20, 40)
	})
}

func TestRetryablehttpInEitherOrder(t *testing.T) {
	theirs := func(base http.RoundTripper) *retryablehttp.Client {
		client := retryablehttp.NewClient()
		client.HTTPClient.Transport, client.Logger, client.RetryMax = base, nil, 2
		return client
	}
	orders := map[string]func(http.RoundTripper) *http.Client{
		"wrapped by us": func(base http.RoundTripper) *http.Client {
			return must(riotlimit.Wrap(theirs(base).StandardClient(), riotlimit.WithKey(testKey), riotlimit.WithMaxWait(time.Minute)))
		},
		"above us": func(base http.RoundTripper) *http.Client {
			client := theirs(must(riotlimit.New(base, riotlimit.WithKey(testKey), riotlimit.WithMaxWait(time.Minute), noRetries)))
			client.CheckRetry, client.ErrorHandler = backoff.RetryTransient, retryablehttp.PassthroughErrorHandler
			return client.StandardClient()
		},
	}
	for name, stack := range orders {
		t.Run(name, func(t *testing.T) {
			setup{methods: map[string]string{opB: "1:3600"}}.play(t, func(t *testing.T, r *rig) {
				client := stack(r.gateway)
				r.script(riottest.Fault{Operation: opA, Status: 503, For: time.Hour})
				equal(t, "status", must(carelessGet(client, urlA)), 503)
				equal(t, "attempts", r.gateway.Totals().Requests, 3)

				must(carelessGet(client, urlB))
				asked := r.now()
				_, err := carelessGet(client, urlB)
				_ = refusal(t, err, report.PastMaxWait)
				equal(t, "when it is refused", r.now(), asked)
			})
		})
	}
}

func TestWrappedRetryablehttpKeepsItsWaits(t *testing.T) {
	for _, tc := range []struct{ shortest, longest, want time.Duration }{{second, 100 * ms, 400 * ms}, {0, 0, 0}, {10 * ms, second, 150 * ms}} {
		setup{}.play(t, func(t *testing.T, r *rig) {
			theirs := retryablehttp.NewClient()
			theirs.HTTPClient.Transport, theirs.RetryWaitMin, theirs.RetryWaitMax = r.gateway, tc.shortest, tc.longest
			r.script(riottest.Fault{Status: 502, Times: 4})
			equal(t, "status", must(carelessGet(must(riotlimit.Wrap(theirs.StandardClient(), riotlimit.WithKey(testKey))), urlA)), 200)
			equal(t, "four waits", r.now(), tc.want)
		})
	}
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
