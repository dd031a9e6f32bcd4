package limiter

import (
	"math"
	"time"
)

// Pacing says how normal requests are spread within the limits.
type Pacing int

const (
	// Smooth lets an idle key burst, so that a short script runs at once, and
	// spreads a longer run evenly.
	Smooth Pacing = iota
	// Even spreads requests evenly from the first.
	Even
	// Bursty sends as fast as the limits allow.
	Bursty
)

const (
	// An idle bucket may burst this share of a window: enough for a script,
	// and little enough to leave most of the window to others.
	burstShare = 0.4
	// A bucket that was held up may run this far ahead of its pace. That makes
	// up for late timers and for the wait at a window's turn.
	catchUp = 300 * time.Millisecond
)

// A tempo is the pace that a set of windows allows. The zero value allows any.
type tempo struct {
	perSecond float64
	// most and span are those of the window that bursts are measured in.
	most float64
	span time.Duration
}

// tempoOf takes the rate of the slowest window. It measures bursts in the
// shortest window that is nearly as slow: with 500:10 and 30000:600, a share of
// the longer one would be minutes of bursts.
func tempoOf(windows []window) tempo {
	if len(windows) == 0 {
		return tempo{}
	}
	t := tempo{perSecond: math.Inf(1)}
	for i := range windows {
		t.perSecond = min(t.perSecond, windows[i].perSecond())
	}
	for i := range windows {
		if w := &windows[i]; w.perSecond() < 2*t.perSecond {
			t.most, t.span = float64(w.Most), w.Span
			break
		}
	}
	return t
}

func (w *window) perSecond() float64 { return float64(w.Most) / w.Span.Seconds() }

func (t tempo) earned(d time.Duration) float64 { return float64(d) * 1e-9 * t.perSecond }

func (t tempo) burst() float64 { return max(burstShare*t.most, 1) }

// A pace is a token bucket whose credit grows past the catch-up only while it
// holds nobody up. Otherwise every stall would end in a burst, and the burst
// would cause the next stall.
type pace struct {
	credit    float64
	at        moment // when credit was last brought up to date
	heldUntil moment
}

// refill brings the credit up to now. Even while it is held, it may save up for spare requests.
func (p *pace) refill(now moment, t tempo, spare int) {
	if held := min(now, p.heldUntil) - p.at; held > 0 {
		ceiling := max(p.credit, 1+t.earned(catchUp)+float64(spare))
		p.credit, p.at = min(p.credit+t.earned(held), ceiling), p.at+held
	}
	p.credit, p.at = min(p.credit+t.earned(now-p.at), t.burst()), now
}

// dueAt returns when the n-th request from now may leave. The credit must be up to date.
func (p *pace) dueAt(n int, t tempo) moment {
	// The tolerance keeps rounding from asking for a second, tiny wait.
	if short := float64(n) - p.credit; short > 1e-6 && t.perSecond > 0 {
		return p.at + moment(min(math.Ceil(short/t.perSecond*1e9), float64(never/2)))
	}
	return p.at
}

// charge spends one request's credit. Requests that skip the pace run up a debt,
// of at most a window, so that paced ones make way.
func (p *pace) charge(t tempo, mode Pacing) {
	if mode == Even { // no credit but what makes up for being let go late
		late := p.at - p.heldUntil
		if p.heldUntil == 0 || late < 0 || late > catchUp {
			late = 0
		}
		p.credit = min(p.credit, 1+t.earned(late))
	}
	p.credit = max(p.credit-1, -t.most)
	p.heldUntil = min(p.heldUntil, p.at)
}
