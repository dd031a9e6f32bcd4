package queue

import (
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

const (
	// Nearly every reply is back within two usual round trips and this much more.
	slowReply = time.Second
	// A patience that no caller has shown for this long is forgotten.
	patienceMemory = 5 * time.Minute
)

// callers is what a host has learned of how long replies take, and of how long
// callers wait for them. It finds the waiters whose reply would come too late.
type callers struct {
	roundTrip time.Duration // a running mean
	// patience is how long the last caller who hung up in mid-flight had waited:
	// a deadline that such callers do not state.
	patience      time.Duration
	patienceUntil quota.Time
	lastDeadline  time.Time
}

func (c *callers) answered(took time.Duration) {
	if c.roundTrip == 0 {
		c.roundTrip = took
	}
	c.roundTrip += (took - c.roundTrip) / 8
}

// hungUp notes a request that was cancelled in flight, after it had queued for the given time.
func (c *callers) hungUp(now quota.Time, queued, total time.Duration) {
	if queued > total/2 { // otherwise it was Riot that took too long
		c.patience, c.patienceUntil = total, now+patienceMemory
	}
}

// asked notes a request, and reports whether it has the very deadline of the normal one before it.
func (c *callers) asked(r *Request) (sameJob bool) {
	if r.Urgent || r.Deadline.IsZero() {
		return false
	}
	sameJob, c.lastDeadline = r.Deadline.Equal(c.lastDeadline), r.Deadline
	return sameJob
}

// hurryAt returns when w should have left, for even a slow reply to be in time.
func (c *callers) hurryAt(w *Waiter) quota.Time {
	if w.wantedBy == quota.Never || w.request.Urgent {
		return quota.Never
	}
	return w.wantedBy - min(2*c.roundTrip+slowReply, (w.wantedBy-w.since)/2)
}

// next returns the waiter of a lane to serve now. It passes over those whose
// reply would come too late. They stay queued, and are served if nobody else
// waits, or if they outlast the patience that they were supposed to have.
func (c *callers) next(now quota.Time, l *lane) *Waiter {
	for {
		w := l.first(now)
		if w.list == &l.passed {
			return w
		}
		replyTime := 2 * c.roundTrip
		if l.passed.Len() > 1 { // there are more waiters than slots, so none need go to a doubtful one
			replyTime += slowReply
		}
		givesUpAt := w.since + c.patience
		switch {
		case w.deadline-now < min(replyTime, (w.deadline-w.since)/2):
			l.passOver(w, quota.Never)
		case now < c.patienceUntil && (givesUpAt-now).Abs() < min(replyTime, c.patience/2):
			l.passOver(w, givesUpAt+replyTime)
		default:
			return w
		}
	}
}
