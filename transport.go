package riotlimit

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/riotlimit/riotlimit/backoff"
	"github.com/riotlimit/riotlimit/cache"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/event"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/report"
)

// A Transport is an http.RoundTripper that keeps requests to Riot inside the rate
// limits, and lets other requests pass. It is safe for concurrent use, and has
// nothing to close.
type Transport struct {
	layer
	config   config
	family   *family
	cap      *limiter.Cap // nil if requests in flight are unbounded
	cache    *cache.Cache // nil without WithCache
	selector *limiter.Selector
	next     *call.Next // to the top layer
}

// A family is what a transport shares with its siblings.
type family struct {
	base    base
	ring    *limiter.Keyring
	budgets sync.Map // of each budget's name to its share
}

var _ http.RoundTripper = (*Transport)(nil)

// layer is embedded under this name so that the field is not exported.
type layer = call.Layer

// New returns a Transport over rt. A nil rt means a clone of http.DefaultTransport
// with a larger idle pool, HTTP/2 pings, and 30 s for Riot's response headers.
func New(rt http.RoundTripper, opts ...Option) (*Transport, error) {
	t := &Transport{family: &family{}}
	var err error
	if t.family.base, err = newBase(rt, &t.config); err != nil {
		return nil, err
	}
	if err := t.config.apply(opts); err != nil {
		return nil, err
	}
	if t.family.ring, err = limiter.NewKeyring(t.config.pool, t.config.games); err != nil {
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
// keys and registry, and the same concurrency cap and cache unless opts gives it its own.
func (t *Transport) With(opts ...Option) (*Transport, error) {
	sibling := &Transport{config: t.config, family: t.family, cap: t.cap, cache: t.cache}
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
	clock, err := c.pacer.Registry.Clock(c.clock)
	if err != nil {
		return nil, fmt.Errorf("riotlimit: WithClock: %w", err)
	}
	for name, share := range c.pacer.Budgets {
		if first, _ := t.family.budgets.LoadOrStore(name, share); first != share {
			return nil, fmt.Errorf("riotlimit: WithBudget: a sibling has given %q the share %v, so it cannot have %v", name, first, share)
		}
	}
	hooks := event.Join(c.hooks, logHooks(c.logger, clock))
	c.pacer.Hooks, c.retrier.Hooks, c.retrier.Clock = hooks, hooks, clock

	if c.newCap > 0 {
		if t.cap, err = limiter.NewCap(t.family.base.forRiot, limiter.CapConfig{InFlight: c.newCap, Clock: clock}); err != nil {
			return nil, err
		}
		c.newCap = 0
	}
	below := t.family.base.forRiot
	if t.cap != nil {
		below = t.cap
	}
	if !c.unlimited {
		if below, err = limiter.NewPacer(below, c.pacer); err != nil {
			return nil, err
		}
	}
	t.selector = limiter.NewSelector(below, limiter.SelectorConfig{Keyring: t.family.ring, Clock: clock, Hooks: hooks})
	if below, err = backoff.NewRetrier(t.selector, c.retrier); err != nil {
		return nil, err
	}
	if c.newCache != nil {
		cacheConfig := *c.newCache
		cacheConfig.Clock, c.newCache = clock, nil
		if t.cache, err = cache.New(below, cacheConfig); err != nil {
			return nil, fmt.Errorf("riotlimit: WithCache: %w", err)
		}
	}
	if t.cache != nil {
		below = t.cache.Over(below, hooks)
	}
	t.layer, t.next = call.NewLayer(t, below, c.settings, clock)
	return t, nil
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.config.settings.Host(req.URL) == "" {
		return call.PassThrough(t.family.base.forOthers, req)
	}
	req, c, err := t.next.Join(req)
	if err != nil {
		return nil, err
	}
	resp, err := t.next.Send(req, c)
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
	return t.family.ring.Replace(c.pool, c.games)
}

// EstimateWait returns how long req would wait for quota if it were sent now. It
// sends nothing, changes nothing, and leaves the body alone.
func (t *Transport) EstimateWait(req *http.Request) (time.Duration, error) {
	req, _, err := t.next.Preview(req)
	if err != nil {
		return 0, err
	}
	return t.selector.EstimateWait(req)
}

// Registry returns the registry that holds t's rate state, for its Snapshot or
// to share with another transport.
func (t *Transport) Registry() *limiter.Registry { return t.config.pacer.Registry }

// CloseIdleConnections passes http.Client's call of that name on to the base.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.family.base.forRiot}).CloseIdleConnections()
	(&http.Client{Transport: t.family.base.forOthers}).CloseIdleConnections()
}
