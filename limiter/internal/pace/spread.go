package pace

import (
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// A spread is the state of a bucket's main window at one moment, as one request sees it.
type spread struct {
	Request
	now    quota.Time
	window *quota.Window
	reset  quota.Reset
	// interval is the gap at the nominal rate, and size how many such gaps fill the window.
	interval time.Duration
	size     int

	// margin is the slots kept for other processes, and left the unspent slots outside it.
	margin, left int
	// headroom is the part of left that is kept for urgent requests. Normal ones
	// get it only just before the reset, one slot each step.
	headroom int
	step     time.Duration
}

// measure returns the spread of p's bucket, and reports false if that has no limits.
func (p *Pace) measure(now quota.Time, r Request) (s spread, limited bool) {
	w, interval := p.bucket.Main()
	if w == nil {
		return s, false
	}
	s.Request, s.now, s.window, s.reset = r, now, w, w.Reset()
	s.interval, s.step = interval, interval
	s.size = min(int((w.Limit().Span+interval/2)/interval), w.Limit().Max)
	s.margin = p.margin(s.size, w)
	if s.inherited() {
		s.reset.Likely = s.reset.Latest
	}
	s.left = s.size - s.margin - w.Count()
	s.headroom = min(2*p.headroom.burst(now), s.size/2)
	if s.headroom > 0 && r.Mode != Even {
		// Short steps keep the headroom for longest, but the workers must keep up with
		// them. One worker is sure to send every two round trips, and two or more every one.
		workers := min(max(r.Waiting, 1), 2)
		s.step = min(interval/2, 2*r.RoundTrip/time.Duration(workers))
	}
	return s, true
}

// slots returns a fraction of the window in requests, and at least one.
func (s *spread) slots(fraction float64) float64 { return max(fraction*float64(s.size), 1) }

// inherited reports whether a process that has gone opened the window. It may then
// reset at any time, and only a request can see that, so the slots must last.
func (s *spread) inherited() bool { return s.reset.Inherited && s.margin == 0 }

// resetAhead is false from a likely reset until a count shows the next window, and if there are no counts.
func (s *spread) resetAhead() bool { return s.now < s.reset.Likely }

// opensNext reports whether the window's last request should try to open the next.
//
// The next window opens only when a request arrives, and the log frees a slot
// only at the latest reset. If that would leave a gap worth two slots, the last
// request is aimed at the likely reset. It is safe in the old window, and will
// probably land in the new one.
func (s *spread) opensNext() bool { return s.reset.Latest-s.reset.Earliest > 2*s.interval }

// lastSlotAt returns when to send the window's last request.
func (s *spread) lastSlotAt() quota.Time {
	if s.opensNext() {
		return s.reset.Likely
	}
	return s.reset.Earliest - s.step
}

// dueAt returns when the next normal request is due, if the last left at the given time.
func (s *spread) dueAt(last quota.Time) quota.Time { return last + s.gap(last) }

// gap returns the time from a normal request that left at last to the next.
func (s *spread) gap(last quota.Time) time.Duration {
	switch {
	case s.resetAhead() && s.left > s.headroom:
		return s.evenGap(last)
	case !s.resetAhead() && last >= s.reset.Earliest: // there is no reset to aim for
		return s.interval
	}
	return s.fastest(s.step) // at the turn of a window, spareAt does the timing
}

// evenGap divides the time that is left by the slots that are left.
func (s *spread) evenGap(last quota.Time) time.Duration {
	timeLeft, slots := s.toSpread(max(last, s.now-s.window.Limit().Span))
	gap := timeLeft / time.Duration(slots)
	if s.margin > 0 {
		return yield(gap, s.interval, timeLeft)
	}
	return max(gap, s.fastest(s.interval))
}

// toSpread returns the slots that normal requests may use before the headroom, and the time that they have.
func (s *spread) toSpread(from quota.Time) (timeLeft time.Duration, slots int) {
	timeLeft, slots = s.lastSlotAt()-time.Duration(s.headroom)*s.step-from, s.left-s.headroom
	if s.opensNext() && s.headroom+s.margin == 0 && slots > 1 {
		// A request in flight may be counted twice, and so keep the last one from
		// leaving on time. The others finish early enough to have their replies.
		return timeLeft - 2*s.RoundTrip, slots - 1
	}
	return timeLeft, slots
}

// fastest returns the shortest gap with which to make up for a stall: half of the usual one, except for Even.
func (s *spread) fastest(usual time.Duration) time.Duration {
	if s.Mode == Even {
		return usual
	}
	return usual / 2
}

// timeFor returns about how long n more gaps take: at the present one until the reset, and then at the nominal rate.
func (s *spread) timeFor(n int) time.Duration {
	inWindow := 0
	if s.resetAhead() {
		inWindow = min(n, max(s.left-s.headroom, 0))
	}
	later := min(time.Duration(n-inWindow), quota.Never/2/s.interval)
	return min(time.Duration(inWindow)*s.gap(s.now), s.window.Limit().Span) + later*s.interval
}

// spareAt returns when a normal request would leave the margin and the headroom whole.
func (p *Pace) spareAt(s *spread) quota.Time {
	switch {
	case !s.resetAhead():
		return min(s.window.RoomAt(s.now, s.margin+1), p.bucket.NextLook(s.window, s.firstLook()))
	case s.left <= 0 && s.margin > 0:
		return s.reset.Likely
	case s.left > 0 && s.left <= s.headroom:
		return s.lastSlotAt() - time.Duration(s.left-1)*s.step
	}
	return s.now
}

// firstLook says when a normal request may first dip into the margin to look for the reset.
// Once half of the margin has gone, one that came too early could draw a 429.
func (s *spread) firstLook() quota.Look {
	if s.inherited() || s.margin > 0 && s.left < -s.margin/2 {
		return quota.AtLatestReset
	}
	return quota.SoonAfter
}
