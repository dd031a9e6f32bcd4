package call

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"
)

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
	if c.Twins.Lead != nil && !c.Twins.Lead() { // a pacer would have called it already
		return nil, Fail(req, ErrMerged)
	}
	c.Twins = Twins{}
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

// unsendable matches net/http's errors for a request that it will not write, such
// as one with a line break in a header. They say nothing of Riot, and have no type.
var unsendable = regexp.MustCompile(`(net/http|http2): invalid (header field|method|\S+ request header)`)

// send forgives a base what http.Client forgives it: a nil response or body.
func send(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	resp, err := base.RoundTrip(req)
	switch {
	case err != nil && !errors.Is(err, ErrBadRequest) && unsendable.MatchString(err.Error()):
		return nil, fmt.Errorf("%w: %w", ErrBadRequest, err)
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
		n.handOnHints(out, c)
	}
	c.setCredentials(out)
	return out
}

// queuesAtProxy holds for a request that goes to a base URL, and that no pacer of ours has held.
func (c *Call) queuesAtProxy() bool { return c.proxied != nil && !c.Paced }

// handOnHints tells a proxy that owns the queue how the request should wait.
func (n *Next) handOnHints(out *http.Request, c *Call) {
	if c.Urgent() {
		out.Header.Set(priorityHeader, "high")
	}
	if c.Budget() != "" {
		out.Header.Set(budgetHeader, c.Budget())
	}
	if c.Hints.Tenant != "" { // a name may hold anything, and a header may not
		out.Header.Set(tenantHeader, url.PathEscape(c.Hints.Tenant))
	}
	for header, left := range map[string]time.Duration{maxWaitHeader: c.WaitLeft(), TimeoutHeader: TimeLeft(out.Context(), n.clock)} {
		if left < Never {
			out.Header.Set(header, fmt.Sprintf("%dms", max(left.Milliseconds(), 0)))
		}
	}
}
