package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/limiter/internal/pace"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// A Permit is a slot in each of a request's buckets, and a place under its cap.
// Its holder must end it exactly once, with Answer, Fail, HangUp, Cancel or Defer.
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

func (p *Permit) issueLocked(h *Host, r *Request, came arrival, a *account, buckets chain, paced pace.Request) {
	now := h.time.now
	p.Key, p.host, p.account, p.chain = a.key, h, a, buckets
	p.operation, p.cap, p.arrival, p.sentAt = r.Operation, r.Cap, came, now
	for i, b := range buckets {
		b.pace.Send(now, paced)
		p.slots[i] = b.quota.Send(now)
	}
	h.usedKeyLocked(a.key)
}

// A Kind says what a reply means for its buckets.
type Kind int

// The kinds of reply.
const (
	Succeeded     Kind = iota
	Declined           // the request itself was at fault, as with a 404
	Replayed           // a cache gave it, so it says nothing of the present
	Failed             // a 429 or 5xx that names neither a limit nor a wait
	ServiceBusy        // one that names a wait, but no limit of ours
	MethodLimited      // a 429 for the operation
	AppLimited         // a 429 for the key
)

// A Reply is what the queue needs to know of a response.
type Reply struct {
	Kind        Kind
	App, Method []quota.Count
	RetryAfter  time.Duration
}

// Answer ends a request that got a reply, and returns the limits that it changed.
func (p *Permit) Answer(r Reply) (changes []Change) {
	h := p.begin()
	defer p.end()
	now, app, method := h.time.now, p.chain.app(), p.chain.method()
	if p.Key == apikey.Bearer {
		r.App = nil
	}
	if p.operation == overflow {
		r.Method = tightest(method.quota.Limits(), r.Method)
	}
	counts := [len(p.slots)][]quota.Count{r.App, r.Method}
	for i, b := range p.chain {
		if b == app || b == method { // a budget's share follows these
			if change := b.learn(now, p.slots[i], counts[i], r.Kind == Succeeded); change != nil {
				changes = append(changes, *change)
			}
		}
		b.quota.Answer(now, p.slots[i], counts[i])
	}
	if r.Kind != Replayed {
		h.callers.answered(now - p.sentAt)
		p.pauseLocked(now, r)
	}
	if len(changes) > 0 {
		h.reviewLocked(p.account)
	}
	return changes
}

func (p *Permit) pauseLocked(now quota.Time, r Reply) {
	app, method := p.chain.app(), p.chain.method()
	until := now + quota.PauseFor(r.RetryAfter, &app.quota, &method.quota)
	switch r.Kind {
	case Failed:
		method.quota.Failed(now, p.slots[1])
	case ServiceBusy:
		method.quota.Pause(until)
		method.pace.Outage(now, until, app.pace)
	case MethodLimited:
		method.quota.Pause(until)
	case AppLimited:
		app.quota.Pause(until)
	default:
		app.quota.Served(p.slots[0])
		method.quota.Served(p.slots[1])
	}
	if (r.Kind == MethodLimited || r.Kind == AppLimited) && r.RetryAfter > 0 {
		app.quota.Overfull(r.App, until)
		method.quota.Overfull(r.Method, until)
	}
}

// tightest returns limits that satisfy both lists, for the bucket that stands for
// many operations. It leaves out the counts, which are each one operation's.
func tightest(limits []quota.Limit, counts []quota.Count) []quota.Count {
	const maxWindows = 16
	var all []quota.Count
	for _, l := range limits {
		all = append(all, quota.Count{Limit: l})
	}
	for _, c := range counts {
		all = append(all, quota.Count{Limit: c.Limit})
	}
	slices.SortFunc(all, func(a, b quota.Count) int { return cmp.Or(cmp.Compare(a.Span, b.Span), a.Max-b.Max) })
	all = slices.CompactFunc(all, func(a, b quota.Count) bool { return a.Span == b.Span })
	return all[:min(len(all), maxWindows)]
}

// Fail ends a request that got no reply although its caller was waiting.
func (p *Permit) Fail() {
	h := p.begin()
	defer p.end()
	p.loseLocked(h.time.now)
	p.chain.method().quota.Failed(h.time.now, p.slots[1])
}

// HangUp ends a request whose caller left while it was in flight. warned says
// that the caller had stated that time as a deadline.
func (p *Permit) HangUp(warned bool) {
	h := p.begin()
	defer p.end()
	p.loseLocked(h.time.now)
	if !warned {
		h.callers.hungUp(h.time.now, p.sentAt-p.since, h.time.now-p.since)
	}
}

func (p *Permit) loseLocked(now quota.Time) {
	for i, b := range p.chain {
		b.quota.Lose(now, p.slots[i])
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

// Defer is Cancel for a request that must ask again after a time, as when the ledger says so.
// It returns a waiter for r at the front of its line.
func (p *Permit) Defer(wait time.Duration, r *Request) *Waiter {
	h := p.begin()
	defer p.end()
	p.cancelLocked()
	p.chain.method().deferUntil(r.Urgent, h.time.now+wait)
	r.Operation, r.opensUnit = p.operation, r.Unit != nil
	w := h.newWaiterLocked(r, p.arrival)
	h.joinLocked(w, h.lines.putBack)
	return w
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
	App, Method           []quota.Limit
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
