// Package backoff is the layer that retries.
//
// Whatever the policy, a POST is resent only after a 429, and a refusal by the
// layers below is never retried. When the retries end, the caller gets Riot's
// last reply with its body readable.
//
// The retries also end if the next would come after the longest wait, or after an
// urgent request's deadline. A normal request waits out its deadline and then
// fails, so that a pool of workers does not run through its list during an outage.
package backoff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/event"
	"github.com/riotlimit/riotlimit/report"
)

// Config sets up a Retrier. A zero field takes its default.
type Config struct {
	// Attempts counts the first one too. The default is 4; 1 means no retries.
	Attempts int
	// CheckRetry decides what is worth a retry. The default is RetryTransient.
	CheckRetry retryablehttp.CheckRetry
	// Backoff decides the wait. The default is the reply's Retry-After, and
	// without one MinDelay, doubling up to MaxDelay, with jitter.
	Backoff retryablehttp.Backoff
	// MinDelay and MaxDelay default to 1 s and 120 s.
	MinDelay, MaxDelay time.Duration
	// A reply that asks for more than MaxRetryAfter is returned at once. The default is 120 s.
	MaxRetryAfter time.Duration

	// These are as riotlimit's WithMaxWait, WithAttemptTimeout and WithBaseURL.
	MaxWait, AttemptTimeout time.Duration
	BaseURL                 string

	Clock clockwork.Clock
	Hooks report.Hooks
}

// A Retrier is an http.RoundTripper that repeats attempts which failed for a
// passing reason. It is safe for concurrent use.
type Retrier struct {
	layer
	next   *call.Next
	config Config
}

var _ http.RoundTripper = (*Retrier)(nil)

// layer is embedded under this name so that the field is not exported.
type layer = call.Layer

// NewRetrier returns a Retrier over base, where nil is as for riotlimit.New.
func NewRetrier(base http.RoundTripper, config Config) (*Retrier, error) {
	const longest = 120 * time.Second // a development key's longer window
	config.Attempts = cmp.Or(config.Attempts, 4)
	config.MinDelay = cmp.Or(config.MinDelay, time.Second)
	config.MaxDelay = cmp.Or(config.MaxDelay, max(longest, config.MinDelay))
	config.MaxRetryAfter = cmp.Or(config.MaxRetryAfter, longest)
	if config.CheckRetry == nil {
		config.CheckRetry = RetryTransient
	}
	if config.Clock == nil {
		config.Clock = clockwork.NewRealClock()
	}
	if config.Attempts < 0 || config.MinDelay < 0 || config.MaxDelay < config.MinDelay || config.MaxRetryAfter < 0 {
		return nil, errors.New("backoff: Attempts, MinDelay and MaxRetryAfter must not be negative, nor MaxDelay below MinDelay")
	}
	settings, err := call.NewSettings(config.MaxWait, config.AttemptTimeout, config.BaseURL)
	if err != nil {
		return nil, fmt.Errorf("backoff: %w", err)
	}
	r := &Retrier{config: config}
	r.layer, r.next = call.NewLayer(r, base, settings, config.Clock)
	return r, nil
}

// RoundTrip implements http.RoundTripper.
func (r *Retrier) RoundTrip(req *http.Request) (*http.Response, error) {
	req, c, err := r.next.Join(req)
	if err == nil && r.config.Attempts > 1 {
		req, err = call.Replayable(req)
	}
	if err != nil {
		return nil, err
	}
	resp, err := r.next.Send(req, c)
	for retry := 0; err == nil || !event.IsRefusal(err) && call.Err(req) == nil; retry++ {
		again, fatal := r.config.CheckRetry(forPolicyContext(req.Context()), resp, forPolicy(req, err))
		if !again || !mayResend(req, resp) || retry+1 == r.config.Attempts {
			return settle(resp, err, fatal)
		}
		delay, worthIt := r.delay(req, c, resp, retry)
		if !worthIt {
			return resp, err
		}
		next, fatal := r.wait(req, c, resp, delay)
		if fatal != nil {
			return settle(resp, err, fatal)
		}
		last, key := resp, c.Key
		resp, err = r.next.Send(next, c)
		if last != nil && event.IsRefusal(err) && call.Err(req) == nil { // Riot's reply says more than our refusal
			c.Key = key
			return last, nil
		}
		closeBody(last)
	}
	return nil, err
}

// settle returns an attempt's outcome, unless a fatal error replaces it.
func settle(resp *http.Response, err, fatal error) (*http.Response, error) {
	if fatal != nil {
		closeBody(resp)
		return nil, fatal
	}
	return resp, err
}

// mayResend holds for a 429 of any verb: Riot refused it before acting on it.
func mayResend(req *http.Request, resp *http.Response) bool {
	return call.CanResend(req) && (call.Idempotent(req) || event.Status(resp) == http.StatusTooManyRequests)
}

// delay returns the wait before a retry, and whether to sit it out.
func (r *Retrier) delay(req *http.Request, c *call.Call, resp *http.Response, retry int) (delay time.Duration, worthIt bool) {
	if resp != nil {
		delay = headers.Parse(resp.Header).RetryAfter
	}
	switch {
	case delay > r.config.MaxRetryAfter:
		return 0, false
	case r.config.Backoff != nil:
		delay = max(r.config.Backoff(r.config.MinDelay, r.config.MaxDelay, retry, resp), 0)
	case delay == 0:
		delay = exponential(r.config.MinDelay, r.config.MaxDelay, retry)
	}
	soonest := max(delay, c.RetryIn)
	tooLate := soonest > c.WaitLeft() || c.Urgent() && soonest >= call.TimeLeft(req.Context(), r.config.Clock)
	return delay, !tooLate
}

// wait sits out the delay, and returns the request for the retry.
func (r *Retrier) wait(req *http.Request, c *call.Call, resp *http.Response, delay time.Duration) (*http.Request, error) {
	timeLeft := call.TimeLeft(req.Context(), r.config.Clock)
	if delay < timeLeft {
		event.Fire(r.config.Hooks.Retry, report.Retry{Request: event.Request(c), Status: event.Status(resp), Wait: delay}, resp)
	}
	if resp != nil { // frees the connection for the length of the wait
		_, finish := call.Peek(resp)
		defer finish()
	}
	_ = r.next.Wait(req, c, nil, delay) // Err says whether the caller has left
	switch err := call.Err(req); {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, call.WithCause(req.Context(), pastDeadline(c, resp, max(delay-timeLeft, 0)))
	case err != nil:
		return nil, err
	}
	c.Backoff += delay
	return call.Rewind(req)
}

func pastDeadline(c *call.Call, resp *http.Response, wait time.Duration) error {
	holder := "wait to retry a network error"
	if resp != nil {
		holder = fmt.Sprint("wait to retry a ", resp.StatusCode)
	}
	return &report.RefusedError{Outcome: report.PastDeadline, Host: c.Host, Operation: c.Route.Operation, Limit: holder, Wait: wait}
}

func closeBody(resp *http.Response) {
	if resp != nil {
		_ = resp.Body.Close()
	}
}
