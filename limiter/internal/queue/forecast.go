package queue

import (
	"fmt"
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
	"github.com/riotlimit/riotlimit/report"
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
	if t := h.lines.tenants[tenantID{r.Tenant, r.Keys, r.Urgent}]; t != nil {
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

// judgePaceLocked lets w's line hurry if w, as the n-th to leave, would be late at the pace.
func (h *Host) judgePaceLocked(w *Waiter, n int) {
	hurryAt, l := h.callers.hurryAt(w), w.lane.line
	if hurryAt == quota.Never {
		return
	}
	// The calls of one job come one by one, so their number shows in no queue.
	// Given a whole window, the pace spends all of it in time anyway.
	main, _ := l.accounts[0].app.quota.Main()
	isJob := w.request.inJob && main != nil && w.request.TimeLeft < main.Limit().Span
	l.setPressed(w, isJob || h.likelyAtLocked(w.request, l.accounts, n) > hurryAt)
}

// refuseIfHopelessLocked refuses w if the limits cannot let out n requests in its time.
func (h *Host) refuseIfHopelessLocked(w *Waiter, n int) bool {
	if w.leaveBy == quota.Never {
		return false
	}
	now, l := h.time.now, w.lane.line
	b := h.earliestLocked(l.Class, l.accounts, n)
	if b.bucket == nil || b.at <= w.leaveBy {
		return false
	}
	b.bucket.pace.Wait(now, b.at)
	h.decideLocked(w, h.refusal(w, w.lateness(), b.holder(now), b.at-now))
	return true
}

// refuseHopelessLocked refuses those of l's waiters that could not leave in time
// even as the first. One of its keys is known to hold it until heldUntil.
func (h *Host) refuseHopelessLocked(l *line, heldUntil quota.Time) {
	for l.limited.Len() > 0 && l.limited.first().leaveBy < heldUntil {
		if !h.refuseIfHopelessLocked(l.limited.first(), 1) {
			return
		}
	}
}

// reviewLocked judges the waiters of a's key anew, after its limits changed.
func (h *Host) reviewLocked(a *account) {
	for _, l := range slices.Clone(a.lines) {
		others := h.aheadLocked(l.firstLane().newest().request, a) - l.len
		for _, lane := range l.allLanes() {
			n := 1
			for _, w := range lane.allWaiting() {
				if !h.refuseIfHopelessLocked(w, n) {
					h.judgePaceLocked(w, max(others, 0)+n*l.lanes.Len())
					n++
				}
			}
		}
	}
}

// expiredLocked explains a wait that no bound showed would be too long.
func (h *Host) expiredLocked(w *Waiter, outcome report.Outcome) error {
	now, l := h.time.now, w.lane.line
	if l.capTurn.queued() {
		return h.refusal(w, outcome, CapHolder, 0)
	}
	if b := h.earliestLocked(l.Class, l.accounts, 1); b.bucket != nil {
		return h.refusal(w, outcome, b.holder(now), b.at-now)
	}
	holder, soonest := "requests ahead of it", quota.Never
	for _, a := range usable(l.accounts) { // the key that is due first is the one that w waited for
		r, slowest, dueAt := h.paceRequest(w.request.Class, w.since), (*bucket)(nil), now
		for _, b := range a.chain(now, l.Class) {
			if at := b.pace.DueAt(now, r); at > dueAt {
				slowest, dueAt = b, at
			}
		}
		if slowest != nil && dueAt < soonest {
			holder, soonest = slowest.pace.Holder(now, r), dueAt
		}
	}
	return h.refusal(w, outcome, holder, 0)
}

func (b bound) holder(now quota.Time) string {
	switch {
	case b.limit.Max > 0:
		return fmt.Sprintf("%s limit %v", b.bucket.scope, b.limit)
	case b.bucket.quota.PausedUntil() > now:
		return b.bucket.scope + " pause after a 429 or 503"
	}
	return "limits shared with other processes"
}

func (h *Host) refusal(w *Waiter, outcome report.Outcome, holder string, wait time.Duration) error {
	return &report.RefusedError{Outcome: outcome, Host: h.name, Operation: w.request.Operation, Limit: holder, Wait: wait}
}

func tooManyHosts(name string, r *Request) *Waiter {
	holder := fmt.Sprintf("limit of %d hosts in use", maxHosts)
	w := &Waiter{decided: make(chan struct{})}
	w.decide(0, &report.RefusedError{Outcome: report.TooManyHosts, Host: name, Operation: r.Operation, Limit: holder})
	return w
}
