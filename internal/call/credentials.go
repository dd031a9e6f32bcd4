package call

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/riotlimit/riotlimit/internal/route"
	"github.com/riotlimit/riotlimit/internal/wire"
)

const keyParameter = "api_key"

// header returns the named header's first value, however its name is spelt.
func (c *Call) header(want string) string {
	for name, values := range c.Req.Header {
		if named(name, want) && len(values) > 0 {
			return strings.TrimSpace(values[0])
		}
	}
	return ""
}

func isBearer(authorization string) bool {
	scheme, _, _ := strings.Cut(authorization, " ")
	return named(scheme, "Bearer")
}

// CarriedKey returns the key that the caller put in the request, or "".
func (c *Call) CarriedKey() string {
	if secret := c.header(wire.Token); secret != "" || c.Req.URL.RawQuery == "" {
		return secret
	}
	return strings.TrimSpace(c.Req.URL.Query().Get(keyParameter))
}

// PassThrough sends a request that is not ours to limit. It is untouched unless
// a key in it would leak.
func PassThrough(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	if keyWouldLeak(req) {
		req = req.Clone(req.Context())
		dropKey(req)
	}
	return base.RoundTrip(req)
}

// keyWouldLeak reports whether a request that we do not limit goes to Riot over
// plain HTTP, or follows a redirect that may have started at Riot.
func keyWouldLeak(req *http.Request) bool {
	for route.Host(req.URL) == "" {
		if req.Response == nil {
			return false
		}
		if req = req.Response.Request; req == nil {
			break
		}
	}
	return true
}

// dropKey changes req's header map, which must be a copy, but not its URL.
func dropKey(req *http.Request) {
	holdsKey := func(referer string) bool { return strings.Contains(referer, keyParameter) }
	for name, values := range req.Header {
		if named(name, wire.Token) || named(name, "Referer") && slices.ContainsFunc(values, holdsKey) {
			delete(req.Header, name)
		}
	}
	if req.URL.RawQuery == "" {
		return
	}
	// The other parameters keep their order and their escaping.
	pairs := slices.DeleteFunc(strings.Split(req.URL.RawQuery, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		return named(name, keyParameter)
	})
	u := *req.URL
	u.RawQuery = strings.Join(pairs, "&")
	req.URL = &u
}
