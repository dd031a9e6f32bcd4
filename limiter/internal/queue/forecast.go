package queue

import (
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// A bound is the earliest that a request can leave, and what holds it until then.
type bound struct {
	at     quota.Time
	bucket *bucket     // nil if nothing does
	limit  quota.Limit // zero if it is a pause or the ledger
}

// usable leaves out benched keys, unless no other works.
func usable(accounts []*account) []*account {
	if !slices.ContainsFunc(accounts, (*account).working) {
		return accounts
	}
	return slices.DeleteFunc(slices.Clone(accounts), func(a *account) bool { return !a.working() })
}

// eachKey returns how many of n requests the busiest of the keys has to serve, at least.
func eachKey(n int, accounts []*account) int { return (n + len(accounts) - 1) / len(accounts) }

// earliestLocked goes by the limits and pauses alone, for the n-th request of a class from now.
func (h *Host) earliestLocked(c Class, accounts []*account, n int) bound {
	now, best := h.time.now, bound{at: quota.Never}
	accounts = usable(accounts)
	for _, a := range accounts {
		latest := bound{at: now}
		for _, b := range a.knownChain(now, c) {
			at, limit := b.quota.Earliest(now, eachKey(n, accounts), c.Gated)
			if deferred := b.deferredUntil[level(c.Urgent)]; deferred > at {
				at, limit = deferred, quota.Limit{}
			}
			if at > latest.at {
				latest = bound{at, b, limit}
			}
		}
		if latest.at < best.at {
			best = latest
		}
	}
	return best
}

// likelyAtLocked estimates when the n-th request like r from now will leave, at the pace.
func (h *Host) likelyAtLocked(r Request, accounts []*account, n int) quota.Time {
	now, best := h.time.now, quota.Never
	accounts = usable(accounts)
	for _, a := range accounts {
		at := now
		for _, b := range a.knownChain(now, r.Class) {
			at = max(at, b.pace.Estimate(now, h.paceRequest(r.Class, now), eachKey(n, accounts)))
		}
		best = min(best, at)
	}
	return max(best, h.earliestLocked(r.Class, accounts, n).at)
}

// aheadLocked estimates how many waiters a's key will serve before one that joins r's lane now.
func (h *Host) aheadLocked(r Request, a *account) int {
	own, ahead := 0, 0 // own counts the waiters of r's tenant
	if t := h.lines.tenants[r.tenantID()]; t != nil {
		for _, lane := range t.lanes {
			own += lane.len()
		}
	}
	for _, l := range a.lines {
		// A line that its own method or budget holds up does not compete with r.
		fullMethod := l.Operation != r.Operation && a.chain(h.time.now, l.Class).method().quota.ReadyAt(h.time.now) > h.time.now
		otherBudget := l.Budget != r.Budget && l.Budget.Name != ""
		switch {
		case r.Urgent && !l.Urgent, fullMethod, otherBudget:
		case l.Urgent == r.Urgent && l.Keys == r.Keys:
			ahead += min(l.len, (own+1)*l.lanes.Len()) // other tenants get a turn for each of ours
		default:
			ahead += l.len
		}
	}
	return ahead
}

// Estimate returns how long r would wait if it came now: at least, for the limits
// and pauses, and likely, behind the queue and at the pace. It leaves no trace.
func (h *Host) Estimate(r Request) (least, likely time.Duration) {
	h.lock()
	defer h.unlock()
	if h.overflowsLocked(&r) {
		r.Operation = overflow
	}
	keys, _ := r.Keys.Keys() // an error leaves none
	var accounts []*account
	for _, key := range keys {
		if a := h.accounts[key.ID]; a != nil {
			accounts = append(accounts, a)
		} else if !key.Benched() {
			return 0, 0
		}
	}
	if len(accounts) == 0 {
		return 0, 0
	}
	now := h.time.now
	return h.earliestLocked(r.Class, accounts, 1).at - now, h.likelyAtLocked(r, accounts, h.aheadLocked(r, accounts[0])+1) - now
}
