package queue

import (
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/pace"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// admitAtOnceLocked issues a permit if the key whose turn it is has no waiters,
// and is ready. It spares most requests the making of a line.
func (h *Host) admitAtOnceLocked(r *Request, permit *Permit) bool {
	keys, _ := r.Keys.Keys() // an error leaves none, and its line reports it
	if len(keys) == 0 || r.opensUnit {
		return false
	}
	now, key := h.time.now, keys[h.nextKey%len(keys)]
	a := h.accountLocked(key, r)
	if a == nil || len(a.lines) > 0 || key.Benched() {
		return false
	}
	buckets, paced := a.chain(now, r.Class), h.paceRequest(r.Class, now)
	for _, b := range buckets {
		if b.readyAt(now, r.Urgent, paced) > now {
			return false
		}
	}
	if !r.Cap.tryTake() {
		return false
	}
	permit.issueLocked(h, r, arrival{h.arrivals, now}, a, buckets, paced)
	return true
}

func (h *Host) paceRequest(c Class, since quota.Time) pace.Request {
	return pace.Request{Urgent: c.Urgent, Mode: c.Mode, Gated: c.Gated, Since: since, RoundTrip: h.callers.roundTrip}
}

// wake serves the accounts whose time has come.
func (h *Host) wake() {
	h.lock()
	defer h.unlock()
	h.time.forgetTimer()
	for h.wakes.next() <= h.time.now {
		h.serveLocked(h.wakes.first())
	}
}

// serveLineLocked offers l to each of its keys, starting with the one whose turn it is.
func (h *Host) serveLineLocked(l *line) {
	accounts, start := l.accounts, h.nextKey
	for i := 0; i < len(accounts) && l.len > 0; i++ {
		h.serveLocked(accounts[(start+i)%len(accounts)])
	}
}

// serveLocked lets every waiter go that a's key can serve, and notes when to look again.
func (h *Host) serveLocked(a *account) {
	for {
		best, wakeAt := h.chooseLocked(a)
		if best.waiter == nil {
			h.wakes.schedule(a, wakeAt)
			return
		}
		lane := best.waiter.lane
		w := h.callers.next(h.time.now, lane)
		if h.takePlaceLocked(lane.line, a, w) {
			w.permit.issueLocked(h, &w.request, w.arrival, a, best.chain, best.pace)
			h.lines.endTurn(lane.tenant)
			h.decideLocked(w, nil)
		}
	}
}

// A candidate is the first waiter of a line, as one key would serve it.
type candidate struct {
	waiter *Waiter
	chain  chain
	pace   pace.Request
}

// chooseLocked returns the waiter that a's key should serve now. Failing that, it returns when to look again.
func (h *Host) chooseLocked(a *account) (best candidate, wakeAt quota.Time) {
	wakeAt = quota.Never
	for i := len(a.lines) - 1; i >= 0; i-- { // backwards, since refusals may remove the line
		l := a.lines[i]
		if l.capTurn.queued() && h.offered != l.Cap {
			continue
		}
		c, at := h.examineLocked(a, l)
		switch {
		case at > h.time.now:
			wakeAt = min(wakeAt, at)
			h.refuseHopelessLocked(l, at)
		case best.waiter == nil || c.goesBefore(best):
			best = c
		}
	}
	return best, wakeAt
}

// examineLocked returns now if a's key can serve l's first waiter, and otherwise
// when to look again. Each bucket that holds the waiter is told, and earns no credit meanwhile.
func (h *Host) examineLocked(a *account, l *line) (c candidate, at quota.Time) {
	now := h.time.now
	w := l.firstLane().first(now)
	c = candidate{w, a.chain(now, l.Class), h.paceRequest(l.Class, w.since)}
	hurryAt := h.callers.hurryAt(w)
	if l.limited.Len() > 0 { // a waiter further back may have less time
		hurryAt = min(hurryAt, h.callers.hurryAt(l.limited.first()))
	}
	c.pace.Backlog, c.pace.Pressed = l.len, l.pressed > 0 || hurryAt <= now
	if l.opensUnit && hasFasterKey(l, a) {
		// The unit's later calls will follow, and a slow key must not burst its way into many units.
		c.pace.Urgent, c.pace.Gated, c.pace.Mode = false, false, pace.Even
	}
	at = now + h.restLeftLocked(a, l.accounts)
	// No bucket earns credit during a pause, or the backlog would fall in a burst on a service that has barely recovered.
	pausedUntil := c.chain.method().quota.PausedUntil()
	for _, b := range c.chain {
		if readyAt := max(b.readyAt(now, l.Urgent, c.pace), pausedUntil); readyAt > now {
			b.pace.Wait(now, readyAt)
			at = max(at, readyAt)
		}
	}
	if !c.pace.Pressed {
		at = min(at, hurryAt)
	}
	return c, at
}

// hasFasterKey counts a key whose limits are unknown as faster.
func hasFasterKey(l *line, than *account) bool {
	return slices.ContainsFunc(l.accounts, func(a *account) bool { return a.working() && a.interval() < than.interval() })
}

// restLeftLocked returns how long a benched key must still sit out. It need not if no other works.
func (h *Host) restLeftLocked(a *account, among []*account) time.Duration {
	if a.working() || !slices.ContainsFunc(among, (*account).working) {
		return 0
	}
	return a.key.RestLeft(h.time.wallTime())
}

func (c candidate) goesBefore(other candidate) bool {
	ours, theirs := c.waiter.lane.tenant, other.waiter.lane.tenant
	switch {
	case c.owed() != other.owed():
		return c.owed()
	case ours.urgent != theirs.urgent:
		return ours.urgent
	case ours.name != theirs.name:
		return ours.lastTurn < theirs.lastTurn
	}
	return c.waiter.number < other.waiter.number
}

func (c candidate) owed() bool { return !c.waiter.request.Urgent && c.chain.owed() }

// takePlaceLocked takes a place under l's cap for w, or queues l for one. It also
// binds w's unit of work to a's key; if another request has bound it to another
// key meanwhile, w moves to that key's line.
func (h *Host) takePlaceLocked(l *line, a *account, w *Waiter) bool {
	if l.opensUnit && w.request.Unit.Bind(a.key) != a.key {
		h.lines.remove(w)
		w.followUnit()
		h.joinLocked(w, h.lines.add)
		return false
	}
	if h.offered != nil && h.offered == l.Cap {
		h.offered = nil
		return true
	}
	return l.Cap == nil || l.Cap.takeOrQueue(&l.capTurn, l.Urgent, func() bool { return h.offer(l) })
}

// offer gives the host a place under l's cap, and reports whether a waiter took it.
func (h *Host) offer(l *line) bool {
	h.lock()
	defer h.unlock()
	h.offered = l.Cap
	h.serveLineLocked(l)
	taken := h.offered == nil
	h.offered = nil
	return taken
}
