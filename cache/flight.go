package cache

import (
	"context"
	"sync/atomic"
	"time"
)

// Nobody waits on a flight that is older than this. Its reply may have hung, its
// body may have stalled, or its caller may be waiting to retry.
const longestFlight = 2 * time.Second

// A group is the callers who want one URL under the same keys. They are each
// other's twins, and the first usable reply to any of them answers all. It
// changes only under the store's lock.
type group struct {
	callers atomic.Int64
	// newest is the last flight that was sent, if any. The next caller to be sent becomes upcoming.
	newest, upcoming *flight

	reply    atomic.Pointer[reply]
	answered context.Context // done once there is a reply
	answer   context.CancelFunc
}

// A flight is one caller's request to Riot, from its first send until the caller
// has the outcome. Its contexts are only signals, and its group's reply fires both.
type flight struct {
	number int // orders the flights of a resource
	sentAt time.Time

	sent, ended context.Context
	send, end   context.CancelFunc
}

func newGroup() *group {
	g := &group{}
	g.answered, g.answer = context.WithCancel(context.Background())
	g.upcoming = g.newFlight()
	return g
}

func (g *group) newFlight() *flight {
	f := &flight{}
	f.sent, f.send = context.WithCancel(g.answered)
	f.ended, f.end = context.WithCancel(g.answered)
	return f
}

func (f *flight) wasSent() bool { return f.sent.Err() != nil }

// lead sends c as its group's upcoming flight, which takes its twins out of their
// queues. It refuses if c queued to become the flight f, and a twin was first.
func (s *store) lead(c *caller, f *flight) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f != nil && f.wasSent() {
		return false
	}
	g := c.group
	c.resource.flights++
	c.own, g.newest, g.upcoming = g.upcoming, g.upcoming, g.newFlight()
	c.own.number, c.own.sentAt = c.resource.flights, s.clock.Now()
	c.own.send()
	return true
}

// land answers c's group with c's reply. It keeps the reply too, if asked to, unless it is outdated.
func (s *store) land(c *caller, r *reply, keep bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.own.number > c.resource.outdated {
		c.resource.outdated = c.own.number
		if keep {
			s.replies.Set(replyID{c.url, r.key.ID}, r)
		}
	}
	c.group.reply.Store(r)
	c.group.answer()
	c.resource.close(c)
}

// worthWaiting returns for how much longer a flight that was sent is worth waiting on.
func (s *store) worthWaiting(f *flight) time.Duration {
	if f.ended.Err() != nil {
		return 0
	}
	return longestFlight - s.clock.Since(f.sentAt).Abs()
}
