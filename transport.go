package riotlimit

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/riotlimit/riotlimit/backoff"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/event"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/report"
)

// A Transport is an http.RoundTripper that keeps requests to Riot inside the rate
// limits, and lets other requests pass. It is safe for concurrent use, and has
// nothing to close.
type Transport struct {
	call.Layer
	base     http.RoundTripper
	config   config
	ring     *limiter.Keyring
	cap      *limiter.Cap // nil if requests in flight are unbounded
	selector *limiter.Selector
	top      http.RoundTripper
}

var _ http.RoundTripper = (*Transport)(nil)

// New returns a Transport over base. A nil base means a clone of
// http.DefaultTransport with a larger idle pool.
func New(base http.RoundTripper, opts ...Option) (*Transport, error) {
	if call.IsLayer(base) {
		return nil, errors.New("riotlimit: the base is already one of our transports; for a client with other settings, use its With method")
	}
	if base == nil {
		base = defaultBase()
	}
	t := &Transport{base: base}
	if err := t.config.apply(opts); err != nil {
		return nil, err
	}
	var err error
	if t.ring, err = limiter.NewKeyring(t.config.pool, t.config.games); err != nil {
		return nil, err
	}
	t.config.keyOptions = keyOptions{} // printing t must not show them
	if t.config.pacer.Registry == nil {
		t.config.pacer.Registry = limiter.NewRegistry()
	}
	return t.stack()
}

// Wrap returns a copy of c whose transport is limited. It does not change c, which may be nil.
func Wrap(c *http.Client, opts ...Option) (*http.Client, error) {
	var wrapped http.Client
	if c != nil {
		wrapped = *c
	}
	t, err := New(wrapped.Transport, opts...)
	if err != nil {
		return nil, err
	}
	wrapped.Transport = t
	return &wrapped, nil
}

// With returns a sibling with t's settings, as changed by opts. It has the same
// keys and registry, and the same concurrency cap unless opts gives it its own.
func (t *Transport) With(opts ...Option) (*Transport, error) {
	sibling := &Transport{base: t.base, config: t.config, ring: t.ring, cap: t.cap}
	if err := sibling.config.apply(opts); err != nil {
		return nil, err
	}
	switch {
	case sibling.config.keyOptionCount > 0:
		return nil, errors.New("riotlimit: With: siblings share their keys; change them with SetKeys")
	case sibling.config.pacer.Registry != t.config.pacer.Registry:
		return nil, errors.New("riotlimit: With: siblings share their registry, so WithRegistry is for New")
	}
	return sibling.stack()
}

// stack builds the layers from the bottom up.
func (t *Transport) stack() (*Transport, error) {
	c := &t.config
	clock, err := c.pacer.Registry.Clock(c.client.Clock)
	if err != nil {
		return nil, fmt.Errorf("riotlimit: WithClock: %w", err)
	}
	c.client.Clock = clock
	hooks := event.Join(c.hooks, logHooks(c.logger, clock))
	c.pacer.Hooks, c.retrier.Hooks, c.retrier.Clock = hooks, hooks, clock

	if c.newCap > 0 {
		if t.cap, err = limiter.NewCap(t.base, limiter.CapConfig{InFlight: c.newCap, Clock: clock}); err != nil {
			return nil, err
		}
		c.newCap = 0
	}
	below := t.base
	if t.cap != nil {
		below = t.cap
	}
	if !c.unlimited {
		if below, err = limiter.NewPacer(below, c.pacer); err != nil {
			return nil, err
		}
	}
	t.selector = limiter.NewSelector(below, limiter.SelectorConfig{Keyring: t.ring, Clock: clock, Hooks: hooks})
	if t.top, err = backoff.NewRetrier(t.selector, c.retrier); err != nil {
		return nil, err
	}
	return t, nil
}

func defaultBase() http.RoundTripper {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok { // a program has put its own in place
		return http.DefaultTransport
	}
	// The standard pool keeps 2 connections to a host, so every further worker
	// of a crawl would dial anew for each request.
	base := standard.Clone()
	base.MaxIdleConns, base.MaxIdleConnsPerHost = 0, 1024
	return base
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.config.client.Host(req.URL) == "" {
		return call.PassThrough(t.base, req)
	}
	c, err := call.New(req, &t.config.client)
	if err != nil {
		return nil, err
	}
	resp, err := t.top.RoundTrip(&c.Req)
	if t.config.rateLimitErrors && err == nil {
		if err := report.CheckRateLimit(resp); err != nil {
			_ = resp.Body.Close()
			return nil, err
		}
	}
	return resp, err
}

// SetKeys replaces all the keys of t and its siblings with those of the given
// key options. Waiting requests move to the new keys, and a key that stays keeps
// its state. On an error nothing changes.
func (t *Transport) SetKeys(keys ...Option) error {
	var c config
	if err := c.apply(keys); err != nil {
		return err
	}
	if len(keys) == 0 || c.keyOptionCount != len(keys) {
		return errors.New("riotlimit: SetKeys takes WithKey, WithGameKey and WithKeyPool, and needs at least one")
	}
	return t.ring.Replace(c.pool, c.games)
}

// EstimateWait returns how long req would wait for quota if it were sent now. It
// sends nothing, and leaves the body alone.
func (t *Transport) EstimateWait(req *http.Request) (time.Duration, error) {
	c, err := call.New(call.WithoutBody(req), &t.config.client)
	if err != nil {
		return 0, err
	}
	return t.selector.EstimateWait(&c.Req)
}

// Registry returns the registry that holds t's rate state, for its Snapshot or
// to share with another transport.
func (t *Transport) Registry() *limiter.Registry { return t.config.pacer.Registry }

// CloseIdleConnections passes http.Client's call of that name on to the base.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base}).CloseIdleConnections()
}
