package limiter

import (
	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/report"
)

// A ticket is a slot in every bucket of a chain. Its holder must end it exactly
// once, with answer, lose or void.
type ticket struct {
	host   *host
	key    *apikey.Key
	chain  chain
	seq    int
	sentAt moment
	// How many requests of each bucket had ended, and so were counted before this one.
	appEnded, methodEnded int
	shortcut              shortcutTicket
}

func (h *host) issueLocked(n *need, key *apikey.Key, c chain) ticket {
	h.nextKey++
	t := ticket{h, key, c, h.flights.start(c, h.now), h.now, c.app().ended, c.method().ended, shortcutTicket{}}
	for _, b := range c {
		b.send(t.seq, h.now, n.urgent, n.pacer.config.Pacing)
	}
	c.calm(h.now)
	if n.pacer.config.Ledger != nil {
		c.method().ledger.enter(n.urgent)
	}
	if key.Benched() {
		key.Use(h.timeLocked())
	}
	return t
}

// limitChanges holds what a reply changed of the application and method limits, if anything.
type limitChanges [2]*report.LimitChange

// answer ends a request that got a reply, and learns from it.
func (t *ticket) answer(r *reply) (changes limitChanges) {
	h := t.host
	h.lock()
	defer h.mu.Unlock()
	h.latency.observe(h.now - t.sentAt)
	if !h.flights.finish(t.seq) { // given up for lost, yet Riot may have counted it only now
		for _, b := range t.chain {
			b.inFlight++
		}
	}

	app, method := t.chain.app(), t.chain.method()
	if t.key == apikey.Bearer {
		r.appLimits = ""
	}
	changes[0] = app.learn(t, h.now, r.appLimits, r.succeeded)
	changes[1] = method.learn(t, h.now, r.methodLimits, r.succeeded)
	app.count(t, h.now, r.appCounts(), t.appEnded)
	method.count(t, h.now, r.methodCounts(), t.methodEnded)
	for _, share := range t.chain[2:] {
		share.end(1, h.now)
	}

	paused := r.blame != blameNobody && t.chain.park(h.now, r)
	if r.succeeded {
		app.refused, method.refused = false, false
	}
	app.openShortcut(h.now)
	method.openShortcut(h.now)
	if paused || changes != (limitChanges{}) {
		h.reviewLocked(t.key)
	}
	h.dispatchLocked()
	return changes
}

// lose ends a request that got no reply. Riot may have counted it, so it keeps its slots.
func (t *ticket) lose() {
	h := t.host
	h.lock()
	defer h.mu.Unlock()
	h.flights.lose(t.seq, t.chain, h.now)
	h.dispatchLocked()
}

// void gives back the slots of a request that never left.
func (t *ticket) void() {
	h := t.host
	h.lock()
	defer h.mu.Unlock()
	if h.flights.finish(t.seq) {
		for _, b := range t.chain {
			b.unsend()
		}
	}
	h.dispatchLocked()
}
