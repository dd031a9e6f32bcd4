package pace

import (
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// A spread is the state of a bucket's main window at one moment, as normal requests see it.
type spread struct {
	now       quota.Time
	window    *quota.Window
	reset     quota.Reset
	roundTrip time.Duration
	even      bool // the mode is Even, so nothing is made up for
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

// measure fills in s for p's bucket, and reports false if that has no limits.
func (s *spread) measure(p *Pace, now quota.Time, r Request) (limited bool) {
	w, interval := p.bucket.Main()
	if w == nil {
		return false
	}
	s.now, s.window, s.reset = now, w, w.Reset()
	s.roundTrip, s.even = r.RoundTrip, r.Mode == Even
	s.interval, s.step = interval, interval
	s.size = min(int((w.Limit().Span+interval/2)/interval), w.Limit().Max)
	s.margin = p.margin(s.size, w)
	if s.inherited() || s.logLags() {
		s.reset.Likely = s.reset.Latest
	}
	s.left = s.size - s.margin - w.Count()
	s.headroom = min(2*p.headroom.burst(now), s.size/2)
	if s.headroom > 0 && !s.even {
		// As late as possible, but slowly enough for a single worker, or for two if more are waiting.
		s.step = min(interval/2, 2*r.RoundTrip/time.Duration(min(max(r.Backlog, 1), 2)))
	}
	return true
}

// inherited reports whether a process that has gone opened the window. It may then
// reset at any time, and only a request can see that, so the slots must last.
func (s *spread) inherited() bool { return s.reset.Inherited && s.margin == 0 }

// logLags reports whether a cache has answered some requests. Their slots stay in
// the log, so a full window would stall long after its reset.
func (s *spread) logLags() bool { return s.window.Uncounted() > 2 }

// resetAhead is false if the windows are rolling or give no counts.
func (s *spread) resetAhead() bool { return s.now < s.reset.Likely }

// opensNext reports whether the window's last request should try to open the next.
//
// The next window opens only when a request arrives, and the log frees a slot
// only at the latest reset. If that would leave a gap worth two slots, the last
// request is aimed at the likely reset. It is safe in the old window, and will
// probably land in the new one.
func (s *spread) opensNext() bool {
	return s.reset.Latest-s.reset.Earliest > 2*s.interval || s.logLags()
}

// lastSlotAt returns when to send the window's last request.
func (s *spread) lastSlotAt() quota.Time {
	if s.opensNext() {
		return s.reset.Likely
	}
	return s.reset.Earliest - s.step
}

// dueAt returns when the next normal request is due, if the last left at the given time.
func (s *spread) dueAt(last quota.Time) quota.Time { return last + s.gap(last) }

// gap is the time that is left divided by the slots that are left, at up to twice the usual rate.
func (s *spread) gap(last quota.Time) time.Duration {
	slots := s.left - s.headroom
	switch {
	case !s.resetAhead() && last >= s.reset.Earliest: // there is nothing to aim for
		return s.interval
	case !s.resetAhead() || slots <= 0: // spareAt times these
		return s.twiceAsFast(s.step)
	}
	last = max(last, s.now-s.window.Limit().Span)
	timeLeft := s.lastSlotAt() - time.Duration(s.headroom)*s.step - last
	if s.opensNext() && s.headroom+s.margin == 0 && slots > 1 {
		// A request in flight may be counted twice, and so keep the last one from
		// leaving on time. The others finish early enough to have their replies.
		timeLeft -= 2 * s.roundTrip
		slots--
	}
	gap := timeLeft / time.Duration(slots)
	if s.margin > 0 {
		return yield(gap, s.interval, timeLeft)
	}
	return max(gap, s.twiceAsFast(s.interval))
}

// twiceAsFast returns the shortest gap with which to make up for a stall.
func (s *spread) twiceAsFast(usual time.Duration) time.Duration {
	if s.even {
		return usual
	}
	return usual / 2
}

// timeFor returns about how long n more gaps take.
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
		// Room that is kept cannot be given back in time, so it covers one urgent burst and not two.
		keep := s.margin + min(s.headroom/2, s.size/5)
		reset := s.reset
		if s.left < -s.margin/2 && s.margin > 0 { // half of the margin has gone, so a request before the reset could draw a 429
			reset.Likely = reset.Latest
		}
		return min(s.window.RoomAt(s.now, keep+1), p.lookAt(s.window, reset))
	case s.left <= 0 && s.margin > 0:
		return s.reset.Likely
	case s.left > 0 && s.left <= s.headroom:
		return s.lastSlotAt() - time.Duration(s.left-1)*s.step
	}
	return s.now
}

// lookAt returns when one request may dip into the room that is kept, since only
// a request can show that a window has reset. Each that comes too early costs a
// slot, so three are allowed: soon after the likely reset, halfway to the latest, and at the latest.
func (p *Pace) lookAt(w *quota.Window, reset quota.Reset) quota.Time {
	halfway := (reset.Likely + reset.Latest) / 2
	soon := min(reset.Likely+w.Limit().Span/20, halfway)
	for _, at := range [...]quota.Time{soon, halfway, reset.Latest} {
		if p.bucket.SentAt() < at {
			return at
		}
	}
	return quota.Never
}
