package queue

import (
	"context"
	"errors"
	"time"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
	"github.com/riotlimit/riotlimit/report"
)

// A Permit is a slot in each of a request's buckets, and a place under its cap.
// Its holder must end it exactly once, with Answer, Lose, Cancel or Defer.
type Permit struct {
	// Key is the key to send the request with. It is nil in the zero value, which holds nothing.
	Key *apikey.Key

	host      *Host
	account   *account
	operation string
	chain     chain
	slots     [4]quota.Slot // one for each bucket of the chain
	cap       *Cap
	arrival
	sentAt, endedAt quota.Time
}

// issueLocked fills in p for a request that c's key sends now.
func (h *Host) issueLocked(p *Permit, r *Request, came arrival, c *candidate) {
	now, key := h.time.now, c.account.key
	p.Key, p.host, p.account, p.chain = key, h, c.account, c.chain
	p.operation, p.cap, p.arrival, p.sentAt = r.Operation, r.Cap, came, now
	for i, b := range c.chain {
		b.pace.Send(now, c.on(b))
		p.slots[i] = b.quota.Send(now)
	}
	if r.Twins.Lead != nil { // under the lock, so that its twins take no slots meanwhile
		r.Twins.Lead()
	}
	h.nextKey++
	if key.Benched() {
		key.Use(h.time.wallTime())
	}
}

// Lose ends a request that got no reply. Riot may have counted it, so it keeps its
// slots. left is nil unless its caller has left, and err is the attempt's error.
func (p *Permit) Lose(left, err error) {
	h := p.begin()
	defer p.end()
	now := h.time.now
	for i, b := range p.chain {
		b.quota.Lose(now, p.slots[i])
	}
	switch {
	case errors.Is(left, context.DeadlineExceeded), errors.Is(err, report.ErrBadRequest): // these say nothing of other requests
	case left != nil:
		h.callers.hungUp(now, p.sentAt-p.since, now-p.since)
	default:
		p.chain.method().failures++
		p.chain.method().quota.Failed(now, p.slots[1])
	}
}

// Cancel gives back the slots of a request that never left.
func (p *Permit) Cancel() {
	p.begin()
	defer p.end()
	p.cancelLocked()
}

func (p *Permit) cancelLocked() {
	for i, b := range p.chain {
		b.quota.Cancel(p.slots[i])
	}
}

// Defer is Cancel for a request that must ask again after a time, as when the ledger
// says so. It waits at the front of its line, and p is then its new permit.
func (p *Permit) Defer(delay time.Duration, r *Request, wait Wait) (waited time.Duration, err error) {
	return p.requeue(delay, r).await(p, wait)
}

func (p *Permit) requeue(delay time.Duration, r *Request) *waiter {
	h := p.begin()
	defer p.end()
	p.cancelLocked()
	deferred := &p.chain.method().deferredUntil[level(r.Urgent)]
	*deferred = max(*deferred, h.time.now+delay)
	r.Operation, r.HadTurn = p.operation, true
	return h.enqueueLocked(r, p.arrival)
}

// Took returns for how long a permit that has ended was held.
func (p *Permit) Took() time.Duration { return p.endedAt - p.sentAt }

// begin takes the host's lock, and end releases it.
func (p *Permit) begin() *Host {
	h := p.host
	h.lock()
	p.chain.advance(h.time.now)
	return h
}

func (p *Permit) end() {
	p.endedAt = p.host.time.now
	p.host.serveLocked(p.account)
	p.host.unlock()
	p.cap.Release() // only now, so that the next request sees any pause
}

// A State is what other processes need to know of a request's buckets.
type State struct {
	Operation             string
	App, Method           []headers.Window
	AppPause, MethodPause time.Duration
	// UrgentBurst is the size of the largest recent burst of urgent requests.
	UrgentBurst int
}

// State may be called after the permit has ended, too.
func (p *Permit) State() State {
	h := p.begin()
	defer h.unlock()
	now, app, method := h.time.now, p.chain.app(), p.chain.method()
	return State{
		Operation: p.operation,
		App:       app.quota.Limits(), Method: method.quota.Limits(),
		AppPause: max(app.quota.PausedUntil()-now, 0), MethodPause: max(method.quota.PausedUntil()-now, 0),
		UrgentBurst: app.pace.Burst(now),
	}
}
