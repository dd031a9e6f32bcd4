// Package pace says when a request should leave. It reads a quota.Bucket and
// can only delay what that allows, so no rule here can cause a 429.
//
// The main rule spreads what is left of a window over the time that is left of
// it (spread.go). "Left" comes from Riot's count, so this one rule makes way for
// urgent requests, for other processes and for a burst, and makes up for a stall.
// The others are:
//
//   - An idle bucket may burst, and a deadline may overdraw that (credit.go).
//   - Normal requests leave room for urgent bursts (headroom.go).
//   - Processes that share a key leave a margin, and keep few requests in flight (sharing.go).
//
// Like package quota, it takes the time as an argument and has no lock.
package pace

import (
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// A Mode says when a normal request may go ahead of the even spread.
type Mode int

// The modes are those of limiter.Pacing.
const (
	Smooth Mode = iota // on idle credit, or for a deadline
	Even               // never
	Bursty             // always
)

const (
	// FairShare says that normal requests get at least one slot in this many.
	FairShare = 20
	// Real timers fire late. A request that leaves less than this after its time
	// does not push back the next, or Even would fall short of the limit's rate.
	timerSlack = 10 * time.Millisecond
	// A service that asks for another wait within this time is still in the same outage.
	sameOutage = time.Minute
)

// A Request is what the pace needs to know of one.
type Request struct {
	Urgent bool
	Mode   Mode
	// Gated says that it is urgent, and that a ledger will check it against what other processes have sent.
	Gated bool
	// Since is when it began to wait.
	Since quota.Time
	// Backlog is how many requests like it are waiting.
	Backlog int
	// Pressed says that the pace would make it, or one behind it, miss a deadline.
	Pressed bool
	// RoundTrip is the usual time from a send to its reply.
	RoundTrip time.Duration
}

// A Pace times the requests of one bucket.
type Pace struct {
	bucket   *quota.Bucket
	credit   credit
	headroom headroom

	pacedAt     quota.Time // when the last normal request left
	heldUntil   quota.Time
	outageUntil quota.Time
	overtaken   int // urgent requests since the last normal one
}

// New returns the pace of a bucket that has been idle.
func New(bucket *quota.Bucket) *Pace {
	return &Pace{bucket: bucket, pacedAt: -quota.Never}
}

// DueAt returns now if r should leave, and otherwise when to ask again unless a
// request ends sooner.
func (p *Pace) DueAt(now quota.Time, r Request) quota.Time {
	at := now
	if !r.Urgent {
		at = max(at, p.heldUntil)
	}
	var s spread
	limited := s.measure(p, now, r)
	if !limited || r.Gated {
		return at
	}
	if r.Urgent || p.Owed() {
		return max(at, p.urgentAt(&s))
	}
	if !p.mayBurst(&s, r) {
		at = max(at, s.dueAt(p.pacedAt))
	}
	return max(at, p.spareAt(&s), p.besideOthersAt(&s))
}

func (p *Pace) mayBurst(s *spread, r Request) bool {
	if r.Mode != Smooth {
		return r.Mode == Bursty
	}
	// A backlog leaves the last tenth of an inherited window, with which to find its reset.
	wouldStall := s.inherited() && s.left <= s.size/10 && r.Backlog > s.left
	hasCredit := p.credit.left(s) >= 1 && !s.keyIsAhead() && !wouldStall
	return hasCredit || r.Pressed && p.credit.mayOverdraw(s, r.Since)
}

// Owed reports whether so many urgent requests have left in a row that a normal one goes next.
func (p *Pace) Owed() bool { return p.overtaken >= FairShare-1 }

// Estimate returns about when the n-th request like r from now will be due.
func (p *Pace) Estimate(now quota.Time, r Request, n int) quota.Time {
	var s spread
	limited := s.measure(p, now, r)
	if r.Urgent || !limited {
		return now
	}
	at := max(now, p.heldUntil, p.spareAt(&s))
	if r.Mode == Smooth {
		n -= int(p.credit.left(&s))
	}
	if r.Mode == Bursty || n <= 0 {
		return at
	}
	return max(at, s.dueAt(p.pacedAt)) + s.timeFor(n-1)
}

// Holder names what delays a normal request, for an error message.
func (p *Pace) Holder(now quota.Time, r Request) string {
	var s spread
	limited := s.measure(p, now, r)
	switch {
	case p.heldUntil > now:
		return "pause after a 429 or 503"
	case !limited || p.spareAt(&s) <= now:
		return "pace"
	case s.margin > 0 && s.left <= 0:
		return "margin kept for other processes"
	}
	return "room kept for urgent requests"
}

// Send notes that r leaves. It must come before the bucket's Send.
func (p *Pace) Send(now quota.Time, r Request) {
	var s spread
	limited := s.measure(p, now, r)
	p.overtaken++
	if !r.Urgent {
		p.overtaken = 0
	}
	if !limited {
		return
	}
	due := s.dueAt(p.pacedAt)
	switch {
	case r.Urgent:
		p.headroom.urgent(now, s.interval)
		p.credit.spend(&s, false)
		return
	case r.Mode == Bursty:
		p.credit.giveTurn(&s)
	default:
		p.credit.spend(&s, due > now)
	}
	p.pacedAt = now
	if due <= now && now-due < timerSlack {
		p.pacedAt = due
	}
}

// Wait notes that the bucket keeps a request waiting until the given time, or
// has refused one that would have waited so long. It earns no credit meanwhile.
func (p *Pace) Wait(now, until quota.Time) {
	var s spread
	if s.measure(p, now, Request{}) {
		p.credit.wait(&s, until)
	}
}

// Outage notes that the service behind p's operation asked to wait until the given
// time. The first time in an outage, it holds the normal requests of the whole
// application as well, in case the trouble is wider.
func (p *Pace) Outage(now, until quota.Time, app *Pace) {
	if now >= p.outageUntil {
		app.heldUntil = max(app.heldUntil, until)
	}
	p.outageUntil = max(p.outageUntil, until+sameOutage)
}

// Burst returns the size of the largest recent burst of urgent requests.
func (p *Pace) Burst(now quota.Time) int { return p.headroom.burst(now) }
