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
	"github.com/riotlimit/riotlimit/internal/rig"
	"github.com/riotlimit/riotlimit/report"
	"github.com/riotlimit/riotlimit/riottest"
)

// carelessGet has no context, holds a placeholder key, never closes a body, and
// repeats a 429 without bound.
func carelessGet(client *http.Client, url string) (int, error) {
	for {
		resp, err := client.Do(rig.Request(context.Background(), url, "X-Riot-Token", "placeholder")) // the habit under test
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
	rig.Setup{Keys: map[string]string{testKey: riottest.DevelopmentLimit}, Latency: 50 * ms, Opts: rig.Opts(riotlimit.WithConcurrency(2))}.Play(t, func(t *testing.T, r *rig.Rig) {
		client := &http.Client{Transport: r.Transport}
		rig.Must(carelessGet(client, "https://ddragon.leagueoflegends.com/realms/euw.json"))
		rig.Equal(t, "key sent to Data Dragon", r.SentKeys(), []string{"placeholder"})
		for range 250 {
			rig.Equal(t, "status", rig.Must(carelessGet(client, urlA)), 200)
		}
	})
}

func TestSharedHeaderMapIsLeftAlone(t *testing.T) {
	rig.Setup{}.Play(t, func(t *testing.T, r *rig.Rig) {
		shared := http.Header{"X-Riot-Token": {"placeholder"}, "X-Priority": {"high"}}
		var all sync.WaitGroup
		for range 50 {
			all.Go(func() {
				req := rig.Request(t.Context(), urlA)
				req.Header = shared
				r.OK(r.Do(req))
			})
		}
		all.Wait()
		rig.Equal(t, "the map", shared, http.Header{"X-Riot-Token": {"placeholder"}, "X-Priority": {"high"}})
	})
}

func TestOutageBoundsAnSDKsRetries(t *testing.T) {
	rig.Setup{}.Play(t, func(t *testing.T, r *rig.Rig) {
		r.Script(riottest.Fault{Status: 502, For: time.Hour})
		r.Crawl(20, 10*time.Minute, func(ctx context.Context, n int64) {
			for range 4 {
				r.Do(rig.Request(ctx, fmt.Sprint(urlA, n)))
			}
		})
		rig.Within(t, "attempts of 20 callers in ten minutes", len(r.AllSent()), 20, 40)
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
			return rig.Must(riotlimit.Wrap(theirs(base).StandardClient(), riotlimit.WithKey(testKey), riotlimit.WithMaxWait(time.Minute)))
		},
		"above us": func(base http.RoundTripper) *http.Client {
			client := theirs(rig.Must(riotlimit.New(base, riotlimit.WithKey(testKey), riotlimit.WithMaxWait(time.Minute), noRetries)))
			client.CheckRetry, client.ErrorHandler = backoff.RetryTransient, retryablehttp.PassthroughErrorHandler
			return client.StandardClient()
		},
	}
	for name, stack := range orders {
		t.Run(name, func(t *testing.T) {
			rig.Setup{Methods: map[string]string{opB: "1:3600"}}.Play(t, func(t *testing.T, r *rig.Rig) {
				client := stack(r.Gateway)
				r.Script(riottest.Fault{Operation: opA, Status: 503, For: time.Hour})
				rig.Equal(t, "status", rig.Must(carelessGet(client, urlA)), 503)
				rig.Equal(t, "attempts", r.Gateway.Totals().Requests, 3)

				rig.Must(carelessGet(client, urlB))
				asked := r.Now()
				_, err := carelessGet(client, urlB)
				_ = rig.Refusal(t, err, report.PastMaxWait)
				rig.Equal(t, "when it is refused", r.Now(), asked)
			})
		})
	}
}

func TestWrappedRetryablehttpKeepsItsWaits(t *testing.T) {
	for _, tc := range []struct{ shortest, longest, want time.Duration }{{second, 100 * ms, 400 * ms}, {0, 0, 0}, {10 * ms, second, 150 * ms}} {
		rig.Setup{}.Play(t, func(t *testing.T, r *rig.Rig) {
			theirs := retryablehttp.NewClient()
			theirs.HTTPClient.Transport, theirs.RetryWaitMin, theirs.RetryWaitMax = r.Gateway, tc.shortest, tc.longest
			r.Script(riottest.Fault{Status: 502, Times: 4})
			rig.Equal(t, "status", rig.Must(carelessGet(rig.Must(riotlimit.Wrap(theirs.StandardClient(), riotlimit.WithKey(testKey))), urlA)), 200)
			rig.Equal(t, "four waits", r.Now(), tc.want)
		})
	}
}

func TestEndlessSDKRetriesAreSlowedOrEnded(t *testing.T) {
	rig.Setup{}.Play(t, func(t *testing.T, r *rig.Rig) {
		outage := rig.TooMany("", "", "0")
		outage.For = time.Minute
		r.Script(outage)
		_, err := carelessGet(&http.Client{Transport: r.With(riotlimit.WithRateLimitErrors()).Transport}, urlA)
		rig.Mentions(t, err, "429")
		rig.Equal(t, "status", rig.Must(carelessGet(&http.Client{Transport: r.Transport}, urlA)), 200)
		rig.Within(t, "attempts in a minute", len(r.AllSent()), 5, 61)
	})
}

func TestAttemptTimeoutLeavesOutTheQueue(t *testing.T) {
	rig.Setup{App: "1:30", Opts: rig.Opts(riotlimit.WithAttemptTimeout(2 * second))}.Play(t, func(t *testing.T, r *rig.Rig) {
		rig.Equal(t, "a call that queued", r.Spend(2, urlA), 30*second)

		r.Script(riottest.Fault{Delay: time.Hour}, riottest.Fault{Delay: time.Hour})
		res := r.With(noRetries).Get(urlA)
		rig.Equal(t, "when it ends", res.At, 62*second)
		rig.Equal(t, "is a deadline error", errors.Is(res.Err, context.DeadlineExceeded), true)
		r.Spend(1, urlA)
		rig.Equal(t, "sends, with one retry", len(r.AllSent()), 5)
	})
}

func TestAttemptTimeoutSparesAPromptBodyAndEndsAStalledOne(t *testing.T) {
	rig.Setup{
		Opts: rig.Opts(riotlimit.WithAttemptTimeout(2 * second)),
		Base: func(req *http.Request, _ http.RoundTripper) (*http.Response, error) {
			body, writer := io.Pipe()
			go func() {
				time.Sleep(second)
				_, _ = io.WriteString(writer, "start")
				<-req.Context().Done()
				writer.CloseWithError(context.Cause(req.Context()))
			}()
			return &http.Response{StatusCode: 200, Body: body}, nil
		},
	}.Play(t, func(t *testing.T, r *rig.Rig) {
		res := r.Get(urlA)
		rig.Equal(t, "body", res.Body, "start")
		rig.Mentions(t, res.Err, "more than 2s")
	})
}
