package queue

import (
	"cmp"
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
	"github.com/riotlimit/riotlimit/report"
)

// A Waiter is a request on its way to a verdict: a permit or an error. Its
// methods are for the one goroutine that enqueued it.
type Waiter struct {
	host    *Host
	request Request
	arrival
	// deadline is when the reply must be back, leaveBy when the request must have
	// left, and wantedBy a time that is only worth hurrying for. Each may be Never.
	deadline, leaveBy, wantedBy quota.Time
	position

	decided chan struct{}
	permit  Permit
	err     error
	waited  time.Duration
}

// An arrival says when a request came.
type arrival struct {
	number int // orders the host's requests
	since  quota.Time
}

func (h *Host) newWaiterLocked(r *Request, came arrival) *Waiter {
	w := &Waiter{host: h, arrival: came, wantedBy: quota.Never, decided: make(chan struct{})}
	w.setRequest(*r)
	return w
}

// Decided returns a channel that is closed once there is a verdict.
func (w *Waiter) Decided() <-chan struct{} { return w.decided }

// Verdict returns the permit, or else why there is none, and how long the request waited.
func (w *Waiter) Verdict() (permit Permit, waited time.Duration, err error) {
	return w.permit, w.waited, w.err
}

// Cancel ends the wait with err, unless there is a verdict already.
func (w *Waiter) Cancel(err error) {
	h := w.host
	h.lock()
	defer h.unlock()
	if w.lane != nil {
		h.decideLocked(w, err)
	}
}

// Expire ends a wait whose time is up, with a refusal that names what held it,
// unless there is a verdict already. With PastMaxWait, it may still leave at this moment.
func (w *Waiter) Expire(outcome report.Outcome) {
	h := w.host
	h.lock()
	defer h.unlock()
	if w.lane != nil && outcome == report.PastMaxWait {
		h.serveLineLocked(w.lane.line)
	}
	if w.lane != nil {
		h.decideLocked(w, h.expiredLocked(w, outcome))
	}
}

// Update changes the terms of a request that more callers now wait for. It keeps
// its place, unless its class changes or the new tenant's lane is shorter.
func (w *Waiter) Update(r Request) {
	h := w.host
	h.lock()
	defer h.unlock()
	if w.lane == nil {
		return
	}
	old := w.request
	r.Keys, r.Operation, r.Unit, r.opensUnit = old.Keys, old.Operation, old.Unit, old.opensUnit
	if other := h.lines.find(r); r.Class == old.Class && other != nil && other.len() >= w.lane.len() {
		r.Tenant = old.Tenant
		w.setRequest(r)
		w.lane.line.reorder(w)
		h.judgePaceLocked(w, w.lane.len())
		h.serveLineLocked(w.lane.line)
		return
	}
	h.lines.remove(w)
	w.setRequest(r)
	h.joinLocked(w, h.lines.add)
}

// setRequest takes r and its time limits. Its WaitLeft counts from the start of the wait.
func (w *Waiter) setRequest(r Request) {
	now := w.host.time.now
	w.request = r
	w.deadline = min(now+r.TimeLeft, quota.Never)
	w.leaveBy = min(w.since+r.WaitLeft, quota.Never)
	if w.deadline != quota.Never {
		w.leaveBy = min(w.leaveBy, w.deadline-1)
	}
	w.wantedBy = min(w.wantedBy, w.leaveBy, now+cmp.Or(r.WantedIn, quota.Never))
}

// decide gives the verdict. With a nil err, w must have its permit.
func (w *Waiter) decide(now quota.Time, err error) {
	w.err, w.waited = err, now-w.since
	close(w.decided)
}

// lateness says which of the waiter's two time limits comes first.
func (w *Waiter) lateness() report.Outcome {
	if w.leaveBy < w.deadline-1 {
		return report.PastMaxWait
	}
	return report.PastDeadline
}

// followUnit has w wait for the key that its unit of work is bound to.
func (w *Waiter) followUnit() {
	w.request.Keys.Prefer = w.request.Unit.Key()
	w.request.Unit, w.request.opensUnit = nil, false
}
