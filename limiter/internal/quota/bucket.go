package quota

import (
	"cmp"
	"slices"
	"time"
)

// After this many 429s, LookAt lets no request risk another: the windows may be
// rolling, and so have no reset to find.
const maxRefusedLooks = 3

// A Bucket is one set of limits, such as a key's on a host or an operation's
// under that key. The zero value knows no limits, and sends single probes.
type Bucket struct {
	windows  []*Window // shortest first
	main     *Window
	interval time.Duration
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
	outage   outage
	sharing  sharing
}

// A Slot is one request's place in a bucket. Its holder must end it exactly
// once, with Answer, Lose or Cancel.
type Slot struct {
	seq            int
	sentAt         Time
	endedBefore    int
	previousSentAt Time
}

// A Count is what a reply says of one window. N is 0 if it gave the limit alone.
type Count struct {
	Limit
	N int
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

// LookAt is ReadyAt for a request that may risk a 429. When other people's requests
// fill a window, one such request may leave at the likely reset to see it. It
// need not wait for that if it is gated: something else will check it before it leaves.
func (b *Bucket) LookAt(now Time, gated bool) Time {
	at := b.openAt(now)
	for _, w := range b.windows {
		at = max(at, min(w.RoomAt(now, 1), b.lookAt(now, w, gated)))
	}
	return at
}

func (b *Bucket) lookAt(now Time, w *Window, gated bool) Time {
	switch reset := w.Reset(); {
	case b.sharing.refusals >= maxRefusedLooks:
	case gated && (b.sharing.shared || reset.Inherited) && b.flights.len() == 0:
		return now
	case b.sharing.shared && b.sentAt < reset.Likely:
		return max(now, reset.Likely)
	}
	return Never
}

// openAt returns when neither a pause nor a probe holds the bucket.
func (b *Bucket) openAt(now Time) Time {
	if b.probing() {
		return max(now, b.pausedUntil, b.prober.nextAt)
	}
	return max(now, b.pausedUntil)
}

func (b *Bucket) probing() bool { return !b.known && len(b.windows) == 0 || b.outage.pause > 0 }

// Earliest is a lower bound on when the n-th request from now can leave, with the
// limit that holds it. That is the zero Limit for a pause, and never a guess.
// gated is as for LookAt.
func (b *Bucket) Earliest(now Time, n int, gated bool) (at Time, by Limit) {
	at = max(now, b.pausedUntil)
	for _, w := range b.windows {
		if t := w.earliest(now, n, b.lookAt(now, w, gated)); b.known && t > at {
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

func (b *Bucket) findMain() {
	b.main, b.interval = nil, 0
	for _, w := range b.windows {
		b.interval = max(b.interval, w.limit.Interval())
	}
	if i := slices.IndexFunc(b.windows, func(w *Window) bool { return 2*w.limit.Interval() > b.interval }); i >= 0 {
		b.main = b.windows[i]
	}
}

// Known reports whether the limits are Riot's, and not a guess.
func (b *Bucket) Known() bool { return b.known }

// Shared reports whether the counts show another user of the key, and how many
// 429s that has caused.
func (b *Bucket) Shared() (shared bool, refusals int) { return b.sharing.shared, b.sharing.refusals }

// InFlight returns how many requests Riot may have yet to count.
func (b *Bucket) InFlight() int { return b.flights.len() }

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

func (b *Bucket) longestSpan() time.Duration {
	if len(b.windows) == 0 {
		return 0
	}
	return b.windows[len(b.windows)-1].limit.Span
}

// Limits returns the windows' limits, shortest first.
func (b *Bucket) Limits() []Limit {
	limits := make([]Limit, len(b.windows))
	for i, w := range b.windows {
		limits[i] = w.limit
	}
	return limits
}

// SetLimits sets the limits, shortest first, and says whether they are known or a
// guess. A window whose length stays keeps what was spent of it.
func (b *Bucket) SetLimits(now Time, limits []Limit, known bool) {
	old := b.windows
	b.windows, b.known = make([]*Window, len(limits)), known
	for i, limit := range limits {
		if kept := slices.IndexFunc(old, func(w *Window) bool { return w.limit.Span == limit.Span }); kept >= 0 {
			b.windows[i] = old[kept]
			b.windows[i].setMax(limit.Max)
			continue
		}
		b.windows[i] = &Window{limit: limit, flights: &b.flights}
		b.windows[i].endUncounted(now, min(b.uncounted, limit.Max)) // no count covers these yet
	}
	b.findMain()
}

// Learn takes the limits in the reply to a request. If they are news, it returns
// those that they replace. It must come before Answer.
func (b *Bucket) Learn(now Time, s Slot, counts []Count) (old []Limit, changed bool) {
	same := slices.EqualFunc(b.windows, counts, func(w *Window, c Count) bool { return w.limit == c.Limit })
	// A slow reply may still name the limits from before a change.
	if len(counts) == 0 || same && b.known || s.seq <= b.sentBeforeChange {
		return nil, false
	}
	if b.known {
		b.sentBeforeChange = b.flights.last()
	}
	limits := make([]Limit, len(counts))
	for i, c := range counts {
		limits[i] = c.Limit
	}
	old = b.Limits()
	b.SetLimits(now, limits, true)
	return old, true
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
func (b *Bucket) Answer(now Time, s Slot, counts []Count) {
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
		foreign = max(foreign, w.endCounted(now, seen, foreign, b.sharing.shared))
		b.uncounted = 0
	}
	if b.uncounted == 0 {
		b.firstCountAt, b.lastCountAt = cmp.Or(b.firstCountAt, now), now
		b.sharing.counted(now, foreign, b.main.limit.Span)
	}
}

func countOf(counts []Count, w *Window) int {
	for _, c := range counts {
		if c.Span == w.limit.Span {
			return c.N
		}
	}
	return 0
}

// Pause holds the bucket. Pauses overlap, and never add up.
func (b *Bucket) Pause(until Time) { b.pausedUntil = max(b.pausedUntil, until) }

// Overfull notes a 429 that asked to wait until the given time. If its counts
// are over a limit, that window will have room by then, which the log cannot know
// of other people's requests. If Riot then refuses again, the log decides.
func (b *Bucket) Overfull(counts []Count, until Time) {
	believed := !b.reopened
	for _, w := range b.windows {
		if believed && countOf(counts, w) > w.limit.Max {
			w.reopen(until)
			b.reopened = true
		}
	}
	if believed && b.reopened {
		b.sharing.refused()
	}
}

// Failed notes a failure for which Riot named no wait. A run of them pauses the
// bucket, for longer each time that the single probe after a pause fails too.
func (b *Bucket) Failed(now Time, s Slot) {
	if pause := b.outage.failed(s.seq, b.flights.last()); pause > 0 {
		b.Pause(now + pause)
	}
}

// Served notes that Riot neither refused a request nor failed.
func (b *Bucket) Served(s Slot) {
	b.outage.served(s.seq)
	b.reopened = false
}
