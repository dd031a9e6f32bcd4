package quota

import (
	"time"

	"github.com/riotlimit/riotlimit/headers"
)

const (
	// Retry-After may be 0 or missing, and Riot bans keys that do not back off.
	shortestPause = time.Second
	// No honest Retry-After is much longer than the longest window. This is the
	// cap for buckets whose windows are shorter or unknown.
	longestPauseAtLeast = 120 * time.Second

	// Riot fails up to one request in six at random, so fewer in a row say nothing.
	failuresToPause = 5
	// An operation that has recovered is back in use within this time.
	longestGrowingPause = time.Minute
)

// PauseFor returns how long to obey a Retry-After, for a request that used the given buckets.
func PauseFor(retryAfter time.Duration, app, method *Bucket) time.Duration {
	return min(max(retryAfter, shortestPause), max(app.longestSpan, method.longestSpan, longestPauseAtLeast))
}

// NextPause doubles a pause for which Riot named no length: 0 becomes 1 s, and so on up to 60 s.
func NextPause(last time.Duration) time.Duration {
	return min(max(2*last, shortestPause), longestGrowingPause)
}

// failures is a run of network errors, and of 429s that name no wait.
type failures struct {
	count int
	pause time.Duration // 0 until the run is long enough
	// Requests up to this number left before the last pause, and say nothing new.
	sentBefore int
}

// Pause holds the bucket. Pauses overlap, and never add up.
func (b *Bucket) Pause(until Time) { b.pausedUntil = max(b.pausedUntil, until) }

// Failed notes a network error, or a 429 that names no wait. A run of them pauses
// the bucket, for longer each time that the single probe after a pause fails too.
func (b *Bucket) Failed(now Time, s Slot) {
	f := &b.failures
	if s.seq <= f.sentBefore {
		return
	}
	if f.count++; f.count >= failuresToPause {
		f.pause, f.sentBefore = NextPause(f.pause), b.flights.last()
		b.Pause(now + f.pause)
	}
}

// Served notes that Riot let a request through to its service.
func (b *Bucket) Served(s Slot) {
	if s.seq > b.failures.sentBefore {
		b.failures.count, b.failures.pause = 0, 0
	}
	b.reopened = false
}

// Refused pauses the bucket after a 429 for its own limits. If Riot named the wait,
// the window that refused will have room by then, which the log cannot know of other
// people's requests. If Riot then refuses again, the log decides.
func (b *Bucket) Refused(now, until Time, counts []headers.Window, named bool) {
	b.Pause(until)
	if !named || b.reopened {
		return
	}
	for _, w := range b.windows {
		// Until 2026 Riot counted a refused request, which put the count over the limit.
		// Now the count stays at the limit, and the shortest such window is the one that refused.
		n := countOf(counts, w)
		if n > w.limit.Max || n == w.limit.Max && !b.reopened && w.mayHaveRefused(now, until) {
			w.reopen(until)
			b.reopened = true
		}
	}
	if b.reopened && now >= b.others.refusalsFrom {
		b.others.Refusals++
	}
}
