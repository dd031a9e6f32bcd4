package queue

import (
	"slices"

	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/limiter/internal/pace"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// admitAtOnceLocked issues a permit if r has just one key, which has no waiters and
// is ready. It spares most requests the making of a line.
func (h *Host) admitAtOnceLocked(r *Request, came arrival, permit *Permit) bool {
	keys, _ := r.Keys.Keys() // an error leaves none, and its line reports it
	if len(keys) != 1 || r.OpensUnit || r.twinWasSent() {
		return false
	}
	now, a := h.time.now, h.accountLocked(keys[0], r)
	if a == nil || len(a.lines) > 0 {
		return false
	}
	c := candidate{account: a, chain: a.chain(now, r.Class), paced: h.paceRequest(r)}
	held := slices.ContainsFunc(c.chain, func(b *bucket) bool { return b.readyAt(now, r.Urgent, c.on(b)) > now })
	if held || !r.Cap.tryTake() {
		return false
	}
	h.issueLocked(permit, r, came, &c)
	return true
}

// paceRequest describes r as if nothing else were waiting.
func (h *Host) paceRequest(r *Request) pace.Request {
	alone := pace.Demand{Waiting: 1, TimeLimit: r.timeLimit()}
	return pace.Request{Urgent: r.Urgent, Mode: r.Mode, Gated: r.Gated, RoundTrip: h.callers.roundTrip, Demand: alone}
}

// wake serves the accounts whose time has come.
func (h *Host) wake() {
	h.lock()
	defer h.unlock()
	h.time.forgetTimer()
	for h.nextWakeLocked() <= h.time.now {
		h.serveLocked(least(h.wakes))
	}
}

func (h *Host) nextWakeLocked() quota.Time {
	if a := least(h.wakes); a != nil {
		return a.wakeAt
	}
	return quota.Never
}

// scheduleLocked sets when to wake an account, which may be quota.Never.
func (h *Host) scheduleLocked(a *account, at quota.Time) {
	h.wakes.Delete(a)
	if a.wakeAt = at; at != quota.Never {
		h.wakes.Set(a)
	}
}

// serveLineLocked offers l to each of its keys, starting with the one whose turn it is.
func (h *Host) serveLineLocked(l *line) {
	accounts, start := l.accounts, h.nextKey
	for i := 0; i < len(accounts) && l.len() > 0; i++ {
		h.serveLocked(accounts[(start+i)%len(accounts)])
	}
}

// serveLocked lets every waiter go that a's key can serve, and notes when to look again.
func (h *Host) serveLocked(a *account) {
	for {
		c, wakeAt := h.chooseLocked(a)
		if c.line == nil {
			h.scheduleLocked(a, wakeAt)
			return
		}
		w := h.nextWaiterLocked(&c)
		switch {
		case w.twinWasSent():
			h.decideLocked(w, call.ErrMerged)
		case w.OpensUnit && w.Unit.Bind(a.key) != a.key: // another request has bound the unit meanwhile
			h.followUnitLocked(w)
		case h.takePlaceLocked(c.line):
			h.issueLocked(&w.permit, &w.Request, w.arrival, &c)
			c.line.lastTurn = h.arriveLocked().number // it goes behind the other lines
			h.decideLocked(w, nil)
		}
	}
}

// A candidate is a line as one key would serve it.
type candidate struct {
	line    *line
	account *account
	chain   chain
	paced   pace.Request
	demands demands
}

// on returns the request as b's pace sees it. Without other waiters, the demand is its own.
func (c *candidate) on(b *bucket) pace.Request {
	r := c.paced
	r.Crowd = float64(r.Waiting + b.quota.InFlight())
	if d, ok := c.demands[b]; ok {
		r.Demand = d
	}
	return r
}

func (h *Host) candidateLocked(a *account, l *line, d demands) candidate {
	c := candidate{l, a, a.chain(h.time.now, l.Class), h.paceRequest(&l.first().Request), d}
	if l.OpensUnit && hasFasterKey(l, a) {
		// A unit's later calls follow its first, so a slow key that burst its way into many
		// units would be left with all of their work. It takes them only at the even pace.
		c.paced.Urgent, c.paced.Gated, c.paced.Mode = false, false, pace.Even
	}
	return c
}

// hasFasterKey counts a key whose limits are unknown as faster.
func hasFasterKey(l *line, than *account) bool {
	return slices.ContainsFunc(l.accounts, func(a *account) bool { return a.working() && a.interval() < than.interval() })
}

// chooseLocked returns the line that a's key should serve now. Failing that, it returns when to look again.
func (h *Host) chooseLocked(a *account) (best candidate, wakeAt quota.Time) {
	wakeAt = quota.Never
	if len(a.lines) == 0 {
		return best, wakeAt
	}
	d := a.demands(h.time.now)
	for _, l := range slices.Clone(a.lines) { // refusals may remove a line
		if l.capTurn.queued() && !l.hasPlace {
			continue
		}
		c := h.candidateLocked(a, l, d)
		switch at := h.holdLocked(&c); {
		case at > h.time.now:
			wakeAt = min(wakeAt, at)
			h.refuseHopelessLocked(l, at)
		case best.line == nil || c.goesBefore(&best):
			best = c
		}
	}
	return best, wakeAt
}

// holdLocked returns until when c is held, or now if it is ready. It tells each
// bucket that holds c, so that the bucket earns no credit meanwhile.
func (h *Host) holdLocked(c *candidate) quota.Time {
	now, l := h.time.now, c.line
	at := now
	if !slices.Contains(usable(l.accounts), c.account) { // a benched key sits out its rest
		at += c.account.key.RestLeft(h.time.wallTime())
	}
	// An operation's pause counts for every bucket, or the backlog would fall in a burst on a service that has barely recovered.
	pausedUntil := c.chain.method().pausedUntil(l.Urgent)
	for _, b := range c.chain {
		if readyAt := max(b.readyAt(now, l.Urgent, c.on(b)), pausedUntil); readyAt > now {
			b.pace.Holds(now, readyAt)
			at = max(at, readyAt)
		}
	}
	return at
}

func (c *candidate) goesBefore(other *candidate) bool {
	switch {
	case c.owed() != other.owed():
		return c.owed()
	case c.line.Urgent != other.line.Urgent:
		return c.line.Urgent
	}
	return c.line.lastTurn < other.line.lastTurn
}

// owed reports whether c is a normal line that urgent requests have kept from a bucket for long enough.
func (c *candidate) owed() bool {
	return !c.line.Urgent && slices.ContainsFunc(c.chain, func(b *bucket) bool { return b.pace.Owed() })
}

// nextWaiterLocked returns the first waiter of c's line, but passes over two kinds,
// which are served only if nobody else waits. One is those whose reply would come too
// late. The other is retries while the operation keeps failing: they would use up
// their attempts on it, and if they are for broken resources they can never show that it works.
func (h *Host) nextWaiterLocked(c *candidate) *waiter {
	now, l := h.time.now, c.line
	failing, lineTakes := c.chain.method().failures > 1, c.chain.timeFor(eachKey(l.slotsWanted(), usable(l.accounts)))
	for w := range l.waiters.Scan {
		if passOver := failing && w.HadTurn || h.callers.tooLate(now, w, lineTakes); !passOver {
			return w
		}
	}
	return l.first()
}

// followUnitLocked moves w to the line of the key that its unit of work is bound to.
func (h *Host) followUnitLocked(w *waiter) {
	h.leaveLineLocked(w, false)
	w.Keys.Prefer, w.Unit, w.OpensUnit = w.Unit.Key(), nil, false
	h.joinLocked(w)
}

// takePlaceLocked takes a place under l's cap, or else queues l for one and reports false.
func (h *Host) takePlaceLocked(l *line) bool {
	if l.Cap == nil || l.hasPlace {
		l.hasPlace = false
		return true
	}
	return l.Cap.takeOrQueue(&l.capTurn, l.Urgent, func() bool { return h.offer(l) })
}

// offer gives l a place under its cap, and reports whether a waiter took it.
func (h *Host) offer(l *line) (taken bool) {
	h.lock()
	defer h.unlock()
	l.hasPlace = true
	h.serveLineLocked(l)
	taken, l.hasPlace = !l.hasPlace, false
	return taken
}
