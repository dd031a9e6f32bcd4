package limiter

import (
	"math"
	"time"
)

const (
	// Bursts are remembered for one to two of these: longer than a quiet spell
	// on a small site, and short enough that the quota soon returns to the crawl.
	burstMemory = 5 * time.Minute
	// The reserve is at most one part in this many of a window.
	reserveParts = 5
	// Normal traffic gets reserved slots this long before others free. That is
	// time enough to reach Riot, and too little for a person to notice.
	giveBack = 50 * time.Millisecond
	// Normal traffic gets at least one slot in this many.
	fairShare = 20
)

// A reserve measures urgent bursts, so that normal traffic can leave room for the next.
type reserve struct {
	backlog       float64 // how far urgent requests are ahead of the pace
	at            moment
	peak, oldPeak int
	peakSince     moment
}

func (r *reserve) urgent(now moment, perSecond float64) {
	r.forget(now)
	r.backlog, r.at = max(r.backlog-(now-r.at).Seconds()*perSecond, 0)+1, now
	r.peak = max(r.peak, int(math.Ceil(r.backlog)))
}

func (r *reserve) forget(now moment) {
	switch age := now - r.peakSince; {
	case age >= 2*burstMemory:
		r.peak, r.oldPeak, r.peakSince = 0, 0, now
	case age >= burstMemory:
		r.peak, r.oldPeak, r.peakSince = 0, r.peak, r.peakSince+burstMemory
	}
}

// burst returns the size of the largest recent burst.
func (r *reserve) burst(now moment) int {
	r.forget(now)
	return max(r.peak, r.oldPeak)
}

// reserved returns how many slots of w urgent bursts call for. If we know when
// the window turns, the reserve is given back and costs little, so it covers two
// bursts. Overload spends the window that bursts are measured in early, and the
// reserve must then last for all the rest of it.
func reserved(w *window, now moment, burst int, overloaded bool) int {
	switch {
	case !w.turn.ahead(now):
		return burst
	case overloaded:
		return w.Most
	}
	return 2 * burst
}

// spareAt returns when w can take a normal request and still have the reserved
// slots free. Before a known turn they are given back one by one: at twice the
// pace, or if that is slower than a single worker, at one each round trip.
func spareAt(w *window, now moment, busy, reserved int, roundTrip time.Duration) moment {
	at := w.roomAt(now, busy, reserved+1)
	if at > now && w.turn.ahead(now) {
		after := time.Duration(max(w.Most-w.used(now, busy)-1, 0))
		at = min(at, w.turn.earliest-after*min(w.intervals(0.5), roundTrip))
	}
	if at == never {
		return never
	}
	return at - giveBack
}
