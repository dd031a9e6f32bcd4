package limiter

import "time"

// A stance is what the pace and the reserve need to know of a lane.
type stance struct {
	backlog   int
	roundTrip time.Duration // a slow one
	sustained bool          // requests keep coming, as in a crawl
	hurryAt   moment        // when the pace stops applying
	owed      bool          // it is normal, and its one slot in 20 is due
}

// readyAt returns when b lets a request leave, and notes it if that is not now.
func (b *bucket) readyAt(now moment, n *need, s stance, owed bool) moment {
	at := b.allowsAt(now, n.urgent)
	if !n.urgent && !owed {
		at = max(at, b.sparesAt(now, s))
		if n.pacer.config.Pacing != Bursty {
			at = max(at, min(b.pacesAt(now, s), s.hurryAt))
		}
	}
	if at > now {
		b.hold(now, at)
	}
	return at
}

// allowsAt returns when the limits let a request leave.
func (b *bucket) allowsAt(now moment, urgent bool) moment {
	if b.probing || b.ledger.crowded(urgent) {
		return never
	}
	at := max(now, b.pausedUntil, b.ledger.fullUntil)
	for i := range b.windows {
		w := &b.windows[i]
		at = max(at, w.roomAt(now, b.busy(now, w), 1))
	}
	return at
}

// sparesAt returns when a normal request would leave the urgent reserve whole.
func (b *bucket) sparesAt(now moment, s stance) moment {
	at, burst := now, b.reserve.burst(now)
	if burst == 0 {
		return now
	}
	overloaded := b.overloadedUntil != 0 && now < b.overloadedUntil+b.tempo.span
	for i := range b.windows {
		w := &b.windows[i]
		busy := b.busy(now, w)
		ours := w.Most - (busy - b.inFlight) // less what is left for other programs
		at = max(at, spareAt(w, now, busy, min(reserved(w, now, burst, overloaded && w.Span == b.tempo.span), ours/reserveParts), s.roundTrip))
	}
	// One that is running out of time may dip into the reserve, at the pace.
	// Under overload all of them are, and would empty it.
	if at > s.hurryAt && !overloaded {
		b.refill(now)
		at = min(at, max(s.hurryAt, b.pace.dueAt(1, b.ourTempo(now))))
	}
	return at
}

// pacesAt returns when the pace lets the first request of a backlog leave.
func (b *bucket) pacesAt(now moment, s stance) moment {
	b.refill(now)
	at := b.pace.dueAt(1, b.ourTempo(now))
	// A lone batch that fits the window may as well finish. A stall after it
	// hurts only those who are still to come, or who cannot wait.
	stallHurts := s.sustained || s.hurryAt != never || b.reserve.burst(now) > 0
	for i := 0; (stallHurts || s.backlog > 1) && i < len(b.windows); i++ {
		w := &b.windows[i]
		room := w.Most - w.used(now, b.busy(now, w))
		if room > 0 && w.log.held() > 0 && (stallHurts || room < s.backlog) {
			at = max(at, tailAt(w, now, room))
		}
	}
	return at
}
