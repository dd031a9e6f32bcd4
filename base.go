package riotlimit

import (
	"errors"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/riotlimit/riotlimit/backoff"
	"github.com/riotlimit/riotlimit/cache"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/limiter"
)

// A base is what lies below the layers: for Riot's hosts, and for all others.
type base struct{ forRiot, forOthers http.RoundTripper }

// newBase may change c's defaults, so it comes before the options.
func newBase(rt http.RoundTripper, c *config) (base, error) {
	switch given := rt.(type) {
	case nil:
		rt = call.NewDefaultBase()
	case *Transport, *cache.Cache, *backoff.Retrier, *limiter.Selector, *limiter.Pacer, *limiter.Cap:
		return base{}, errors.New("riotlimit: the base is already one of our transports; for a client with other settings, use its With method")
	case *retryablehttp.RoundTripper:
		return adoptRetries(given, c)
	}
	return base{rt, rt}, nil
}

// adoptRetries moves the retries of a go-retryablehttp client above the pacer.
// Below it they would take no quota, and would multiply with ours.
func adoptRetries(rt *retryablehttp.RoundTripper, c *config) (base, error) {
	theirs := rt.Client
	if theirs == nil {
		theirs = retryablehttp.NewClient()
	}
	c.retrier = backoff.Config{Attempts: max(theirs.RetryMax, 0) + 1, CheckRetry: theirs.CheckRetry}
	// Their bounds go straight to their policy. As ours they would be checked, and 0 would mean our default.
	if policy, shortest, longest := theirs.Backoff, theirs.RetryWaitMin, theirs.RetryWaitMax; policy != nil {
		c.retrier.Backoff = func(_, _ time.Duration, retry int, resp *http.Response) time.Duration {
			return policy(shortest, longest, retry, resp)
		}
	}
	var below http.RoundTripper
	if theirs.HTTPClient != nil {
		below, c.settings.AttemptTimeout = theirs.HTTPClient.Transport, theirs.HTTPClient.Timeout
	}
	b, err := newBase(below, c)
	return base{b.forRiot, rt}, err
}
