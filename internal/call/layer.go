package call

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/route"
)

// A Layer is embedded in each of our layers, so that the layer above can recognise
// it. It has nothing exported, and so adds nothing to that layer's API.
type Layer struct{ next *Next }

func (l Layer) step() *Next { return l.next }

// A Next is a layer's step to its base. It is safe for concurrent use.
//
// Only the lowest layer should make an attempt: add the key, go to the base URL
// and start the timeout. But a layer cannot see through foreign middleware, which
// may lie over another layer. So a layer above a foreign base makes the attempt
// until a layer below has joined a request, and from then on hands requests on as they are.
type Next struct {
	// A selector sets Ring and a pacer CheckBudget, for Preflight.
	Ring        *apikey.Ring
	CheckBudget func(name string) error

	owner, base http.RoundTripper
	settings    Settings
	clock       clockwork.Clock
	below       atomic.Pointer[Next] // that of the next layer, once one is known
}

// NewLayer returns owner's Layer and its step to base, where nil means NewDefaultBase.
func NewLayer(owner, base http.RoundTripper, settings Settings, clock clockwork.Clock) (Layer, *Next) {
	n := &Next{owner: owner, base: base, settings: settings, clock: clock}
	switch base := base.(type) {
	case nil:
		n.base = NewDefaultBase()
	case interface{ step() *Next }:
		n.below.Store(base.step())
	}
	return Layer{n}, n
}

// NewSettings checks the settings that a layer can be given when it is used alone.
func NewSettings(maxWait, attemptTimeout time.Duration, baseURL string) (s Settings, err error) {
	if maxWait < 0 || attemptTimeout < 0 {
		return s, errors.New("MaxWait and AttemptTimeout must not be negative")
	}
	s.MaxWait, s.AttemptTimeout = maxWait, attemptTimeout
	if baseURL == "" {
		return s, nil
	}
	if s.BaseURL, err = route.ParseBaseURL(baseURL); err != nil {
		return s, fmt.Errorf("BaseURL: %w", err)
	}
	return s, nil
}

// Below returns the next of our layers, or nil if none is known.
func (n *Next) Below() http.RoundTripper {
	if below := n.below.Load(); below != nil {
		return below.owner
	}
	return nil
}

// Preflight is for a layer that may answer c without the layers below. It returns
// the keys that they would choose from, if they have any, and their error for c's budget.
func (n *Next) Preflight(c *Call) (ring *apikey.Ring, err error) {
	ring = c.Keys.Ring
	for n = n.below.Load(); n != nil && err == nil; n = n.below.Load() {
		if n.Ring != nil && (ring == nil || !n.Ring.Empty()) {
			ring = n.Ring
		}
		if n.CheckBudget != nil {
			err = n.CheckBudget(c.Budget())
		}
	}
	return ring, err
}

// Preview returns the record that req would have, and a copy of req that carries
// it. That copy is not to be sent.
func (n *Next) Preview(req *http.Request) (*http.Request, *Call, error) {
	if c := from(req.Context()); c != nil && c.preview {
		return req, c, nil
	}
	req, c, err := begin(req, &n.settings)
	if err == nil {
		c.preview = true
	}
	return req, c, err
}

// Join is a layer's first act. It returns the record that a layer above made for
// req, or else a new one, and the request to go on with. On failure it closes the body.
func (n *Next) Join(req *http.Request) (*http.Request, *Call, error) {
	var above *Next
	c := from(req.Context())
	if c != nil {
		above = c.via.Load()
	}
	joined, err := req, error(nil)
	if above != nil && c.is(req) {
		if above.below.Load() == nil {
			above.below.Store(n)
		}
		err = c.join(req, &n.settings)
	} else {
		joined, c, err = begin(req, &n.settings)
	}
	if err != nil {
		return nil, nil, Fail(req, err)
	}
	return joined, c, nil
}

func (c *Call) join(req *http.Request, settings *Settings) error {
	header := req.Header
	if c.inFlight.Load() { // the layer above took itself for the lowest
		c.inFlight.Store(false)
		c.Attempts--
		if c.timeout != nil {
			c.timeout.Stop()
		}
		header = nil // any hints in it are those meant for a proxy
	}
	if req != c.handedOn { // middleware may have added hints
		ctx, err := withHeaderHints(req.Context(), header)
		if err != nil {
			return err
		}
		c.readHints(ctx)
	}
	if *settings == (Settings{}) {
		return nil
	}
	hadBaseURL := c.Settings.BaseURL != ""
	c.Settings = c.Settings.or(settings)
	if !hadBaseURL && settings.BaseURL != "" {
		return c.findRoute(req.Header)
	}
	return nil
}
