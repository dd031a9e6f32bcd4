package call

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/route"
)

const (
	keyHeader    = "X-Riot-Token"
	keyParameter = "api_key"
)

// Header returns the named header's first value, however its name is spelt.
func Header(h http.Header, want string) string {
	for name, values := range h {
		if named(name, want) && len(values) > 0 {
			return strings.TrimSpace(values[0])
		}
	}
	return ""
}

func hasBearer(h http.Header) bool {
	scheme, _, _ := strings.Cut(Header(h, "Authorization"), " ")
	return named(scheme, "Bearer")
}

// carriedKey returns the key that the caller put in the request, or "".
func carriedKey(req *http.Request) string {
	if secret := Header(req.Header, keyHeader); secret != "" || req.URL.RawQuery == "" {
		return secret
	}
	return strings.TrimSpace(req.URL.Query().Get(keyParameter))
}

// Game returns the game whose key serves the request, or "".
func (c *Call) Game() string { return cmp.Or(c.Route.Game, c.Hints.Game, c.Settings.Game) }

// Choice says which keys may serve req: those of ring, or if that is nil or
// empty, the one that req carries.
func (c *Call) Choice(req *http.Request, ring *apikey.Ring, carried apikey.Carried) (apikey.Choice, error) {
	switch {
	case c.IsBearer:
		return apikey.Choice{Prefer: apikey.Bearer}, nil
	case ring != nil && !ring.Empty():
		return apikey.Choice{Ring: ring, Game: c.Game(), Index: c.Hints.KeyIndex, Pinned: c.Hints.HasKeyIndex}, nil
	case ring != nil && c.Hints.HasKeyIndex:
		return apikey.Choice{}, fmt.Errorf("%w: it names a key by index, but the client has no keys", ErrBadRequest)
	}
	return apikey.Choice{Prefer: carried.Key(carriedKey(req))}, nil
}

// setCredentials changes req's header map, which must be a copy.
func (c *Call) setCredentials(req *http.Request) {
	ours := c.Keys.Ring != nil && c.Key != nil
	if c.Host != "" && !c.IsBearer && hasBearer(req.Header) && (ours || carriedKey(req) != "") { // Riot refuses both at once
		maps.DeleteFunc(req.Header, func(name string, _ []string) bool { return named(name, "Authorization") })
	}
	if ours || c.IsBearer || c.Host == "" && keyWouldLeak(req) {
		dropKey(req)
	}
	if ours {
		req.Header[keyHeader] = []string{c.Key.Secret()}
	}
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
		if named(name, keyHeader) || named(name, "Referer") && slices.ContainsFunc(values, holdsKey) {
			delete(req.Header, name)
		}
	}
	if req.URL.RawQuery != "" {
		u := *req.URL
		u.RawQuery = QueryWithoutKey(req.URL)
		req.URL = &u
	}
}

// QueryWithoutKey keeps the order and the escaping of the other parameters.
func QueryWithoutKey(u *url.URL) string {
	pairs := slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		return named(name, keyParameter)
	})
	return strings.Join(pairs, "&")
}
