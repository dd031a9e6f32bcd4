package pace

import (
	"math"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// How far requests may run ahead of the even spread, as a fraction of the main
// window. It depends on how long the crowd takes at the pace, beside its time limit.
const (
	// The crowd takes under two thirds of its time limit, or has none. Most jobs are
	// short, so they run at once. The last quarter holds a first urgent page.
	aheadAtEase = 0.75
	// It takes nearly all of its time limit. This may be a pool with a long list, which a burst
	// would leave too slow a pace: after 25 of 100 slots in 120 s, five workers wait 8 s, and after 75 they wait 23 s.
	aheadAtEdge = 0.25
	// It takes longer, so at the pace it would lose calls anyway. The last tenth is for urgent ones.
	aheadInTrouble = 0.9
)

// A credit lets requests go ahead of the even spread. It is earned at the nominal
// rate, but only while nothing waits: otherwise every stall would end in a burst,
// and the burst would cause the next stall. The zero value is full.
type credit struct {
	spent     float64 // in requests
	earnsFrom quota.Time
	// crowd is the largest since the credit was last full. The present one would
	// dip whenever a worker is between calls.
	crowd float64
}

// at returns the credit as it is at s.now.
func (c credit) at(s *spread) credit {
	c.spent = min(c.spent, s.slots(aheadInTrouble)) // however long a crawl was, it is repaid within a window
	if s.now > c.earnsFrom {
		c.spent = max(c.spent-float64(s.now-c.earnsFrom)/float64(s.interval), 0)
		c.earnsFrom = s.now
	}
	if c.spent == 0 {
		c.crowd = 0
	}
	c.crowd = max(c.crowd, s.Crowd)
	return c
}

// left returns how many more requests may go ahead of the spread.
func (c credit) left(s *spread) float64 {
	c = c.at(s)
	return s.slots(s.mayRunAhead(int(math.Round(c.crowd)))) - c.spent
}

func (s *spread) mayRunAhead(crowd int) (fraction float64) {
	switch {
	case s.TimeLimit == quota.Never || s.timeFor(crowd) < 2*s.TimeLimit/3:
		return aheadAtEase
	case s.timeFor(crowd) <= s.TimeLimit:
		return aheadAtEdge
	}
	return aheadInTrouble
}

// spend charges a request.
func (c *credit) spend(s *spread) {
	*c = c.at(s)
	c.spent, c.earnsFrom = c.spent+1, s.now
}

// leaveOne makes sure of the credit for one request, so that paced requests take
// turns with Bursty ones and are not starved.
func (c *credit) leaveOne(s *spread) {
	*c = c.at(s)
	c.spent -= max(1-c.left(s), 0)
}
