package queue

import (
	"slices"
	"time"

	"github.com/riotlimit/riotlimit/headers"
	"github.com/riotlimit/riotlimit/internal/apikey"
	"github.com/riotlimit/riotlimit/limiter/internal/pace"
	"github.com/riotlimit/riotlimit/limiter/internal/quota"
)

// An account is the state of one key on one host.
type account struct {
	key *apikey.Key
	app *bucket
	// chains holds the application and method bucket of each operation in use.
	chains map[string]chain
	lines  []*line // those that the key may serve

	arrival
	wakeAt quota.Time // when to look at its lines again
}

func newAccount(came arrival, key *apikey.Key, guess []headers.Window) *account {
	a := &account{key: key, app: newBucket("application"), chains: map[string]chain{}, arrival: came, wakeAt: quota.Never}
	if key == apikey.Bearer { // RSO calls have no application limit
		a.app.quota.SetLimits(came.since, nil, true)
	} else {
		a.app.quota.SetLimits(came.since, guess, false)
	}
	return a
}

// chain returns the buckets for a class, brought up to now, and makes those that are missing.
func (a *account) chain(now quota.Time, c Class) chain {
	buckets := a.chains[c.Operation]
	if buckets == nil {
		buckets = chain{a.app, newBucket("method")}
		a.chains[c.Operation] = buckets
	}
	if c.Budget.Name != "" {
		buckets = chain{buckets.app(), buckets.method(), buckets.app().share(now, c.Budget), buckets.method().share(now, c.Budget)}
	}
	return buckets.advance(now)
}

// knownChain is chain without the buckets that have never been used, which hold nothing up.
func (a *account) knownChain(now quota.Time, c Class) chain {
	buckets := a.chains[c.Operation]
	if buckets == nil {
		buckets = chain{a.app}
	}
	for _, b := range buckets {
		if share := b.shares[c.Budget]; share != nil {
			buckets = append(slices.Clip(buckets), share)
		}
	}
	return buckets.advance(now)
}

// demands holds the demand on each bucket that normal requests wait for.
type demands map[*bucket]pace.Demand

// demands gives the key its part of each line that other keys serve too.
func (a *account) demands(now quota.Time) demands {
	all := demands{}
	for _, l := range a.lines {
		if l.Urgent {
			continue
		}
		pool := usable(l.accounts)
		for i, b := range a.chain(now, l.Class) {
			d, seen := all[b]
			if !seen {
				d = pace.Demand{Crowd: meanInFlight(now, pool, l.Class, i), TimeLimit: quota.Never}
			}
			d.Waiting += eachKey(l.slotsWanted(), pool)
			d.Crowd += float64(l.slotsWanted()) / float64(len(pool))
			d.TimeLimit = min(d.TimeLimit, least(l.byTimeLimit).timeLimit())
			all[b] = d
		}
	}
	return all
}

// meanInFlight is over the i-th bucket of each key's chain. One key's own number
// would overstate its part of the crowd, since whichever is ready takes all the workers.
func meanInFlight(now quota.Time, pool []*account, c Class, i int) (mean float64) {
	for _, a := range pool {
		mean += float64(a.chain(now, c)[i].quota.InFlight()) / float64(len(pool))
	}
	return mean
}

func (a *account) working() bool { return !a.key.Benched() }

// interval returns the time between requests at the key's nominal rate, or 0 while that is unknown.
func (a *account) interval() time.Duration {
	if !a.app.quota.Known() {
		return 0
	}
	_, interval := a.app.quota.Main()
	return interval
}

// idle reports whether dropping the account would forget no waiter, spent quota or pause.
func (a *account) idle(now quota.Time) bool {
	for _, c := range a.chains {
		for _, b := range c.advance(now) {
			if !b.quota.Idle(now) {
				return false
			}
		}
	}
	return len(a.lines) == 0
}
