// Package call holds the record of one request, which is the only tie between
// the layers, and the step with which a layer hands a request on.
//
// The record travels in the request's context, so foreign middleware may clone
// the request between any two layers.
package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/route"
	"github.com/riotlimit/riotlimit/priority"
)

// ErrBadRequest marks a request that asks for something that cannot be done.
var ErrBadRequest = errors.New("riotlimit: bad request")

// Settings are what a transport or a layer gives each of its requests. Where
// several layers set a field, the outermost wins.
type Settings struct {
	Priority     priority.Level
	Game, Budget string
	// MaxWait bounds the time in queues and between attempts, and AttemptTimeout
	// each attempt. 0 means no bound.
	MaxWait, AttemptTimeout time.Duration
	BaseURL                 route.BaseURL
}

func (s *Settings) or(inner *Settings) *Settings {
	return &Settings{
		cmp.Or(s.Priority, inner.Priority), cmp.Or(s.Game, inner.Game), cmp.Or(s.Budget, inner.Budget),
		cmp.Or(s.MaxWait, inner.MaxWait), cmp.Or(s.AttemptTimeout, inner.AttemptTimeout), cmp.Or(s.BaseURL, inner.BaseURL),
	}
}

// Host returns the routing value of a URL that may be given a key, and "" for
// one that is not Riot's or would reach Riot over plain HTTP.
func (s *Settings) Host(u *url.URL) string {
	if u == nil || u.Scheme != "https" && s.BaseURL == "" {
		return ""
	}
	return route.Host(u)
}

// A Call is the record of one request. One goroutine uses it at a time.
type Call struct {
	Description

	// Keys may serve the next attempt. If Unit is not nil, the one that does
	// becomes that unit's. Key is the one that was bound last.
	Keys apikey.Choice
	Unit *apikey.Unit
	Key  *apikey.Key

	// Paced says that a pacer has the request. PlacedIn, if not nil, is the cap
	// in which that pacer has taken a place for it.
	Paced    bool
	PlacedIn http.RoundTripper
	// RetryIn is the least time that the limits would hold a retry of a failed attempt.
	RetryIn time.Duration

	Attempts        int
	Queued, Backoff time.Duration
	// Cached says that the reply came from the cache, or from another caller's request.
	Cached bool

	// via is the step that is handing the request on, and nil once that has returned.
	via      atomic.Pointer[Next]
	handedOn *http.Request
	inFlight atomic.Bool
	timeout  clockwork.Timer // of the attempt in flight, if any
	joiners  *joiners        // nil unless other callers may wait for the reply
	preview  bool            // the request is not to be sent
}

// A Description says what a request asks for.
type Description struct {
	// These may be shared with other requests, so they are replaced and never changed.
	Settings *Settings
	Hints    *Hints
	// URL is the caller's. Host is as Settings.Host returns it; if it is empty, Route is route.None.
	URL   *url.URL
	Host  string
	Route route.Route
	// IsBearer marks an RSO call, which must carry no key.
	IsBearer bool

	hasPriority bool
	priority    priority.Level
	method      string
	proxied     *url.URL // where Settings.BaseURL sends the request
}

type callKey struct{}

func from(ctx context.Context) *Call {
	c, _ := ctx.Value(callKey{}).(*Call)
	return c
}

// Of returns the record behind a response, or nil.
func Of(resp *http.Response) *Call {
	if resp == nil || resp.Request == nil {
		return nil
	}
	return from(resp.Request.Context())
}

// begin returns a copy of req that carries a new record.
func begin(req *http.Request, settings *Settings) (*http.Request, *Call, error) {
	c := &Call{Description: Description{Settings: settings, URL: req.URL, method: req.Method}}
	ctx, err := withHeaderHints(req.Context(), req.Header)
	if err != nil {
		return nil, nil, err
	}
	c.readHints(ctx)
	return req.WithContext(context.WithValue(ctx, callKey{}, c)), c, c.findRoute(req.Header)
}

// Preview returns the record that req would have, and a copy of req that carries
// it. That copy is not to be sent.
func Preview(req *http.Request, settings *Settings) (*http.Request, *Call, error) {
	if c := from(req.Context()); c != nil && c.preview {
		return req, c, nil
	}
	req, c, err := begin(req, settings)
	if err == nil {
		c.preview = true
	}
	return req, c, err
}

func (d *Description) findRoute(header http.Header) (err error) {
	d.Host, d.Route = d.Settings.Host(d.URL), route.None
	if d.Host == "" {
		return nil
	}
	d.Route = route.Find(d.method, d.URL)
	d.IsBearer = d.Route.TakesBearer() && hasBearer(header)
	if d.Settings.BaseURL == "" {
		return nil
	}
	if d.proxied, err = d.Settings.BaseURL.Resolve(d.Host, d.URL); err != nil {
		return fmt.Errorf("%w: %w", ErrBadRequest, err)
	}
	return nil
}

// is tells the request, or a clone of it, from one that only inherits its
// context, such as a redirect. Middleware may change the query.
func (d *Description) is(req *http.Request) bool {
	same := func(u *url.URL) bool {
		return u == req.URL || u != nil && req.URL != nil && u.Host == req.URL.Host && u.Path == req.URL.Path
	}
	return d.method == req.Method && (same(d.URL) || d.proxied != nil && same(d.proxied))
}

// KeyLabel names the key that was bound last, if any.
func (c *Call) KeyLabel() string {
	if c.Key == nil {
		return ""
	}
	return c.Key.Label
}
