package limiter

import (
	"net/http"
	"time"

	"github.com/riotlimit/riotlimit/internal/wire"
)

const (
	// Retry-After may be 0 or missing, and Riot bans keys that do not back off.
	shortestPause = time.Second
	// No honest Retry-After is much longer than the longest window. This floor
	// on that cap serves buckets whose windows are short or unknown.
	longestPauseAtLeast = 120 * time.Second
	// A service that fails again within this time is still in the same outage.
	sameOutage = time.Minute
	// Enough for the retries of a page view to follow each other at once.
	burstAfterPause = 8
)

// A blame says which buckets a reply parks.
type blame int

const (
	blameNobody blame = iota
	blameApp
	blameMethod
	// blameService parks both buckets, but only the method within one outage.
	blameService
)

func blameOf(status int, limitType string, retryAfter time.Duration) blame {
	switch {
	case status != http.StatusTooManyRequests && status != http.StatusServiceUnavailable:
		return blameNobody
	case limitType == "application" || limitType == "user":
		return blameApp
	case limitType == "method" || limitType == "server" || retryAfter == 0:
		return blameMethod
	}
	return blameService
}

func pauseLength(retryAfter, longestWindow time.Duration) time.Duration {
	return min(max(retryAfter, shortestPause), max(longestWindow, longestPauseAtLeast))
}

// park pauses the buckets that a reply blames. Pauses overlap and never add up.
func (c chain) park(now moment, r *reply) (began bool) {
	app, method := c.app(), c.method()
	until := now + pauseLength(r.retryAfter, max(app.longestSpan(), method.longestSpan()))
	if r.blame == blameApp || r.blame == blameService && now >= method.outageUntil {
		began = app.pause(now, until)
	}
	if r.blame != blameApp {
		began = method.pause(now, until) || began
	}
	if r.blame == blameService {
		method.outageUntil = max(method.outageUntil, until+sameOutage)
	} else if began && r.retryAfter > 0 {
		app.reopen(r.appCounts(), until)
		method.reopen(r.methodCounts(), until)
	}
	return began
}

// reopen believes a 429 about when the windows that it shows as overfull will
// have room, which our log cannot know of requests that others made. If Riot
// then refuses again, the log decides.
func (b *bucket) reopen(counts string, at moment) {
	believed := !b.refused
	for i := range b.windows {
		if w := &b.windows[i]; believed && wire.Count(counts, w.Span) > w.Most {
			w.reopensAt, b.refused = at, true
		}
	}
}

func (b *bucket) pause(now, until moment) (began bool) {
	began = b.pausedUntil <= now
	b.pausedUntil = max(b.pausedUntil, until)
	b.hold(now, b.pausedUntil)
	return began
}

// calm follows a send. If a pause has just ended, it takes away the credit that
// would have the whole backlog fall on a service that has barely recovered.
func (c chain) calm(now moment) {
	if ended := max(c.app().pausedUntil, c.method().pausedUntil); ended != 0 && now-ended <= catchUp {
		for _, b := range c {
			b.pace.credit = min(b.pace.credit, burstAfterPause)
		}
	}
}
