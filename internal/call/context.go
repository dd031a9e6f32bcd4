package call

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/jonboulle/clockwork"
)

// Forever is the time left to a request that has no time limit.
const Forever = time.Duration(math.MaxInt64 / 4) // small enough to add to

// Cancelled returns req's Cancel channel. A wait must heed it beside the context.
func Cancelled(req *http.Request) <-chan struct{} {
	return req.Cancel //nolint:staticcheck // net/http still honours it, and older SDKs use it
}

// Err returns nil until req's caller has left. Its error then matches both the
// context's error and the cause.
func Err(req *http.Request) error {
	ctx := req.Context()
	select {
	case <-ctx.Done(): // until then, the Err of a clockwork context blocks
		return WithCause(ctx, ctx.Err())
	default:
	}
	select {
	case <-Cancelled(req):
		// http.Client's Timeout closes this channel as well as setting the deadline.
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
			return context.DeadlineExceeded
		}
		return context.Canceled
	default:
		return nil
	}
}

// WithCause adds the cause of ctx's end to err, unless err matches it already.
func WithCause(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}

// TimeLeft returns the time until ctx's deadline, or Forever.
func TimeLeft(ctx context.Context, clock clockwork.Clock) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok {
		return Forever
	}
	if left := time.Until(deadline); left > 0 {
		return min(left, Forever)
	}
	// clockwork.WithDeadline sets a deadline in a fake clock's time.
	return min(clock.Until(deadline), Forever)
}

// After is clock.After with a way to stop the timer, and with no timer for Forever.
func After(clock clockwork.Clock, d time.Duration) (fired <-chan time.Time, stop func() bool) {
	if d >= Forever {
		return nil, func() bool { return false }
	}
	timer := clock.NewTimer(d)
	return timer.Chan(), timer.Stop
}
