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
	// Other requests may point to these too, so they are replaced and never changed.
	Settings *Settings
	Hints    *Hints
	// URL is the caller's. Host is as Settings.Host returns it; if it is empty, Route is route.None.
	URL   *url.URL
	Host  string
	Route route.Route
	// IsBearer marks an RSO call, which must carry no key.
	IsBearer bool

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
	// HadTurn says that the request has waited once already, and so goes to the front of its line.
	HadTurn bool
	Twins   Twins

	Attempts        int
	Queued, Backoff time.Duration
	// Cached says that the reply came from the cache, or from another caller's request.
	Cached bool

	hasPriority bool
	priority    priority.Level
	method      string
	proxied     *url.URL // where Settings.BaseURL sends the request

	// via is the step that is handing the request on, and nil once that has returned.
	via      atomic.Pointer[Next]
	handedOn *http.Request
	inFlight atomic.Bool     // an attempt has left, and has no reply yet
	timeout  clockwork.Timer // of the attempt in flight, if any
	preview  bool            // the request is not to be sent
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
	c := &Call{Settings: settings, URL: req.URL, method: req.Method}
	ctx, err := withHeaderHints(req.Context(), req.Header)
	if err != nil {
		return nil, nil, err
	}
	c.readHints(ctx)
	return req.WithContext(context.WithValue(ctx, callKey{}, c)), c, c.findRoute(req.Header)
}

func (c *Call) findRoute(header http.Header) (err error) {
	c.Host, c.Route = c.Settings.Host(c.URL), route.None
	if c.Host == "" {
		return nil
	}
	c.Route = route.Find(c.method, c.URL)
	c.IsBearer = c.Route.TakesBearer() && hasBearer(header)
	if c.Settings.BaseURL == "" {
		return nil
	}
	if c.proxied, err = c.Settings.BaseURL.Resolve(c.Host, c.URL); err != nil {
		return fmt.Errorf("%w: %w", ErrBadRequest, err)
	}
	return nil
}

// is tells the request, or a clone of it, from one that only inherits its
// context, such as a redirect. Middleware may change the query.
func (c *Call) is(req *http.Request) bool {
	same := func(u *url.URL) bool {
		return u == req.URL || u != nil && req.URL != nil && u.Host == req.URL.Host && u.Path == req.URL.Path
	}
	return c.method == req.Method && (same(c.URL) || c.proxied != nil && same(c.proxied))
}

// KeyLabel names the key that was bound last, if any.
func (c *Call) KeyLabel() string {
	if c.Key == nil {
		return ""
	}
	return c.Key.Label
}
