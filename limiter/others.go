package limiter

import (
	"math"
	"time"
)

const (
	// The estimate forgets over this many windows: enough requests to be steady,
	// and soon enough to follow a program that starts or stops.
	othersMemory = 3
	// However much others take, we keep trying for the rest.
	mostForOthers = 0.9
)

// others estimates how fast other programs spend the same key. The zero value has seen none.
type others struct {
	perSecond float64
	// mean is a running mean that began at 0. perSecond corrects it for that.
	mean          float64
	watching      bool
	since, seenAt moment // the time that the counts have covered
	// blindFor is how long a request of theirs goes unseen even while replies flow.
	blindFor time.Duration
}

// observe notes that others made surplus requests between the last observation and at.
func (o *others) observe(surplus int, at moment, span, roundTrip time.Duration) {
	if !o.watching {
		o.watching, o.since, o.seenAt = true, at, at
	}
	gap := max(at-o.seenAt, time.Microsecond)
	o.seenAt, o.blindFor = max(o.seenAt, at), roundTrip
	if surplus == 0 && o.mean == 0 {
		return
	}
	elapsed, memory := gap.Seconds(), othersMemory*span.Seconds()
	weightOf := func(seconds float64) float64 { return -math.Expm1(-seconds / memory) }
	o.mean += weightOf(elapsed) * (float64(surplus)/elapsed - o.mean)
	if o.mean*memory < 0.01 { // what is left of one request after about five memories
		o.mean = 0
	}
	// The floor keeps a single early sighting from passing for a torrent.
	o.perSecond = o.mean / max(weightOf((o.seenAt-o.since).Seconds()), 0.1)
}

// unseen returns how many slots of w to leave for requests of theirs that no
// count has shown yet: the mean, and two standard deviations of random arrivals,
// and one more for when the mean is small.
func (o *others) unseen(now moment, w *window) int {
	if o.perSecond == 0 {
		return 0
	}
	mean := o.perSecond * min(now-o.seenAt+o.blindFor, w.Span).Seconds()
	return int(min(math.Round(mean+2*math.Sqrt(mean))+1, mostForOthers*float64(w.Most)))
}
