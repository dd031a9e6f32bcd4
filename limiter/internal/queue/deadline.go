package queue

import (
	"fmt"
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
	"github.com/riotlimit/riotlimit/report"
)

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
