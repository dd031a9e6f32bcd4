package limiter

import (
	"github.com/riotlimit/riotlimit/internal/wire"
)

// A window is one limit and what has been spent of it. Its methods take busy,
// the slots taken by requests that neither the log nor the tally knows of.
type window struct {
	wire.Limit
	log   slotLog
	tally tally
	turn  turn
	// overlap is how many requests were in flight when the last count came.
	overlap int
	// reopensAt, if not 0, is when Riot said that a full window would have room.
	// It is good for one request, whose count then says how much.
	reopensAt moment
}

// used returns the lower of the two bounds on Riot's count.
func (w *window) used(now moment, busy int) int {
	w.log.expire(now)
	used := w.log.held() + busy
	if w.tally.known {
		used = min(used, max(w.tally.bound()+busy, w.turn.floor(now)))
	}
	return used
}

// roomAt returns when n more requests will fit, or never if that depends on
// requests in flight.
func (w *window) roomAt(now moment, busy, n int) moment {
	if w.used(now, busy)+n <= w.Most {
		return now
	}
	at := w.log.freesAt(w.log.held() + busy + n - w.Most)
	if w.reopensAt != 0 {
		at = min(at, max(w.reopensAt, now))
	}
	return at
}

// doubt returns how much of used may turn out to be free once the replies are
// in: a count may already include the requests that were in flight when it came.
func (w *window) doubt(now moment, busy int) int {
	return max(min(w.overlap, busy, w.used(now, busy)-w.turn.floor(now)), 0)
}

// earliest is a lower bound on when the n-th request from now can leave. It
// supposes that the whole window frees as soon as one slot does.
func (w *window) earliest(now moment, busy, n int) moment {
	free := w.Most - w.used(now, busy)
	room := max(free, 0)
	beyond := n - max(free+w.doubt(now, busy), 0)
	if beyond <= 0 {
		return now
	}
	next := min(w.roomAt(now, busy, room+1), now+w.Span)
	if w.turn.latest != 0 && !w.turn.seen && room+busy > 0 { // a reply may show the turn before the log can
		next = min(next, max(now, w.turn.earliest))
	}
	return next + moment(min((beyond-1)/w.Most, int(never/2/w.Span)))*w.Span
}

func (w *window) send(seq int, now moment, busy int) {
	w.tally.sent(seq, w.used(now, busy))
	w.turn.sent++
	w.reopensAt = 0
}

// end moves n requests that gave no count from flight into the window.
func (w *window) end(n int, at moment) {
	w.log.add(n, at, w.Span)
	w.tally.uncounted(n)
}

// A sighting is what one reply's count says.
type sighting struct {
	seq         int
	sentAt, now moment
	count       int
	// after is how many requests, other than those in flight, may have been counted later.
	after int
}

// count moves a request from flight into the window. It returns how many more
// Riot has counted than we can account for, and whether the count was recent
// enough to tell.
func (w *window) count(s sighting, inFlight int) (surplus int, recent bool) {
	count := min(s.count, w.Most) // refused requests count too, and junk may be anything
	w.log.add(1, s.now, w.Span)
	w.overlap = inFlight
	w.turn.seen = w.turn.seen || s.sentAt >= w.turn.latest
	if count == 1 {
		w.turn.opened(s.sentAt, s.now, w.Span)
	}
	first := !w.tally.known
	recent = w.tally.counted(s.seq, count, s.after)
	switch {
	case first: // what was spent before we came says nothing of anybody's rate
		w.log.add(count-1, s.now, w.Span)
		w.tally.expected = w.log.held() + inFlight
		return 0, false
	case recent:
		return max(count-w.tally.expected, 0), true
	}
	return 0, false
}

// adopt takes n requests that somebody else made as if they were ours.
func (w *window) adopt(n int, now moment) {
	w.log.add(n, now, w.Span)
	w.tally.expected += n
}
