// Package call holds the record that one request carries through the layers,
// and the step that finally sends it.
package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/route"
)

// ErrBadRequest marks a request that asks for something that cannot be done.
var ErrBadRequest = errors.New("riotlimit: bad request")

// Forever is the time left to a request that has no deadline.
const Forever = time.Duration(math.MaxInt64 / 4) // small enough to add to

// A Client holds what a transport gives each of its requests.
type Client struct {
	Urgent       bool
	Game, Budget string
	// MaxWait bounds the time in queues and between attempts; 0 means no bound.
	MaxWait time.Duration
	// AttemptTimeout, if not 0, is measured on Clock.
	AttemptTimeout time.Duration
	Clock          clockwork.Clock
	BaseURL        route.BaseURL
}

// Host returns the routing value of a URL that may be given a key, and "" for
// one that is not Riot's or would reach Riot over plain HTTP.
func (c *Client) Host(u *url.URL) string {
	if u == nil || u.Scheme != "https" && c.BaseURL == "" {
		return ""
	}
	return route.Host(u)
}

// A Call is the record of one request. It is the context of its own copy of the
// request, which is how the next layer finds it. One goroutine uses it at a time.
type Call struct {
	// Req is what the layers pass on. It shares the caller's URL and headers, so
	// it never holds our key.
	Req    http.Request
	Client *Client
	// Host is as Client.Host returns it. If it is empty, Route is route.None.
	Host  string
	Route route.Route
	Hints Hints

	// Keys may serve the next attempt, and Key is the one that was bound to it.
	Keys apikey.Choice
	Key  *apikey.Key

	Attempts        int
	Queued, Backoff time.Duration
	// RetryIn is the least time that the limits would hold a retry of a failed attempt.
	RetryIn time.Duration

	// IsBearer marks an RSO call, which must carry no key.
	IsBearer bool

	bodySent bool // Req.Body is the base transport's to close
	parent   context.Context
	proxied  *url.URL  // where Client.BaseURL sends the request
	spare    *outgoing // room for the first attempt
}

var noDefaults Client

// For returns the record that req carries, or a new one for a layer that is outermost.
func For(req *http.Request) (*Call, error) {
	// A request that merely inherits the context is another request.
	if c, ok := req.Context().(*Call); ok && req == &c.Req {
		return c, nil
	}
	return New(req, &noDefaults)
}

// New makes the record of req. On failure it closes the body.
func New(req *http.Request, client *Client) (*Call, error) {
	both := new(struct {
		call  Call
		first outgoing
	})
	c := &both.call
	c.parent, c.Client, c.spare = req.Context(), client, &both.first
	c.Req = *req.WithContext(c)
	if err := c.describe(); err != nil {
		return nil, c.Fail(err)
	}
	return c, nil
}

// WithoutBody returns req, or a copy if it has a body, for a record that is not to be sent.
func WithoutBody(req *http.Request) *http.Request {
	if req.Body != nil {
		req = req.WithContext(req.Context())
		req.Body = nil
	}
	return req
}

func (c *Call) describe() error {
	c.Hints, c.Route = hintsOf(c.parent), route.None
	if len(c.Req.Header) > 0 {
		if err := c.Hints.read(c.Req.Header); err != nil {
			return err
		}
		c.IsBearer = isBearer(c.header("Authorization"))
	}
	if !c.Hints.HasPriority {
		c.Hints.Urgent, c.Hints.HasPriority = c.Client.Urgent, true
	}
	c.Hints.Game = cmp.Or(c.Hints.Game, c.Client.Game)
	c.Hints.Budget = cmp.Or(c.Hints.Budget, c.Client.Budget)

	if c.Host = c.Client.Host(c.Req.URL); c.Host == "" {
		return nil
	}
	c.Route = route.Find(c.Req.Method, c.Req.URL)
	if c.Client.BaseURL != "" {
		var err error
		if c.proxied, err = c.Client.BaseURL.Resolve(c.Host, c.Req.URL); err != nil {
			return fmt.Errorf("%w: %w", ErrBadRequest, err)
		}
	}
	return nil
}

type callKey struct{}

// Of returns the record behind a response, or nil.
func Of(resp *http.Response) *Call {
	if resp == nil || resp.Request == nil {
		return nil
	}
	c, _ := resp.Request.Context().Value(callKey{}).(*Call)
	return c
}

// KeyLabel names the key that was bound last, if any.
func (c *Call) KeyLabel() string {
	if c.Key == nil {
		return ""
	}
	return c.Key.Label
}

// TimeLeft returns the time until the context's deadline, or Forever.
func (c *Call) TimeLeft(clock clockwork.Clock) time.Duration {
	deadline, ok := c.parent.Deadline()
	if !ok {
		return Forever
	}
	if left := time.Until(deadline); left > 0 {
		return min(left, Forever)
	}
	// clockwork.WithDeadline sets a deadline in a fake clock's time.
	return min(clock.Until(deadline), Forever)
}

// WaitLeft returns how much of the client's longest wait is unspent, or Forever.
func (c *Call) WaitLeft() time.Duration {
	if c.Client.MaxWait == 0 {
		return Forever
	}
	return min(max(c.Client.MaxWait-c.Queued-c.Backoff, 0), Forever)
}

// MaxWaitTimer fires when the client's longest wait is spent, if it has one.
func (c *Call) MaxWaitTimer(clock clockwork.Clock) (fired <-chan time.Time, stop func() bool) {
	if c.Client.MaxWait == 0 {
		return nil, func() bool { return false }
	}
	timer := clock.NewTimer(c.WaitLeft())
	return timer.Chan(), timer.Stop
}

// Deadline implements context.Context.
func (c *Call) Deadline() (time.Time, bool) { return c.parent.Deadline() }

// Done implements context.Context.
func (c *Call) Done() <-chan struct{} { return c.parent.Done() }

// Err implements context.Context. It asks the parent only once that is done,
// because until then the Err of a clockwork context blocks.
func (c *Call) Err() error {
	select {
	case <-c.parent.Done():
		return c.parent.Err()
	default:
		return nil
	}
}

// Value implements context.Context.
func (c *Call) Value(key any) any {
	switch key.(type) {
	case callKey:
		return c
	case hintsKey: // the hints outlive their headers, for layers below foreign middleware
		return &c.Hints
	}
	return c.parent.Value(key)
}

// Format keeps a key that the caller put in the request out of print.
func (c *Call) Format(f fmt.State, _ rune) {
	_, _ = io.WriteString(f, "riotlimit call to "+c.Host+" "+c.Route.Operation)
}
