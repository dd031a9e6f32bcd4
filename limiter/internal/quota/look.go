package quota

// A Look is a moment to send one request into a window that seems full, since
// only a request can show that a window has reset. Each that comes too early
// costs a slot or a 429, so there are just these.
type Look int

// The looks, in order of time.
const (
	AtLikelyReset Look = iota
	SoonAfter          // a twentieth of the window later
	Halfway            // between the likely reset and the latest
	AtLatestReset
)

// After this many 429s no request risks another: the windows may be rolling, and so have no reset to find.
const maxRefusedLooks = 3

// NextLook returns the time of the first look, from the given one on, that no
// request has taken yet. It is Never if all are taken.
func (b *Bucket) NextLook(w *Window, from Look) Time {
	reset := w.Reset()
	halfway := (reset.Likely + reset.Latest) / 2
	looks := [...]Time{reset.Likely, min(reset.Likely+w.limit.Span/20, halfway), halfway, reset.Latest}
	for _, at := range looks[from:] {
		if b.sentAt < at {
			return at
		}
	}
	return Never
}

// RiskAt is ReadyAt for a request that may risk a 429. When other people's requests
// fill a window, it may take the look at the likely reset. It need not wait for
// that if it is gated: something else will check it before it leaves.
func (b *Bucket) RiskAt(now Time, gated bool) Time {
	at := b.openAt(now)
	for _, w := range b.windows {
		at = max(at, min(w.RoomAt(now, 1), b.riskAt(now, w, gated)))
	}
	return at
}

// riskAt returns when a request may leave although w is full.
func (b *Bucket) riskAt(now Time, w *Window, gated bool) Time {
	switch reset := w.Reset(); {
	case b.others.Refusals >= maxRefusedLooks:
	case gated && (b.others.Seen || reset.Inherited) && b.flights.len() == 0:
		return now
	case b.others.Seen && b.NextLook(w, AtLikelyReset) == reset.Likely:
		return max(now, reset.Likely)
	}
	return Never
}
