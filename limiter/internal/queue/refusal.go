package queue

import (
	"fmt"
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
	"github.com/riotlimit/riotlimit/report"
)

// refuseIfHopelessLocked refuses w if the limits cannot let out n requests by w.leaveBy.
func (h *Host) refuseIfHopelessLocked(w *waiter, n int) bool {
	if w.leaveBy == quota.Never {
		return false
	}
	now := h.time.now
	b := h.earliestLocked(w.Class, w.line.accounts, n)
	if b.bucket == nil || b.at <= w.leaveBy {
		return false
	}
	b.bucket.pace.Holds(now, b.at)
	outcome := report.PastMaxWait
	if w.Urgent && w.TimeLeft <= w.WaitLeft {
		outcome = report.PastDeadline
	}
	h.refuseLocked(w, outcome, b.holder(), b.at-now)
	return true
}

// refuseHopelessLocked refuses those of l's waiters that could not leave in time
// even as the first. One of its keys is known to hold it until heldUntil.
func (h *Host) refuseHopelessLocked(l *line, heldUntil quota.Time) {
	for w := least(l.byLeaveBy); w != nil && w.leaveBy < heldUntil; w = least(l.byLeaveBy) {
		if !h.refuseIfHopelessLocked(w, 1) {
			return
		}
	}
}

// reviewLocked judges the waiters of a's key anew, after its limits changed.
func (h *Host) reviewLocked(a *account) {
	for _, l := range slices.Clone(a.lines) {
		ahead := 0
		for _, w := range l.waiters.Items() {
			if !h.refuseIfHopelessLocked(w, ahead+1) && w.firm() {
				ahead++
			}
		}
	}
}

// shedLocked makes room for a newcomer: the longest line of its priority gives up its last waiter.
func (h *Host) shedLocked(newcomer *waiter) {
	longest := newcomer.line
	for _, l := range h.lines {
		if l.Urgent == longest.Urgent && l.slotsWanted() > longest.slotsWanted() {
			longest = l
		}
	}
	w, _ := longest.waiters.Max() // the newest of the tenant that has the most
	wait := h.likelyAtLocked(&w.Request, longest.accounts, longest.slotsWanted()) - h.time.now
	h.refuseLocked(w, report.QueueFull, fmt.Sprintf("queue length of %d", newcomer.MaxWaiting), wait)
}

// expireLocked refuses a waiter whose time is up.
func (h *Host) expireLocked(w *waiter, outcome report.Outcome) {
	switch b := h.earliestLocked(w.Class, w.line.accounts, 1); {
	case w.line.capTurn.queued():
		h.refuseLocked(w, outcome, CapHolder, 0)
	case b.bucket != nil:
		h.refuseLocked(w, outcome, b.holder(), b.at-h.time.now)
	default:
		h.refuseLocked(w, outcome, h.paceHolderLocked(w.line), 0)
	}
}

// paceHolderLocked names what holds a line that the limits would let out. Of a pool, it asks the first key.
func (h *Host) paceHolderLocked(l *line) string {
	now, a := h.time.now, usable(l.accounts)[0]
	c := h.candidateLocked(a, l, a.demands(now))
	for _, b := range c.chain {
		if b.pace.DueAt(now, c.on(b)) > now {
			return b.pace.Holder(now, c.on(b))
		}
	}
	return "requests ahead of it"
}

func (b bound) holder() string {
	switch {
	case b.limit.Max > 0:
		return fmt.Sprintf("%s limit %v", b.bucket.scope, b.limit)
	case b.at == b.bucket.quota.PausedUntil():
		return b.bucket.scope + " pause after a 429 or 503"
	case b.at == b.bucket.pace.PausedUntil():
		return b.bucket.scope + " pause after failures at Riot"
	}
	return "limits shared with other processes"
}

func (h *Host) refuseLocked(w *waiter, outcome report.Outcome, holder string, wait time.Duration) {
	h.decideLocked(w, &report.RefusedError{Outcome: outcome, Host: h.name, Operation: w.Operation, Limit: holder, Wait: wait})
}
