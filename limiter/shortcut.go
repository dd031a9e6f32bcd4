package limiter

import (
	"time"

	"github.com/riotlimit/riotlimit/internal/apikey"
)

const (
	// A shortcut is open only where it cannot matter: it passes a fortieth of
	// the least room that it needs, and lasts too briefly for others to take the rest.
	shortcutRoom   = 10_000
	shortcutPasses = 256
	shortcutLasts  = time.Millisecond
)

// A shortcut spares a bucket that is far from its limits the arithmetic of each
// request. It matters only at thousands of requests a second, where cores would
// queue for that arithmetic.
//
// It cannot break a limit: a request that takes it is in flight at once, and
// stays so after its reply until the host catches up.
type shortcut struct {
	passes int
	until  moment
	// What the windows have not been told yet.
	sent, ended int
}

// openShortcut follows each reply that was read in full.
func (b *bucket) openShortcut(now moment) {
	b.shortcut.passes = 0
	if !b.learned || b.pausedUntil > now || len(b.windows) > 0 && b.pace.credit < shortcutPasses {
		return
	}
	for i := range b.windows {
		if w := &b.windows[i]; w.Most-w.used(now, b.busy(now, w)) < shortcutRoom {
			return
		}
	}
	b.shortcut.passes, b.shortcut.until = shortcutPasses, now+shortcutLasts
}

func (c chain) hasShortcut(now moment) bool {
	app, method := &c.app().shortcut, &c.method().shortcut
	return len(c) == 2 && min(app.passes, method.passes) > 0 && now < min(app.until, method.until)
}

// issueByShortcutLocked serves a request that no rule but the limits would apply to.
func (h *host) issueByShortcutLocked(n *need, keys []*apikey.Key) (t ticket, ok bool) {
	key, config := keys[h.nextKey%len(keys)], &n.pacer.config
	if len(h.lanes) > 0 || n.urgent || key.Benched() || config.Pacing == Even || config.Ledger != nil {
		return t, false
	}
	c := h.chainLocked(key, n)
	if !c.hasShortcut(h.now) || !n.pacer.cap.tryTake() {
		return t, false
	}
	for _, b := range c {
		h.fallBehindLocked(b)
		b.inFlight++
		b.shortcut.sent++
		b.shortcut.passes--
	}
	return h.ticketLocked(key, c), true
}

// answerByShortcutLocked takes a reply that has no news, as if it had no count.
func (h *host) answerByShortcutLocked(t *ticket, r *reply) bool {
	if len(h.lanes) > 0 || !r.succeeded || !t.chain.hasShortcut(h.now) ||
		r.appLimits != t.chain.app().advertised || r.methodLimits != t.chain.method().advertised ||
		!h.flights.finish(t.seq) {
		return false
	}
	for _, b := range t.chain {
		h.fallBehindLocked(b)
		b.shortcut.ended++
	}
	h.behindUntil = h.now
	return true
}

func (h *host) fallBehindLocked(b *bucket) {
	if b.shortcut.sent+b.shortcut.ended == 0 {
		h.behind = append(h.behind, b)
	}
}

// catchUpLocked tells the windows what went by the shortcut, and gives up on overdue flights.
func (h *host) catchUpLocked() {
	for _, b := range h.behind {
		b.pace.credit -= float64(b.shortcut.sent)
		for i := range b.windows {
			b.windows[i].tally.expected += b.shortcut.sent
		}
		b.end(b.shortcut.ended, h.behindUntil)
		b.shortcut.sent, b.shortcut.ended = 0, 0
	}
	clear(h.behind)
	h.behind = h.behind[:0]
	h.flights.expire(h.now)
}
