package quota

import (
	"fmt"
	"time"

	"github.com/riotlimit/riotlimit/headers"
)

// A Limit allows Max requests in each Span.
type Limit struct {
	Max  int
	Span time.Duration
}

func limitOf(w headers.Window) Limit { return Limit{w.Limit, w.Span} }

// Interval returns the time between requests that use the limit evenly.
func (l Limit) Interval() time.Duration { return max(l.Span/time.Duration(l.Max), 1) }

// String returns the limit as Riot writes it, such as "100:120".
func (l Limit) String() string { return fmt.Sprintf("%d:%d", l.Max, l.Span/time.Second) }

// A Window is one limit of a bucket, and what has been spent of it.
type Window struct {
	limit   Limit
	flights *flights // the bucket's
	log     slotLog
	counts  countBound
	period  period
	// overlap is how many requests were in flight when the last count came.
	overlap int
	// reopensAt, if not 0, is when a 429 said that the window would have room.
	// It is good for one request, whose count then says how much.
	reopensAt Time
	// foreignUntil is when the log will hold no request by others.
	foreignUntil Time
}

// Limit returns the window's limit.
func (w *Window) Limit() Limit { return w.limit }

// Reset returns what the counts say of the next reset.
func (w *Window) Reset() Reset { return w.period.reset }

// Count estimates Riot's count until that reset, with the requests in flight.
// Unlike Used it is no bound, and shows a reset as soon as any reply does.
// Like Used, it may have a lost request twice.
func (w *Window) Count() int { return w.period.count() + w.flights.lost.Len() }

// Used returns the lower of the two bounds on Riot's count.
func (w *Window) Used(now Time) int {
	used := w.log.held() + w.flights.len()
	if w.counts.known {
		used = min(used, max(w.counts.bound()+w.flights.len(), w.period.floor(now)))
	}
	return used
}

// RoomAt returns when n more requests will fit. If that depends on requests in
// flight, it returns a time to ask again, unless a reply comes sooner.
func (w *Window) RoomAt(now Time, n int) Time {
	if w.Used(now)+n <= w.limit.Max {
		return now
	}
	if w.reopensAt != 0 && w.reopensAt <= now {
		return now
	}
	at := min(w.log.freesAt(w.log.held()+w.flights.len()+n-w.limit.Max), now+w.limit.Span)
	if w.reopensAt != 0 {
		at = min(at, w.reopensAt)
	}
	return at
}

// earliest is a lower bound on when the n-th request from now can leave, given
// that one may risk a full window at riskAt. It supposes that the
// whole window frees as soon as one slot does.
func (w *Window) earliest(now Time, n int, riskAt Time) Time {
	used, inFlight := w.Used(now), w.flights.len()
	room := max(w.limit.Max-used, 0)
	// A count may already include the requests that were in flight when it came.
	countedTwice := max(min(w.overlap, inFlight, used-w.period.floor(now)), 0)
	beyond := n - max(w.limit.Max-used+countedTwice, 0)
	if beyond <= 0 {
		return now
	}
	next := min(w.RoomAt(now, room+1), riskAt)
	if w.counts.known && w.log.held() > 0 && room+inFlight > 0 { // a reply may show a reset before the log can
		next = min(next, max(now, w.period.reset.Earliest))
	}
	windows := min((beyond-1)/w.limit.Max, int(Never/2/w.limit.Span))
	return next + time.Duration(windows)*w.limit.Span
}

// send must come before the request joins the flights.
func (w *Window) send(now Time, seq int) {
	w.counts.sent(seq, w.Used(now))
	w.period.sent()
	w.reopensAt = 0
}

func (w *Window) unsend(s Slot) {
	w.counts.unsent()
	w.period.leaveOut(s)
}

// endUncounted notes n requests that ended without a count.
func (w *Window) endUncounted(at Time, n int) {
	w.log.add(n, at, w.limit.Span)
	w.counts.uncounted(n)
}

// answerUncounted notes a reply that had no count for the window. A cache may have
// given it, so the estimate leaves it out. If it did reach Riot, later counts show it.
func (w *Window) answerUncounted(now Time, s Slot) {
	w.endUncounted(now, 1)
	w.period.leaveOut(s)
}

// endCounted notes a request that ended with a count. It returns how many
// requests by others that shows, given that a longer window showed foreign of them.
func (w *Window) endCounted(now Time, s sighting, foreign int, othersSeen bool) int {
	s.count = min(s.count, w.limit.Max) // refused requests may count too, and junk may be anything
	w.overlap = w.flights.len()
	w.period.observe(now, s, w.limit, w.overlap)
	w.log.add(1, now, w.limit.Span)

	if !w.counts.known {
		w.inherit(now, s)
		return 0
	}
	foreign = max(w.counts.counted(s), min(foreign, s.count-1))
	if foreign > 0 {
		w.log.add(foreign, now, w.limit.Span)
		w.foreignUntil = now + w.limit.Span
	}
	if foreign > 0 || othersSeen {
		w.counts.others(foreign)
	}
	return foreign
}

// inherit takes a window's first count. It is no sign of another user, since whoever spent the rest may be gone.
func (w *Window) inherit(now Time, s sighting) {
	if s.count > w.log.held()+w.overlap {
		w.foreignUntil = now + w.limit.Span
	}
	w.log.add(s.count-1, now, w.limit.Span)
	w.counts.counted(s)
	w.counts.startAt(w.log.held() + w.overlap)
}

// mayHaveRefused reports whether a full window explains a 429 that asks to wait
// until the given time. One that only our requests fill cannot, since we sent none too many.
func (w *Window) mayHaveRefused(now, until Time) bool {
	const rounding = 2 * time.Second // Riot rounds the time that is left, and adds a second
	return now < w.foreignUntil && until-now <= w.limit.Span+rounding
}

// reopen believes a 429 about when the window will have room.
func (w *Window) reopen(at Time) {
	w.reopensAt = at
	w.period.reset = Reset{Earliest: min(w.period.reset.Earliest, at), Likely: at, Latest: at}
}
