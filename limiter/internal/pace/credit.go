package pace

import "github.com/riotlimit/riotlimit/limiter/internal/quota"

// An idle bucket may burst this share of its main window: enough for a script,
// and little enough to leave most of the window to others.
const creditShare = 0.4

// A credit lets requests go ahead of the even spread. It is earned at the nominal
// rate, but only while nothing waits: otherwise every stall would end in a burst,
// and the burst would cause the next stall. The zero value is full.
type credit struct {
	spent     float64
	earnsFrom quota.Time
	// exhausted is set once deadlines have overdrawn a window to its end, at exhaustedAt.
	// It lasts until the credit is full again.
	exhausted   bool
	exhaustedAt quota.Time
}

func fullCredit(s *spread) float64 { return max(creditShare*float64(s.size), 1) }

// at returns the credit as it is at s.now.
func (c credit) at(s *spread) credit {
	if s.now > c.earnsFrom {
		c.spent = max(c.spent-float64(s.now-c.earnsFrom)/float64(s.interval), 0)
		c.earnsFrom = s.now
	}
	c.exhausted = c.exhausted && c.spent > 0
	return c
}

func (c credit) left(s *spread) float64 { return fullCredit(s) - c.at(s).spent }

// mayOverdraw reports whether a request that has waited since the given time may
// burst without credit. That lets a finite batch meet its deadlines, while an
// endless crawl with timeouts empties one window and then settles to the pace.
func (c credit) mayOverdraw(s *spread, since quota.Time) bool {
	return !c.at(s).exhausted || since <= c.exhaustedAt
}

// spend charges a request, which may be leaving ahead of the even spread.
func (c *credit) spend(s *spread, ahead bool) {
	overdraws := ahead && c.left(s) < 1
	*c = c.at(s)
	c.spent, c.earnsFrom = min(c.spent+1, fullCredit(s)), s.now
	room := s.size - s.margin - s.headroom - s.window.Used(s.now)
	if overdraws && room <= 1 && !c.exhausted {
		c.exhausted, c.exhaustedAt = true, s.now
	}
}

// giveTurn leaves the credit for one request, so that paced requests take turns
// with Bursty ones and are not starved.
func (c *credit) giveTurn(s *spread) {
	*c = c.at(s)
	c.spent = min(c.spent, fullCredit(s)-1)
}

func (c *credit) wait(s *spread, until quota.Time) {
	*c = c.at(s)
	c.earnsFrom = max(c.earnsFrom, until)
}
