package limiter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/internal/route"
	"github.com/riotlimit/riotlimit/limiter/internal/pace"
	"github.com/riotlimit/riotlimit/limiter/internal/queue"
	"github.com/riotlimit/riotlimit/report"
)

// Pacing says how normal requests are spread within the limits.
type Pacing int

const (
	// Smooth lets an idle key burst, as a rule by three quarters of a window, so that
	// a short job runs at once. It spreads a longer run evenly.
	Smooth = Pacing(pace.Smooth)
	// Even spreads requests evenly from the first, and never bursts.
	Even = Pacing(pace.Even)
	// Bursty sends as fast as the limits allow.
	Bursty = Pacing(pace.Bursty)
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

	// These are as riotlimit's WithMaxWait, WithAttemptTimeout and WithBaseURL.
	MaxWait, AttemptTimeout time.Duration
	BaseURL                 string

	// Clock defaults to the registry's, and for a new registry to the real clock.
	Clock clockwork.Clock
	Hooks report.Hooks
}

// A Pacer is an http.RoundTripper that holds each request for Riot until it fits
// the limits of its key, and lets other requests pass. It is safe for concurrent use.
type Pacer struct {
	layer
	next          *call.Next
	config        PacerConfig
	hosts         *queue.Hosts
	clock         clockwork.Clock
	guess         []headers.Window
	budgets       map[string]queue.Budget
	carried       apikey.Carried
	ledgerAnswers atomic.Bool // the last claim had no error
}

var _ http.RoundTripper = (*Pacer)(nil)

// layer is embedded under this name so that the field is not exported.
type layer = call.Layer

// NewPacer returns a Pacer over base, where nil is as for riotlimit.New.
func NewPacer(base http.RoundTripper, config PacerConfig) (*Pacer, error) {
	config.QueueLength = cmp.Or(config.QueueLength, 100_000)
	if config.QueueLength < 0 || config.Pacing < Smooth || config.Pacing > Bursty {
		return nil, errors.New("limiter: QueueLength is negative, or Pacing is none of Smooth, Even and Bursty")
	}
	registry := cmp.Or(config.Registry, NewRegistry())
	p := &Pacer{config: config, hosts: &registry.hosts, budgets: map[string]queue.Budget{}, carried: apikey.NewCarried()}

	var err error
	if p.guess, err = headers.ParseLimits(cmp.Or(config.InitialLimit, "20:1,100:120")); err != nil {
		return nil, fmt.Errorf("limiter: InitialLimit: %w", err)
	}
	for typed, share := range config.Budgets {
		if err := call.CheckBudget(typed, share); err != nil {
			return nil, fmt.Errorf("limiter: Budgets: %w", err)
		}
		name := call.CleanName(typed)
		p.budgets[name] = queue.Budget{Name: name, Share: share}
	}
	settings, err := call.NewSettings(config.MaxWait, config.AttemptTimeout, config.BaseURL)
	if err != nil {
		return nil, fmt.Errorf("limiter: %w", err)
	}
	if p.clock, err = registry.Clock(config.Clock); err != nil {
		return nil, fmt.Errorf("limiter: %w", err)
	}
	p.ledgerAnswers.Store(config.Ledger != nil)
	p.layer, p.next = call.NewLayer(p, base, settings, p.clock)
	p.next.CheckBudget = p.checkBudget
	return p, nil
}

// RoundTrip implements http.RoundTripper.
func (p *Pacer) RoundTrip(req *http.Request) (*http.Response, error) {
	req, c, err := p.next.Join(req)
	if err != nil {
		return nil, err
	}
	if c.Host == "" {
		return p.next.Send(req, c)
	}
	if c.Keys == (apikey.Choice{}) { // no selector is above
		c.Keys, _ = c.Choice(req, nil, p.carried) // only a ring can cause an error
	}
	if err := p.checkBudget(c.Budget()); err != nil {
		return nil, call.Fail(req, err)
	}
	a := attempt{pacer: p, req: req, call: c}
	a.findCap()
	return a.run()
}

func (p *Pacer) checkBudget(name string) error {
	if _, known := p.budgets[name]; known || name == "" {
		return nil
	}
	return fmt.Errorf("%w: unknown budget %.24q, want one of %q", report.ErrBadRequest, name, slices.Sorted(maps.Keys(p.budgets)))
}

// request describes c to the queue.
func (p *Pacer) request(req *http.Request, c *call.Call, below *Cap) queue.Request {
	var places *queue.Cap
	if below != nil {
		places = below.places
	}
	return queue.Request{
		Class: queue.Class{
			Keys: c.Keys, Operation: c.Route.Operation, Budget: p.budgets[c.Budget()],
			Urgent: c.Urgent(), Mode: pace.Mode(p.config.Pacing), Cap: places,
			Gated: c.Urgent() && p.ledgerAnswers.Load(), OpensUnit: c.Unit != nil,
		},
		Unlisted: c.Route.Index == route.Unlisted,
		Tenant:   c.Hints.Tenant,
		Unit:     c.Unit,
		TimeLeft: call.TimeLeft(req.Context(), p.clock), WaitLeft: c.WaitLeft(),
		HadTurn: c.HadTurn, Twins: c.Twins,
		Guess: p.guess, MaxWaiting: p.config.QueueLength,
	}
}

// estimate returns how long c would wait if it were sent now: at least, and likely.
func (p *Pacer) estimate(req *http.Request, c *call.Call) (least, likely time.Duration) {
	if h := p.hosts.Find(c.Host); h != nil {
		return h.Estimate(p.request(req, c, nil))
	}
	return 0, 0
}
