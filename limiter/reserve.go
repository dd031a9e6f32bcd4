package limiter

import (
	"math"
	"time"
)

var (
	// Bursts are remembered for one to two of these: longer than a quiet spell
	// on a small site, and short enough that the quota soon returns to the crawl.
	burstMemory = 5 * time.Minute
	// The reserve is at most one part in this many of a window.
	reserveParts = 5
	// An urgent burst may wait this long for reserved slots to free.
	reserveSlack = 100 * time.Millisecond
	giveBack     = 100 * time.Millisecond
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

// slots returns how many to leave free in a window that allows most.
func (r *reserve) slots(now moment, most int) int {
	r.forget(now)
	return min(max(r.peak, r.oldPeak), most/reserveParts)
}

// spareAt returns when w can take a normal request and still have the reserved
// slots free. Around the window's turn they are given back: unused, they would be lost.
func spareAt(w *window, now moment, busy, reserved int) moment {
	at := w.roomAt(now, busy, reserved+1)
	if at != never {
		at -= reserveSlack
	}
	if w.turn.latest != 0 && now <= w.turn.latest+time.Second {
		at = min(at, w.turn.earliest-giveBack)
	}
	return at
}
