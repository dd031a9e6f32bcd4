package quota

import (
	"cmp"
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/headers"
)

// A Bucket is one set of limits, such as a key's on a host or an operation's
// under that key. The zero value knows no limits, and sends single probes.
type Bucket struct {
	windows               []*Window // shortest first
	main                  *Window
	interval, longestSpan time.Duration
	// known is set once the limits are Riot's, and not a guess.
	known bool
	// Requests up to this number left before the limits last changed.
	sentBeforeChange int

	flights   flights
	ended     int
	uncounted int // requests that ended since the last one with a count
	sentAt    Time

	firstCountAt, lastCountAt Time

	pausedUntil Time
	// reopened is set when a 429 says when a full window will have room, and
	// cleared once a request is served.
	reopened bool
	prober   prober
	failures failures
	others   Others
}

// A Slot is one request's place in a bucket. Its holder must end it exactly
// once, with Answer, Lose or Cancel.
type Slot struct {
	seq            int
	sentAt         Time
	endedBefore    int
	previousSentAt Time
}

// Advance lets time pass. It must come before any other call for the same now.
func (b *Bucket) Advance(now Time) {
	for at, ok := b.flights.popArrived(now); ok; at, ok = b.flights.popArrived(now) {
		b.ended++
		b.uncounted++
		for _, w := range b.windows {
			w.endUncounted(at, 1)
		}
	}
	for _, w := range b.windows {
		w.log.advance(now)
	}
}

// ReadyAt returns now if a request may leave, and otherwise when to ask again
// unless a request ends sooner.
func (b *Bucket) ReadyAt(now Time) Time {
	at := b.openAt(now)
	for _, w := range b.windows {
		at = max(at, w.RoomAt(now, 1))
	}
	return at
}

// openAt returns when neither a pause nor a probe holds the bucket.
func (b *Bucket) openAt(now Time) Time {
	if b.probing() {
		return max(now, b.pausedUntil, b.prober.nextAt)
	}
	return max(now, b.pausedUntil)
}

func (b *Bucket) probing() bool { return !b.known && len(b.windows) == 0 || b.failures.pause > 0 }

// Earliest is a lower bound on when the n-th request from now can leave, pauses aside,
// with the limit that holds it. That is never a guess. gated is as for RiskAt.
func (b *Bucket) Earliest(now Time, n int, gated bool) (at Time, by Limit) {
	at = now
	for _, w := range b.windows {
		if t := w.earliest(now, n, b.riskAt(now, w, gated)); b.known && t > at {
			at, by = t, w.limit
		}
	}
	return at, by
}

// Windows returns the windows, shortest first. The caller must not change the list.
func (b *Bucket) Windows() []*Window { return b.windows }

// Main returns the window that describes the bucket best, or nil if it has none,
// and the interval that the slowest window allows. The main window is the
// shortest one that is nearly as slow: the first of 500:10 and 30000:600, but the
// second of 20:1 and 100:120.
func (b *Bucket) Main() (main *Window, interval time.Duration) { return b.main, b.interval }

// summarise works out the fields that follow from the windows.
func (b *Bucket) summarise() {
	b.main, b.interval, b.longestSpan = nil, 0, 0
	for _, w := range b.windows {
		b.interval, b.longestSpan = max(b.interval, w.limit.Interval()), w.limit.Span
	}
	if i := slices.IndexFunc(b.windows, func(w *Window) bool { return 2*w.limit.Interval() > b.interval }); i >= 0 {
		b.main = b.windows[i]
	}
}

// Known reports whether the limits are Riot's, and not a guess.
func (b *Bucket) Known() bool { return b.known }

// Others returns what the counts show of other users of the key.
func (b *Bucket) Others() Others { return b.others }

// InFlight returns how many requests are waiting for their reply.
func (b *Bucket) InFlight() int { return b.flights.open }

// SentAt returns when the last request left.
func (b *Bucket) SentAt() Time { return b.sentAt }

// CountedAt returns when the first and the last count came, or zeros.
func (b *Bucket) CountedAt() (first, last Time) { return b.firstCountAt, b.lastCountAt }

// PausedUntil returns the end of the last pause.
func (b *Bucket) PausedUntil() Time { return b.pausedUntil }

// Idle reports whether dropping the bucket would forget no spent quota and no pause.
func (b *Bucket) Idle(now Time) bool {
	spent := slices.ContainsFunc(b.windows, func(w *Window) bool { return w.log.held() > 0 })
	return !spent && b.flights.len() == 0 && b.pausedUntil <= now
}

// Limits returns the windows' limits, shortest first.
func (b *Bucket) Limits() (limits []headers.Window) {
	for _, w := range b.windows {
		limits = append(limits, headers.Window{Limit: w.limit.Max, Span: w.limit.Span})
	}
	return limits
}

// SetLimits sets the limits, shortest first, and says whether they are known or a
// guess. A window whose length stays keeps what was spent of it.
func (b *Bucket) SetLimits(now Time, limits []headers.Window, known bool) {
	old := b.windows
	b.windows, b.known = make([]*Window, len(limits)), known
	for i := range limits {
		limit := limitOf(limits[i])
		if kept := slices.IndexFunc(old, func(w *Window) bool { return w.limit.Span == limit.Span }); kept >= 0 {
			b.windows[i] = old[kept]
			b.windows[i].limit = limit
			continue
		}
		b.windows[i] = &Window{limit: limit, flights: &b.flights}
		b.windows[i].endUncounted(now, min(b.uncounted, limit.Max)) // no count covers these yet
	}
	b.summarise()
}

// Learn takes the limits in the reply to a request. It reports whether they are news,
// and must come before Answer.
func (b *Bucket) Learn(now Time, s Slot, counts []headers.Window) (changed bool) {
	same := slices.EqualFunc(b.windows, counts, func(w *Window, c headers.Window) bool { return w.limit == limitOf(c) })
	// A slow reply may still name the limits from before a change.
	if len(counts) == 0 || same && b.known || s.seq <= b.sentBeforeChange {
		return false
	}
	if b.known {
		b.sentBeforeChange = b.flights.last()
	}
	b.SetLimits(now, counts, true)
	return true
}

// Send takes a slot in every window.
func (b *Bucket) Send(now Time) Slot {
	s := Slot{seq: b.flights.last() + 1, sentAt: now, endedBefore: b.ended, previousSentAt: b.sentAt}
	for _, w := range b.windows {
		w.send(now, s.seq)
	}
	b.flights.start(now)
	b.sentAt = now
	if b.probing() {
		b.prober.sent(now, s.seq)
	}
	return s
}

// Cancel gives back the slot of a request that never left.
func (b *Bucket) Cancel(s Slot) {
	b.prober.ended(s.seq)
	if s.seq == b.flights.last() {
		b.sentAt = s.previousSentAt
	}
	if b.flights.finish(s.seq) {
		for _, w := range b.windows {
			w.unsend(s)
		}
	}
}

// Lose ends a request that got no reply. Riot may have counted it, so it keeps its slot.
func (b *Bucket) Lose(now Time, s Slot) {
	b.prober.ended(s.seq)
	b.flights.lose(now, s.seq)
}

// Answer ends a request whose reply had the given counts, if any.
func (b *Bucket) Answer(now Time, s Slot, counts []headers.Window) {
	b.prober.ended(s.seq)
	// A request that was given up for lost takes a second slot, since Riot may have counted it only now.
	b.flights.finish(s.seq)
	seen := sighting{Slot: s, sentAfter: b.flights.last() - s.seq, endedAfter: b.ended - s.endedBefore}
	b.ended++
	b.uncounted++
	// The longest window resets least often, so it hides the fewest of other
	// people's requests. Those count in the shorter windows too.
	foreign := 0
	for _, w := range slices.Backward(b.windows) {
		seen.count = countOf(counts, w)
		if seen.count == 0 {
			w.answerUncounted(now, s)
			continue
		}
		foreign = max(foreign, w.endCounted(now, seen, foreign, b.others.Seen))
		b.uncounted = 0
	}
	if b.uncounted == 0 {
		b.firstCountAt, b.lastCountAt = cmp.Or(b.firstCountAt, now), now
		b.others.counted(now, foreign, b.main.limit.Span)
	}
}

func countOf(counts []headers.Window, w *Window) int {
	for _, c := range counts {
		if c.Span == w.limit.Span {
			return c.Count
		}
	}
	return 0
}
