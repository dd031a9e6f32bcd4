package limiter

import (
	"fmt"
	"slices"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/report"
)

// An option is the soonest that a need can be met.
type option struct {
	at    moment
	key   *apikey.Key
	chain chain
	owed  bool
	// heldByApp says that every key waits for its application bucket.
	heldByApp bool
}

// soonestLocked finds the key that can serve n first. Its time is exact if it
// is now, and otherwise the time to look again.
func (h *host) soonestLocked(n *need, keys []*apikey.Key, s stance) option {
	best := option{at: never, heldByApp: true}
	for i := range keys {
		key := keys[(h.nextKey+i)%len(keys)]
		if rest := h.restLeftLocked(key, keys); rest > 0 {
			best.at = min(best.at, h.now+rest)
			continue
		}
		c := h.chainLocked(key, n)
		owed := s.owed || !n.urgent && c.app().overtaken >= fairShare-1
		at := c.app().readyAt(h.now, n, s, owed)
		if at == h.now {
			best.heldByApp = false
			for _, b := range c[1:] {
				at = max(at, b.readyAt(h.now, n, s, owed))
			}
		}
		if at == h.now {
			return option{at: at, key: key, chain: c, owed: owed}
		}
		best.at = min(best.at, at)
	}
	return best
}

// restLeftLocked returns how long a benched key must still sit out. It need not if no other works.
func (h *host) restLeftLocked(key *apikey.Key, among []*apikey.Key) moment {
	if !key.Benched() || !anyWorking(among) {
		return 0
	}
	return key.RestLeft(h.timeLocked())
}

func anyWorking(keys []*apikey.Key) bool {
	for _, key := range keys {
		if !key.Benched() {
			return true
		}
	}
	return false
}

// dispatchLocked lets every waiter go that can, and sets the timer for the next.
func (h *host) dispatchLocked() {
	wakeAt := never
	for len(h.lanes) > 0 {
		l, best := h.nextLocked()
		if l == nil {
			if len(h.lanes) > 0 {
				wakeAt = min(best.at, h.flights.nextExpiry())
			}
			break
		}
		switch w := l.first(); {
		case h.tooLateLocked(l, best.chain):
			h.decideLocked(w, h.refusalLocked(l, report.PastDeadline, "backlog, which leaves no time for a reply", 0))
		case h.takePlaceLocked(l):
			w.ticket = h.issueLocked(&l.need, best.key, best.chain)
			h.countOvertakingLocked(l, best.chain.app())
			h.decideLocked(w, nil)
		}
	}
	h.setTimerLocked(wakeAt)
}

// nextLocked returns the lane to serve now. Failing that, it returns when to look again.
func (h *host) nextLocked() (next *lane, best option) {
	best.at = never
	h.passes++
	for _, l := range slices.Backward(h.lanes) { // backwards, as examining a lane may remove it
		if l.turn.queued() && h.offered != l.pacer.cap || h.canSkipLocked(l, next) {
			continue
		}
		o := h.examineLocked(l)
		if o.heldByApp {
			*l.memo = memo{h.passes, o.at}
		}
		if o.at == h.now && (next == nil || goesBefore(l, o, next, best)) {
			next, best = l, o
		}
		best.at = min(best.at, o.at)
	}
	return next, best
}

// canSkipLocked reports whether another lane of l's class has already decided
// l's fate in this pass. Without it, a pass would cost keys times operations.
func (h *host) canSkipLocked(l, next *lane) bool {
	switch {
	case l.owed():
		return false
	case next != nil && next.memo == l.memo:
		return next.first().arrival < l.first().arrival
	case l.memo.pass == h.passes && l.memo.until <= min(l.hurryAt(), l.first().leaveBy):
		l.heldByApp = true
		return true
	}
	return false
}

// examineLocked returns the option of l's first waiter, refusing those that have none in time.
func (h *host) examineLocked(l *lane) option {
	keys, err := l.keys.Keys()
	for l.len() > 0 {
		if err != nil { // the keys were replaced
			h.decideLocked(l.first(), fmt.Errorf("%w: %w", report.ErrBadRequest, err))
			continue
		}
		o := h.soonestLocked(&l.need, keys, l.stance())
		l.heldByApp = o.heldByApp
		if o.at <= max(l.first().leaveBy, h.now) || !h.refuseIfHopelessLocked(l.first(), keys, 1) {
			return o
		}
	}
	return option{at: never}
}

// goesBefore puts a normal request that is owed a slot first, then urgent ones, then the oldest.
func goesBefore(a *lane, aOption option, b *lane, bOption option) bool {
	switch {
	case aOption.owed != bOption.owed:
		return aOption.owed
	case a.urgent != b.urgent:
		return a.urgent
	}
	return a.first().arrival < b.first().arrival
}

// countOvertakingLocked keeps count of how often waiting normal requests are
// passed, both for their operation and for the key as a whole.
func (h *host) countOvertakingLocked(served *lane, app *bucket) {
	run := app.overtaken + 1
	served.overtaken, served.passed, app.overtaken = 0, false, 0
	if !served.urgent {
		h.notePassingLocked(served)
		return
	}
	for _, l := range h.lanes {
		if !l.urgent {
			app.overtaken = run
			if l.op == served.op {
				l.overtaken++
			}
		}
	}
}

// notePassingLocked lets the oldest normal request that served has passed skip the
// pace too. Requests that hurry keep the pace in debt, and would starve it.
func (h *host) notePassingLocked(served *lane) {
	if served.paced() && served.hurryAt() > h.now {
		return
	}
	oldest := served
	for _, l := range h.lanes {
		if !l.urgent && l.heldByApp && l.first().arrival < oldest.first().arrival && l.keys.Overlaps(&served.keys) {
			oldest = l
		}
	}
	oldest.passed = oldest != served
}

// takePlaceLocked takes a place under the cap, or queues the lane for one.
func (h *host) takePlaceLocked(l *lane) bool {
	if h.offered != nil && h.offered == l.pacer.cap {
		h.offered = nil
		return true
	}
	return l.pacer.cap.takeOrQueue(&l.turn, l.urgent, l)
}

// offer gives the host a place under the lane's cap, and reports whether a waiter took it.
func (l *lane) offer() bool {
	h := l.host
	h.lock()
	defer h.mu.Unlock()
	h.offered = l.pacer.cap
	h.dispatchLocked()
	taken := h.offered == nil
	h.offered = nil
	return taken
}

func (h *host) setTimerLocked(at moment) {
	switch {
	case at == h.wakeAt:
	case at == never && h.timer == nil:
	case at == never:
		h.timer.Stop()
	case h.timer == nil:
		h.timer = h.clock.AfterFunc(at-h.now, h.wake)
	default:
		h.timer.Reset(at - h.now)
	}
	h.wakeAt = at
}

func (h *host) wake() {
	h.lock()
	defer h.mu.Unlock()
	h.wakeAt = 0 // the timer may have fired
	h.dispatchLocked()
}
