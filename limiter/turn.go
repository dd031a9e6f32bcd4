package limiter

import "time"

// A turn is what we know of when a window that we opened will start afresh.
// It serves timing and caution, and never lets a request exceed a bound.
type turn struct {
	earliest, latest moment
	// sent counts the opener and our sends since its reply.
	sent int
	// seen is set once a request sent after the turn has given a count.
	seen bool
}

// opened notes a reply with a count of 1. A window cannot open twice in one span.
func (t *turn) opened(sentAt, now moment, span time.Duration) {
	if now >= t.earliest {
		*t = turn{earliest: sentAt + span, latest: now + span, sent: 1}
	}
}

// ahead reports whether the turn is still to come, or too recent for a reply to have shown it.
func (t *turn) ahead(now moment) bool { return t.latest != 0 && now <= t.latest+time.Second }

// floor is the least that Riot's count can be, once all that we sent has
// arrived. It stops a gateway that reports too little from lifting the limit.
func (t *turn) floor(now moment) int {
	if now >= t.earliest {
		return 0
	}
	return t.sent
}
