package limiter

import (
	"math"
	"time"
)

var (
	othersMemory  = 3.0
	othersSigmas  = 3.0
	othersLag     = 0.15
	othersConst   = 0.0
	mostForOthers = 0.9
)

// others estimates how fast other programs spend the same key.
type others struct {
	perSecond float64 // a running mean that still lacks its start-up correction
	since     moment  // when watching began
	seenAt    moment  // how far the counts reach
	watching  bool
	weight    float64
}

// observe notes that others made surplus requests since the last observation.
func (o *others) observe(surplus int, at moment, memory time.Duration) {
	if !o.watching {
		o.watching, o.since, o.seenAt = true, at, at
	}
	elapsed := max(at-o.seenAt, time.Microsecond)
	o.seenAt = max(o.seenAt, at)
	if surplus == 0 && o.perSecond == 0 {
		return
	}
	gain := -math.Expm1(-elapsed.Seconds() / memory.Seconds())
	o.perSecond += gain * (float64(surplus)/elapsed.Seconds() - o.perSecond)
	o.weight = max(-math.Expm1(-(o.seenAt-o.since).Seconds()/memory.Seconds()), 0.1)
	if o.perSecond*memory.Seconds() < 0.01 {
		o.perSecond = 0
	}
}

func (o *others) rate() float64 {
	if o.perSecond == 0 {
		return 0
	}
	return o.perSecond / o.weight
}

// unseen returns how many slots of w to leave for what others may have sent
// that no count has shown yet.
func (o *others) unseen(now moment, w *window) int {
	if o.perSecond == 0 {
		return 0
	}
	mean := o.rate() * (min(now-o.seenAt, w.Span).Seconds() + othersLag)
	return int(min(mean+othersSigmas*math.Sqrt(mean)+0.5+othersConst, mostForOthers*float64(w.Most)))
}
