package limiter

import (
	"fmt"
	"net/http"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/event"
	"github.com/riotlimit/riotlimit/report"
)

// SelectorConfig sets up a Selector. A zero field takes its default.
type SelectorConfig struct {
	// Without a Keyring, each request goes under the key that it carries.
	Keyring *Keyring
	// These are as riotlimit's WithAttemptTimeout and WithBaseURL. A bad value fails every request.
	AttemptTimeout time.Duration
	BaseURL        string
	// Clock defaults to that of a Pacer directly below, and else to the real clock.
	Clock clockwork.Clock
	Hooks report.Hooks
}

// A Selector is an http.RoundTripper that gives each request for Riot its key,
// and lets other requests pass. It is safe for concurrent use.
//
// A Pacer below binds whichever of the allowed keys can send soonest. Without
// one, the keys of a pool take turns.
type Selector struct {
	layer
	next      *call.Next
	ring      *Keyring
	clock     clockwork.Clock
	hooks     report.Hooks
	configErr error
}

var _ http.RoundTripper = (*Selector)(nil)

// NewSelector returns a Selector over base, where nil is as for riotlimit.New.
func NewSelector(base http.RoundTripper, config SelectorConfig) *Selector {
	s := &Selector{ring: config.Keyring, clock: config.Clock, hooks: config.Hooks}
	if s.ring == nil {
		s.ring = emptyKeyring()
	}
	if pacer, ok := base.(*Pacer); ok {
		s.clock = pacer.clock
	} else if s.clock == nil {
		s.clock = clockwork.NewRealClock()
	}
	settings, err := call.NewSettings(0, config.AttemptTimeout, config.BaseURL)
	if err != nil {
		s.configErr = fmt.Errorf("%w: SelectorConfig: %w", report.ErrBadRequest, err)
	}
	s.layer, s.next = call.NewLayer(s, base, settings, s.clock)
	s.next.Ring = &s.ring.keys
	return s
}

// RoundTrip implements http.RoundTripper.
func (s *Selector) RoundTrip(req *http.Request) (*http.Response, error) {
	if s.configErr != nil {
		return nil, call.Fail(req, s.configErr)
	}
	req, c, err := s.next.Join(req)
	if err != nil {
		return nil, err
	}
	if c.Host == "" {
		return s.next.Send(req, c)
	}
	if err := s.choose(req, c); err != nil {
		return nil, call.Fail(req, err)
	}
	if c.Keys.Ring != nil {
		if req, err = call.Replayable(req); err != nil {
			return nil, err
		}
	}
	f := failover{selector: s, call: c, home: c.Keys.Prefer}
	for {
		resp, err := s.send(req, c)
		if err != nil || !f.again(req, resp) {
			return resp, err
		}
		s.peek(req, c, resp) // frees the connection
		_ = resp.Body.Close()
		if req, err = call.Rewind(req); err != nil {
			return nil, err
		}
	}
}

// EstimateWait returns how long req would wait for quota if it were sent now. It
// sends nothing, changes nothing, and leaves the body alone.
func (s *Selector) EstimateWait(req *http.Request) (time.Duration, error) {
	req, c, err := s.next.Preview(req)
	if err != nil || c.Host == "" {
		return 0, err
	}
	pacer, paced := s.next.Below().(*Pacer)
	if err := s.choose(req, c); err != nil || !paced {
		return 0, err
	}
	if err := pacer.checkBudget(c.Budget()); err != nil {
		return 0, err
	}
	_, likely := pacer.estimate(req, c)
	return likely, nil
}

// choose says which keys may serve c.
func (s *Selector) choose(req *http.Request, c *call.Call) (err error) {
	if c.Keys.Ring != nil && s.ring.keys.Empty() { // a selector above has chosen
		return nil
	}
	c.Key, c.Unit = nil, nil
	if c.Keys, err = c.Choice(req, &s.ring.keys, s.ring.carried); err != nil {
		return err
	}
	keys, err := c.Keys.Allowed()
	if err != nil {
		return fmt.Errorf("%w: %w", report.ErrBadRequest, err)
	}
	if len(keys) == 1 {
		return nil
	}
	c.Keys.Prefer = s.ring.owner(c.Route.PlayerID)
	if unit := c.Hints.Unit; unit != nil && c.Keys.Prefer == nil {
		c.Keys.Prefer = unit.KeyAmong(keys)
		if c.Keys.Prefer == nil {
			c.Unit = unit
		}
	}
	return nil
}

func (s *Selector) send(req *http.Request, c *call.Call) (*http.Response, error) {
	if _, paced := s.next.Below().(*Pacer); paced {
		return s.next.Send(req, c)
	}
	keys, err := c.Keys.Keys()
	if err != nil {
		return nil, call.Fail(req, fmt.Errorf("%w: %w", report.ErrBadRequest, err))
	}
	start, queued, attempts := s.clock.Now(), c.Queued, c.Attempts
	c.Key = s.ring.nextInTurn(keys, start)
	if c.Unit != nil {
		c.Key = c.Unit.Bind(c.Key)
	}
	c.Key.Use(start)
	resp, err := s.next.Send(req, c)
	if !c.Paced && c.Attempts > attempts { // a pacer reports its own, and a cap may have refused it
		event.Reply(s.hooks.Reply, c, resp, s.clock.Since(start)-(c.Queued-queued))
	}
	return resp, err
}

// peek returns the start of an error's body, and leaves the whole of it to read.
func (s *Selector) peek(req *http.Request, c *call.Call, resp *http.Response) []byte {
	done, finish := call.Peek(resp)
	_ = s.next.Wait(req, c, done, 5*time.Second) // such a body comes with its headers, or hardly at all
	return finish()
}
