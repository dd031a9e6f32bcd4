package backoff

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/riotlimit/riotlimit/internal/event"
)

// RetryTransient is the default policy. It retries a 429, 500, 502, 503 or 504,
// Cloudflare's 520 to 524, and the network errors that go-retryablehttp expects to
// pass. It never retries a refusal by the limiter, so it also suits a
// retryablehttp.Client above one.
func RetryTransient(ctx context.Context, resp *http.Response, err error) (bool, error) {
	if err == nil {
		switch resp.StatusCode {
		case http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
			520, 521, 522, 523, 524: // Cloudflare got no proper reply from Riot
			return true, nil
		}
	}
	return RetryExceptServerErrors(ctx, resp, err)
}

// RetryExceptServerErrors is RetryTransient without the 5xx.
func RetryExceptServerErrors(ctx context.Context, resp *http.Response, err error) (bool, error) {
	switch {
	case event.IsRefusal(err):
		return false, nil
	case err != nil:
		return retryablehttp.DefaultRetryPolicy(ctx, nil, err)
	}
	return resp.StatusCode == http.StatusTooManyRequests, nil
}

// policyContext keeps a policy from blocking: the Err of a clockwork context
// waits until there is one.
type policyContext struct{ context.Context }

func forPolicyContext(ctx context.Context) context.Context {
	if ctx.Done() == nil {
		return ctx
	}
	return policyContext{ctx}
}

func (c policyContext) Err() error {
	select {
	case <-c.Done():
		return c.Context.Err()
	default:
		return nil
	}
}

// forPolicy wraps an error as http.Client would, which is the form that
// go-retryablehttp's policies know. The query is left out: it may hold a key.
func forPolicy(req *http.Request, err error) error {
	if err == nil {
		return nil
	}
	return &url.Error{Op: req.Method, URL: req.URL.Scheme + "://" + req.URL.Host + req.URL.EscapedPath(), Err: err}
}

// exponential doubles the wait with each retry, and adds up to a quarter at
// random so that requests which failed together do not return together.
func exponential(shortest, longest time.Duration, retry int) time.Duration {
	wait := shortest
	for ; retry > 0 && wait < longest/2; retry-- {
		wait *= 2
	}
	if retry > 0 || wait >= longest {
		return longest
	}
	return wait + rand.N(min(wait/4, longest-wait)+1)
}
