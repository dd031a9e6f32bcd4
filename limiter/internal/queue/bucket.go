package queue

import (
	"fmt"
	"slices"

	"github.com/riotlimit/riotlimit/limiter/internal/pace"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// A bucket joins one set of limits to its pace.
type bucket struct {
	// scope is "application", "method", or a budget's share of one.
	scope string
	quota quota.Bucket
	pace  *pace.Pace
	// advertised is set once a reply has named the limits.
	advertised bool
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
		mayAt = b.quota.LookAt(now, r.Gated)
	}
	return max(mayAt, b.deferredUntil[level(urgent)], b.pace.DueAt(now, r))
}

func (b *bucket) deferUntil(urgent bool, at quota.Time) {
	b.deferredUntil[level(urgent)] = max(b.deferredUntil[level(urgent)], at)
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
			limits[i].Max = max(int(float64(limits[i].Max)*budget.Share+roundingError), 1)
		}
		share.quota.SetLimits(now, limits, b.quota.Known())
	}
}

// A Change says that a reply advertised new limits. Old is nil if they are the first.
type Change struct {
	Scope    string
	Old, New []quota.Limit
}

// learn takes the limits in a reply. A success that names none confirms those
// that the bucket has: none for an operation, and the guess for a key.
func (b *bucket) learn(now quota.Time, s quota.Slot, counts []quota.Count, succeeded bool) *Change {
	if len(counts) == 0 && succeeded && !b.quota.Known() {
		b.quota.SetLimits(now, b.quota.Limits(), true)
		b.scaleShares(now)
	}
	old, changed := b.quota.Learn(now, s, counts)
	if !changed {
		return nil
	}
	if !b.advertised {
		old = nil
	}
	b.advertised = true
	b.scaleShares(now)
	return &Change{b.scope, old, b.quota.Limits()}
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

func (c chain) owed() bool {
	return slices.ContainsFunc(c, func(b *bucket) bool { return b.pace.Owed() })
}
