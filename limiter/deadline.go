package limiter

import (
	"container/heap"
	"fmt"
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/report"
)

const (
	// The pace lets go of a request this long, plus a slow round trip, before
	// its time is up. That leaves room for a rare, much slower reply.
	hurryMargin = time.Second
	// A bucket that turned a request away counts as overloaded until this long
	// after it frees, which covers the draining of its backlog.
	overloadMargin = 5 * time.Second
)

// latency estimates round trips as TCP does (RFC 6298).
type latency struct{ mean, deviation time.Duration }

func (l *latency) observe(took time.Duration) {
	if l.mean == 0 {
		l.mean = took
	}
	l.deviation += ((took - l.mean).Abs() - l.deviation) / 4
	l.mean += (took - l.mean) / 8
}

// slow returns a round trip that few replies exceed.
func (l *latency) slow() time.Duration { return l.mean + 4*l.deviation }

// A forecast says when a request will leave, and what holds it until then.
type forecast struct {
	at     moment
	bucket *bucket // nil if nothing does
	window *window // nil if it is a pause or the pace
}

// forecast returns the earliest that the n-th request from now can leave. It
// never blames a limit that is only our guess.
func (c chain) forecast(now moment, n int, paced bool) forecast {
	f := forecast{at: now}
	for _, b := range c {
		if at := max(b.pausedUntil, b.ledger.fullUntil); at > f.at {
			f = forecast{at: at, bucket: b}
		}
		if !b.learned {
			continue
		}
		for i := range b.windows {
			w := &b.windows[i]
			if at := w.earliest(now, b.busy(now, w), n); at > f.at {
				f = forecast{at: at, bucket: b, window: w}
			}
		}
		if b.refill(now); paced {
			if at := b.pace.dueAt(n, b.ourTempo(now)); at > f.at {
				f = forecast{at: at, bucket: b}
			}
		}
	}
	return f
}

func (f forecast) obstacle(now moment) string {
	switch {
	case f.bucket == nil:
		return "requests ahead of it"
	case f.window != nil:
		return fmt.Sprintf("%s limit %v", f.bucket.scope, f.window.Limit)
	case f.bucket.ledger.fullUntil > now:
		return ledgerObstacle
	case f.bucket.pausedUntil > now:
		return f.bucket.scope + " pause after a 429 or 503"
	}
	return f.bucket.scope + " pace"
}

// forecastLocked is for the request at a position in line. However the keys
// divide the line, one of them has to serve an even share of it.
func (h *host) forecastLocked(n *need, keys []*apikey.Key, position int, paced bool) forecast {
	best := forecast{at: never}
	for i := 0; i < len(keys) && best.at > h.now; i++ {
		key := keys[(h.nextKey+i)%len(keys)]
		f := h.chainLocked(key, n).forecast(h.now, (position+len(keys)-1)/len(keys), paced)
		f.at = max(f.at, h.now+h.restLeftLocked(key, keys))
		if f.at < best.at {
			best = f
		}
	}
	return best
}

func (n *need) paced() bool { return !n.urgent && n.pacer.config.Pacing != Bursty }

// rivalsLocked counts the waiters of other lanes that are likely to go before a
// newcomer to n's lane, and those of them that are sure to.
func (h *host) rivalsLocked(n *need) (likely, sure int) {
	for _, l := range h.lanes {
		competes := l.op == n.op || l.heldByApp || l.turn.queued()
		if !competes || n.urgent && !l.urgent || l.need == *n || !l.keys.Overlaps(&n.keys) {
			continue
		}
		likely += l.len()
		if l.urgent && !n.urgent && l.op == n.op && l.keys == n.keys && l.budget == n.budget {
			sure += l.len()
		}
	}
	return likely, sure
}

// judgeLocked refuses w if the limits cannot let it out in time, and otherwise
// decides when the pace must let go of it.
func (h *host) judgeLocked(w *waiter, keys []*apikey.Key, position, likely, sure int) {
	l := w.lane
	sure = min(sure, (position-1)*(fairShare-1)) // each normal request lets only so many pass
	if w.leaveBy == never || h.refuseIfHopelessLocked(w, keys, position+sure) || !l.paced() {
		return
	}
	hurryAt := min(w.leaveBy, w.deadline-h.latency.slow()) - hurryMargin
	if h.forecastLocked(&l.need, keys, position+likely, true).at > hurryAt {
		hurryAt = h.now
	}
	w.hurryAt = hurryAt - l.pacer.cap.timeFor(position+likely, h.latency.mean)
	heap.Fix(&l.pressed, w.heapIndex)
}

// reviewLocked judges a key's waiters anew, after its limits changed or a pause began.
func (h *host) reviewLocked(key *apikey.Key) {
	for _, l := range slices.Clone(h.lanes) {
		keys, err := l.keys.Keys()
		if err != nil || len(l.pressed) == 0 || !slices.ContainsFunc(keys, key.Is) {
			continue
		}
		likely, _ := h.rivalsLocked(&l.need)
		for position, e := 1, l.waiters.Front(); e != nil; {
			w := e.Value.(*waiter)
			e = e.Next()
			if h.judgeLocked(w, keys, position, likely, 0); w.lane != nil {
				position++
			}
		}
	}
}

func (h *host) refuseIfHopelessLocked(w *waiter, keys []*apikey.Key, position int) bool {
	f := h.forecastLocked(&w.lane.need, keys, position, false)
	if f.bucket == nil || f.at <= w.leaveBy && f.at < w.deadline {
		return false
	}
	f.bucket.overloadedUntil = f.at + overloadMargin
	h.decideLocked(w, h.refusalLocked(w.lane, w.lateness(), f.obstacle(h.now), f.at-h.now))
	return true
}

// lateness says which of the waiter's two time limits comes first.
func (w *waiter) lateness() report.Outcome {
	if w.leaveBy < w.deadline {
		return report.PastMaxWait
	}
	return report.PastDeadline
}

// tooLateLocked reports whether, under overload, a slot would be wasted on l's
// first waiter: its reply may come too late, and another's will not.
func (h *host) tooLateLocked(l *lane, c chain) bool {
	repliesBy := h.now + h.latency.slow()
	return l.first().deadline < repliesBy && l.last().deadline >= repliesBy &&
		slices.ContainsFunc(c, func(b *bucket) bool { return b.overloadedUntil > h.now })
}

func (h *host) refusalLocked(l *lane, outcome report.Outcome, limit string, wait time.Duration) error {
	return &report.RefusedError{Outcome: outcome, Host: h.name, Operation: l.op.name, Limit: limit, Wait: wait}
}
