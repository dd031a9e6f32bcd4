package quota

import "time"

const (
	// Retry-After may be 0 or missing, and Riot bans keys that do not back off.
	shortestPause = time.Second
	// No honest Retry-After is much longer than the longest window. This is the
	// cap for buckets whose windows are shorter or unknown.
	longestPauseAtLeast = 120 * time.Second

	// Riot fails up to one request in six at random, so fewer in a row say nothing.
	failuresInOutage = 5
	// An operation that has recovered is back in use within this time.
	longestOutagePause = time.Minute
)

// PauseFor returns how long to obey a Retry-After, for a request that used the given buckets.
func PauseFor(retryAfter time.Duration, app, method *Bucket) time.Duration {
	return min(max(retryAfter, shortestPause), max(app.longestSpan(), method.longestSpan(), longestPauseAtLeast))
}

// An outage is a run of failures for which Riot named no wait.
type outage struct {
	failures int
	pause    time.Duration // 0 until the run is long enough
	// Requests up to this number left before the last pause, and say nothing new.
	sentBefore int
}

// failed notes that request seq failed when last was the latest sent, and returns how long to pause.
func (o *outage) failed(seq, last int) time.Duration {
	if seq <= o.sentBefore {
		return 0
	}
	o.failures++
	if o.failures < failuresInOutage {
		return 0
	}
	o.pause, o.sentBefore = min(max(2*o.pause, shortestPause), longestOutagePause), last
	return o.pause
}

func (o *outage) served(seq int) {
	if seq > o.sentBefore {
		o.failures, o.pause = 0, 0
	}
}
