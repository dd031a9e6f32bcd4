package quota

import "time"

// A probe that has no reply after this long no longer holds up the next, which
// gets twice as long.
const firstProbeTimeout = 2 * time.Second

// A prober lets requests out one at a time, to learn a bucket's limits or to
// find the end of an outage.
type prober struct {
	seq     int // the number of the latest probe
	nextAt  Time
	timeout time.Duration
}

func (p *prober) sent(now Time, seq int) {
	p.timeout = min(max(2*p.timeout, firstProbeTimeout), LongestFlight)
	p.seq, p.nextAt = seq, now+p.timeout
}

func (p *prober) ended(seq int) {
	if seq == p.seq {
		*p = prober{}
	}
}
