package limiter

import (
	"sync/atomic"
	"time"

	"github.com/riotlimit/riotlimit/internal/apikey"
)

// The shortcut spares requests the arithmetic of their buckets, and does it for
// a batch at once. That matters only at thousands of requests a second, where
// cores would queue for the host's lock.
//
// It cannot break a limit. It is open only while every window has far more room
// than a batch can take, and the host catches up before it decides anything else.
const (
	shortcutBatch = 256
	shortcutRoom  = 10_000
	// Too short for other programs to take the room.
	shortcutLasts = time.Millisecond
)

// shortcutState is a bucket's part in the shortcut.
type shortcutState struct {
	openUntil   moment
	sent, ended int // used while catching up
}

// A stub stands for a request that took the shortcut, until the host catches up.
type stub struct {
	chain chain
	// flight is the request's number plus one. The request clears it when it is
	// answered, and the host when it catches up; whoever is first ends the flight.
	flight atomic.Int64
}

// A shortcutTicket is what a request needs to end without the lock.
type shortcutTicket struct {
	stub                    *stub // nil if it did not take the shortcut
	appLimits, methodLimits string
}

// openShortcut follows each reply that was read in full.
func (b *bucket) openShortcut(now moment) {
	b.shortcut.openUntil = 0
	if !b.learned || b.pausedUntil > now || len(b.windows) > 0 && b.pace.credit < shortcutBatch {
		return
	}
	for i := range b.windows {
		if w := &b.windows[i]; w.Most-w.used(now, b.busy(now, w)) < shortcutRoom {
			return
		}
	}
	b.shortcut.openUntil = now + shortcutLasts
}

// issueByShortcutLocked fills in t for a request to which no rule but the limits applies.
func (h *host) issueByShortcutLocked(t *ticket, n *need, keys []*apikey.Key) bool {
	key, config := keys[h.nextKey%len(keys)], &n.pacer.config
	if len(h.lanes) > 0 || h.behind == shortcutBatch || key.Benched() ||
		n.urgent || n.budget.name != "" || config.Pacing == Even || config.Ledger != nil {
		return false
	}
	c := h.chainLocked(key, n)
	app, method := c.app(), c.method()
	if h.now >= min(app.shortcut.openUntil, method.shortcut.openUntil) || !n.pacer.cap.tryTake() {
		return false
	}
	if h.stubs == nil {
		h.stubs = new([shortcutBatch]stub)
	}
	seq, s := h.flights.next()+h.behind, &h.stubs[h.behind]
	s.chain = c
	s.flight.Store(int64(seq) + 1)
	h.behind++
	h.nextKey++
	h.behindAt = h.now
	*t = ticket{h, key, c, seq, h.now, app.ended, method.ended, shortcutTicket{s, app.advertised, method.advertised}}
	return true
}

// answerByShortcut ends a request whose reply has no news, as if it had no count.
func (t *ticket) answerByShortcut(r *reply) bool {
	s := &t.shortcut
	return s.stub != nil && r.succeeded && r.appLimits == s.appLimits && r.methodLimits == s.methodLimits &&
		s.stub.flight.CompareAndSwap(int64(t.seq)+1, 0)
}

// catchUpLocked tells the buckets what took the shortcut, and gives up on overdue flights.
func (h *host) catchUpLocked() {
	for i := range h.behind {
		s := &h.stubs[i]
		seq, answered := h.flights.start(s.chain, h.behindAt), s.flight.Swap(0) == 0
		for _, b := range s.chain {
			if b.shortcut.sent++; answered {
				b.shortcut.ended++
			}
		}
		if answered {
			h.flights.finish(seq)
		}
	}
	if h.behind > 0 {
		h.now = max(h.now, h.clock.Since(h.epoch)+h.skew) // no earlier than any of those answers
	}
	for i := range h.behind {
		for _, b := range h.stubs[i].chain {
			b.catchUp(h.now)
		}
	}
	h.behind = 0
	h.flights.expire(h.now)
}

func (b *bucket) catchUp(now moment) {
	sent, ended := b.shortcut.sent, b.shortcut.ended
	if sent == 0 {
		return
	}
	b.shortcut = shortcutState{} // closed until a reply shows that the room is still there
	b.inFlight += sent
	b.pace.credit -= float64(sent)
	for i := range b.windows {
		b.windows[i].tally.expected += sent
	}
	b.end(ended, now)
}
