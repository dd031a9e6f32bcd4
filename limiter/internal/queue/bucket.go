package queue

import (
	"fmt"
	"time"

	"github.com/riotlimit/riotlimit/limiter/internal/pace"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// A bucket joins one set of limits to its pace.
type bucket struct {
	// scope is "application", "method", or a budget's share of one.
	scope string
	quota quota.Bucket
	pace  *pace.Pace
	// advertised is the limits as a reply last named them, or "".
	advertised string
	// failures counts the requests in a row that got a 429, a 5xx or a network error.
	failures int
	// deferredUntil is when the ledger said to ask again, for each priority.
	deferredUntil [2]quota.Time
	shares        map[Budget]*bucket
}

func newBucket(scope string) *bucket {
	b := &bucket{scope: scope}
	b.pace = pace.New(&b.quota)
	return b
}

// readyAt returns now if a request may and should leave, and otherwise when to ask
// again. urgent is its priority, even where r has it paced as a normal one.
func (b *bucket) readyAt(now quota.Time, urgent bool, r pace.Request) quota.Time {
	mayAt := b.quota.ReadyAt(now)
	if r.Urgent && mayAt > now {
		mayAt = b.quota.RiskAt(now, r.Gated)
	}
	return max(mayAt, b.deferredUntil[level(urgent)], b.pace.DueAt(now, r))
}

// pausedUntil returns the end of the last pause that holds requests of a priority.
func (b *bucket) pausedUntil(urgent bool) quota.Time {
	if urgent {
		return b.quota.PausedUntil()
	}
	return max(b.quota.PausedUntil(), b.pace.PausedUntil())
}

// share returns a budget's own bucket, whose limits are b's scaled down.
func (b *bucket) share(now quota.Time, of Budget) *bucket {
	if b.shares[of] == nil {
		if b.shares == nil {
			b.shares = map[Budget]*bucket{}
		}
		b.shares[of] = newBucket(fmt.Sprintf("budget %q's %s", of.Name, b.scope))
		b.scaleShares(now)
	}
	return b.shares[of]
}

func (b *bucket) scaleShares(now quota.Time) {
	const roundingError = 1e-9 // 0.29 * 100 is just under 29
	for budget, share := range b.shares {
		limits := b.quota.Limits()
		for i := range limits {
			limits[i].Limit = max(int(float64(limits[i].Limit)*budget.Share+roundingError), 1)
		}
		share.quota.SetLimits(now, limits, b.quota.Known())
	}
}

// A chain is the buckets that one request needs a slot in: the application's,
// the method's, and its budget's share of each if it has one.
type chain []*bucket

func (c chain) app() *bucket    { return c[0] }
func (c chain) method() *bucket { return c[1] }

// advance brings the buckets up to now, and returns c.
func (c chain) advance(now quota.Time) chain {
	for _, b := range c {
		b.quota.Advance(now)
	}
	return c
}

// timeFor returns how long n requests take at the nominal rate of the slowest bucket.
func (c chain) timeFor(n int) time.Duration {
	slowest := time.Duration(1)
	for _, b := range c {
		_, interval := b.quota.Main()
		slowest = max(slowest, interval)
	}
	return min(time.Duration(n), quota.Never/slowest) * slowest
}
