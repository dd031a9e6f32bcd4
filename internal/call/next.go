package call

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/route"
)

// A Next is a layer's step to its base. It is safe for concurrent use.
//
// Only the lowest layer should make an attempt: add the key, go to the base URL
// and start the timeout. But a layer cannot see through a base, which may be
// middleware over another layer. So each one makes the attempt until a layer
// below it has joined a request, and from then on hands requests on as they are.
type Next struct {
	base     http.RoundTripper
	settings Settings
	clock    clockwork.Clock
	below    atomic.Pointer[http.RoundTripper] // the layer that has joined, if any
}

// NewNext returns the step to base, where nil means NewDefaultBase.
func NewNext(base http.RoundTripper, settings Settings, clock clockwork.Clock) *Next {
	if base == nil {
		base = NewDefaultBase()
	}
	return &Next{base: base, settings: settings, clock: clock}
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

// Below returns the next of our layers if one is known, and otherwise the base.
func (n *Next) Below() http.RoundTripper {
	if below := n.below.Load(); below != nil {
		return *below
	}
	return n.base
}

// Preview is the function of that name, with the layer's settings.
func (n *Next) Preview(req *http.Request) (*http.Request, *Call, error) {
	return Preview(req, &n.settings)
}

// Join is a layer's first act. It returns the record that a layer above made for
// req, or else a new one, and the request to go on with. On failure it closes the body.
func (n *Next) Join(req *http.Request, layer http.RoundTripper) (*http.Request, *Call, error) {
	var above *Next
	c := from(req.Context())
	if c != nil {
		above = c.via.Load()
	}
	joined, err := req, error(nil)
	if above != nil && c.is(req) {
		above.found(layer)
		err = c.join(req, &n.settings)
	} else {
		joined, c, err = begin(req, &n.settings)
	}
	if err != nil {
		return nil, nil, Fail(req, err)
	}
	return joined, c, nil
}

func (n *Next) found(layer http.RoundTripper) {
	if n.below.Load() == nil {
		below := layer // a copy, so that only this branch allocates
		n.below.Store(&below)
	}
}

func (c *Call) join(req *http.Request, settings *Settings) error {
	header := req.Header
	if c.inFlight.Swap(false) { // the layer above took itself for the lowest
		c.Attempts--
		c.stopTimeout()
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

// Send hands req to the base. Its response has req as its Request, which never holds our key.
func (n *Next) Send(req *http.Request, c *Call) (resp *http.Response, err error) {
	defer c.via.Store(c.via.Swap(n))
	c.handedOn = req
	if n.below.Load() != nil {
		resp, err = send(n.base, req)
	} else {
		resp, err = n.attempt(req, c)
	}
	if err != nil {
		return nil, err
	}
	resp.Request = req
	return resp, nil
}

func (n *Next) attempt(req *http.Request, c *Call) (resp *http.Response, err error) {
	out := n.outgoing(req, c)
	c.Attempts++
	c.inFlight.Store(true)
	if c.Settings.AttemptTimeout > 0 {
		resp, err = n.sendWithTimeout(out, c)
	} else {
		resp, err = send(n.base, out)
	}
	// Bases differ in which of the context's error and its cause they return.
	if wasLowest := c.inFlight.Swap(false); wasLowest && err != nil && Err(req) != nil {
		return nil, Err(req)
	}
	return resp, err
}

// send forgives a base what http.Client forgives it.
func send(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	resp, err := base.RoundTrip(req)
	switch {
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, errors.New("riotlimit: the base transport returned neither a response nor an error")
	case resp.Body == nil:
		resp.Body = http.NoBody
	}
	return resp, nil
}

func (n *Next) outgoing(req *http.Request, c *Call) *http.Request {
	out := req.WithContext(req.Context())
	out.Header = make(http.Header, len(req.Header)+1)
	for name, values := range req.Header {
		if !isHint(name) {
			out.Header[name] = slices.Clip(values)
		}
	}
	if c.proxied != nil {
		proxied := *c.proxied
		proxied.RawQuery = req.URL.RawQuery
		out.URL, out.Host = &proxied, ""
	}
	if c.queuesAtProxy() {
		n.handOnTerms(out, c)
	}
	c.setCredentials(out)
	return out
}

// queuesAtProxy holds for a request that goes to a base URL, and that no pacer of ours has held.
func (c *Call) queuesAtProxy() bool { return c.proxied != nil && !c.Paced }

// handOnTerms tells a proxy that owns the queue how the request should wait.
func (n *Next) handOnTerms(out *http.Request, c *Call) {
	terms := c.Terms()
	if terms.Urgent {
		out.Header.Set(priorityHeader, "high")
	}
	if terms.Budget != "" {
		out.Header.Set(budgetHeader, terms.Budget)
	}
	if terms.Tenant != "" { // a name may hold anything, and a header may not
		out.Header.Set(tenantHeader, url.PathEscape(terms.Tenant))
	}
	for header, left := range map[string]time.Duration{maxWaitHeader: terms.WaitLeft, TimeoutHeader: TimeLeft(out.Context(), n.clock)} {
		if left < Forever {
			out.Header.Set(header, fmt.Sprintf("%dms", max(left.Milliseconds(), 0)))
		}
	}
}
