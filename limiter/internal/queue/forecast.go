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
	benched := func(a *account) bool { return !a.working() }
	if !slices.ContainsFunc(accounts, benched) || !slices.ContainsFunc(accounts, (*account).working) {
		return accounts
	}
	return slices.DeleteFunc(slices.Clone(accounts), benched)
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
			if held := max(b.pausedUntil(c.Urgent), b.deferredUntil[level(c.Urgent)]); held >= at {
				at, limit = held, quota.Limit{}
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
func (h *Host) likelyAtLocked(r *Request, accounts []*account, n int) quota.Time {
	now, best := h.time.now, quota.Never
	accounts = usable(accounts)
	paced := h.paceRequest(r)
	paced.Waiting, paced.Crowd = eachKey(n, accounts), float64(eachKey(n, accounts))
	for _, a := range accounts {
		at := now
		for _, b := range a.knownChain(now, r.Class) {
			at = max(at, b.pace.Estimate(now, paced))
		}
		best = min(best, at)
	}
	return max(best, h.earliestLocked(r.Class, accounts, n).at)
}

// positionLocked estimates how many requests a's key will have served when r, if it came now, leaves.
func (h *Host) positionLocked(r *Request, a *account) int {
	now, inLine := h.time.now, 1
	if l := h.lines[r.Class]; l != nil {
		rounds := 1
		if t := l.tenants[r.Tenant]; t != nil {
			rounds += t.waiting
		}
		inLine += min(l.slotsWanted(), rounds*len(l.tenants))
	}
	position := inLine
	for _, l := range a.lines {
		// A line that its own method or budget holds up does not compete with r.
		fullMethod := l.Operation != r.Operation && a.chain(now, l.Class).method().quota.ReadyAt(now) > now
		otherBudget := l.Budget != r.Budget && l.Budget.Name != ""
		switch {
		case l.Class == r.Class, r.Urgent && !l.Urgent, fullMethod, otherBudget:
		case l.Urgent == r.Urgent: // it gets a turn for each of ours
			position += min(l.slotsWanted(), inLine)
		default:
			position += l.slotsWanted()
		}
	}
	return position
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
	return h.earliestLocked(r.Class, accounts, 1).at - now, h.likelyAtLocked(&r, accounts, h.positionLocked(&r, accounts[0])) - now
}
