package call

import (
	"errors"
	"net/http"
	"slices"

	"github.com/riotlimit/riotlimit/internal/wire"
)

// Layer is embedded in each of our transports, so that they know one another.
type Layer struct{}

func (Layer) isLayer() {}

// IsLayer reports whether rt is one of our transports.
func IsLayer(rt http.RoundTripper) bool {
	_, ok := rt.(interface{ isLayer() })
	return ok
}

// Next returns what a layer over base hands its requests to: base itself if it
// is a layer, and otherwise the step that sends. Nil means http.DefaultTransport.
func Next(base http.RoundTripper) http.RoundTripper {
	switch {
	case base == nil:
		return &sender{base: http.DefaultTransport}
	case IsLayer(base):
		return base
	}
	return &sender{base: base}
}

// sender is the only step that copies the headers, and the only one to see our key.
type sender struct {
	Layer
	base http.RoundTripper
}

// outgoing is one attempt. The base transport may use it after RoundTrip
// returns, so it is never reused.
type outgoing struct {
	req   http.Request
	token [1]string
}

func (s *sender) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	c, err := For(req)
	if err != nil {
		return nil, err
	}
	out := c.outgoing()
	c.Attempts++
	c.bodySent = true
	if c.Client.AttemptTimeout > 0 {
		resp, err = sendWithin(c.Client, s.base, out)
	} else {
		resp, err = send(s.base, out)
	}
	if err != nil {
		return nil, err
	}
	resp.Request = &c.Req
	return resp, nil
}

// send forgives a base transport what http.Client forgives it.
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

func (c *Call) outgoing() *http.Request {
	out := c.spare
	if c.spare = nil; out == nil {
		out = new(outgoing)
	}
	out.req = c.Req
	req := &out.req
	req.Header = make(http.Header, len(c.Req.Header)+1)
	if c.proxied != nil {
		req.URL, req.Host = c.proxied, ""
	}
	ours := c.Keys.Ring != nil
	if len(c.Req.Header) > 0 || req.URL.RawQuery != "" {
		for name, values := range c.Req.Header {
			if !isHint(name) {
				req.Header[name] = slices.Clip(values)
			}
		}
		if ours || c.Host != "" && c.IsBearer || c.Host == "" && keyWouldLeak(req) {
			dropKey(req)
		}
	}
	if ours {
		out.token[0] = c.Key.Secret()
		req.Header[wire.Token] = out.token[:]
	}
	return req
}
