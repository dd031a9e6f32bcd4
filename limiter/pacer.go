package limiter

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/event"
	"github.com/riotlimit/riotlimit/internal/wire"
	"github.com/riotlimit/riotlimit/report"
)

// PacerConfig sets up a Pacer. A zero field takes its default.
type PacerConfig struct {
	// Registry defaults to a new one.
	Registry *Registry
	// InitialLimit is a key's application limit until a reply tells the real
	// one. The default is a development key's, "20:1,100:120".
	InitialLimit string
	// IgnoreCounts makes the pacer go by its own log alone.
	IgnoreCounts bool
	Pacing       Pacing
	// QueueLength is the most waiters for each host and priority. The default is 100,000.
	QueueLength int
	// Budgets gives each named class of traffic its share of every limit, above 0 and at most 1.
	Budgets map[string]float64
	// Ledger, if set, shares the limits with other processes.
	Ledger Ledger

	// Clock defaults to the registry's, and for a new registry to the real clock.
	Clock clockwork.Clock
	Hooks report.Hooks
}

// A Pacer is an http.RoundTripper that holds each request for Riot until it fits
// the limits of its key, and lets other requests pass. It is safe for concurrent use.
type Pacer struct {
	call.Layer
	next     http.RoundTripper
	cap      *Cap // nil unless the base is one; next is then the cap's base
	config   PacerConfig
	registry *Registry
	clock    clockwork.Clock
	guess    []wire.Limit
	budgets  map[string]budget
	carried  carriedKeys
}

var _ http.RoundTripper = (*Pacer)(nil)

// NewPacer returns a Pacer over base, where nil means http.DefaultTransport.
func NewPacer(base http.RoundTripper, config PacerConfig) (*Pacer, error) {
	config.QueueLength = cmp.Or(config.QueueLength, 100_000)
	if config.QueueLength < 0 || config.Pacing < Smooth || config.Pacing > Bursty {
		return nil, errors.New("limiter: QueueLength is negative, or Pacing is none of Smooth, Even and Bursty")
	}
	p := &Pacer{next: call.Next(base), config: config, registry: cmp.Or(config.Registry, NewRegistry())}
	if c, ok := base.(*Cap); ok {
		p.cap, p.next = c, c.next
	}
	var err error
	if p.guess, err = wire.ParseLimits(cmp.Or(config.InitialLimit, "20:1,100:120")); err != nil {
		return nil, fmt.Errorf("limiter: InitialLimit: %w", err)
	}
	if p.budgets, err = cleanBudgets(config.Budgets); err != nil {
		return nil, fmt.Errorf("limiter: Budgets: %w", err)
	}
	if p.clock, err = p.registry.Clock(config.Clock); err != nil {
		return nil, fmt.Errorf("limiter: %w", err)
	}
	return p, nil
}

// RoundTrip implements http.RoundTripper.
func (p *Pacer) RoundTrip(req *http.Request) (*http.Response, error) {
	c, err := call.For(req)
	if err != nil {
		return nil, err
	}
	if c.Host == "" {
		return p.next.RoundTrip(&c.Req)
	}
	if c.Keys == (apikey.Choice{}) { // no selector above
		c.Keys = p.carried.of(c)
	}
	var a pass
	resp, err := p.attempt(c, &a)
	if !a.sent {
		return nil, err
	}
	if resp == nil || resp.StatusCode >= http.StatusTooManyRequests {
		c.RetryIn, _ = p.estimate(c, leastWait) // an error will meet the retry itself
	}
	for _, change := range a.changes {
		if change != nil {
			change.Request = event.Request(c)
			event.Fire(p.config.Hooks.LimitChange, *change, resp)
		}
	}
	event.Reply(p.config.Hooks.Reply, c, resp, a.took)
	return resp, err
}

// attempt obtains a pass, sends, and ends the pass, even if something panics.
func (p *Pacer) attempt(c *call.Call, a *pass) (resp *http.Response, err error) {
	defer func() {
		if a.end(p, resp); !a.sent {
			_ = c.Fail(nil)
		}
	}()
	queued := c.Queued
	c.Key = nil
	if err = a.obtain(p, c); err == nil {
		c.Key = a.ticket.key
	}
	if p.reportAdmission(c, c.Queued-queued, err); err != nil {
		return nil, err
	}
	if p.config.Hooks.Reply != nil { // nothing else needs these readings of the clock
		defer func(start time.Time) { a.took = p.clock.Since(start) }(p.clock.Now())
	}
	a.sent = true
	return p.next.RoundTrip(&c.Req)
}

func (p *Pacer) reportAdmission(c *call.Call, waited time.Duration, err error) {
	if p.config.Hooks.Admission == nil || errors.Is(err, report.ErrBadRequest) {
		return
	}
	admission := report.Admission{Request: event.Request(c), Outcome: report.Admitted, Waited: waited}
	if refused := (*report.RefusedError)(nil); errors.As(err, &refused) {
		admission.Outcome = refused.Outcome
	} else if err != nil {
		admission.Outcome = report.Cancelled
	}
	p.config.Hooks.Admission(admission)
}
