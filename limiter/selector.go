package limiter

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/event"
	"github.com/riotlimit/riotlimit/report"
)

// SelectorConfig sets up a Selector. A zero field takes its default.
type SelectorConfig struct {
	// Without a Keyring, each request goes under the key that it carries.
	Keyring *Keyring
	// Clock defaults to that of a Pacer directly below, and else to the real clock.
	Clock clockwork.Clock
	Hooks report.Hooks
}

// A Selector is an http.RoundTripper that gives each request for Riot its key,
// and lets other requests pass. It is safe for concurrent use.
//
// A Pacer directly below binds whichever of the allowed keys can send soonest.
// Without one, the keys of a pool take turns.
type Selector struct {
	call.Layer
	next    http.RoundTripper
	pacer   *Pacer // nil unless next is one
	ring    *Keyring
	clock   clockwork.Clock
	hooks   report.Hooks
	carried carriedKeys
}

var _ http.RoundTripper = (*Selector)(nil)

// NewSelector returns a Selector over base, where nil means http.DefaultTransport.
func NewSelector(base http.RoundTripper, config SelectorConfig) *Selector {
	s := &Selector{next: call.Next(base), ring: cmp.Or(config.Keyring, &Keyring{}), clock: config.Clock, hooks: config.Hooks}
	if s.pacer, _ = base.(*Pacer); s.pacer != nil {
		s.clock = s.pacer.clock
		s.ring.watch(s.pacer.registry)
	}
	if s.clock == nil {
		s.clock = clockwork.NewRealClock()
	}
	return s
}

// RoundTrip implements http.RoundTripper.
func (s *Selector) RoundTrip(req *http.Request) (*http.Response, error) {
	c, err := call.For(req)
	if err != nil {
		return nil, err
	}
	if c.Host == "" {
		return s.next.RoundTrip(&c.Req)
	}
	if err := s.choose(c); err != nil {
		return nil, c.Fail(err)
	}
	if c.Keys.Ring == nil {
		return s.send(c)
	}
	if err := c.BufferBody(); err != nil {
		return nil, err
	}
	for couldNotDecrypt := false; ; {
		resp, err := s.send(c)
		if err != nil {
			return nil, err
		}
		if !s.keyFailed(c, resp) {
			s.remember(c, resp, couldNotDecrypt)
			return resp, nil
		}
		if !c.Idempotent() || !c.CanResend() || !c.Keys.FailOver(c.Key) {
			return resp, nil
		}
		couldNotDecrypt = couldNotDecrypt || resp.StatusCode == http.StatusBadRequest
		s.peek(c, resp) // frees the connection
		_ = resp.Body.Close()
		if err := c.Rewind(); err != nil {
			return nil, err
		}
	}
}

// EstimateWait returns how long req would wait for quota if it were sent now. It
// sends nothing, and leaves the body alone.
func (s *Selector) EstimateWait(req *http.Request) (time.Duration, error) {
	c, err := call.For(call.WithoutBody(req))
	if err != nil || c.Host == "" {
		return 0, err
	}
	if err := s.choose(c); err != nil || s.pacer == nil {
		return 0, err
	}
	return s.pacer.estimate(c, likelyWait)
}

// choose says which keys may serve c.
func (s *Selector) choose(c *call.Call) error {
	if s.ring.keys.Empty() || c.IsBearer {
		c.Keys = s.carried.of(c)
		if c.Hints.HasKeyIndex && c.Keys.Prefer != apikey.Bearer {
			return fmt.Errorf("%w: it names a key by index, but the client has no keys", report.ErrBadRequest)
		}
		return nil
	}
	game := cmp.Or(c.Route.Game, c.Hints.Game)
	c.Keys = apikey.Choice{Ring: &s.ring.keys, Game: game, Index: c.Hints.KeyIndex, Pinned: c.Hints.HasKeyIndex}
	keys, err := c.Keys.Keys()
	if err != nil {
		return fmt.Errorf("%w: %w", report.ErrBadRequest, err)
	}
	if len(keys) == 1 {
		return nil
	}
	if c.Keys.Prefer = s.ring.owner(c.Route.PlayerID); c.Keys.Prefer == nil && c.Hints.Unit != nil {
		c.Keys.Prefer = c.Hints.Unit.Key(c.Keys, func() *apikey.Key { return s.soonest(c, keys) })
	}
	return nil
}

// soonest picks a key now, without waiting for the moment of sending.
func (s *Selector) soonest(c *call.Call, keys []*apikey.Key) *apikey.Key {
	first := s.ring.nextInTurn(keys, s.clock)
	if s.pacer == nil {
		return first
	}
	defer func(all apikey.Choice) { c.Keys = all }(c.Keys)
	waitFor := func(key *apikey.Key) time.Duration {
		c.Keys.Prefer = key
		wait, _ := s.pacer.estimate(c, likelyWait) // an error will meet the request itself
		return wait
	}
	best, shortest := first, waitFor(first)
	for _, key := range keys {
		if shortest > 0 && !key.Benched() {
			if wait := waitFor(key); wait < shortest {
				best, shortest = key, wait
			}
		}
	}
	return best
}

func (s *Selector) send(c *call.Call) (*http.Response, error) {
	if s.pacer != nil {
		return s.pacer.RoundTrip(&c.Req)
	}
	keys, err := c.Keys.Keys()
	if err != nil {
		return nil, c.Fail(fmt.Errorf("%w: %w", report.ErrBadRequest, err))
	}
	c.Key = s.ring.nextInTurn(keys, s.clock)
	start, queued, attempts := s.clock.Now(), c.Queued, c.Attempts
	c.Key.Use(start)
	resp, err := s.next.RoundTrip(&c.Req)
	if c.Attempts > attempts { // a cap below may have refused it
		event.Reply(s.hooks.Reply, c, resp, s.clock.Since(start)-(c.Queued-queued))
	}
	return resp, err
}

// keyFailed reports whether another key might do better, and keeps the bench.
func (s *Selector) keyFailed(c *call.Call, resp *http.Response) bool {
	switch status := resp.StatusCode; {
	case status == http.StatusUnauthorized:
		if s.ring.keys.Rejected(c.Key, s.clock.Now()) {
			event.Fire(s.hooks.Bench, report.Bench{Request: event.Request(c)}, resp)
		}
		return true
	case status == http.StatusBadRequest:
		rest := c.Keys
		return rest.FailOver(c.Key) && bytes.Contains(bytes.ToLower(s.peek(c, resp)), []byte("exception decrypting"))
	case keyWorked(status) && c.Key.Accepted():
		event.Fire(s.hooks.Bench, report.Bench{Request: event.Request(c), Recovered: true}, resp)
	}
	return false
}

// keyWorked holds for a 404 too: Riot accepted the key and read the ID.
func keyWorked(status int) bool {
	return status < http.StatusBadRequest || status == http.StatusNotFound
}

func (s *Selector) peek(c *call.Call, resp *http.Response) []byte {
	const patience = 5 * time.Second // an error's body comes with its headers, or hardly at all
	timer := s.clock.NewTimer(patience)
	defer timer.Stop()
	head, _ := c.Peek(resp, timer.Chan())
	return head
}

func (s *Selector) remember(c *call.Call, resp *http.Response, couldNotDecrypt bool) {
	if !keyWorked(resp.StatusCode) {
		return
	}
	if couldNotDecrypt {
		s.ring.setOwner(c.Route.PlayerID, c.Key)
	}
	if c.Hints.Unit != nil && !c.Keys.Pinned && s.ring.keys.InPool(c.Key) {
		c.Hints.Unit.Served(c.Key)
	}
}
