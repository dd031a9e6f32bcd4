// Package riottest is a fake of Riot's API gateway, for tests. It counts requests
// in windows as Riot does, answers with Riot's headers, and can be slow or fail.
//
// It is a model built from public reports, and shares no window arithmetic with
// the limiter.
package riottest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/route"
)

// Application limits as Riot first issues them.
const (
	DevelopmentLimit = "20:1,100:120"
	ProductionLimit  = "500:10,30000:600"
)

// Config sets up a Gateway. A zero field takes its default.
type Config struct {
	// Clock defaults to the real one, which is fake inside testing/synctest.
	Clock clockwork.Clock
	// Keys maps each valid key to its application limit. The key "*" stands for
	// all others. The default is "*" with DevelopmentLimit.
	Keys map[string]string
	// MethodLimits overrides Riot's usual limits, by operation: "match-v5.getMatch",
	// or for an unlisted one its folded path, "GET /lol/replay/v9/games/*".
	// The operation "*" stands for all others.
	MethodLimits map[string]string
	// Rolling makes the windows slide. By default the first request opens a fixed one.
	Rolling bool
	// CountsRefused is Riot's gateway of 2020: a 429 counts in every window, and its
	// Retry-After is the time left, rounded up. By default it is as recorded in 2026: a
	// request stops at the first full window, and Retry-After is the time left, rounded, plus 1.
	CountsRefused bool
	// Latency returns one request's delay on the way to the gateway and back.
	// Calls are never concurrent. The default is no delay.
	Latency func() (there, back time.Duration)
	// Strict answers 403, as Riot does, to a path that Riot's spec lacks and to an
	// operation on a host that does not serve it. By default both are served.
	Strict bool
	// Service answers the requests that pass the gateway. The default makes up data
	// in the shape that Riot's spec gives, and answers {} to an unlisted path.
	Service http.Handler
	// OnArrival sees each request. Calls are never concurrent, and must not use the Gateway.
	OnArrival func(Arrival)
}

// An Arrival is one request as the gateway saw it.
type Arrival struct {
	At                   time.Time
	Key, Host, Operation string
	Request              *http.Request
	// OverLimit says that it broke an application or method limit.
	OverLimit bool
}

// Totals count what has reached a Gateway.
type Totals struct {
	Requests int
	// OverLimit counts the 429s that were earned, not those that were scripted.
	OverLimit int
}

// A Gateway is an http.RoundTripper that opens no socket, and an http.Handler.
// It is safe for concurrent use.
type Gateway struct {
	config Config

	mu      sync.Mutex // guards the fields below
	keys    map[string]limits
	methods map[string]limits
	meters  map[meterID]*meter
	faults  []*scripted
	totals  Totals
}

var (
	_ http.RoundTripper = (*Gateway)(nil)
	_ http.Handler      = (*Gateway)(nil)
)

// New returns a Gateway. It fails if a limit is not of the form "20:1,100:120".
func New(config Config) (*Gateway, error) {
	if config.Clock == nil {
		config.Clock = clockwork.NewRealClock()
	}
	if config.Keys == nil {
		config.Keys = map[string]string{"*": DevelopmentLimit}
	}
	if config.Service == nil {
		config.Service = service{roster: newRoster(), made: config.Clock.Now()}
	}
	g := &Gateway{keys: map[string]limits{}, methods: map[string]limits{}, meters: map[meterID]*meter{}}
	var errs []error
	for key, limit := range config.Keys {
		errs = append(errs, g.SetKey(key, limit))
	}
	for operation, limit := range config.MethodLimits {
		errs = append(errs, g.SetMethodLimit(operation, limit))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	g.config = config
	return g, nil
}

// SetKey gives a key its application limit from now on. An empty limit revokes the key.
func (g *Gateway) SetKey(key, limit string) error { return g.set(g.keys, key, limit) }

// SetMethodLimit gives an operation its limit from now on. An empty limit restores the usual one.
func (g *Gateway) SetMethodLimit(operation, limit string) error {
	if !knownOperation(operation) {
		return fmt.Errorf("riottest: unknown operation %q", operation)
	}
	return g.set(g.methods, operation, limit)
}

func (g *Gateway) set(table map[string]limits, name, limit string) error {
	parsed, err := parseLimits(limit)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	table[name] = parsed
	return nil
}

// Spend counts a request that another program made, and leaves it out of the totals.
// It counts in every window that has room, so that a loop can fill a long one at once.
func (g *Gateway) Spend(key, host, operation string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	a := Arrival{At: g.config.Clock.Now(), Key: key, Host: host, Operation: operation}
	for _, m := range slices.Concat(g.metersLocked(a)) {
		if m.count < m.most || g.config.CountsRefused {
			m.hit(a.At)
		}
	}
}

// Totals returns the counts so far.
func (g *Gateway) Totals() Totals {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.totals
}

// RoundTrip implements http.RoundTripper. A request that has left is counted on
// arrival, even if its caller has since given up.
func (g *Gateway) RoundTrip(req *http.Request) (*http.Response, error) {
	req, err := detach(req)
	if err != nil {
		return nil, err
	}
	select {
	case <-req.Context().Done():
		return nil, req.Context().Err()
	default:
	}
	there, back := g.latency()
	arrived := make(chan answer, 1)
	if there <= 0 {
		arrived <- g.answer(req)
	} else {
		g.config.Clock.AfterFunc(there, func() { arrived <- g.answer(req) })
	}
	select {
	case a := <-arrived:
		if err := g.sleep(req.Context(), back+a.delay); err != nil {
			return nil, err
		}
		if a.resp == nil {
			return nil, errDropped
		}
		return a.resp, nil
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

var errDropped = fmt.Errorf("riottest: the connection was dropped: %w", io.ErrUnexpectedEOF)

// detach reads and closes the body, and returns a copy of req that may outlive the call.
func detach(req *http.Request) (*http.Request, error) {
	req = req.Clone(req.Context())
	if req.Body == nil {
		req.Body = http.NoBody
	}
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	req.Body = io.NopCloser(strings.NewReader(string(body)))
	return req, err
}

func (g *Gateway) latency() (there, back time.Duration) {
	if g.config.Latency == nil {
		return 0, 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.config.Latency()
}

func (g *Gateway) sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	timer := g.config.Clock.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.Chan():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ServeHTTP implements http.Handler. Unless the Host header is one of Riot's, the
// path's first segment is the routing value: use server.URL+"/{routing}" as the base URL.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	target := "https://" + req.Host + req.URL.RequestURI()
	if route.Host(&url.URL{Host: req.Host}) == "" {
		routing, rest, _ := strings.Cut(strings.TrimPrefix(req.URL.RequestURI(), "/"), "/")
		target = "https://" + routing + route.Domain + "/" + rest
	}
	u, err := url.Parse(target)
	if err != nil {
		http.NotFound(w, req)
		return
	}
	req = req.WithContext(req.Context())
	req.URL = u
	resp, err := g.RoundTrip(req)
	if err != nil {
		panic(http.ErrAbortHandler) // net/http's way to drop the connection
	}
	defer resp.Body.Close()
	for name, values := range resp.Header {
		w.Header()[name] = values
	}
	w.WriteHeader(resp.StatusCode)
	_, _ = io.Copy(w, resp.Body)
}

// An answer without a response is a dropped connection.
type answer struct {
	resp  *http.Response
	delay time.Duration
}

func (g *Gateway) answer(req *http.Request) answer {
	w := httptest.NewRecorder()
	refused, fault := g.admit(req, w.Header())
	switch {
	case refused != nil:
		writeError(w, refused.status, refused.message)
	case fault.Drop:
		return answer{delay: fault.Delay}
	case fault.Status != 0:
		fault.write(w)
	default:
		g.config.Service.ServeHTTP(w, req)
	}
	resp := w.Result()
	resp.Request = req
	if acceptsGzip(req.Header) {
		compress(resp, w.Body.Bytes())
	}
	return answer{resp, fault.Delay}
}

// admit does the gateway's part: it checks the key, counts the request and writes the headers.
func (g *Gateway) admit(req *http.Request, h http.Header) (refused *refusal, fault Fault) {
	host := route.Host(req.URL)
	if host == "" { // such as Data Dragon
		return &refusal{http.StatusNotFound, "Not Found"}, fault
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	a := Arrival{At: g.config.Clock.Now(), Key: keyOf(req), Host: host, Operation: route.Find(req.Method, req.URL).Operation, Request: req}
	g.totals.Requests++
	h.Set("Date", a.At.UTC().Format(http.TimeFormat))
	h.Set("X-Riot-Edge-Trace-Id", fmt.Sprintf("fake-%08d", g.totals.Requests))

	refused = g.checkLocked(a)
	if refused == nil {
		a.OverLimit = !g.countLocked(a, h)
	}
	switch {
	case a.OverLimit:
		refused = &refusal{http.StatusTooManyRequests, "Too Many Requests"}
		g.totals.OverLimit++
	case refused == nil:
		fault = g.nextFaultLocked(a)
	}
	if g.config.OnArrival != nil {
		g.config.OnArrival(a)
	}
	return refused, fault
}

func keyOf(req *http.Request) string {
	return cmp.Or(req.Header.Get("X-Riot-Token"), req.URL.Query().Get("api_key"))
}
