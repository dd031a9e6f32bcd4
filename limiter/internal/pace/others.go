package pace

import (
	"math"
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// Processes on one key see each other in Riot's counts, one round trip
// late. These rules cover what they have not seen yet.
const (
	// The margin is this fraction of a window, and at least minMargin slots.
	marginFraction = 0.03
	minMargin      = 4
	// Each 429 makes the margin half as large again, this many times at most.
	maxGrowths = 3
	// All the processes together may be this fraction of a window ahead of the even spread.
	keyCredit = 0.4
	// Others may spend much of a window in this time, so an older count says little.
	// It is also how long a bucket counts as new, and how long we wait for a fresh count.
	freshFor = time.Second
)

// margin returns how many slots of w normal requests leave while the key has
// other users. size is that of the main window.
func (p *Pace) margin(size int, w *quota.Window) int {
	others := p.bucket.Others()
	if !others.Seen {
		return 0
	}
	margin := max(marginFraction*float64(size), minMargin) * math.Pow(1.5, float64(min(others.Refusals, maxGrowths)))
	return min(int(margin), w.Limit().Max/5)
}

// yield returns the gap of a process beside others.
//
// Each process spreads all that is left as if it were alone, so together they
// spend too fast, and the gap grows past the interval. Each then lengthens it by
// the square of that ratio. All slow alike, which keeps their rates equal, as
// long as none waits so long that it misses the rest of the window. None goes
// faster than the nominal rate, since the others are making up for a stall too.
func yield(gap, interval, timeLeft time.Duration) time.Duration {
	ahead := float64(gap) / float64(interval)
	return max(time.Duration(min(float64(gap)*ahead*ahead, float64(timeLeft/2+interval))), interval)
}

// keyIsAhead reports whether the processes together have used up the key's credit.
func (s *spread) keyIsAhead() bool {
	evenlyLeft := float64(s.reset.Likely-s.now) / float64(s.interval)
	return s.margin > 0 && s.resetAhead() && evenlyLeft-float64(s.left) > s.slots(keyCredit)
}

// Refused notes a 429 for the bucket's limits. Beside others that uses up the credit,
// or the processes would all burst when the window resets, and fill the next one too.
func (p *Pace) Refused() {
	if p.bucket.Others().Seen {
		p.credit.spent = math.Inf(1)
	}
}

// besideOthersAt returns when a normal request may leave, given that other processes
// may be sending too. A new bucket cannot know yet whether they are.
func (p *Pace) besideOthersAt(s *spread) quota.Time {
	first, _ := p.bucket.CountedAt()
	isNew := first != 0 && s.now-first < freshFor
	if s.margin == 0 && !isNew {
		return s.now
	}
	at := p.fewInFlightAt(s, 1)
	for _, w := range p.bucket.Windows() {
		if w != s.window { // spareAt keeps the main window's margin
			at = max(at, w.RoomAt(s.now, p.margin(s.size, w)+1))
		}
	}
	return at
}

// urgentAt returns when an urgent request may leave. A burst that fits the margin
// need not wait, but leaves nearly half of it: each other process learns that the
// window is full only from its next request.
func (p *Pace) urgentAt(s *spread) quota.Time {
	if s.margin == 0 {
		return s.now
	}
	at := p.fewInFlightAt(s, s.margin)
	for _, w := range p.bucket.Windows() {
		keep := max(p.margin(s.size, w)-1, 0) / 2
		at = max(at, min(w.RoomAt(s.now, keep+1), p.bucket.NextLook(w, quota.AtLikelyReset)))
	}
	return at
}

// fewInFlightAt allows the given number of requests in flight. More need a fresh
// count, and may then take a quarter of the room.
func (p *Pace) fewInFlightAt(s *spread, always int) quota.Time {
	room := 0
	if _, last := p.bucket.CountedAt(); s.now-last < freshFor {
		room = math.MaxInt
		for _, w := range p.bucket.Windows() {
			room = min(room, w.Limit().Max-w.Used(s.now))
		}
	}
	if p.bucket.InFlight() < max(always, room/4) {
		return s.now
	}
	return p.bucket.SentAt() + freshFor
}
