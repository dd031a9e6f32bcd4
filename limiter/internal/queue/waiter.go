package queue

import (
	"context"
	"errors"
	"time"

	"github.com/riotlimit/riotlimit/internal/call"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
	"github.com/riotlimit/riotlimit/report"
)

// A Wait blocks a request's goroutine until it has received from ready. If the
// request gives up first, it says why, as call.Next.Wait does.
type Wait func(ready <-chan struct{}) error

// A waiter is a request on its way to a verdict: a permit or an error.
type waiter struct {
	host *Host
	Request
	arrival
	// deadline is when the reply must be back. The waiter is refused as soon as it
	// cannot leave by leaveBy. Either may be quota.Never.
	deadline, leaveBy quota.Time

	line  *line // nil once there is a verdict
	round int

	decided             chan struct{}
	permit              Permit
	err                 error
	joinedAt, decidedAt quota.Time
}

// An arrival says when a request came, or an account was made.
type arrival struct {
	number int // unique on its host
	since  quota.Time
}

func (a arrival) order() int { return a.number }

// enqueueLocked returns r's waiter, which may have its verdict already.
func (h *Host) enqueueLocked(r *Request, came arrival) *waiter {
	w := &waiter{host: h, Request: *r, arrival: came, joinedAt: h.time.now, decided: make(chan struct{})}
	w.deadline, w.leaveBy = min(h.time.now+r.TimeLeft, quota.Never), min(h.time.now+r.WaitLeft, quota.Never)
	switch {
	case r.Twins.Exist:
		w.leaveBy = quota.Never
	case r.Urgent && w.deadline != quota.Never:
		w.leaveBy = min(w.leaveBy, w.deadline-1)
	}
	h.joinLocked(w)
	return w
}

// firm reports whether w will take a slot if it is not refused at once. One that
// waits out its deadline may not, and nor may one that has a twin.
func (w *waiter) firm() bool { return w.leaveBy <= w.deadline && !w.Twins.Exist }

// await blocks until there is a verdict, and puts any permit in p.
func (w *waiter) await(p *Permit, wait Wait) (waited time.Duration, err error) {
	if err := wait(w.decided); err != nil {
		w.giveUp(err)
	}
	*p = w.permit
	return w.decidedAt - w.joinedAt, w.err
}

// giveUp ends the wait, unless there is a verdict already. If time has run out,
// the verdict is a refusal that names what held the waiter.
func (w *waiter) giveUp(why error) {
	h := w.host
	h.lock()
	defer h.unlock()
	timeUp := errors.Is(why, call.ErrTimeUp)
	if w.line != nil && timeUp { // it may be due at this very moment
		h.serveLineLocked(w.line)
	}
	switch {
	case w.line == nil:
	case timeUp:
		h.expireLocked(w, report.PastMaxWait)
	case errors.Is(why, context.DeadlineExceeded):
		h.expireLocked(w, report.PastDeadline)
	default:
		h.decideLocked(w, why)
	}
}
