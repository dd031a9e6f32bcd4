package limiter

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/limiter/internal/queue"
	"github.com/riotlimit/riotlimit/report"
)

// CapConfig sets up a Cap.
type CapConfig struct {
	// InFlight is the most requests at once. It must be at least 1.
	InFlight int
	// These are as riotlimit's WithMaxWait, WithAttemptTimeout and WithBaseURL.
	MaxWait, AttemptTimeout time.Duration
	BaseURL                 string
	// Clock times the waits. The default is the real clock.
	Clock clockwork.Clock
}

// A Cap is an http.RoundTripper that bounds the requests in flight. Urgent
// requests get a place first. A place is free when RoundTrip returns, whether or
// not the body is ever closed. It is safe for concurrent use.
//
// A Pacer above a Cap takes a place and the quota in one step, so that a request
// never holds one while it waits for the other.
type Cap struct {
	layer
	next   *call.Next
	clock  clockwork.Clock
	places *queue.Cap
}

var _ http.RoundTripper = (*Cap)(nil)

// NewCap returns a Cap over base, where nil is as for riotlimit.New.
func NewCap(base http.RoundTripper, config CapConfig) (*Cap, error) {
	if config.InFlight < 1 {
		return nil, fmt.Errorf("limiter: InFlight is %d, want at least 1", config.InFlight)
	}
	settings, err := call.NewSettings(config.MaxWait, config.AttemptTimeout, config.BaseURL)
	if err != nil {
		return nil, fmt.Errorf("limiter: %w", err)
	}
	if config.Clock == nil {
		config.Clock = clockwork.NewRealClock()
	}
	l := &Cap{clock: config.Clock, places: queue.NewCap(config.InFlight)}
	l.layer, l.next = call.NewLayer(l, base, settings, config.Clock)
	return l, nil
}

// RoundTrip implements http.RoundTripper.
func (l *Cap) RoundTrip(req *http.Request) (*http.Response, error) {
	req, c, err := l.next.Join(req)
	if err != nil {
		return nil, err
	}
	if c.PlacedIn != l {
		if err := l.take(req, c); err != nil {
			return nil, call.Fail(req, err)
		}
		defer l.places.Release()
	}
	return l.next.Send(req, c)
}

func (l *Cap) take(req *http.Request, c *call.Call) error {
	if err := call.Err(req); err != nil {
		return err
	}
	return l.places.Take(c.Urgent(), func(granted <-chan struct{}) error {
		start := l.clock.Now()
		err := l.next.Wait(req, c, granted, c.WaitLeft())
		c.Queued += max(l.clock.Since(start), 0)
		if errors.Is(err, call.ErrTimeUp) {
			return &report.RefusedError{Outcome: report.PastMaxWait, Host: c.Host, Operation: c.Route.Operation, Limit: queue.CapHolder}
		}
		return err
	})
}
