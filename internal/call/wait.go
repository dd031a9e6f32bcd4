package call

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"
)

// Never is the time until something that will not happen, such as the deadline of a request that has none.
const Never = time.Duration(math.MaxInt64 / 4) // small enough to add to

// ErrTimeUp says that a Wait has lasted as long as it may. No caller sees it.
var ErrTimeUp = errors.New("riotlimit: the time is up")

// Wait is how every layer blocks. It returns nil once it has received from ready,
// which may be nil, and ErrTimeUp after the limit, which may be Never. It returns
// ErrMerged if a twin is sent, and Err(req) if the caller leaves.
func (n *Next) Wait(req *http.Request, c *Call, ready <-chan struct{}, limit time.Duration) error {
	var timeUp <-chan time.Time
	if limit < Never {
		timer := n.clock.NewTimer(limit)
		defer timer.Stop()
		timeUp = timer.Chan()
	}
	select {
	case <-ready:
		return nil
	case <-timeUp:
		return ErrTimeUp
	case <-c.Twins.Sent:
		return ErrMerged
	case <-req.Context().Done():
	case <-cancelChannel(req):
	}
	return Err(req)
}

func cancelChannel(req *http.Request) <-chan struct{} {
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
	case <-cancelChannel(req):
		// http.Client's Timeout closes this channel as well as setting the deadline.
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
			return context.DeadlineExceeded
		}
		return context.Canceled
	default:
		return nil
	}
}

// WithCause adds the cause of ctx's end to err, unless ctx is live or err matches the cause already.
func WithCause(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		if cause := context.Cause(ctx); cause != nil && !errors.Is(err, cause) {
			return fmt.Errorf("%w: %w", err, cause)
		}
	default:
	}
	return err
}

// TimeLeft returns the time until ctx's deadline, or Never.
func TimeLeft(ctx context.Context, clock clockwork.Clock) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok {
		return Never
	}
	if left := time.Until(deadline); left > 0 && !hasFakeDeadline(ctx, clock) {
		return min(left, Never)
	}
	return min(clock.Until(deadline), Never)
}

// hasFakeDeadline reports whether clockwork set ctx's deadline, in a fake clock's
// time. Its context's type is private, so only the printed chain of parents shows it.
func hasFakeDeadline(ctx context.Context, clock clockwork.Clock) bool {
	if _, fake := clock.(*clockwork.FakeClock); !fake {
		return false
	}
	chain := fmt.Sprint(context.WithoutCancel(ctx))
	return strings.HasPrefix(chain, "*clockwork.") && !strings.Contains(chain, ".WithDeadline(")
}
