package queue

import (
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

const (
	// Most replies are back within two usual round trips, and nearly all within this much more.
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

// tooLate reports whether w's caller would probably leave before the reply, if w
// were sent now. lineTakes is how long its whole line takes at the nominal rate.
func (c *callers) tooLate(now quota.Time, w *waiter, lineTakes time.Duration) bool {
	leavesAfter := func(limit time.Duration) bool {
		// Most waiters that a slow reply would fail do get through. So allow for one only
		// as far as the line has waiters to spare: fully once it takes twice the limit.
		spare := min(max(float64(lineTakes)/float64(limit)-1, 0), 1)
		replyTime := 2*c.roundTrip + time.Duration(spare*float64(slowReply))
		// A waiter that is still here well after the limit has shown that it will stay.
		return (w.since + limit - now).Abs() < min(replyTime, limit/2)
	}
	return leavesAfter(max(w.deadline-w.since, 1)) || now < c.patienceUntil && leavesAfter(c.patience)
}
