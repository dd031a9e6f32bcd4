// Package report holds what riotlimit tells its caller: typed errors, the story
// of one response, and hooks for everything that the layers do. No value here
// holds an API key.
package report

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/call"
)

// ErrBadRequest is wrapped by the error of a request that asks for something
// that cannot be done, such as an unknown budget or a game without a key.
var ErrBadRequest = call.ErrBadRequest

// An Outcome says how a request's wait for quota ended.
type Outcome string

// Every outcome but the first two comes with a RefusedError.
const (
	Admitted     Outcome = "admitted"
	Cancelled    Outcome = "cancelled"
	PastDeadline Outcome = "past_deadline"
	PastMaxWait  Outcome = "past_max_wait"
	QueueFull    Outcome = "queue_full"
	TooManyKeys  Outcome = "too_many_keys"
	TooManyHosts Outcome = "too_many_hosts"
)

// A RefusedError says that we did not send a request, or its retry. That attempt spent no quota, and is never retried.
type RefusedError struct {
	Outcome         Outcome
	Host, Operation string
	// Limit describes what stood in the way, such as "method limit 1:3600".
	Limit string
	// Wait is how much longer the request would have waited, or 0 if that is not known.
	Wait time.Duration
}

func (e *RefusedError) Error() string {
	text := fmt.Sprintf("riotlimit: %s on %s refused (%s): held by the %s", e.Operation, e.Host, e.Outcome, e.Limit)
	if e.Wait > 0 {
		text += fmt.Sprint(", for another ", e.Wait.Round(time.Millisecond))
	}
	if e.Timeout() {
		text += "; if this happens often, use fewer workers, a longer timeout, or WithAttemptTimeout in place of the timeout"
	}
	return text
}

// Timeout reports whether the context's deadline was the cause.
func (e *RefusedError) Timeout() bool { return e.Outcome == PastDeadline }

// Unwrap returns context.DeadlineExceeded if the context's deadline was the cause.
func (e *RefusedError) Unwrap() error {
	if e.Timeout() {
		return context.DeadlineExceeded
	}
	return nil
}

// A RateLimitError is a 429 from Riot.
type RateLimitError struct {
	// Host and Operation are empty if the response did not come through riotlimit.
	Host, Operation string
	headers.Info
}

func (e *RateLimitError) Error() string {
	return fmt.Sprintf("riotlimit: Riot answered 429 to %s on %s (limit type %.20q, retry after %v)",
		e.Operation, e.Host, e.LimitType, e.RetryAfter)
}

// CheckRateLimit returns a *RateLimitError if resp is a 429, and nil otherwise.
// It leaves the body alone.
func CheckRateLimit(resp *http.Response) error {
	if resp == nil || resp.StatusCode != http.StatusTooManyRequests {
		return nil
	}
	err := &RateLimitError{Info: headers.Parse(resp.Header)}
	if c := call.Of(resp); c != nil {
		err.Host, err.Operation = c.Host, c.Route.Operation
	}
	return err
}
