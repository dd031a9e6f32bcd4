// Package pace says when a request should leave. It reads a quota.Bucket and
// can only delay what that allows, so no rule here can cause a 429.
//
// The main rule spreads what is left of a window over the time that is left of
// it (spread.go). "Left" comes from Riot's count, so this one rule makes way for
// urgent requests, for other processes and for a burst, and makes up for a stall.
// The others are:
//
//   - A bucket that has been idle has credit for a burst (credit.go).
//   - Normal requests leave headroom for urgent bursts (headroom.go).
//   - Beside other processes they leave a margin, and keep few in flight (others.go).
//   - They pause while their operation is down (outage.go).
//
// The nominal rate is the one that uses the slowest limit evenly, and the interval
// is the time between two requests at that rate: 1.2 s for 100 requests in 120 s.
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
	Smooth Mode = iota // on idle credit
	Even               // never
	Bursty             // always
)

const (
	// UrgentRun is how many urgent requests may leave in a row while a normal one waits.
	UrgentRun = 19
	// Real timers fire late. A request that leaves less than this after its time
	// does not push back the next, or Even would fall short of the nominal rate.
	timerSlack = 10 * time.Millisecond
)

// A Request is what the pace needs to know of one.
type Request struct {
	Urgent bool
	Mode   Mode
	// Gated says that it is urgent, and that a ledger will check it against what other processes have sent.
	Gated bool
	// RoundTrip is the usual time from a send to its reply.
	RoundTrip time.Duration
	Demand
}

// Demand describes all the normal requests that wait for a bucket, whatever their
// line. Were it one line's, a short line would always be due before a long one.
type Demand struct {
	Waiting int
	// Crowd also counts the requests in flight. Each key of a pool counts an equal part of the pool's.
	Crowd float64
	// TimeLimit is the shortest that any of them came with, or quota.Never.
	TimeLimit time.Duration
}

// A Pace times the requests of one bucket.
type Pace struct {
	bucket   *quota.Bucket
	credit   credit
	headroom headroom
	outage   outage

	pacedAt   quota.Time // when the last normal request left
	urgentRun int        // urgent requests since then
	// See ServiceBusy.
	pausedUntil, busyUntil quota.Time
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
		at = max(at, p.PausedUntil())
	}
	s, limited := p.measure(now, r)
	if !limited || r.Gated {
		return at
	}
	if r.Urgent || p.Owed() {
		return max(at, p.urgentAt(&s))
	}
	if !p.mayBurst(&s) {
		at = max(at, s.dueAt(p.pacedAt))
	}
	return max(at, p.spareAt(&s), p.besideOthersAt(&s))
}

func (p *Pace) mayBurst(s *spread) bool {
	if s.Mode != Smooth {
		return s.Mode == Bursty
	}
	// A backlog leaves the last tenth of an inherited window, with which to find its reset.
	wouldStall := s.inherited() && s.left <= s.size/10 && s.Waiting > s.left
	return p.credit.left(s) >= 1 && !s.keyIsAhead() && !wouldStall
}

// Owed reports whether so many urgent requests have left in a row that a normal one goes next.
func (p *Pace) Owed() bool { return p.urgentRun >= UrgentRun }

// Estimate returns about when the last of r.Waiting requests like r will be due.
func (p *Pace) Estimate(now quota.Time, r Request) quota.Time {
	s, limited := p.measure(now, r)
	if r.Urgent || !limited {
		return now
	}
	at, paced := max(now, p.spareAt(&s)), r.Waiting
	if r.Mode == Smooth {
		paced -= max(int(p.credit.left(&s)), 0)
	}
	if r.Mode == Bursty || paced <= 0 {
		return at
	}
	return max(at, s.dueAt(p.pacedAt)) + s.timeFor(paced-1)
}

// Holder names what delays a normal request, for an error message.
func (p *Pace) Holder(now quota.Time, r Request) string {
	switch s, limited := p.measure(now, r); {
	case !limited || p.spareAt(&s) <= now:
		return "pace"
	case s.margin > 0 && s.left <= 0:
		return "margin kept for other processes"
	}
	return "room kept for urgent requests"
}

// Send notes that r leaves. It must come before the bucket's Send.
func (p *Pace) Send(now quota.Time, r Request) {
	p.urgentRun++
	if !r.Urgent {
		p.urgentRun = 0
	}
	if !r.Urgent && p.outage.down(now) {
		p.outage.pauseLonger(now)
	}
	s, limited := p.measure(now, r)
	if !limited {
		return
	}
	switch {
	case r.Urgent:
		p.headroom.urgent(now, s.interval)
		p.credit.spend(&s)
		return
	case r.Mode == Bursty:
		p.credit.leaveOne(&s)
	default:
		p.credit.spend(&s)
	}
	due := s.dueAt(p.pacedAt)
	p.pacedAt = now
	if due <= now && now-due < timerSlack {
		p.pacedAt = due
	}
}

// Holds notes that the bucket keeps a request waiting until the given time, or
// has refused one that would have waited so long. It earns no credit meanwhile.
func (p *Pace) Holds(now, until quota.Time) {
	if s, limited := p.measure(now, Request{}); limited {
		p.credit = p.credit.at(&s)
		p.credit.earnsFrom = max(p.credit.earnsFrom, until)
	}
}

// Burst returns the size of the largest recent burst of urgent requests.
func (p *Pace) Burst(now quota.Time) int { return p.headroom.burst(now) }
