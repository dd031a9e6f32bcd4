package limiter

import "time"

// tailAt returns when a normal request may take one of the last room slots of
// w, which must hold some. Spending them at the pace would end in a stall, and
// while nothing is sent, nothing shows that a fixed window has started afresh.
func tailAt(w *window, now moment, room int) moment {
	r, sure := float64(room), w.log.freesAt(1)
	if !w.turn.ahead(now) {
		// Somebody else opened the window, so it may turn at any time. Gaps that
		// grow with r find the turn soon, and hold back few slots.
		return sure - w.intervals(r*r)
	}
	// Our own burst ran ahead. The rest last until the turn, at half the pace.
	return min(scoutAt(w), sure) - w.intervals(min(r*r-1, 2*r-1))
}

// scoutAt returns when to send the last slot of a window that we opened. The next
// window opens only when a request arrives, so waiting until the turn is certain
// leaves a gap. Sent just past the earliest turn, the last slot is safe in the old
// window and will probably open the new one. That pays if the gap is worth two slots.
func scoutAt(w *window) moment {
	doubt := w.turn.latest - w.turn.earliest
	if doubt <= w.intervals(2) {
		return w.turn.earliest - w.intervals(1)
	}
	return w.turn.earliest + doubt/8 // requests take far less time to arrive than replies to return
}

// intervals returns the time that n requests take at the window's own rate.
func (w *window) intervals(n float64) time.Duration {
	return time.Duration(min(n*float64(w.Span)/float64(w.Most), float64(never)))
}
