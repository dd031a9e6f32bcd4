package report

import (
	"net/http"
	"time"

	"github.com/riotlimit/riotlimit/internal/call"
)

// Stats say where one request's time went.
type Stats struct {
	// Queued is the wait for quota and for the concurrency cap, over all attempts.
	Queued time.Duration
	// Backoff is the wait between attempts.
	Backoff  time.Duration
	Attempts int
	// Key is the label of the key that served the last attempt.
	Key string
	// Cached says that the reply took no quota: the cache had kept it, or another caller had asked for it.
	Cached bool
}

// StatsOf returns the stats of a response, which are zero if riotlimit did not handle it.
func StatsOf(resp *http.Response) Stats {
	c := call.Of(resp)
	if c == nil {
		return Stats{}
	}
	return Stats{Queued: c.Queued, Backoff: c.Backoff, Attempts: c.Attempts, Key: c.KeyLabel(), Cached: c.Cached}
}
