// Package rig runs a transport against riottest in virtual time, for the tests of
// the root package and of package cache.
package rig

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/riottest"
)

// The key, URLs and limit that most tests use.
const (
	Key       = "RGAPI-11111111-2222-3333-4444-555555555555"
	Europe    = "https://europe.api.riotgames.com"
	MatchPath = "/lol/match/v5/matches/EUW1_1"

	MatchOp     = "match-v5.getMatch"
	TimelineOp  = "match-v5.getTimeline"
	MatchURL    = Europe + MatchPath
	TimelineURL = MatchURL + "/timeline"
	AccountURL  = Europe + "/riot/account/v1/accounts/by-riot-id/Some%20One/EUW"

	Roomy = "100000:10"
)

// Bursty switches the pace off.
var Bursty = riotlimit.WithPacing(limiter.Bursty)

// NoRetries switches the retrier off.
var NoRetries = riotlimit.WithRetries(0)

// High is the header of an urgent request.
var High = []string{"X-Priority", "high"}

// Opts saves naming the type of a list of options.
func Opts(all ...riotlimit.Option) []riotlimit.Option { return all }

// A Setup describes a gateway and a transport over it.
type Setup struct {
	App           string            // the limit of every key; Roomy by default
	Keys          map[string]string // in place of App
	Methods       map[string]string
	Latency       time.Duration // each way
	CountsRefused bool
	Base          Base
	Opts          []riotlimit.Option
	// Keyless leaves out WithKey(Key).
	Keyless bool
}

// Pool is a setup of several keys with one limit, and no pace.
func Pool(limit string, keys ...string) Setup {
	return Setup{App: limit, Keyless: true, Opts: Opts(riotlimit.WithKeyPool(keys...), Bursty)}
}

// A Rig is a setup that runs in virtual time.
type Rig struct {
	T         *testing.T
	Gateway   *riottest.Gateway
	Transport *riotlimit.Transport
	Start     time.Time

	mu   sync.Mutex // guards sent
	sent []Sent
}

// Play runs a test in a bubble. It fails if a limit was broken, or a goroutine is left blocked.
func (s Setup) Play(t *testing.T, test func(*testing.T, *Rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := s.Build(t)
		test(t, r)
		time.Sleep(time.Minute) // requests on the wire land
		Equal(t, "requests over a limit", r.Gateway.Totals().OverLimit, 0)
	})
}

// Build is for a test that has its own bubble, since it means to break a limit.
func (s Setup) Build(t *testing.T) *Rig {
	if s.App == "" {
		s.App = Roomy
	}
	if s.Keys == nil {
		s.Keys = map[string]string{"*": s.App}
	}
	if !s.Keyless {
		s.Opts = append([]riotlimit.Option{riotlimit.WithKey(Key)}, s.Opts...)
	}
	r := &Rig{T: t, Start: time.Now()}
	r.Gateway = Must(riottest.New(riottest.Config{
		Keys: s.Keys, MethodLimits: s.Methods, CountsRefused: s.CountsRefused,
		Latency: func() (there, back time.Duration) { return s.Latency, s.Latency },
	}))
	r.Transport = Must(riotlimit.New(TransportFunc(func(req *http.Request) (*http.Response, error) {
		r.mu.Lock()
		r.sent = append(r.sent, Sent{r.Now(), req})
		r.mu.Unlock()
		if s.Base != nil {
			return s.Base(req, r.Gateway)
		}
		return r.Gateway.RoundTrip(req)
	}), s.Opts...))
	return r
}

// Bare is a rig that keeps no record, so that the heap shows only the transport.
func Bare(t *testing.T, base http.RoundTripper, opts ...riotlimit.Option) *Rig {
	return &Rig{T: t, Start: time.Now(), Transport: Must(riotlimit.New(base, opts...))}
}

// With returns a rig whose requests go through a sibling. Ask r itself what was sent.
func (r *Rig) With(opts ...riotlimit.Option) *Rig {
	return &Rig{T: r.T, Gateway: r.Gateway, Transport: Must(r.Transport.With(opts...)), Start: r.Start}
}

// Now returns the time since the rig was built.
func (r *Rig) Now() time.Duration { return time.Since(r.Start) }

// Script queues faults at the gateway.
func (r *Rig) Script(faults ...riottest.Fault) {
	if err := r.Gateway.Script(faults...); err != nil {
		r.T.Fatal(err)
	}
}

// Sent is a request as it left the transport.
type Sent struct {
	At time.Duration
	*http.Request
}

// AllSent returns the requests that have left the transport, in order.
func (r *Rig) AllSent() []Sent {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.sent)
}

// SentTimes returns when each request left.
func (r *Rig) SentTimes() []time.Duration {
	var times []time.Duration
	for _, s := range r.AllSent() {
		times = append(times, s.At)
	}
	return times
}

// SentKeys returns the key that each request left with.
func (r *Rig) SentKeys() []string {
	var keys []string
	for _, s := range r.AllSent() {
		keys = append(keys, s.Header.Get("X-Riot-Token"))
	}
	return keys
}

// SentQueries returns the query of each request that was sent, which tests use as its name.
func (r *Rig) SentQueries() string {
	var all []string
	for _, s := range r.AllSent() {
		all = append(all, s.URL.RawQuery)
	}
	return strings.TrimSpace(strings.Join(all, " "))
}

// AppWindow returns the first window of the first key on the first host.
func (r *Rig) AppWindow() limiter.WindowState {
	return r.Transport.Registry().Snapshot()[0].Buckets[0].Windows[0]
}
