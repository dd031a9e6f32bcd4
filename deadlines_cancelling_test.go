package riotlimit_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/internal/rig"
)

func TestCancelledWaiterSpendsNothing(t *testing.T) {
	for name, s := range map[string]rig.Setup{
		"for quota":   {App: "2:10", Methods: map[string]string{opA: "1:1"}, Latency: ms, Opts: rig.Opts(bursty)},
		"for the cap": {App: "2:10", Latency: ms, Opts: rig.Opts(bursty, riotlimit.WithConcurrency(1))},
	} {
		t.Run(name, func(t *testing.T) {
			s.Play(t, func(t *testing.T, r *rig.Rig) {
				ctx, cancel := context.WithCancel(t.Context())
				first, waiter := r.Several(1, urlA), r.Begin(rig.Request(ctx, urlA))
				cancel()
				rig.Equal(t, "cancelled", errors.Is(waiter().Err, context.Canceled), true)
				rig.Equal(t, "cancelled before it began", errors.Is(r.Do(rig.Request(ctx, urlB)).Err, context.Canceled), true)
				r.OK(first()...)
				rig.Equal(t, "the second slot", r.Spend(1, urlB), 4*ms)
			})
		})
	}
}

func TestCancellationKeepsItsCause(t *testing.T) {
	for name, s := range map[string]rig.Setup{
		"in the queue":    {App: "1:60"},
		"in flight":       {Latency: 2 * second},
		"between retries": {Base: rig.Replies(rig.Reply(200), rig.Reply(503, "Retry-After", "30"))},
		"under the cap":   {Latency: 2 * second, Opts: rig.Opts(riotlimit.WithoutLimiting(), riotlimit.WithConcurrency(1))},
	} {
		t.Run(name, func(t *testing.T) {
			s.Play(t, func(t *testing.T, r *rig.Rig) {
				first, cause := r.Several(1, urlA), errors.New("the user left")
				ctx, cancel := context.WithCancelCause(t.Context())
				time.AfterFunc(3*second, func() { cancel(cause) })
				res := r.Do(rig.Request(ctx, urlA))
				rig.Equal(t, "is the cause, is cancelled", []bool{errors.Is(res.Err, cause), errors.Is(res.Err, context.Canceled)}, []bool{true, true})
				rig.Equal(t, "when", res.At, 3*second)
				r.OK(first()...)
			})
		})
	}
}

func TestClosedCancelChannelEndsTheCall(t *testing.T) {
	cancel := func(req *http.Request) <-chan struct{} { return req.Cancel } //nolint:staticcheck // the field under test
	for name, s := range map[string]rig.Setup{
		"in the queue": {App: "1:60"},
		"in flight": {Base: func(req *http.Request, gateway http.RoundTripper) (*http.Response, error) {
			if cancel(req) == nil {
				return gateway.RoundTrip(req)
			}
			<-cancel(req)
			return nil, errors.New("net/http: request canceled")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s.Play(t, func(t *testing.T, r *rig.Rig) {
				r.Spend(1, urlA)
				req, closed := rig.Request(t.Context(), urlA), make(chan struct{})
				req.Cancel = closed //nolint:staticcheck // the field under test
				time.AfterFunc(second, func() { close(closed) })
				res := r.Do(req)
				rig.Equal(t, "is cancelled", errors.Is(res.Err, context.Canceled), true)
				rig.Equal(t, "when", res.At, second)
				rig.Equal(t, "a later send", slices.Max(r.SentTimes()), 0)
			})
		})
	}
}

func TestPatientCallerIsServedAmongThoseWhoHangUp(t *testing.T) {
	rig.Setup{App: "100:10", Latency: 50 * ms}.Play(t, func(t *testing.T, r *rig.Rig) {
		go r.Crawl(100, 2*time.Minute, func(ctx context.Context, n int64) {
			time.Sleep(time.Duration(n%100) * 10 * ms)
			ctx, cancel := context.WithCancel(ctx)
			defer time.AfterFunc(5*second, cancel).Stop()
			r.Do(rig.Request(ctx, urlA))
		})
		time.Sleep(time.Minute)
		rig.Within(t, "its wait", r.Spend(1, urlA)-time.Minute, 0, 8*second)
		time.Sleep(2 * time.Minute)
	})
}
