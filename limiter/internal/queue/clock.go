package queue

import (
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// A hostClock is a host's time, which never runs backwards, and its one timer.
type hostClock struct {
	clock clockwork.Clock
	epoch time.Time
	now   quota.Time

	timer   clockwork.Timer
	onTimer func()
	firesAt quota.Time
}

func newHostClock(clock clockwork.Clock, onTimer func()) hostClock {
	// Time starts above 0, so that a zero quota.Time is in the past.
	return hostClock{clock: clock, epoch: clock.Now().Add(-1), onTimer: onTimer, firesAt: quota.Never}
}

// read brings now up to date. If the clock has jumped back, time carries on from where it was.
func (c *hostClock) read() {
	reading := c.clock.Since(c.epoch)
	if reading < c.now {
		c.epoch = c.epoch.Add(reading - c.now)
		c.forgetTimer()
	}
	c.now = max(c.now, reading)
}

func (c *hostClock) wallTime() time.Time { return c.epoch.Add(c.now) }

// forgetTimer makes the next setTimer take effect, whatever its time.
func (c *hostClock) forgetTimer() { c.firesAt = 0 }

// setTimer calls onTimer at the given time, in place of any earlier setting.
func (c *hostClock) setTimer(at quota.Time) {
	switch {
	case at == c.firesAt, at == quota.Never && c.timer == nil:
	case at == quota.Never:
		c.timer.Stop()
	case c.timer == nil:
		c.timer = c.clock.AfterFunc(at-c.now, c.onTimer)
	default:
		c.timer.Reset(at - c.now)
	}
	c.firesAt = at
}
