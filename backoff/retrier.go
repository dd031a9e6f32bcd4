// Package backoff is the layer that retries.
//
// Whatever the policy, a POST is resent only after a 429, a refusal by the
// layers below is never retried, and no retry is waited for that could not
// happen before the request's deadline. When the retries end, the caller gets
// Riot's last reply with its body readable.
package backoff

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/event"
	"github.com/riotlimit/riotlimit/internal/wire"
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

	Clock clockwork.Clock
	Hooks report.Hooks
}

// A Retrier is an http.RoundTripper that repeats attempts which failed for a
// passing reason. It is safe for concurrent use.
type Retrier struct {
	call.Layer
	next      http.RoundTripper
	config    Config
	exhausted exhausted
}

var _ http.RoundTripper = (*Retrier)(nil)

// NewRetrier returns a Retrier over base, where nil means http.DefaultTransport.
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
	r := &Retrier{next: call.Next(base), config: config}
	return r, r.exhausted.init()
}

// RoundTrip implements http.RoundTripper.
func (r *Retrier) RoundTrip(req *http.Request) (*http.Response, error) {
	c, err := call.For(req)
	if err != nil {
		return nil, err
	}
	attempts := r.config.Attempts
	if attempts > 1 {
		if err := c.BufferBody(); err != nil {
			return nil, err
		}
	}
	if r.exhausted.take(req, r.config.Clock.Now) {
		attempts = 1
	}
	resp, err := r.next.RoundTrip(&c.Req)
	for retry := 0; err == nil || !isOurs(err); retry++ {
		again, fatal := r.config.CheckRetry(c, resp, forPolicy(req, err))
		switch {
		case !again || !mayResend(c, resp):
			return settle(resp, err, fatal)
		case retry+1 == attempts:
			r.noteExhausted(req, resp)
			return settle(resp, err, fatal)
		}
		if again, fatal = r.wait(c, resp, retry); !again {
			return settle(resp, err, fatal)
		}
		last, key := resp, c.Key
		resp, err = r.next.RoundTrip(&c.Req)
		if last != nil && isOurs(err) && c.Err() == nil { // Riot's reply says more than our refusal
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

func isOurs(err error) bool {
	var refused *report.RefusedError
	return errors.As(err, &refused) || errors.Is(err, report.ErrBadRequest)
}

// mayResend holds for a 429 of any verb: Riot refused it before acting on it.
func mayResend(c *call.Call, resp *http.Response) bool {
	return c.CanResend() && (c.Idempotent() || event.Status(resp) == http.StatusTooManyRequests)
}

func (r *Retrier) retryAfter(resp *http.Response) time.Duration {
	if resp == nil {
		return 0
	}
	return wire.RetryAfter(resp.Header, r.config.Clock.Now())
}

func (r *Retrier) noteExhausted(req *http.Request, resp *http.Response) {
	if r.config.Attempts > 1 {
		r.exhausted.add(req, r.config.Clock.Now().Add(min(r.retryAfter(resp), r.config.MaxRetryAfter)))
	}
}

// wait sits out the delay before a retry, and reports whether to make it.
func (r *Retrier) wait(c *call.Call, resp *http.Response, retry int) (bool, error) {
	delay := r.retryAfter(resp)
	switch {
	case delay > r.config.MaxRetryAfter:
		return false, nil
	case r.config.Backoff != nil:
		delay = max(r.config.Backoff(r.config.MinDelay, r.config.MaxDelay, retry, resp), 0)
	case delay == 0:
		delay = exponential(r.config.MinDelay, r.config.MaxDelay, retry)
	}
	if soonest := max(delay, c.RetryIn); soonest >= c.TimeLeft(r.config.Clock) || soonest > c.WaitLeft() {
		return false, nil
	}
	event.Fire(r.config.Hooks.Retry, report.Retry{Request: event.Request(c), Status: event.Status(resp), Wait: delay}, resp)

	timer := r.config.Clock.NewTimer(delay)
	defer timer.Stop()
	due := false
	if resp != nil { // frees the connection for the length of the wait
		_, due = c.Peek(resp, timer.Chan())
	}
	if !due {
		select {
		case <-timer.Chan():
		case <-c.Done():
			return false, c.Err()
		}
	}
	c.Backoff += delay
	err := c.Rewind()
	return err == nil, err
}

func closeBody(resp *http.Response) {
	if resp != nil {
		_ = resp.Body.Close()
	}
}
